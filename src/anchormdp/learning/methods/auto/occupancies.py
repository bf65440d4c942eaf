"""Upper bounds on how often a policy visits each state. A pooled bet is the sharper, the smaller they are.

A state is visited no more than any group that holds it, and one search bounds a whole group.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from anchormdp.core.arrays import Flags, Floats, Ints
from anchormdp.kernels.threads import Pulse
from anchormdp.learning.certificate.bellman import RobustBellman
from anchormdp.learning.certificate.betting import MARGIN
from anchormdp.learning.certificate.evidence import Evidence
from anchormdp.learning.certificate.pooling import occupancy_of_optimum
from anchormdp.learning.methods.auto import tuning
from anchormdp.learning.methods.auto.search import Search
from anchormdp.learning.methods.auto.sides import bound_value
from anchormdp.learning.methods.auto.state import LearnerState


def policy_occupancy(evidence: Evidence, number: int, policy: Floats, visits: Floats, pulse: Pulse) -> Floats:
    """Return, by pair, at least the policy's true occupancy from any start. `visits` estimates it.

    A group's occupancy is the policy's value for a reward of 1 in the group.
    """
    bellman, declared = evidence.bellman(number, policy), evidence.declared
    by_state = _by_state(evidence, visits)
    group, most = _groups(by_state, tuning.GROUPS), np.zeros(len(by_state))
    for label in np.unique(group):
        members = group == label
        accuracy = 0.2 * by_state[members].sum() + 0.01 * by_state.sum()
        most[members] = bound_value(evidence, bellman.paying(1.0 * members[bellman.state]), accuracy, pulse).bound.max()
    if evidence.criterion.kind != "average":
        most[declared.terminal] = 0.0
    return np.where(policy > 0, most[declared.space.state], 0.0) * policy * (1 + 1e-9)


def optimal_occupancy(evidence: Evidence, state: LearnerState, optimist: Search, pulse: Pulse) -> Floats:
    """Return, by pair, at least an optimal policy's true occupancy from any start.

    A bonus for being in a group adds its occupancy times the bonus to that policy's value, and the `optimist` bounds
    the sum. A small bonus is lost in the gap, and a large one tempts the optimist to actions that are far from optimal.
    """
    bellman, steps, lower = optimist.bellman, evidence.most_steps, state.interval()[0]
    by_state = _by_state(evidence, state.sides[0].visits)
    group, most = _groups(by_state, tuning.OPTIMAL_GROUPS), np.full(len(by_state), steps)

    def bound(members: Flags, multiple: float) -> float:
        bonus = multiple * state.gap / steps
        accuracy = 0.3 * (state.gap + bonus * by_state[members].sum())
        paid = replace(bellman, bonus=np.where(members[bellman.state], bonus, 0.0))
        found = bound_value(evidence, paid, accuracy, pulse, optimist.backup.vector)
        return occupancy_of_optimum(found.bound, lower, bonus)

    # The last group tries out the bonuses for all, and shows whether the others are worth their searches.
    tried = group == group.max()
    least, multiple = min((bound(tried, multiple), multiple) for multiple in tuning.BONUSES)
    most[tried] = least
    if least < tuning.USEFUL_OCCUPANCY * steps:
        for label in np.unique(group[~tried]):
            most[group == label] = bound(group == label, multiple)
    return np.minimum(most, steps)[evidence.declared.space.state]


def occupancy_surplus(
    evidence: Evidence, state: LearnerState, policies: Sequence[Floats], pulse: Pulse
) -> dict[tuple[int, int], Floats]:
    """Return, for the first policy and each other in both orders, at least the one's occupancy less the other's.

    That is by pair, and from any one start. It is sought for the most visited states alone, and is infinite elsewhere.
    """
    space = evidence.declared.space
    by_state = _by_state(evidence, np.mean([side.visits for side in state.sides], axis=0))
    common = np.argsort(-by_state, kind="stable")[: tuning.SURPLUS_STATES]
    operators = [evidence.bellman(2 * k, policy) for k, policy in enumerate(policies)]
    ordered = [two for k in range(1, len(policies)) for two in ((0, k), (k, 0))]
    surplus = {two: np.full(space.n_pairs, np.inf) for two in ordered}

    def bound(bellman: RobustBellman, visited: int, sign: float) -> Floats:
        paid = bellman.paying(sign * (bellman.state == visited))
        return bound_value(evidence, paid, 0.05 * by_state[visited], pulse).bound

    for visited in common[by_state[common] > tuning.SURPLUS_SHARE * by_state.sum()]:
        most = [bound(bellman, visited, 1.0) for bellman in operators]
        least = [np.maximum(-bound(bellman, visited, -1.0), 0) for bellman in operators]
        own = slice(*space.state_ptr[visited : visited + 2])
        for j, k in ordered if np.isfinite(most).all() else ():
            by_start = np.outer(most[j], policies[j][own]) * MARGIN - np.outer(least[k], policies[k][own]) / MARGIN
            surplus[j, k][own] = by_start.max(0)
    return surplus


def _by_state(evidence: Evidence, visits: Floats) -> Floats:
    return np.add.reduceat(visits, evidence.declared.space.state_ptr[:-1]) * ~evidence.declared.terminal


def _groups(visits: Floats, count: int) -> Ints:
    """Return each state's group. The most visited stand alone, and the rest are dealt out in order of their visits.

    So every group is thinly spread, and no worst case can raise its share much by moving to other states.
    """
    order = np.argsort(-visits, kind="stable")
    head, remaining = visits[order][: count - 1], np.cumsum(visits[order][::-1])[::-1][: count - 1]
    alone = int(np.logical_and.accumulate(head * (count - np.arange(len(head))) > 0.7 * remaining).sum())
    turn, place = np.divmod(np.arange(len(order) - alone), count - alone)
    group = np.empty(len(order), int)
    group[order] = np.append(np.arange(alone), alone + np.where(turn % 2, count - alone - 1 - place, place))
    return group
