"""The default: sweeps while they promise to finish soon, and otherwise policy iteration."""

import math
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from functools import cache
from typing import ClassVar

from anchormdp.kernels.operator import Vector
from anchormdp.planning.bellman import Backup, Bellman
from anchormdp.planning.methods.policy_iteration import eliminates_exactly, improve_policies, rests_differ
from anchormdp.planning.ordering import Shuffled, mesh_numbering
from anchormdp.planning.sweeping import Sweeping

# All in sweeps on the CPU.
_EXACT_COST, _INEXACT_COST = 120, 450  # of policy iteration from a settled policy, by the kind of its factors
_UNSETTLED = 2.5  # times as much, from a policy that is still changing
_NARROW = 30_000  # states; on a wider mesh, steps with inexact factors grow in number and in cost
_LEAST_SWEEPS, _MOST_SWEEPS = 8, 2500
_TRUSTED_SWEEPS, _MOST_WASTED = 600, 25  # beyond either, sweeps are credited with the discount's rate alone
_COPY_COST = 4  # for each nonzero per state: so many sweeps repay a renumbered copy
_MOST_COPIED = 20_000_000  # nonzeros; beyond that, sweeps keep to their small memory
_SWEEPING = "modified policy iteration, as sweeps closed the gap quickly"
_ELIMINATING = "policy iteration, as sweeps closed the gap slowly"


@dataclass(frozen=True)
class Auto:
    """Chooses by progress per unit of counted work, never by the clock."""

    name: ClassVar[str] = "auto"

    def iterate(self, bellman: Bellman, start: Vector) -> Iterator[Backup]:
        bellman.remark = bellman.remark or _SWEEPING
        backup = bellman.backup(start)
        yield backup
        # After a rebase the residuals are mostly rounding, which a few sweeps smooth away.
        if bellman.origin is not None or (bellman.remark == _SWEEPING and not rests_differ(bellman)):
            backup = yield from _sweep_while_promising(bellman, backup)
        bellman.remark = _ELIMINATING
        yield from improve_policies(bellman, backup)


def _sweep_while_promising(bellman: Bellman, backup: Backup) -> Generator[Backup, None, Backup]:
    sweeping, speedup, nonzeros = Sweeping(bellman), bellman.operator.speedup, len(bellman.rows.data)
    breadth = max(bellman.n_states / _NARROW, 1) ** 0.25
    copy_cost = _COPY_COST * nonzeros / bellman.n_states if nonzeros <= _MOST_COPIED else math.inf
    # These two search the graph, so they are asked once, and only where the answer decides.
    exact, numbering = cache(lambda: eliminates_exactly(bellman, backup)), cache(lambda: mesh_numbering(bellman))
    wasted = 0  # sweeps whose gains the next backup took back, as happens when the policy creeps
    while sweeping.spent <= _MOST_SWEEPS * breadth * speedup:
        before, spent = backup.span, sweeping.spent
        backup = bellman.backup(sweeping.advance(backup))
        yield backup
        wasted = wasted + sweeping.spent - spent if backup.span > max(0.7 * before, 2 * sweeping.reached) else 0
        if sweeping.spent <= _LEAST_SWEEPS * speedup or not (spent or sweeping.rate > 0.97):
            continue
        doubtful = spent > _TRUSTED_SWEEPS * speedup or (spent and wasted > _MOST_WASTED * speedup)
        rate = bellman.discount if doubtful else sweeping.rate
        needed = _sweeps_needed(backup.span, max(bellman.goal, 1e-9 * backup.span), rate)
        scale = speedup * (1 if sweeping.is_settled(backup) else _UNSETTLED)
        if needed > scale * breadth * _INEXACT_COST or (needed > scale * _EXACT_COST and exact()):
            break
        if needed > copy_cost and (label := numbering()) is not None:
            raise Shuffled(label, backup.vector)
    return backup


def _sweeps_needed(span: float, goal: float, rate: float) -> float:
    if rate <= 0:
        return 0.0
    return math.log(goal / span) / math.log(rate) if rate < 1 else math.inf
