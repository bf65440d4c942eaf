"""What a rule does in a state that lacks the action it names: it takes the nearest action that the state has."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

import numpy as np

from anchormdp.analysis.rules.features import numeric_parts
from anchormdp.core.arrays import Floats, Ints
from anchormdp.core.errors import ModelError, did_you_mean
from anchormdp.core.labels import LabelIndex
from anchormdp.core.policies import chosen_pairs
from anchormdp.core.space import Space
from anchormdp.core.wording import count, printable

_SHOWN = 3  # states that a note names


class NearestAction:
    """Finds the pair that each state takes for a wanted action.

    Actions that are numbers, or tuples of numbers, are as far apart as those differ in sum. Others are as far apart as
    their places in the model's list. Of two that are equally near, the one listed first is taken.
    """

    def __init__(self, space: Space) -> None:
        self._space, live = space, ~space.terminal[space.state]
        self.numbers: Ints = np.unique(space.action[live])  # of the actions that some state can choose
        self.labels = [space.actions[number] for number in self.numbers.tolist()]
        places = numeric_parts(self.labels)
        self.by_size = places is not None
        self.places: Floats = np.arange(len(self.labels), dtype=float)[:, None] if places is None else places
        self._place_of_pair = self.places[np.where(live, np.searchsorted(self.numbers, space.action), 0)]
        self._index = LabelIndex(enumerate(self.labels))

    def pairs(self, wanted: Floats) -> Ints:
        """Return each state's pair, given the place of the action that it wants: a row for each, or one for all."""
        by_pair = wanted if wanted.ndim == 1 else wanted[self._space.state]
        return chosen_pairs(self._space, -abs(self._place_of_pair - by_pair).sum(axis=1))

    def missed(self, wanted: Floats, pairs: Ints) -> Ints:
        """Return the states whose pair is not the action that they want."""
        return np.flatnonzero((self._place_of_pair[pairs] != wanted).any(axis=1))

    def notes(self, pairs: Ints, lacking: Ints) -> list[str]:
        """Return the sentences that say what a rule does in the states that are `lacking` its action, or any choice."""
        space, notes = self._space, []
        near = "in size" if self.by_size else "in the list of actions"
        forced = np.flatnonzero((np.diff(space.state_ptr) == 1) & ~space.terminal)
        for states, what in (
            (lacking, f"its action is not available, and it takes the nearest one {near}"),
            (forced, "there is no choice"),
        ):
            shown = (space.labels(pair) for pair in pairs[states[:_SHOWN]].tolist())
            cases = [f"{printable(action)} in state {printable(state)}" for state, action in shown]
            cases += ["and so on"] * (len(states) > _SHOWN)
            notes += [f"In {count(len(states), 'state')} {what}: {'; '.join(cases)}."] if cases else []
        return notes

    def place(self, action: Hashable) -> Sequence[float]:
        """Return where an action lies among the others. Among numbers, it need not be one of the model's."""
        if (number := self._index.find(action)) >= 0:
            return self.places[number].tolist()
        place = numeric_parts([action]) if self.by_size and not isinstance(action, str) else None
        if place is None or place.shape[1] != self.places.shape[1]:
            raise ModelError(f"{action!r} is not an action of the model.{did_you_mean(action, self.labels)}")
        return place[0].tolist()
