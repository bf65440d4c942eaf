"""The default: sweeps while they promise to finish soon, and otherwise policy iteration."""

import math
from collections.abc import Generator
from dataclasses import dataclass
from functools import cache
from typing import ClassVar

from anchormdp.core.arrays import read_only
from anchormdp.kernels.graphs import absorbing_rewards
from anchormdp.kernels.operator import Vector
from anchormdp.planning.bellman import Backup, Bellman
from anchormdp.planning.methods.policy_iteration import improve_policies, renumbering
from anchormdp.planning.planner import Context, GuidedPlanner, Proposals, Renumber, StoreRows
from anchormdp.planning.search import tuning
from anchormdp.planning.search.damped_policy_iteration import eliminates_exactly
from anchormdp.planning.search.partial_evaluation import PartialEvaluation

_SWEEPING = "modified policy iteration, as sweeps closed the gap quickly"
_ELIMINATING = "policy iteration, as sweeps closed the gap slowly"


@dataclass(frozen=True)
class AutoPlanner(GuidedPlanner):
    """The planner "auto". It chooses by progress per unit of counted work, never by the clock."""

    sweep_first: bool = True  # False once sweeps have been tried, on another numbering of the states
    name: ClassVar[str] = "auto"
    solves_any_model: ClassVar[bool] = True
    solves_finite_horizon: ClassVar[bool] = True

    def propose(self, bellman: Bellman, start: Vector, context: Context) -> Proposals:
        if not bellman.problem.dynamics.stores_rows:
            context.explain("modified policy iteration, as the model stores no rows")
            return (yield from _sweep_without_rows(bellman, start, context))
        if bellman.origin is None:
            context.explain(_SWEEPING if self.sweep_first else _ELIMINATING)
        yield (backup := bellman.backup(start))
        # After a rebase the residuals are mostly rounding, which a few sweeps smooth away.
        if bellman.origin is not None or (self.sweep_first and not _absorbing_gains_differ(bellman, context.goal)):
            reached = yield from _sweep_while_promising(bellman, backup, context)
            if isinstance(reached, Renumber):
                return reached
            backup = reached
        context.explain(_ELIMINATING)
        return (yield from improve_policies(bellman, backup, context, AutoPlanner(sweep_first=False)))


def _sweep_without_rows(bellman: Bellman, start: Vector, context: Context) -> Proposals:
    """Yield backups between batches of sweeps. Return a request for rows if sweeps are slow, and rows would fit."""
    sweeps, backup = PartialEvaluation(bellman), bellman.backup(start)
    sweeps.restore(context.memory)
    span, spent = context.memory.get("trial_span", backup.span), context.memory.get("trial_spent", 0)
    while True:
        context.remember(sweeps.tuned() | {"trial_span": span, "trial_spent": spent})
        yield backup
        if sweeps.spent - spent >= tuning.ROWLESS_TRIAL:
            needed = _sweeps_needed(backup.span, context.goal, (backup.span / span) ** (1 / (sweeps.spent - spent)))
            if needed > tuning.MOST_SWEEPS and bellman.problem.dynamics.n_transitions <= tuning.MOST_BUILT:
                return StoreRows(backup.vector, AutoPlanner())
            span, spent = backup.span, sweeps.spent
        backup = bellman.backup(sweeps.advance(backup, context.goal))


def _absorbing_gains_differ(bellman: Bellman, goal: float) -> bool:
    """Return whether two absorbing states pay differently, which is a quick sign of several gains."""
    if bellman.leak or len(bellman.rows.data) > tuning.CHEAP_GRAPH * bellman.n_states:
        return False
    least, most = absorbing_rewards(bellman.rows, read_only(bellman.reward))
    return most - least > goal


def _sweep_while_promising(
    bellman: Bellman, backup: Backup, context: Context
) -> Generator[Backup, None, Backup | Renumber]:
    """Yield backups between batches of sweeps. Return the last, or a request to renumber, once that looks cheaper."""
    sweeps, speedup, nonzeros = PartialEvaluation(bellman), bellman.operator.speedup, len(bellman.rows.data)
    breadth = max(bellman.n_states / tuning.NARROW_MESH, 1) ** 0.25
    copy_cost = tuning.COPY_COST * nonzeros / bellman.n_states if nonzeros <= tuning.MOST_COPIED else math.inf
    # These two search the graph, so they are asked once, and only where the answer decides.
    exact = cache(lambda: eliminates_exactly(bellman, backup, context.pulse))
    numbering = cache(lambda: renumbering(bellman, context))
    wasted = 0  # sweeps whose gains the next backup took back, as happens when the policy creeps
    while sweeps.spent <= tuning.MOST_SWEEPS * breadth * speedup:
        before, spent = backup.span, sweeps.spent
        yield (backup := bellman.backup(sweeps.advance(backup, context.goal)))
        wasted = wasted + sweeps.spent - spent if backup.span > max(0.7 * before, 2 * sweeps.reached) else 0
        if sweeps.spent <= tuning.LEAST_SWEEPS * speedup or not (spent or sweeps.rate > tuning.CRAWLING_RATE):
            continue
        doubtful = spent > tuning.TRUSTED_SWEEPS * speedup or (spent and wasted > tuning.MOST_WASTED * speedup)
        needed = _sweeps_needed(backup.span, context.goal, bellman.discount if doubtful else sweeps.rate)
        scale = speedup * (1 if sweeps.is_settled(backup) else tuning.UNSETTLED)
        if needed > scale * breadth * tuning.INEXACT_COST:
            too_soon = sweeps.spent < tuning.LEAST_IF_SCATTERED * speedup and sweeps.is_scattered()
            if not too_soon or numbering() is not None:
                break
        if needed > scale * tuning.EXACT_COST and exact():
            break
        if needed > copy_cost and (label := numbering()) is not None:
            return Renumber(label, backup.vector, AutoPlanner())
    return backup


def _sweeps_needed(span: float, goal: float, rate: float) -> float:
    """Return how many sweeps at this `rate` would bring the `span` to the `goal`, or gain nine digits."""
    if rate <= 0:
        return 0.0
    return math.log(max(goal, 1e-9 * span) / span) / math.log(rate) if rate < 1 else math.inf
