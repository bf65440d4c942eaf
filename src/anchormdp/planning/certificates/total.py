"""The total reward, reduced to a problem that ends: merge the loops that pay nothing, and check that others lose."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from anchormdp.core.arrays import Flags, Floats, Ints
from anchormdp.kernels.rows import signed
from anchormdp.kernels.threads import Pulse
from anchormdp.model.structure import Components, EndComponents, end_components, owners, steer, strong_components
from anchormdp.planning.certificates.dead_ends import dead_states, without_states
from anchormdp.planning.problem import Problem
from anchormdp.planning.quotient import Quotient, merge_groups
from anchormdp.planning.scales import UNLIMITED, Range


class Reduction(NamedTuple):
    """A total-reward problem in which each zero-reward end component is one state that may stop."""

    original: Problem
    zero_reward_components: EndComponents  # of the original
    quotient: Quotient
    components: Components  # of the quotient
    loops: EndComponents  # of the quotient; the first is the end
    barred: Ints  # the quotient's stopping pairs that do not count as an end
    limits: Range  # no finite total lies outside them

    def paying_loops(self) -> Flags:
        """Return, by loop, whether some pair inside it has a positive reward. The others certainly lose."""
        problem, paying = self.quotient.problem, np.zeros(self.loops.size, bool)
        if (pairs := self.loops.inside & (problem.reward > 0)).any():
            paying[self.loops.of[owners(problem.rows)[pairs]]] = True
        return paying

    def unsettled_states(self, lower: Floats, upper: Floats) -> tuple[Flags, Flags]:
        """Return the original's states in loops that gain, and in loops that may not lose, given the loops' gains."""
        gaining, doubtful = np.r_[lower > 0, False], np.r_[self.paying_loops() & (upper >= 0), False]
        loop = self.loops.of[self.quotient.label]
        return gaining[loop], doubtful[loop]

    def dead_ends(self) -> Flags:
        """Return the quotient's states from which no policy is sure to end. If all loops lose, they are worth -∞."""
        loops = self.loops
        return dead_states(self.quotient.problem.rows, loops) if loops.size > 1 else np.zeros(len(loops.of), bool)

    def without(self, dead: Flags) -> Reduction:
        """Return the reduction whose quotient ends: it lacks these dead ends, and the pairs that risk them."""
        if not (dead.any() or len(self.barred)):
            return self
        quotient = without_states(self.quotient, dead, self.barred)
        return self._replace(quotient=quotient, components=strong_components(quotient.problem.rows))

    def policy(self, chosen: Ints, dead: Flags) -> Ints:
        """Return the original's policy, given for each of its states the quotient's pair, and whether it is dead.

        In a zero-reward component it heads for the state whose pair was chosen, or else stays.
        """
        rows, free, choice = self.original.rows, self.zero_reward_components, self.quotient.source[chosen]
        owner, pairs, inside = owners(rows), choice.copy(), np.flatnonzero(free.inside)[::-1]
        pairs[owner[inside]] = inside
        leaves: Flags = (free.of >= 0) & (choice >= 0) & (owner[choice] == np.arange(len(choice)))
        pairs[leaves] = choice[leaves]
        pairs = steer(rows, leaves, free.inside, pairs) if leaves.any() else pairs
        if not dead.any():
            return pairs
        # In a dead state all actions are equally bad, so take one that has a chance of escape if any does.
        return np.where(dead, steer(rows, ~dead, np.ones(len(owner), bool), signed(rows.state_ptr)[:-1]), pairs)


def merge_free_loops(problem: Problem, pulse: Pulse) -> Reduction:
    """Return the reduction of `problem`. To stay for ever in a loop that pays nothing is to stop."""
    free = problem.reward == 0 if problem.uncertainty is None else (problem.reward == 0) & (problem.uncertainty == 0)
    if problem.paid_once is not None:
        free[problem.rows.state_ptr[problem.paid_once]] = True
    ends = end_components(problem.rows, free, pulse=pulse)
    plain = replace(problem, paid_once=None, may_end=None)
    quotient, components = merge_groups(plain, ends.of, ~ends.inside, strong_components(problem.rows))
    barred, limits = _settle_stops(problem, ends, quotient), UNLIMITED
    if problem.paid_once is not None and problem.may_end is None and free.all():  # as for the chance of a goal
        limits = Range(float(problem.reward.min(initial=0)), float(problem.reward.max(initial=0)))
    loops = end_components(quotient.problem.rows, pulse=pulse)
    return Reduction(problem, ends, quotient, components, loops, barred, limits)


def _settle_stops(problem: Problem, ends: EndComponents, quotient: Quotient) -> Ints:
    """Let the stopping pairs of the new `quotient` pay the terminal amounts, in place. Return those that are no end.

    Each of the latter becomes a loop that loses for ever, so that a state with no other way out is a dead end.
    """
    rows, reward = quotient.problem.rows, quotient.problem.reward
    if (states := problem.paid_once) is not None:
        reward[rows.state_ptr[quotient.label[states]]] = problem.reward[problem.rows.state_ptr[states]]
    if problem.may_end is None:
        return np.empty(0, np.int64)
    groups = np.unique(quotient.label[(ends.of >= 0) & ~problem.may_end])
    barred = rows.state_ptr[groups]
    rows.indices[rows.indptr[barred]], reward[barred] = groups, -1.0
    return barred
