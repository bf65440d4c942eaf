"""Running a planner under the average or the discounted criterion: certify each proposal, and know when to stop."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

from anchormdp.core.driver import Run
from anchormdp.core.steps import Answer, Step, Steps, Stop
from anchormdp.kernels.operator import Vector
from anchormdp.planning.accuracy import DIGITS, OVERFLOW, Accuracy
from anchormdp.planning.bellman import Backup, Bellman
from anchormdp.planning.certificate import certify
from anchormdp.planning.isolation import Isolated
from anchormdp.planning.methods import is_built_in, is_thorough
from anchormdp.planning.planner import Planner

_BUDGET_NONZEROS = 2e11  # read by backups, where the user set no limit
_BUDGET_ITERATIONS = 1_000_000
_USE_AUTO = "Use method='auto', which solves every finite model."


def iterate(planner: Planner, bellman: Bellman, start: Vector, run: Run, accuracy: Accuracy) -> Steps:
    """Each proposal's bounds. Once rounding is all that is left of the gap, the planner starts over on corrections."""
    planner = planner if is_built_in(planner) else Isolated(planner)
    watch, floor = _Watch(bellman, planner, run), math.inf
    while True:
        for proposal in planner.iterate(bellman, start):
            backup = proposal if isinstance(proposal, Backup) else bellman.backup(bellman.xp.array(proposal, float))
            watch.check_growth(backup)
            step, owed = certify(bellman, backup, accuracy)
            if hasattr(planner, "details"):
                step = step._replace(answer=_with_details(step.answer, planner.details, bellman, backup))
            if is_thorough(planner) and _may_hide_a_rare_event(bellman, step, accuracy):
                step, owed = step._replace(may_stop=False), DIGITS * step.gap
            bellman.goal = 0.9 * owed * (bellman.leak / max(bellman.discount, 1e-9) or 1)
            run.method = f"{planner.name}: {bellman.remark}" if bellman.remark else planner.name
            yield step
            watch.check_progress(backup.span)
            if backup.span <= 4 * backup.rounding:
                break
        else:
            return
        if backup.rounding >= floor / 2:
            if eased := accuracy.within_rounding(step):
                yield eased
            raise Stop("precision")
        floor, bellman = backup.rounding, bellman.rebased(_centred(bellman, backup))
        start = bellman.xp.zeros(bellman.n_states)


def _may_hide_a_rare_event(bellman: Bellman, step: Step, accuracy: Accuracy) -> bool:
    """Return whether a gain passes for zero although no rewards cancel. If it is tiny, it has digits to find."""
    near_zero = accuracy.given is None and bellman.leak == 0 and min(abs(step.lower), abs(step.upper)) <= step.gap
    return near_zero and 0 < step.gap <= step.tol and 0 in accuracy.limits


def _centred(bellman: Bellman, backup: Backup) -> Vector:
    """Return the vector, moved to the level of the discounted values unless that would cost it digits.

    Planners drop a constant, which may be the huge value of one state. Small values are then lost beside it.
    """
    shift = backup.middle / bellman.leak if bellman.leak else 0.0
    return backup.vector + shift if abs(shift) <= 2 * backup.size else backup.vector


def _with_details(
    answer: Callable[[], Answer], details: Callable[[Bellman, Backup], dict], bellman: Bellman, backup: Backup
) -> Callable[[], Answer]:
    return lambda: replace(answer(), details=details(bellman, backup))


class _Watch:
    """The rules for divergence, for a stall and for the default budget."""

    def __init__(self, bellman: Bellman, planner: Planner, run: Run) -> None:
        self._run, self._leak = run, bellman.leak
        self._thorough = is_thorough(planner)
        self._advice = "" if self._thorough else _USE_AUTO
        # News needs a backup per state to cross a long chain, so a slow method's gap may rest that long.
        self._patience = 300 if self._thorough else 1000 + min(2 * bellman.n_states, 20_000)
        if bellman.leak and not self._thorough:  # a safeguard forces progress only on the scale of the horizon
            self._patience += int(min(40 / bellman.leak, 100_000))
        limited = run.max_iterations is not None or run.max_seconds is not None
        affordable = max(_BUDGET_NONZEROS * bellman.operator.speedup / len(bellman.rows.data), 2000)
        self._budget = math.inf if limited else min(affordable, _BUDGET_ITERATIONS)
        self._largest, self._best, self._waited = math.inf, math.inf, 0

    def check_growth(self, backup: Backup) -> None:
        if not (backup.size < self._largest and math.isfinite(backup.span)):
            if self._thorough or self._run.iterations == 0:
                raise Stop("diverged", OVERFLOW)
            raise Stop("diverged", f"The iterates grow without bound. {_USE_AUTO}")
        if self._largest == math.inf and self._leak and not self._thorough:  # no value is a millionth of this
            self._largest = 1e6 * (backup.size + max(backup.high, -backup.low) / self._leak)

    def check_progress(self, span: float) -> None:
        self._best, self._waited = (span, 0) if span < 0.999 * self._best else (self._best, self._waited + 1)
        if self._waited >= self._patience:
            raise Stop("stalled", f"It has not shrunk in {self._patience:,} iterations. {self._advice}".strip())
        if self._run.iterations >= self._budget:
            raise Stop("budget", f"The default budget is spent. Set max_iterations to go on. {self._advice}".strip())
