"""From a mixture of deterministic policies to one stationary policy, random in no more states than limits bind."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from anchormdp.core.arrays import Flags, Floats, Ints
from anchormdp.core.policies import chosen_pairs
from anchormdp.model.structure import distances_to, steer
from anchormdp.planning.constrained.master import best_mixture
from anchormdp.planning.constrained.occupation import ConstrainedProblem, Flow

_NEGLIGIBLE = 1e-11  # of the greatest flow: a change there is lost in the error of the others
_DEPENDENT = 1e-9  # a singular value that counts as zero, beside the size of the flows that cause it


class Aim(NamedTuple):
    """What the policy must still achieve, once it is simplified."""

    targets: Floats  # just inside the limits
    room: Floats  # by how much the objective, and then each target, may be missed
    scales: Floats
    binding: Flags  # the limits that take a random choice to meet

    def is_met(self, values: Floats, objective: float) -> bool:
        missed = np.append(objective - values[0], values[1:] - self.targets)
        return bool((missed <= self.room + 1e-13 * self.scales).all())


def policy_of(problem: ConstrainedProblem, flow: Flow, elsewhere: Ints) -> Floats:
    """Return the policy that takes each pair in proportion to its flow, and `elsewhere` where there is none."""
    state, policy = problem.space.state, problem.sure(elsewhere)
    for part in (flow.passing, flow.lasting) if problem.criterion.kind == "average" else (flow.lasting, flow.passing):
        total = problem.by_state(part)[state]
        np.divide(part, total, out=policy, where=total > 0)
    return _without_traps(problem, policy, flow)


def thinned(problem: ConstrainedProblem, members: list[Ints], aim: Aim, elsewhere: Ints) -> Flow:
    """Return the flow of the best mixture of these policies, after making them agree in as many states as is cheap.

    Policies from a large model differ in many states. Those with the least flow are settled first, in one block if
    the mixture can make up for that, and else in smaller ones. So the work grows with the logarithm of their number.
    """
    flow, objective = _mixed(problem, members, aim)
    share = 1.0
    while True:
        policy = policy_of(problem, flow, elsewhere)
        undecided = _lightest_first(problem, policy, flow)
        block = int(share * (len(undecided) - aim.binding.sum()))
        while block > 0:
            settled = chosen_pairs(problem.space, policy)
            settled[undecided[:block]] = _rounded(problem, policy, flow, undecided[:block])
            free = np.isin(np.arange(len(settled)), undecided[block:])
            trial = [np.where(free, pairs, settled) for pairs in members]
            thinner, value = _mixed(problem, trial, aim)
            if value >= objective - aim.room[0] and aim.is_met(problem.values(thinner), objective):
                members, flow = trial, thinner
                break
            share, block = share / 2, block // 2
        else:
            return flow


def purified(problem: ConstrainedProblem, policy: Floats, aim: Aim, initial: Floats) -> Floats:
    """Return a policy that is no worse, with at most one extra pair for each limit that it meets exactly.

    With more, some combination of their flows changes no such limit. Following it, the way in which the objective
    does not fall, ends with a pair unused or another limit met. This leads to a vertex of the linear program.
    """
    space, tight = problem.space, aim.binding.copy()
    while len(extras := _extra_pairs(problem, policy)) > aim.binding.sum():
        flow = problem.flow(policy, initial)
        weight = _weight(problem, flow)
        if (light := weight < _NEGLIGIBLE * weight.max())[space.state[extras]].any():
            sure = problem.sure(chosen_pairs(space, policy))
            policy = _without_traps(problem, np.where(light[space.state], sure, policy), flow)
            continue
        extras = extras[np.argsort(weight[space.state[extras]], kind="stable")[: tight.sum() + 1]]
        direction = _free_direction(problem, policy, flow, extras, tight, aim, initial)
        if direction is None:
            break
        pairs = np.flatnonzero(np.isin(space.state, space.state[extras]) & (policy > 0))
        used, change = (_own_part(problem, flow, part)[pairs] for part in (flow, direction))
        slack, rise = np.maximum(aim.targets - problem.values(flow)[1:], 0), problem.values(direction)[1:]
        steps = np.append(
            np.where(change < 0, used / -change, np.inf), np.where(~tight & (rise > 0), slack / rise, np.inf)
        )
        if not np.isfinite(step := steps.min()):
            break
        tight |= steps[len(pairs) :] == step
        moved = np.zeros(space.n_pairs)
        moved[pairs] = np.where(steps[: len(pairs)] > step * (1 + _DEPENDENT), used + step * change, 0.0)
        total = problem.by_state(moved)[space.state]
        sure = problem.sure(chosen_pairs(space, policy))
        policy = policy.copy()
        policy[pairs] = np.where(total > 0, moved / total, sure)[pairs]
        policy = _without_traps(problem, policy, flow.plus(step, direction))
    return policy


def _free_direction(
    problem: ConstrainedProblem, policy: Floats, flow: Flow, extras: Ints, tight: Flags, aim: Aim, initial: Floats
) -> Flow | None:
    """Return a change in the flow of these pairs that keeps the `tight` limits and loses nothing, if there is one."""
    changes, state = [], problem.space.state
    for pair in extras:
        nudged = np.where(state == state[pair], policy / 2, policy)
        nudged[pair] += 0.5
        changes.append(problem.flow(nudged, initial).plus(-1.0, flow))
    sizes = np.array([max(abs(change.passing).max(), abs(change.lasting).max()) for change in changes])
    effects = np.array([problem.values(change) for change in changes]) / sizes[:, None]
    gross = np.maximum(abs(problem.amounts[:, policy > 0]).max(1), abs(effects).max(0))[1:][tight]
    combinations, singular, _ = np.linalg.svd(np.c_[effects[:, 1:][:, tight] / np.where(gross, gross, 1), 0 * sizes])
    if singular[-1] > _DEPENDENT and len(extras) <= tight.sum():
        return None
    shares = combinations[:, -1]
    direction = Flow(np.zeros(len(policy)), np.zeros(len(policy)))
    for share, change in zip(np.copysign(1, shares @ effects[:, 0]) * shares / sizes, changes, strict=True):
        direction = direction.plus(share, change)
    return direction


def _mixed(problem: ConstrainedProblem, members: list[Ints], aim: Aim) -> tuple[Flow, float]:
    """Return the flow of the best mixture of these policies, and its objective."""
    flows = [problem.sure_flow(pairs) for pairs in members]
    values = np.array([problem.values(flow) for flow in flows])
    found = best_mixture(values, np.zeros(len(flows), bool), aim.targets, aim.scales)
    flow = Flow(*np.tensordot(found.shares, np.array(flows), 1))
    return flow, -np.inf if problem.is_infinite(flow) else found.values[0]


def _rounded(problem: ConstrainedProblem, policy: Floats, flow: Flow, states: Ints) -> Ints:
    """Return a pair for each of these states, so that on the whole the likeliest pairs keep their share of the flow."""
    likeliest = chosen_pairs(problem.space, policy)
    runner_up = chosen_pairs(problem.space, policy - problem.sure(likeliest))
    pairs, owed = likeliest[states], 0.0
    for k, (state, weight) in enumerate(zip(states, _weight(problem, flow)[states], strict=True)):
        owed += weight * (1 - policy[likeliest[state]])
        if owed > weight / 2:
            pairs[k], owed = runner_up[state], owed - weight
    return pairs


def _extra_pairs(problem: ConstrainedProblem, policy: Floats) -> Ints:
    return np.flatnonzero((policy > 0) & (problem.sure(chosen_pairs(problem.space, policy)) == 0))


def _lightest_first(problem: ConstrainedProblem, policy: Floats, flow: Flow) -> Ints:
    """Return the states where the policy is random, in order of their flow."""
    states = np.unique(problem.space.state[_extra_pairs(problem, policy)])
    return states[np.argsort(_weight(problem, flow)[states], kind="stable")]


def _weight(problem: ConstrainedProblem, flow: Flow) -> Floats:
    return problem.by_state(flow.passing + flow.lasting)


def _own_part(problem: ConstrainedProblem, flow: Flow, change: Flow) -> Floats:
    """Return `change.lasting` in the states where a policy's `flow` lasts, and `change.passing` in the others."""
    return np.where(problem.by_state(flow.lasting)[problem.space.state] > 0, change.lasting, change.passing)


def _without_traps(problem: ConstrainedProblem, policy: Floats, flow: Flow) -> Floats:
    """Return the policy, led back to where the flow lasts from any other part of the same end component."""
    if problem.criterion.kind != "average":
        return policy
    rows, ends, lasting = problem.mdp.rows, problem.ends, problem.by_state(flow.lasting)
    home = lasting > _NEGLIGIBLE * lasting.max()
    connected = distances_to(rows, home, policy > 0) >= 0
    stranded = ~connected & np.isin(ends.of, ends.of[home]) & (problem.by_state(flow.passing) <= 0)
    if not stranded.any():
        return policy
    back = steer(rows, connected, ends.inside, chosen_pairs(problem.space, policy))
    return np.where(stranded[problem.space.state], problem.sure(back), policy)
