"""Which search and which statements serve one end of an interval."""

from __future__ import annotations

import numpy as np

from anchormdp.core.arrays import Floats
from anchormdp.core.policies import Policy
from anchormdp.kernels.threads import Pulse
from anchormdp.learning.certificate.bellman import RobustBellman
from anchormdp.learning.certificate.components import Components
from anchormdp.learning.certificate.evidence import Evidence
from anchormdp.learning.methods.auto import tuning
from anchormdp.learning.methods.auto.ending import Ending
from anchormdp.learning.methods.auto.horizon import Induction
from anchormdp.learning.methods.auto.levelling import Levelling
from anchormdp.learning.methods.auto.multichain import Multichain
from anchormdp.learning.methods.auto.search import Search, Setting
from anchormdp.learning.methods.auto.state import SideState


def open_side(evidence: Evidence, number: int, policy: Policy | None, last: SideState, pulse: Pulse) -> Search:
    """Return the search for a side's bound on `policy`, or else on the optimum, starting where the `last` one ended."""
    bellman = evidence.bellman(number, None if policy is None else pairs_taken(policy))
    setting = Setting(bellman, evidence.counts, longest_run(evidence), pulse)
    if evidence.criterion.horizon is not None:
        return Induction(setting, evidence.criterion.horizon, policy)
    if evidence.criterion.kind == "average" and _can_settle(evidence) and Components.among(bellman).size > 1:
        return Multichain(setting, last.vector, last.gain)
    beside_pool = bellman
    if policy is None:
        prices = tuning.PRICE * last.step_width, tuning.PRICE_BESIDE_POOL * last.step_width
        bellman, beside_pool = (evidence.on_optimum(number, bellman, price) for price in prices)
    pooled = evidence.pooled(number, beside_pool)
    if pooled and _expected_bound(pooled, last) < _expected_bound(bellman, last):
        bellman = pooled
    return stationary_search(setting._replace(bellman=bellman), evidence.criterion.kind, last.vector, last.gain)


def bound_value(
    evidence: Evidence, bellman: RobustBellman, accuracy: float, pulse: Pulse, start: Floats | None = None
) -> Search:
    """Return the finished search for the value of other rewards than the system's, under the run's criterion."""
    setting = Setting(bellman, None, longest_run(evidence), pulse)
    start = np.zeros(len(bellman.first)) if start is None else start
    search = stationary_search(setting, evidence.criterion.kind, start, 0)
    search.improve(accuracy)
    return search


def longest_run(evidence: Evidence) -> float:
    """Return a number of steps that is longer than any that the evidence resolves."""
    resolved = max(evidence.counts.sizes.max(), 10 * evidence.declared.space.n_states * _can_settle(evidence))
    return min(10 * resolved + 100, 1e11)


def pairs_taken(policy: Policy) -> Floats:
    """Return the chance of each pair under a policy; under a plan, its mean over the steps."""
    total, steps = np.zeros(policy.n_pairs), policy.steps or 1
    for step in range(steps):
        total += policy.pair_weights(step)
    return total / steps


def stationary_search(setting: Setting, kind: str, vector: Floats, gain: float) -> Search:
    """Return the search for a criterion of this kind, without a horizon, and with one gain for all states."""
    bellman = setting.bellman
    ends = bellman.declared.terminal.any() or bellman.unseen_reward is not None
    if kind == "average" or (kind == "discounted" and not ends):
        return Levelling(setting, vector, gain)
    free = Components.free(bellman) if kind == "total" else Components.among(bellman, allowed=False)
    return Ending(setting, vector, free, np.zeros(free.size))


def _can_settle(evidence: Evidence) -> bool:
    """Return whether a pair's successors can come to be all known."""
    return evidence.declared.support is not None or evidence.declared.min_probability is not None


def _expected_bound(bellman: RobustBellman, last: SideState) -> float:
    """Return about the bound that the operator will give, less a constant."""
    by_row = bellman.row_bounds(last.vector, last.gain).bound
    return float((last.visits[bellman.pairs] * by_row).sum()) + bellman.allowance
