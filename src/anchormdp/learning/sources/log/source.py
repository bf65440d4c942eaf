"""A log as the source of one run."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.core.criterion import Criterion
from anchormdp.core.errors import ModelError
from anchormdp.core.monitor import Monitor
from anchormdp.core.solution import Solution
from anchormdp.learning.certificate.draws import Draws
from anchormdp.learning.options import RunOptions
from anchormdp.learning.sources.declaring import maximised_declarations
from anchormdp.learning.sources.log.records import Records
from anchormdp.learning.sources.source import Arrays, Batch, SampleSource
from anchormdp.learning.sources.tallies import maximised_batch

_NONE = np.zeros(0, np.int64)


class LogSource(SampleSource):
    """Gives the next batch of records in the order of time, whatever is asked."""

    costly = False
    fixed = True

    def __init__(self, log: Records, criterion: Criterion, monitor: Monitor, options: RunOptions) -> None:
        if options.resume is not None or options.checkpoint is not None:
            raise ModelError("A log is used whole, so there is nothing to resume or checkpoint. Leave that out.")
        if (most := monitor.limits.max_samples) is not None and most < log.n_records:
            raise ModelError(
                f"A log is used whole, and this one has {log.n_records:,} records, more than max_samples={most}. "
                "Leave that out, or make a log of the first dates alone."
            )
        self.system = self._log = log
        self._sign, self._monitor, self._batches = criterion.sign, monitor, iter(log.batches)
        self.declared = maximised_declarations(log, self._sign, lambda own: own.declared)

    def draw(self, key: Ints, pairs: Ints, sizes: Ints) -> Batch:
        if len(pairs):
            raise self._no_choice()
        batch = next(self._batches, Batch(_NONE, Draws(np.zeros(1, np.int64), _NONE, _NONE)))
        self._monitor.count_samples(int(batch.draws.counts.sum()))
        return maximised_batch(batch, self._sign)

    def mean(self, key: Ints, vector: Floats, size: int) -> Floats:
        raise self._no_choice()

    def describe(self) -> dict[str, object]:
        return {"source": "a log"}

    def mark(self, *, keep: bool = False) -> Callable[[], Arrays]:
        return dict

    def restore(self, saved: Arrays) -> None:
        raise AssertionError("a run on a log is never resumed")

    def annotate(self, solution: Solution) -> Solution:
        details = {**solution.details, **({"warnings": " ".join(self._log.warnings)} if self._log.warnings else {})}
        return replace(solution, notes=(*self._log.notes, *solution.notes), details=details, memory=None)

    @staticmethod
    def _no_choice() -> ModelError:
        return ModelError('This method chooses its own samples, and a log has only its records. Use method="auto".')
