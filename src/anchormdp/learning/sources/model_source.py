"""Drawing from a known model: one multinomial has exactly the law of that many single draws."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.core.criterion import Criterion
from anchormdp.core.monitor import Monitor
from anchormdp.kernels.multinomial import multinomial_means, multinomials, sum_before
from anchormdp.kernels.rows import signed
from anchormdp.kernels.threads import Piece, parallel_map, split
from anchormdp.learning.certificate.draws import Draws
from anchormdp.learning.sampling.counts import pointers
from anchormdp.learning.sampling.digests import describe_pairs, digest
from anchormdp.learning.sources.declaring import model_declarations
from anchormdp.learning.sources.simulator import refuse_timed
from anchormdp.learning.sources.source import Arrays, Batch, SampleSource
from anchormdp.model.mdp import MDP

_BINOMIAL_COST = 25  # in nonzeros of a backup, by which pieces are sized


class ModelSource(SampleSource):
    """A model that stands in for a simulator. It declares its rewards, and hides its probabilities."""

    costly = False

    def __init__(self, mdp: MDP, criterion: Criterion, monitor: Monitor) -> None:
        refuse_timed(mdp)
        self.model: MDP = mdp
        self.system, self.declared = mdp, model_declarations(mdp, criterion.sign)
        self._rows, self._monitor = mdp.rows, monitor
        self._blocks = np.zeros(mdp.n_pairs, np.int64)  # for each pair, its next stream

    def draw(self, key: Ints, pairs: Ints, sizes: Ints) -> Batch:
        rows, indptr = self._rows, signed(self._rows.indptr)
        ptr = pointers(indptr[pairs + 1] - indptr[pairs])
        counts = np.zeros(ptr[-1], np.int64)
        arguments = key, pairs, self._blocks[pairs], sizes, rows.indptr, rows.data, self._before, ptr, counts
        parallel_map(split(ptr * _BINOMIAL_COST), multinomials, *arguments)
        seen = np.flatnonzero(counts)
        seen_ptr = np.searchsorted(seen, ptr)
        places = seen + np.repeat(indptr[pairs] - ptr[:-1], np.diff(seen_ptr))
        self._blocks[pairs] += 1
        self._monitor.count_samples(sum(sizes.tolist()))
        return Batch(pairs, Draws(seen_ptr, rows.indices[places].astype(np.int64), counts[seen]))

    def mean(self, key: Ints, vector: Floats, size: int) -> Floats:
        rows, means = self._rows, np.empty(len(self._blocks))
        arguments = key, self._blocks, size, rows.indptr, rows.indices, rows.data, self._before, vector, means
        parallel_map(self._pieces, multinomial_means, *arguments)
        self._blocks += 1
        self._monitor.count_samples(size * len(means))
        return means

    def describe(self) -> dict[str, object]:
        pairs = describe_pairs(self.model.space, self.model.reward, self.model.terminal_value)
        return {"source": "a model", **pairs, "probabilities": digest(self._rows)}

    def mark(self, *, keep: bool = False) -> Callable[[], Arrays]:
        return {"blocks": self._blocks.copy()}.copy

    def restore(self, saved: Arrays) -> None:
        self._blocks = saved["blocks"].copy()

    @cached_property
    def _pieces(self) -> list[Piece]:
        return split(self._rows.indptr.astype(np.int64) * _BINOMIAL_COST)

    @cached_property
    def _before(self) -> Floats:
        before = np.empty_like(self._rows.data)
        sum_before(self._rows.indptr, self._rows.data, before)
        return before
