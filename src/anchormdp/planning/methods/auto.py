"""The default: sweeps while they promise to finish soon, and otherwise policy iteration."""

import math
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from typing import ClassVar

from anchormdp.kernels.operator import Vector
from anchormdp.planning.bellman import Backup, Bellman
from anchormdp.planning.methods.policy_iteration import improve_policies, rests_differ
from anchormdp.planning.sweeping import Sweeping

_ELIMINATION_COST = 400  # of a whole run of policy iteration on a typical model, in sweeps on the CPU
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
        if bellman.remark == _SWEEPING and not rests_differ(bellman):
            backup = yield from _sweep_while_promising(bellman, backup)
        bellman.remark = _ELIMINATING
        yield from improve_policies(bellman, backup)


def _sweep_while_promising(bellman: Bellman, backup: Backup) -> Generator[Backup, None, Backup]:
    sweeping, budget = Sweeping(bellman), _ELIMINATION_COST * bellman.operator.speedup
    wasted = 0  # sweeps whose gains the next backup took back, as happens when the policy creeps
    while True:
        before, spent = backup.span, sweeping.spent
        backup = bellman.backup(sweeping.advance(backup))
        yield backup
        wasted = wasted + sweeping.spent - spent if backup.span > max(0.7 * before, 2 * sweeping.reached) else 0
        needed = _sweeps_needed(backup.span, max(bellman.goal, 1e-9 * backup.span), sweeping.rate)
        hopeless = needed > budget and (sweeping.rate > 0.97 or spent) and sweeping.spent > budget / 50
        if hopeless or sweeping.spent > 1.5 * budget or (spent and wasted > budget / 16):
            return backup


def _sweeps_needed(span: float, goal: float, rate: float) -> float:
    if rate <= 0:
        return 0.0
    return math.log(goal / span) / math.log(rate) if rate < 1 else math.inf
