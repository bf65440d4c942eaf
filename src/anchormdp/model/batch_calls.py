"""Calling a user's functions on a batch of states, to find which actions those offer and which of them end the run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from anchormdp.core.arrays import Flags, Ints
from anchormdp.core.errors import ModelError
from anchormdp.core.space import END
from anchormdp.model.arguments import RULE, ask, call_note, labels
from anchormdp.model.domain import native
from anchormdp.model.numbering import Batch, label_at, subset
from anchormdp.model.rules import action_list, no_action, too_many
from anchormdp.model.terminal import Terminal, not_a_test


@dataclass(frozen=True)
class BatchCaller:
    """The functions that give each state's actions. Those that are not `vectorized` get one state at a time."""

    actions: Any  # labels, or a function from a state to labels
    available: Callable[..., Any] | None
    terminal: Terminal
    vectorized: bool = True
    arrays: bool = True  # whether a batch is arrays, and not a list

    def offers(self, states: Batch, size: int) -> Iterator[tuple[Hashable, Ints, Batch]]:
        """Yield each action, with the places and the labels of the states that offer it."""
        served = self._ended(states, size)
        going = np.flatnonzero(~served)
        if len(going) < size:
            yield END, np.flatnonzero(served), None
        for action, places in self._listed_actions(states, going) if len(going) else ():
            batch = states if len(places) == size else subset(states, places)
            if self.available is not None:
                offered = self._numbers("available", self._each(self.available, batch, len(places), action), places)
                if not offered.all():
                    kept = np.flatnonzero(offered)
                    places, batch = places[kept], subset(batch, kept)
            if len(places):
                served[slice(None) if len(places) == size else places] = True
                yield action, places, batch
        if not served.all():
            raise no_action(label_at(states, int(served.argmin())))

    def check_rounds(self, rounds: int, limit: int, latest: Batch) -> None:
        """Refuse a search for states whose many rounds show a chain without end."""
        weight = 100 if self.arrays else 10  # a round takes as long as so many states
        if rounds > max(limit // weight, 1000) and latest is not None:
            advice = f" A long, thin chain counts {weight} a step: list its states in states= or shape=."
            raise too_many(limit, label_at(latest, 0), advice)

    def _each(
        self, function: Callable[..., Any], batch: Batch, size: int, *fixed: Hashable, names: Sequence[str] = RULE
    ) -> Any:
        """Return a function's results on a batch: a list of them, or else what it gives for arrays."""
        if self.vectorized:
            return ask(function, batch, *fixed, names=names)
        found: list[Any] = []
        try:
            for label in _labels(batch):
                found.append(function(label, *fixed))
        except Exception as error:
            error.add_note(call_note(function, (label_at(batch, len(found)), *fixed), names))
            raise
        return found

    def _listed_actions(self, states: Batch, going: Ints) -> list[tuple[Hashable, Ints]]:
        if not callable(self.actions):
            return [(action, going) for action in self.actions]
        places = defaultdict(list)
        for place, given in zip(going.tolist(), self._each(self.actions, subset(states, going), 0), strict=True):
            for action in labels("actions", action_list(given)):
                places[action].append(place)
        return [(native(action), np.array(offering)) for action, offering in places.items()]

    def _ended(self, states: Batch, size: int) -> Flags:
        if not self.terminal:
            return np.zeros(size, bool)
        if self.terminal.test is None or not self.vectorized:
            return np.fromiter(map(self.terminal.holds, _labels(states)), bool, size)
        answers = self._numbers("terminal", self._each(self.terminal.test, states, size), range(size))
        for k in np.flatnonzero((answers != 0) & (answers != 1))[:1].tolist():
            raise not_a_test(answers[k].item(), label_at(states, k))
        return answers.astype(bool)

    def _numbers(self, name: str, found: Any, places: Ints | range) -> np.ndarray:
        return per_state(name, found, len(places)) if self.vectorized else np.array(found, bool)


def per_state(name: str, value: Any, size: int) -> np.ndarray:
    """Return what a vectorised function gave as one number for each state."""
    array = np.asarray(value)
    if array.dtype.kind not in "biuf" or array.shape not in ((), (size,)):
        found = f"{array.dtype} values of shape {array.shape}"
        raise ModelError(f"{name} gave {found} for {size} states. Return one number, or one for each state.")
    return np.broadcast_to(array, size)


def _labels(batch: Batch) -> list[Any]:
    if isinstance(batch, tuple):
        return list(map(getattr(batch, "_make", tuple), zip(*(part.tolist() for part in batch), strict=True)))
    return batch if isinstance(batch, list) else batch.tolist()
