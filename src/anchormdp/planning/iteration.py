"""Running a planner under the average or the discounted criterion: certify each proposal, and know when to stop."""

from __future__ import annotations

import math
from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from functools import cached_property, partial

from anchormdp.core.arrays import Floats, Ints
from anchormdp.core.monitor import Monitor
from anchormdp.core.steps import Answer, Step, Steps, Stop
from anchormdp.kernels.operator import Vector
from anchormdp.kernels.threads import Pulse
from anchormdp.model.structure import end_components
from anchormdp.planning.accuracy import DIGITS, OVERFLOW, Accuracy
from anchormdp.planning.bellman import Backup, Bellman, rebased
from anchormdp.planning.certificates import average, discounted
from anchormdp.planning.isolation import Isolated
from anchormdp.planning.methods import is_built_in
from anchormdp.planning.planner import Context, GuidedPlanner, Keep, Outcome, Planner, solves_any_model
from anchormdp.planning.problem import Problem
from anchormdp.planning.search.component_gains import may_be_tiny
from anchormdp.planning.search.patience import Patience

_BUDGET_NONZEROS = 2e11  # read by backups, where the user set no limit
_BUDGET_ITERATIONS = 1_000_000
_USE_AUTO = "Use method='auto', which solves every finite model."
_RAISE_TOL = "That is all that floating point can prove on this model. Raise tol."
_TOO_STIFF = (
    "That is all that floating point can prove on this model: its rewards cancel, or its runs last 10^13 steps or more "
    "and it is too large to eliminate exactly. Raise tol, or merge states that rare events separate."
)


def iterate(
    planner: Planner,
    bellman: Bellman,
    start: Vector,
    context: Context,
    monitor: Monitor,
    accuracy: Accuracy,
    keep: Keep | None = None,
) -> Generator[Step, None, Outcome]:
    """Yield each proposal's bounds, and return why the planner can go no further.

    Once rounding is all that is left of the gap, the planner starts over on corrections to its vector.
    """
    thorough, certify = solves_any_model(planner), discounted.certify if bellman.leak else average.certify
    planner = planner if is_built_in(planner) else Isolated(planner)
    propose = partial(planner.propose, context=context) if isinstance(planner, GuidedPlanner) else planner.iterate
    rules, floor, proposals = _StoppingRules(bellman, thorough, monitor), math.inf, propose(bellman, start)
    rare = _RareEvent(bellman.problem, accuracy, monitor.pulse)
    while True:
        try:
            proposal = next(proposals)
        except StopIteration as end:
            return end.value
        backup = proposal if isinstance(proposal, Backup) else bellman.backup(bellman.xp.array(proposal, float))
        rules.check_growth(backup)
        if keep:
            keep(partial(_whole_vector, bellman, backup.vector), context.memory)
        step, owed = certify(bellman, backup, accuracy)
        if hasattr(planner, "details"):
            step = step.revised(partial(_with_details, planner.details, bellman, backup))
        only_rounding = backup.span <= 4 * backup.rounding
        if hiding := thorough and rare.may_be_hidden(step) and (not only_rounding or rare.is_possible):
            step, owed = step._replace(may_stop=False), DIGITS * step.gap
        context.aim_at(0.9 * owed * (bellman.leak / max(bellman.discount, 1e-9) or 1))
        method = f"{planner.name}: {context.remark}" if context.remark else ""
        yield step._replace(method=method)
        if shortfall := rules.shortfall(bellman, backup):
            return shortfall
        if only_rounding:
            if backup.rounding >= floor / 2 or not bellman.problem.dynamics.stores_rows:
                if not hiding and (eased := accuracy.within_rounding(step)):
                    yield eased._replace(method=method)
                return Stop("precision")
            floor, bellman = backup.rounding, rebased(bellman, _centred(bellman, backup), context.goal / 16)
            proposals = propose(bellman, bellman.xp.zeros(bellman.n_states))


def or_last_resort(steps: Steps, monitor: Monitor, accuracy: Accuracy, rewards_of: Callable[[Ints], Floats]) -> Steps:
    """Yield `steps`, and ask less once no proof can do better. `rewards_of` gives the rewards that a policy gets."""
    try:
        yield from steps
    except Stop as stop:
        if stop.status != "precision":
            raise
        best = monitor.best
        if eased := accuracy.last_resort(best, rewards_of) or accuracy.last_resort(monitor.last, rewards_of):
            monitor.stand_on(eased)
        raise Stop("precision", _RAISE_TOL if best.gap < max(best.upper, -best.lower) / 1000 else _TOO_STIFF) from None


