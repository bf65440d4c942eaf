"""Proofs that no policy earns more than a bound plus an allowance. Each returns, or raises `Unproved`.

A vector that no step can lift is an upper bound. A stored bound may be lifted a little by its own rounding, and along
a run those excesses add up. So the proof is of the bound plus a correction, which must lie within the allowance.
"""

from __future__ import annotations

import numpy as np

from anchormdp.analysis.verification.constraints import Constraints, Reals
from anchormdp.analysis.verification.correction import can_rebias, correction
from anchormdp.core.arrays import EPS, UNDERFLOW, Flags, Floats, Ints
from anchormdp.core.policies import Policy
from anchormdp.core.solution import Solution
from anchormdp.model.mdp import MDP

_STORAGE = 64 * EPS  # of a vector's entries: an excess that its rounding could explain. This words a failure, no more


class Unproved(Exception):
    """The bound of `state` was not proved. If `undecided`, rounding alone may be the reason."""

    def __init__(self, state: int, undecided: bool = False) -> None:
        self.state, self.undecided = state, undecided


def prove_discounted(choices: Constraints, bound: Floats, allowance: Floats) -> None:
    """Prove a bound on the discounted reward."""
    _require(bound > -np.inf)
    choices, vector = _claimed(choices, bound)
    _absorb(choices, choices.reward, vector, allowance)


def prove_total(choices: Constraints, bound: Floats, allowance: Floats, idle: Floats) -> None:
    """Prove a bound on the total reward. `idle` is what it is worth to circle through each state for free.

    Any other loop has a row whose excess is strictly negative, so a run that stays in it loses without limit.
    """
    choices, vector = _claimed(choices, bound)
    if (dead := bound == -np.inf).any():
        _prove_dead(choices.only(dead[choices.state]), dead, idle)
        choices = choices.only(~dead[choices.state] & ~choices.any(dead[choices.successor]))
    leader, inside = choices.end_components(choices.free)
    circling = choices.state[inside]
    raised = vector.copy()
    raised[circling] = np.maximum(vector[circling], idle[circling])
    raised = _levelled(raised, leader)
    exits = choices.only(~inside).merged(leader)
    _absorb(exits, exits.reward, raised, _left_of(allowance, raised - vector, leader))


def prove_average(choices: Constraints, bound: Floats, allowance: Floats, bias: Floats) -> None:
    """Prove a bound on the gain: no end component earns more than its own, and no way out leads to a higher one."""
    _require(bound > -np.inf)
    choices, vector = _claimed(choices, bound)
    relative = choices.cast(bias)

    def net_reward(rows: Constraints, gain: Reals) -> Reals:
        owed = gain[rows.state] * rows.time
        return rows.reward - owed + rows.precision * (abs(rows.reward) + abs(owed))

    if np.ptp(bound) == 0:  # one gain for all states needs no graph
        excess = choices.excess(net_reward(choices, vector + allowance.min() / 2), relative)
        if can_rebias(choices, excess):
            return
    leader, inside = choices.end_components(np.ones(len(choices.state), bool))
    raised = _levelled(vector, leader)
    allowance = _left_of(allowance, raised - vector, leader)
    loops, exits = choices.only(inside), choices.only(~inside).merged(leader)
    net = net_reward(loops, raised + allowance / 2)
    needs_bias = np.isin(leader, leader[loops.state[net > 0]])  # elsewhere no reward is above the bound
    _absorb(loops, net, np.where(needs_bias, relative, 0), np.full(len(bound), np.inf))
    _absorb(exits, np.zeros_like(exits.reward), raised, allowance / 2)


