"""Sweeps on several cores, where one sweep takes less time than waking a thread.

Helpers stay in compiled code between sweeps, and watch a board for the next. Any thread may take any piece, so a
helper that is late or absent costs only its share. No wait outlasts a piece by much, so a busy machine is not kept
busier. The digits are those of one thread.

Without this, the grids and the tandem queue of `benchmarks/race.py` take 20 to 40% longer at discounts of 0.9 and 0.95.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import NamedTuple

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.kernels.threads import Piece, launch

OFFERED, TAKEN, DONE = 0, 1, 16  # places in `Board.counts`; the last has a cache line to itself
LEAST_PATIENCE = 30_000  # looks at the board: longer than the caller takes between sweeps
LEAST_WORK = 15_000  # nonzeros in a piece
_NAP = 2e-5  # seconds


class Board(NamedTuple):
    counts: Ints  # of pieces, over all sweeps
    cuts: Ints  # between the pieces
    settings: Floats  # of the sweep on offer
    extremes: Floats  # by piece
    vectors: tuple[Floats, Floats]  # read and written, in turn


class Relay:
    def __init__(
        self, pieces: list[Piece], vector: Floats, out: Floats, kernel: Callable[..., bool], *model: object
    ) -> None:
        cuts = np.array([*(first for first, _ in pieces), pieces[-1][1]])
        self._board = Board(np.zeros(2 * DONE, np.int64), cuts, np.zeros(3), np.zeros((len(pieces), 2)), (vector, out))
        self._kernel, self._arguments, self._turn = kernel, (self._board, *model), 0
        self._helpers: list[Future[bool]] = []

    def is_next(self, vector: Floats, out: Floats) -> bool:
        """Whether these are the vectors that the next sweep reads and writes."""
        return vector is self._board.vectors[self._turn] and out is self._board.vectors[1 - self._turn]

    def sweep(self, *settings: float) -> list[tuple[float, float]]:
        """Each piece's extremes."""
        pieces = len(self._board.extremes)
        self._board.settings[:], self._turn = settings, 1 - self._turn
        self._helpers = [helper for helper in self._helpers if not helper.done()]
        while len(self._helpers) < pieces - 1:
            self._helpers.append(launch(self._kernel, 0, False, *self._arguments))
        done = self._kernel(pieces, True, *self._arguments)
        while not done:
            time.sleep(_NAP)  # a helper holds a piece, and may be waiting for this core
            done = self._kernel(0, True, *self._arguments)
        return self._board.extremes.tolist()