def _centred(bellman: Bellman, backup: Backup) -> Vector:
    """Return the vector, moved to the level of the discounted values unless that would cost it digits.

    Planners drop a constant, which may be the huge value of one state. Small values are then lost beside it.
    """
    shift = backup.middle / bellman.leak if bellman.leak else 0.0
    return backup.vector + shift if abs(shift) <= 2 * backup.size else backup.vector


def _whole_vector(bellman: Bellman, vector: Vector) -> Floats:
    """Return the vector on the CPU, with the origin to which it is a correction."""
    found = bellman.operator.download(vector)
    return found if bellman.origin is None else bellman.origin + found


def _with_details(
    details: Callable[[Bellman, Backup], dict], bellman: Bellman, backup: Backup, answer: Answer
) -> Answer:
    return replace(answer, details=details(bellman, backup))


@dataclass
class _RareEvent:
    """The question whether a gain that passes for zero is tiny instead, and so has digits to find."""

    problem: Problem
    accuracy: Accuracy
    pulse: Pulse

    def may_be_hidden(self, step: Step) -> bool:
        """Return whether the gain passes for zero in `step`, although no rewards cancel."""
        accuracy, near_zero = self.accuracy, min(abs(step.lower), abs(step.upper)) <= step.gap
        if accuracy.given is not None or self.problem.leak or not near_zero:
            return False
        return 0 < step.gap <= step.tol and 0 in accuracy.limits

    @cached_property
    def is_possible(self) -> bool:
        """Whether the graph allows a gain other than zero. That is worth asking before a rebase."""
        if not self.problem.dynamics.stores_rows:
            return True
        ends = end_components(self.problem.rows, pulse=self.pulse)
        return bool(may_be_tiny(self.problem, ends, self.accuracy.limits, self.pulse).any())


class _StoppingRules:
    """The rules for divergence, for a stall and for the default budget, as docs/bounds.md states them."""

    def __init__(self, bellman: Bellman, thorough: bool, monitor: Monitor) -> None:
        self._monitor, self._leak, self._thorough = monitor, bellman.leak, thorough
        self._advice = "" if thorough else _USE_AUTO
        # A change needs a backup per state to cross a long chain, so a slow method's gap may rest that long.
        patience = 300 if thorough else 1000 + min(2 * bellman.n_states, 20_000)
        if bellman.leak and not thorough:  # a safeguard forces progress only on the scale of the horizon
            patience += int(min(40 / bellman.leak, 100_000))
        limited = monitor.limits.max_iterations is not None or monitor.limits.max_seconds is not None
        affordable = max(_BUDGET_NONZEROS * bellman.operator.speedup / bellman.problem.dynamics.work, 2000)
        self._budget = math.inf if limited else min(affordable, _BUDGET_ITERATIONS)
        self._largest, self._patience = math.inf, Patience(patience, 0.999)

    def check_growth(self, backup: Backup) -> None:
        """End the run if the iterates have overflowed, or grown far past any value."""
        if not (backup.size < self._largest and math.isfinite(backup.span)):
            if self._thorough or self._monitor.iterations == 0:
                raise Stop("diverged", OVERFLOW)
            raise Stop("diverged", f"The iterates grow without bound. {_USE_AUTO}")
        if self._largest == math.inf and self._leak and not self._thorough:  # no value is a millionth of this
            self._largest = 1e6 * (backup.size + max(backup.high, -backup.low) / self._leak)

    def shortfall(self, bellman: Bellman, backup: Backup) -> Stop | None:
        """Return the reason to give up on the planner after this backup, if there is one."""
        if self._patience.has_stalled(bellman, backup, backup.span):
            return Stop("stalled", f"It has not shrunk in {self._patience.steps:,} iterations. {self._advice}".strip())
        if self._monitor.iterations >= self._budget:
            return Stop("budget", f"The default budget is spent. Set max_iterations to go on. {self._advice}".strip())
        return None
