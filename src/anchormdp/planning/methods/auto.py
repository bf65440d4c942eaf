"""The default: sweeps while they promise to finish soon, and otherwise policy iteration."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from anchormdp.kernels.operator import Vector
from anchormdp.planning.bellman import Backup, Bellman
from anchormdp.planning.methods.modified_policy_iteration import SLOW_RATE, sweep_policy, sweeps_per_backup
from anchormdp.planning.methods.policy_iteration import improve_policies

_ELIMINATION_COST = 300  # of a whole run of policy iteration, in sweeps, on a typical model
_FIRST_LOOK = 6  # sweeps


@dataclass(frozen=True)
class Auto:
    """Chooses by progress per unit of counted work, never by the clock."""

    name: ClassVar[str] = "auto"

    def iterate(self, bellman: Bellman, start: Vector) -> Iterator[Backup]:
        bellman.remark = "modified policy iteration, as sweeps closed the gap quickly"
        backup = bellman.backup(start)
        yield backup
        budget, overhead = _ELIMINATION_COST * bellman.operator.speedup, sweeps_per_backup(bellman)
        setbacks = 0
        spent, most, damped, cut = 0, _FIRST_LOOK, False, 0.05
        while True:
            before = backup.span
            vector, sweeps, rate = sweep_policy(bellman, backup, most, damped, cut)
            backup = bellman.backup(vector)
            yield backup
            spent += sweeps + overhead
            needed = _sweeps_needed(backup.span, max(bellman.goal, 1e-9 * backup.span), rate)
            setbacks = setbacks + 1 if backup.span > 0.7 * before else 0
            if (
                spent > budget
                or setbacks * overhead > 12 * bellman.operator.speedup
                or (needed > budget and spent > budget / 100 and (damped or rate > 0.95))
            ):
                break
            most, damped = 2 * overhead, damped or rate > SLOW_RATE
            cut = min(0.05, (backup.span / before) ** 2)
        bellman.remark = "policy iteration, as sweeps closed the gap slowly"
        yield from improve_policies(bellman, backup)


def _sweeps_needed(span: float, goal: float, rate: float) -> float:
    if rate <= 0:
        return 0.0
    return math.log(goal / span) / math.log(rate) if rate < 1 else math.inf
