"""A function that draws outcomes, as the source of one run: called in blocks, each with a random stream of its own."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from anchormdp.core.arrays import Ints
from anchormdp.core.criterion import Criterion
from anchormdp.core.errors import ModelError
from anchormdp.core.monitor import Monitor
from anchormdp.learning.errors import BoundsCrossed, SimulatorError
from anchormdp.learning.sources.outcomes.base import OutcomeSource
from anchormdp.learning.sources.outcomes.dependence import Finding
from anchormdp.learning.sources.source import Arrays, Batch
from anchormdp.model.system.observations import OutcomeSampler
from anchormdp.model.system.outcome_numbers import Numbering

_BLOCKS = 10, 2**14  # the least and the most outcomes of a call. Between them, a quarter of the law's draws so far
_MOST_TESTED = 20_000  # of a run's first outcomes, for independence
_COINCIDENCE = 1e-20  # two calls that begin alike by less chance than this did not use their streams


class _Block(NamedTuple):
    """One call. Its stream is that of the law and of `start`, the number of the law's outcomes drawn before it."""

    law: int
    start: int
    size: int


class SamplerSource(OutcomeSource):
    """Draws exactly what is asked. Blocks of a batch that was cut short are kept for the run that resumes."""

    costly = True

    def __init__(self, sampler: OutcomeSampler, criterion: Criterion, monitor: Monitor) -> None:
        super().__init__(sampler, criterion, monitor, fixed_size=False)
        self._draws, self._numbering = sampler.draws, Numbering(sampler.table.outcomes, "outcome")
        self._drawn, self._key = np.zeros(self.declared.n_laws, np.int64), np.zeros(0, np.uint64)
        self._ahead: dict[_Block, Ints] = {}  # the counts of the blocks drawn since the last mark
        self._probes: dict[int, tuple[_Block, Ints]] = {}  # each law's last block, with its counts
        self._last: dict[int, Ints] = {}  # and its outcomes
        self._tested: list[Ints] = []  # rows of outcomes and of their laws

    def draw(self, key: Ints, pairs: Ints, sizes: Ints) -> Batch:
        self._key, untested = key, len(self._tested)
        counts = np.zeros((self.declared.n_laws, len(self._order)), np.int64)
        for law, wanted in zip(pairs.tolist(), sizes.tolist(), strict=True):
            start, end = int(self._drawn[law]), int(self._drawn[law]) + wanted
            while start < end:
                self._monitor.pulse()
                block = _Block(law, start, min(max(start // 4, _BLOCKS[0]), _BLOCKS[1], end - start))
                if block not in self._ahead:
                    self._ahead[block] = self._watched(block, self._call(block))
                counts[law] += self._ahead[block]
                self._monitor.count_samples(block.size)
                start += block.size
        self._drawn[pairs] += sizes
        if len(self._tested) > untested:
            self._test_independence(*np.hstack(self._tested))
        return self._batch(counts)

    def describe(self) -> dict[str, object]:
        return {"source": "a sampler of outcomes", **super().describe()}

    def mark(self, *, keep: bool = False) -> Callable[[], Arrays]:
        self._ahead = self._ahead if keep else {}
        drawn, ahead = self._drawn.copy(), self._ahead

        def position() -> Arrays:
            own = {"drawn": drawn, "key": self._key, "doubt": np.array(self._doubt)}
            return own | _saved("ahead", ahead) | _saved("probe", dict(self._probes.values()))

        return position

    def restore(self, saved: Arrays) -> None:
        self._drawn, self._key, self._doubt = saved["drawn"].copy(), saved["key"], str(saved["doubt"])
        self._ahead = _restored("ahead", saved)
        self._probes = {block.law: (block, counts) for block, counts in _restored("probe", saved).items()}

    def mismatch(self) -> str | None:
        for block, counts in self._probes.values():
            if not np.array_equal(np.bincount(self._call(block), minlength=len(counts)), counts):
                return "replayed draws differ. That is another sampler, one that does not use rng, or another NumPy"
        return None

    def _call(self, block: _Block) -> Ints:
        """Return the numbers of a block's outcomes."""
        contexts = self._table.contexts
        name = "the sampler" if contexts is None else f"the sampler of context {contexts[block.law]!r}"
        rng = np.random.default_rng(np.random.SeedSequence(self._key.tolist(), spawn_key=block[:2]))
        try:
            drawn = self._draws[block.law](rng, block.size)
        except Exception as error:
            raise SimulatorError(f"Asked for {block.size:,} outcomes, {name} raised {error!r}.") from error
        try:
            numbers = self._numbering.numbers(drawn, lambda row: f"Draw {block.start + row:,} of {name}")
        except ModelError as error:
            raise SimulatorError(str(error)) from None
        if len(numbers) != block.size:
            raise SimulatorError(
                f"Asked for {block.size:,} outcomes, {name} returned {len(numbers):,}. Return n of them, with a row "
                "for each if they are tuples, as np.column_stack does."
            )
        return numbers

    def _watched(self, block: _Block, outcomes: Ints) -> Ints:
        """Return the counts of a block, once it is seen not to repeat the one before."""
        counts, last = np.bincount(outcomes, minlength=len(self._order)), self._last.get(block.law, outcomes[:0])
        alike = outcomes[: len(last)]
        if np.array_equal(alike, last[: len(alike)]) and np.prod(counts[alike] / block.size) < _COINCIDENCE:
            raise BoundsCrossed(
                f"Two calls of the sampler began with the same {len(alike):,} outcomes, so its draws are not "
                "independent, and no bound can be trusted. Draw from the rng that it is given, and set no seed in it."
            )
        self._last[block.law], self._probes[block.law] = outcomes, (block, counts)
        if block.start + block.size <= _MOST_TESTED / self.declared.n_laws:
            self._tested.append(np.array([outcomes, np.full(block.size, block.law)]))
        return counts

    def _remedy(self, finding: Finding) -> str:
        return "Let the sampler return n independent outcomes: pass size=n to every method of rng, and keep no state."


def _saved(name: str, blocks: dict[_Block, Ints]) -> dict[str, np.ndarray]:
    columns = np.array(list(blocks), np.int64).reshape(-1, len(_Block._fields)).T
    arrays = dict(zip(_Block._fields, columns, strict=True)) | {"counts": np.array(list(blocks.values()), np.int64)}
    return {f"{name}.{field}": array for field, array in arrays.items()}


def _restored(name: str, saved: Arrays) -> dict[_Block, Ints]:
    blocks = map(_Block, *(saved[f"{name}.{field}"].tolist() for field in _Block._fields))
    return dict(zip(blocks, saved[f"{name}.counts"], strict=True))
