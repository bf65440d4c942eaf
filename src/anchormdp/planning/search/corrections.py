"""The search for corrections that turn an estimate into proven bounds, on a problem that ends."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from anchormdp.core.arrays import EPS, Floats, Ints
from anchormdp.kernels.rows import per_pair
from anchormdp.kernels.shortest_path import Guide, mark_loose
from anchormdp.kernels.threads import Pulse
from anchormdp.model.structure import Components, strong_components
from anchormdp.planning.bellman import Backup
from anchormdp.planning.certificates.shortest_path import Candidate, candidate, ceiling_of, negated_policy, places
from anchormdp.planning.problem import Problem
from anchormdp.planning.search import tuning
from anchormdp.planning.search.long_runs import refine
from anchormdp.planning.search.plateaus import find_plateaus, levelled, merge_plateaus
from anchormdp.planning.search.shortest_path import Estimate, ShortestPath


class UpperBounds:
    """The least upper bound so far on one problem's optimum. It outlives the estimates, and spares later searches."""

    def __init__(self, problem: Problem, components: Components) -> None:
        self._problem, self._components = problem, components
        self._least: Floats | None = None

    def near(self, estimate: Estimate, pulse: Pulse) -> Floats:
        """Return an upper bound, within the slack of a good `estimate` if possible."""
        if self._least is None:
            self._least = bound_above(self._problem, self._components, estimate, pulse)
        elif not (self._least - estimate.value <= estimate.slack).all():
            self._least = np.fmin(self._least, bound_above(self._problem, self._components, estimate, pulse))
        return self._least


def bound_above(problem: Problem, components: Components, estimate: Estimate, pulse: Pulse) -> Floats:
    """Return an upper bound on the optimum, within the slack of a good `estimate` if possible."""
    value, slack = estimate.value, estimate.slack
    passes = 0 if estimate.slow else tuning.RAISING_PASSES
    ceiling = ceiling_of(problem, components, Guide(value, slack, tuning.RAISING_BONUS, passes))
    loose = np.zeros(len(value), bool)  # the end is worth exactly zero
    if not mark_loose(ceiling, value, slack, loose):
        return ceiling
    if estimate.refined:
        found = refine(problem, components, estimate.best.pairs, lambda _: slack, pulse)
        return ceiling if found is None else np.fmin(ceiling, found[0].bound())
    has_choices = len(problem.reward) > problem.n_states
    plateau = find_plateaus(problem, value, loose) if has_choices and estimate.slow else None
    start = candidate(problem, components, ceiling, loose, value if plateau is None else levelled(value, plateau))
    if plateau is not None:
        plateau = np.r_[0, places(loose)[plateau[loose]]]
    slack = np.r_[slack[loose].min(), slack[loose]] / 2
    return _corrected(start, ceiling, components if loose[1:].all() else None, plateau, slack, pulse)


def bound_below(problem: Problem, pairs: Ints, estimate: Estimate, pulse: Pulse) -> Floats:
    """Return a lower bound on the value of the policy `pairs`, by bounding the negated problem from above."""
    negated, only = negated_policy(problem, pairs), estimate.best._replace(pairs=np.arange(len(pairs)))
    estimate = estimate._replace(value=-estimate.value, best=only)
    return 0 - bound_above(negated, strong_components(negated.rows), estimate, pulse)


def _corrected(
    start: Candidate, bound: Floats, components: Components | None, plateau: Ints | None, slack: Floats, pulse: Pulse
) -> Floats:
    """Return `bound`, lowered in place to the least that a correction to `start` proves.

    A correction is the value of the residuals plus a bonus per step, which absorbs rounding. Each state's bonus is a
    share of its slack, and the share falls until the correction is within the slack.
    """
    residuals, label, share = start.residuals, np.arange(len(slack)), tuning.FIRST_BONUS
    if plateau is not None:
        residuals, label = merge_plateaus(residuals, plateau)
        slack, share, components = slack[plateau == np.arange(len(label))], tuning.PLATEAU_BONUS, None
    search = ShortestPath(components or strong_components(residuals.rows), pulse)

    size = float(slack.max()) if len(residuals.reward) == len(slack) else 0.0  # a chain has no poor policy to try

    def promising(backup: Backup) -> bool:
        return backup.high <= 2 * bonus.max() + 2 * backup.rounding

    def proves(backup: Backup) -> bool:
        return promising(backup) and start.moved(backup.vector[label]).holds()

    within, least, excess = np.zeros(len(slack), bool), 0.0, np.inf
    for _ in range(tuning.BONUS_TRIES):
        bonus = np.maximum(share * slack, least)
        padded = replace(residuals, reward=residuals.reward + 2 * per_pair(residuals.rows, bonus))
        padded.reward[0] = 0.0
        backup = search.settle(padded, float(bonus.min()), proves, size=size)
        if promising(backup) and (closer := start.moved(backup.vector[label])).holds():
            bound, within = np.fmin(bound, closer.bound(), out=bound), within | (backup.vector <= slack)
            if within.all():
                break
        elif not least and bonus.min() < backup.rounding:  # the correction has drowned the smallest bonus
            least = backup.rounding
            continue
        before, excess = excess, float((abs(backup.vector) / slack).max())
        smaller = max(share / (4 * max(excess, 1.0)), 2 * EPS * min(excess, 1.0))
        if not (smaller < share and excess < before / 2):  # the rest is no bonus, but the error of the estimate
            break
        share, least = smaller, 0.0
    return bound
