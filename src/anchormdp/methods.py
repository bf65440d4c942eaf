"""Every method with its settings, for `method=`. A method's name stands for it with its defaults."""

from anchormdp.learning.methods.auto import Auto
from anchormdp.learning.methods.perturbed import Perturbed
from anchormdp.learning.methods.savia import Savia, SaviaPlus
from anchormdp.planning.bellman import Backup, Bellman
from anchormdp.planning.methods.accelerated import Accelerated, Momentum, SafeAccelerated, SafeMomentum
from anchormdp.planning.methods.anchored import Anchored
from anchormdp.planning.methods.linear_program import LinearProgram
from anchormdp.planning.methods.modified_policy_iteration import ModifiedPolicyIteration
from anchormdp.planning.methods.policy_iteration import PolicyIteration
from anchormdp.planning.methods.value_iteration import ValueIteration
from anchormdp.planning.planner import Planner

__all__ = [
    "Accelerated",
    "Anchored",
    "Auto",
    "Backup",
    "Bellman",
    "LinearProgram",
    "ModifiedPolicyIteration",
    "Momentum",
    "Perturbed",
    "Planner",
    "PolicyIteration",
    "SafeAccelerated",
    "SafeMomentum",
    "Savia",
    "SaviaPlus",
    "ValueIteration",
]
