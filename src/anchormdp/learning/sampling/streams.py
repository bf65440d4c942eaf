"""One random stream for each block of each pair."""

from __future__ import annotations

import ctypes
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random.bit_generator import ISpawnableSeedSequence

from anchormdp.core.arrays import Ints
from anchormdp.core.space import Space
from anchormdp.kernels.multinomial import start_streams

_WORDS = 5  # of an SFC64 in memory: three words, the counter, and half a word left over from a 32-bit draw
COUNTER, UNUSED = 3, 1  # the counter's place, and its value before the first draw


def stream_key(seed: int, purpose: str) -> Ints:
    """Return the key of a run's streams. Purposes differ, so that no policy is judged on the samples that gave it."""
    return np.random.SeedSequence(seed, spawn_key=(2**16, *purpose.encode())).generate_state(3, np.uint64)


def labels_of(space: Space, pairs: Ints) -> tuple[list[Hashable], list[Hashable]]:
    """Return the state and the action of each pair."""
    states = list(map(space.states.__getitem__, space.state[pairs].tolist()))
    return states, list(map(space.actions.__getitem__, space.action[pairs].tolist()))


@dataclass(frozen=True)
class Blocks:
    """Units of work: `size[i]` draws of `pair[i]`, from that pair's stream number `block[i]`."""

    key: Ints
    pair: Ints
    block: Ints
    size: Ints
    labels: tuple[list[Hashable], list[Hashable]] | None = None  # each block's state and action, if none are listed

    def __len__(self) -> int:
        return len(self.pair)

    def __getitem__(self, part: slice) -> Blocks:
        labels = self.labels and (self.labels[0][part], self.labels[1][part])
        return Blocks(self.key, self.pair[part], self.block[part], self.size[part], labels)

    def states(self) -> Ints:
        """Return, for each block, what `Stream.state` is set to."""
        states = np.zeros((len(self), _WORDS), np.uint64)
        start_streams(self.key, self.pair, self.block, states)
        return states


class Stream(ISpawnableSeedSequence):
    """A `Generator` with a view of its state. Writing there is a hundred times quicker than making a new one."""

    def __init__(self) -> None:
        bits = np.random.SFC64(self)  # type: ignore[arg-type]
        self.rng = np.random.Generator(bits)
        self.state = np.asarray((ctypes.c_uint64 * _WORDS).from_address(bits.ctypes.state_address)).view(np.uint64)

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Any:
        return np.zeros(n_words, dtype)

    def spawn(self, n_children: int) -> Any:
        """Return the seeds that `rng.spawn` asks for, which depend on the present block alone."""
        return np.random.SeedSequence(self.rng.bit_generator.random_raw(4)).spawn(n_children)
