"""A history of outcomes as the source of one run: it is given whole, at the first request."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from anchormdp.core.arrays import Ints
from anchormdp.core.criterion import Criterion
from anchormdp.core.monitor import Monitor
from anchormdp.core.solution import Solution
from anchormdp.learning.sampling.digests import digest
from anchormdp.learning.sources.outcomes.base import OutcomeSource
from anchormdp.learning.sources.outcomes.dependence import Finding
from anchormdp.learning.sources.source import Arrays, Batch
from anchormdp.model.system.observations import History
from anchormdp.model.system.table import Table


class HistorySource(OutcomeSource):
    """The first `max_samples` rows of a history, or all. Sets for a fixed size allow no second look at more of them."""

    costly = False

    def __init__(self, history: History, criterion: Criterion, monitor: Monitor) -> None:
        super().__init__(history, criterion, monitor, fixed_size=_keeps_to_a_schedule(history.table))
        rows = slice(monitor.limits.max_samples)
        self._outcome, self._law, self._given = history.outcome[rows], history.context[rows], False

    def draw(self, key: Ints, pairs: Ints, sizes: Ints) -> Batch:
        counts = np.zeros((self.declared.n_laws, len(self._order)), np.int64)
        if not self._given:
            np.add.at(counts, (self._law, self._outcome), 1)
            self._monitor.count_samples(len(self._outcome))
            self._given = True
        return self._batch(counts)

    def describe(self) -> dict[str, object]:
        return {"source": "a history", **super().describe(), "history": digest(self._outcome, self._law)}

    def mark(self, *, keep: bool = False) -> Callable[[], Arrays]:
        return {"given": np.array(self._given)}.copy

    def restore(self, saved: Arrays) -> None:
        self._given = bool(saved["given"])

    def test(self, pairs: Ints) -> None:
        self._test_independence(self._outcome, self._law)

    def annotate(self, solution: Solution) -> Solution:
        return super().annotate(replace(solution, details={**solution.details, "observations": len(self._outcome)}))

    def _remedy(self, finding: Finding) -> str:
        if not finding.lag:
            return (
                "Learn from the recent part of the history only, or give each season a law of its own with context=. "
                "If the rows are sorted by size, put them in the order of time."
            )
        return (
            "Put what carries over into the state, such as the last outcome or the day of the week, and give each of "
            "its values a law of its own with context=."
        )


def _keeps_to_a_schedule(table: Table) -> bool:
    """Return whether no run ends, and each context decides the next, so that no outcome steers how often one comes."""
    following, next_of = table.state_context[table.successor], np.zeros(len(table.contexts or [None]), np.int64)
    next_of[table.context] = following[:, 0]
    return not table.space.terminal.any() and bool((following == next_of[table.context, None]).all())