def prove_finite(mdp: MDP, solution: Solution, sign: int, policy: Policy | None, allowance: Floats) -> None:
    """Prove the bounds of each step on `sign` × rewards, by backward induction that rounds up."""
    criterion, by_step = solution.criterion, solution.by_step
    claims = {} if by_step is None else dict(enumerate(by_step.upper if sign > 0 else by_step.lower))
    P, first, reward = mdp.P, mdp.space.state_ptr[:-1], sign * mdp.reward
    discount, precision = 1.0 if criterion.discount is None else criterion.discount, EPS * (2 * np.diff(P.indptr) + 8)
    if policy is not None and policy.is_random:
        precision += 2 * EPS * np.diff(mdp.space.state_ptr)[mdp.space.state]

    def with_amounts(value: Floats) -> Floats:
        return value if mdp.terminal_value is None else np.where(mdp.space.terminal, sign * mdp.terminal_value, value)

    def check(value: Floats, bound: Floats) -> None:
        over = np.where(sign * bound == np.inf, 0.0, value - sign * bound)
        _require(over <= allowance, undecided=bool(over.max() <= added))

    value, added, shares = with_amounts(sign * solution.details.get("terminal", np.zeros(mdp.n_states))), 0.0, None
    for step in reversed(range(criterion.horizon or 0)):
        size = abs(reward) + discount * (P @ abs(value))
        worth = reward + discount * (P @ value) + (precision * size + UNDERFLOW * (size > 0))
        if policy is None:
            value = np.maximum.reduceat(worth, first)
        else:
            shares = policy.pair_weights(step) if shares is None or policy.steps else shares
            value = np.add.reduceat(shares * worth, first) / np.add.reduceat(shares, first)
        value, added = with_amounts(value), discount * added + 4 * precision.max() * abs(value).max()
        if step in claims:
            check(value, claims[step])
    check(value, solution.upper if sign > 0 else solution.lower)


def _prove_dead(choices: Constraints, dead: Flags, idle: Floats) -> None:
    """Prove that from a `dead` state every policy may come to a loop of such states, and that all those lose."""
    leader, inside = choices.end_components(np.ones(len(choices.state), bool))
    exits = choices.only(~inside).merged(leader)
    _require_rows(exits, exits.lost == 0)
    _require_rows(exits, ~exits.lasting(np.ones(len(exits.state), bool), ~dead))
    loops = choices.only(inside)
    leader, resting = loops.end_components(loops.free)
    _require_rows(loops, ~resting | (idle[loops.state] == -np.inf))
    paying = loops.only(~resting).merged(leader)
    _absorb(paying, paying.reward, choices.cast(np.zeros(len(dead))), np.full(len(dead), np.inf))


def _claimed(choices: Constraints, bound: Floats) -> tuple[Constraints, Reals]:
    """Return the rows of the states whose bound says anything, and the bound with 0 for each infinity."""
    _require(~np.isnan(bound))
    if (unknown := bound == np.inf).any():
        choices = choices.only(~unknown[choices.state])
        _require_rows(choices, ~choices.any(unknown[choices.successor]))
    return choices, choices.cast(np.where(np.isinf(bound), 0.0, bound))


def _levelled(vector: Reals, leader: Ints) -> Reals:
    """Return each state's greatest entry among those with its leader."""
    greatest = vector.copy()
    np.maximum.at(greatest, leader, vector)
    return greatest[leader]


def _left_of(allowance: Floats, spent: Reals, leader: Ints) -> Floats:
    """Return the least allowance that is left among the states with each one's leader."""
    _require(spent <= allowance)
    return -_levelled(spent - allowance, leader).astype(float)


def _absorb(choices: Constraints, reward: Reals, vector: Reals, allowance: Floats) -> None:
    """Prove that no step lifts `vector`, once it is raised by at most `allowance`."""
    excess = choices.excess(reward, vector)
    if correction(choices, excess, allowance) is None:
        ahead = choices.total(choices.chance * abs(vector[choices.successor]))
        plain = excess - _STORAGE * (abs(choices.reward) + abs(vector[choices.state]) + ahead)
        undecided = bool(plain.max() <= 0)
        raise Unproved(int(choices.state[(excess if undecided else plain).argmax()]), undecided)


def _require(holds: Flags, *, undecided: bool = False) -> None:
    if not holds.all():
        raise Unproved(int(holds.argmin()), undecided)


def _require_rows(choices: Constraints, holds: Flags) -> None:
    if not holds.all():
        raise Unproved(int(choices.state[holds.argmin()]))
