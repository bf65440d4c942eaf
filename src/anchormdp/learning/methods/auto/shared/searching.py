"""Which of the learner's searches bounds each end, where pairs share laws."""

from __future__ import annotations

import numpy as np

from anchormdp.core.arrays import Floats
from anchormdp.core.policies import Policy
from anchormdp.kernels.threads import Pulse
from anchormdp.learning.certificate.bellman import RobustBellman
from anchormdp.learning.certificate.components import Components
from anchormdp.learning.certificate.shared.evidence import SharedEvidence
from anchormdp.learning.methods.auto import tuning
from anchormdp.learning.methods.auto.horizon import Induction
from anchormdp.learning.methods.auto.interval import narrow
from anchormdp.learning.methods.auto.multichain import Multichain
from anchormdp.learning.methods.auto.search import Search, Setting
from anchormdp.learning.methods.auto.shared.estimates import longest_run
from anchormdp.learning.methods.auto.sides import pairs_taken, stationary_search


def robust_interval(
    evidence: SharedEvidence, policy: Policy, vector: Floats, pulse: Pulse, *, rivals: bool
) -> tuple[Floats, Floats]:
    """Return the robust operator's bounds on the policy's value. With `rivals`, the upper one is on the optimum.

    `vector` is where the searches start.
    """

    def search(sign: float, subject: Policy | None) -> Search:
        bellman = evidence.bellman(sign, None if subject is None else pairs_taken(subject))
        setting, criterion = Setting(bellman, None, longest_run(evidence), pulse), evidence.criterion
        if criterion.horizon is not None:
            return Induction(setting, criterion.horizon, subject)
        if criterion.kind == "average" and Components.among(bellman).size > 1:
            return Multichain(setting, sign * vector, 0.0)
        return stationary_search(setting, criterion.kind, sign * vector, 0.0)

    upper, lower = search(1.0, None if rivals else policy), search(-1.0, policy)
    narrow(upper, lower, evidence.declared.owed, tuning.TIGHT)
    return 0 - lower.bound, upper.bound


def bound_residuals(
    evidence: SharedEvidence, upper: RobustBellman, lower: RobustBellman, pulse: Pulse
) -> tuple[Floats, Floats]:
    """Return at least the value of each operator's rewards, under a criterion without a horizon."""
    kind, zeros = evidence.criterion.kind, np.zeros(len(upper.first))
    above, below = (
        stationary_search(Setting(bellman, None, longest_run(evidence), pulse), kind, zeros, 0.0)
        for bellman in (upper, lower)
    )
    narrow(above, below, evidence.declared.owed, tuning.TIGHT)
    return above.bound, below.bound
