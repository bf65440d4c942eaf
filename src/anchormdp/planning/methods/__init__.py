"""The built-in planners, which propose vectors, and their names for `method=`."""

from typing import cast

from anchormdp.core.errors import ModelError, did_you_mean
from anchormdp.planning.methods.accelerated import Accelerated, Momentum, SafeAccelerated, SafeMomentum
from anchormdp.planning.methods.anchored import Anchored
from anchormdp.planning.methods.auto import AutoPlanner
from anchormdp.planning.methods.linear_program import LinearProgram
from anchormdp.planning.methods.modified_policy_iteration import ModifiedPolicyIteration
from anchormdp.planning.methods.policy_iteration import PolicyIteration
from anchormdp.planning.methods.value_iteration import ValueIteration
from anchormdp.planning.planner import HasPlanner, Planner

_DEFAULTS: tuple[Planner, ...] = (
    *(AutoPlanner(), ValueIteration(), Anchored(), Accelerated(), Momentum(), SafeAccelerated(), SafeMomentum()),
    *(PolicyIteration(), ModifiedPolicyIteration(), LinearProgram()),
)
_BY_NAME = {planner.name: planner for planner in _DEFAULTS}
PLANNER_NAMES = tuple(_BY_NAME)


def choose_planner(method: str | Planner | HasPlanner) -> Planner:
    """Return the planner that `method` stands for. A name, or a learner's `planner_name`, gives the defaults."""
    method = getattr(method, "planner_name", method)
    if isinstance(method, str) and method in _BY_NAME:
        return _BY_NAME[method]
    if isinstance(method, str | type) or not (hasattr(method, "iterate") and hasattr(method, "name")):
        raise ModelError(
            f"method is {method!r}.{did_you_mean(method, _BY_NAME)} It must be an object with `name` and `iterate`, "
            f"or one of {', '.join(_BY_NAME)}."
        )
    return cast(Planner, method)


def is_built_in(planner: Planner) -> bool:
    """Return whether the planner is exactly one of ours. A borrowed name or a subclass does not make it so."""
    return any(type(planner) is type(ours) for ours in _DEFAULTS)
