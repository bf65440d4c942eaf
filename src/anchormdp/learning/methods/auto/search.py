"""Looking for the vectors that prove the most. Any vector gives a valid bound, so this can only cost samples."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from anchormdp.core.arrays import Floats
from anchormdp.learning.certificate.bellman import Backup, Side
from anchormdp.learning.methods.auto.moves import horizon_discount, policy_edges
from anchormdp.linalg.chain import Chain, Edges

_LOOSE, _TIGHT = 0.04, 0.005  # the share of the gap that inexact planning may add on each side: early, and near tol
_NEWTON_STEPS = 16
_SWEEPS = 30


def search(sides: Sequence[Side], vectors: Sequence[Floats], pulse: Callable[[], None], *, tight: bool) -> list[Backup]:
    """For the optimist and the pessimist, a backup whose residual is nearly the same in every state."""
    backups = [side.backup(vector) for side, vector in zip(sides, vectors, strict=True)]
    aimed = np.inf
    while 0 < (gap := _gap_per_step(sides[0], backups)) < aimed / 2:
        aimed, accuracy = gap, (_TIGHT if tight else _LOOSE) * gap
        backups = [_level(side, backup, accuracy, pulse) for side, backup in zip(sides, backups, strict=True)]
    return backups


def _gap_per_step(side: Side, backups: Sequence[Backup]) -> float:
    return float((backups[0].bound + backups[1].bound).max()) * ((1 - side.question.discount) or 1)


def _level(side: Side, start: Backup, accuracy: float, pulse: Callable[[], None]) -> Backup:
    """Newton's method, which here is policy iteration for the agent and for nature at once."""
    best = backup = start
    length = 1.0
    for step in range(_NEWTON_STEPS):
        if _span(best) <= accuracy:
            return best
        pulse()
        vector = backup.vector + length * _chain(side, backup, pulse).values(backup.residual)
        if not np.isfinite(vector).all():
            break
        previous, backup = backup, side.backup(vector - vector.max())
        if step >= 3 and _span(backup) > 0.9 * _span(previous):  # the two may chase each other in circles
            length = max(length / 2, 0.25)
        best = min(backup, best, key=_span)
    for _ in range(_SWEEPS):  # damped value iteration is slow, but never loses ground
        if _span(best) <= accuracy:
            break
        pulse()
        vector = best.vector + 0.7 * best.residual
        best = side.backup(vector - vector.max())
    return best


def _span(backup: Backup) -> float:
    return float(np.ptp(backup.residual))


def _chain(side: Side, backup: Backup, pulse: Callable[[], None]) -> Chain:
    """The chain that the side believes in, at this vector."""
    space, escaped = side.question.space, backup.policy * backup.tilt.escaped
    leaving = np.flatnonzero(escaped)
    jumps = Edges(space.state[leaving], backup.target[leaving], escaped[leaving])
    moves = policy_edges(side, backup.policy, backup.tilt.rows)
    return Chain(space.n_states, horizon_discount(side), moves, jumps, pulse=pulse)
