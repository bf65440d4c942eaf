"""A model as the checkers see it: numbered states, whose choices may have names, and named reward structures."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from anchormdp.core.arrays import Flags, Floats, Ints
from anchormdp.core.errors import ModelError
from anchormdp.core.space import number_actions
from anchormdp.formats.reading import Options
from anchormdp.model.assemble import assemble
from anchormdp.model.mdp import MDP
from anchormdp.model.transitions import RawRows

_WHOLE = re.compile("0|[1-9][0-9]{0,8}")


@dataclass(frozen=True, kw_only=True)
class Choices:
    """Compressed sparse rows, in order of state."""

    states: Sequence[Hashable]
    state: Ints
    indptr: Ints
    indices: Ints
    data: Floats
    names: Sequence[str]  # of actions; "" is no name
    name: Ints  # each choice's place in `names`
    initial: Ints
    locate: Callable[[int], str]

    def model(self, reward: Floats, structure: str | None, options: Options) -> MDP:
        """The model, with each choice's `reward` from the structure of that name."""
        if structure is None:
            warnings.warn("The model has no reward structure, so all of its rewards are zero.", stacklevel=4)
        action, actions = self._actions()
        return assemble(
            state=self.state,
            action=action,
            indptr=self.indptr,
            indices=self.indices,
            data=self.data,
            reward=reward,
            states=self.states,
            actions=actions,
            minimize=options.costs(structure == "cost"),
            initial=self.initial if 0 < len(self.initial) < len(self.states) else None,
            normalize=options.normalize,
            locate=self.locate,
        )

    def mean(self, values: Floats) -> Floats:
        """Each choice's expectation of a value per transition."""
        return RawRows.of(self.indptr, self.indices, self.data).means(values)

    def _actions(self) -> tuple[Ints | None, Sequence[Hashable] | None]:
        """Names, where there are any. A choice without one, or with one already taken, is known by its place."""
        if not any(self.names) or not len(self.state):
            return None, None
        labels, name = list(self.names), self.name.astype(np.int32)
        unclear = _repeated(self.state, name)
        if "" in labels:
            unclear |= np.array([not label for label in labels])[name]
        if unclear.any():
            place = np.flatnonzero(unclear) - np.searchsorted(self.state, self.state[unclear])
            keys, inverse = np.unique(place * len(labels) + name[unclear], return_inverse=True)
            name[unclear] = len(labels) + inverse
            labels += [f"{self.names[key % len(self.names)]}#{key // len(self.names)}" for key in keys.tolist()]
        used, numbers = np.zeros(len(labels), bool), np.zeros(len(labels), np.int32)
        used[name] = True
        labels = list(compress(labels, used))
        numbers[used], actions = number_actions(map(int, labels) if all(map(_WHOLE.fullmatch, labels)) else labels)
        return name if np.array_equal(numbers, np.arange(len(numbers))) else numbers[name], actions


def _repeated(state: Ints, name: Ints) -> Flags:
    """Whether an earlier choice of the same state has each choice's name."""
    repeated = np.zeros(len(state), bool)
    if not ((state[1:] > state[:-1]) | (name[1:] > name[:-1])).all():
        keys = state.astype(np.int64) << 32 | name
        order = np.argsort(keys, kind="stable")
        repeated[order[1:]] = np.diff(keys[order]) == 0
    return repeated


@dataclass(frozen=True)
class Export:
    """What the writers make of a model's labels, start states and sign."""

    structure: str
    initial: Flags  # by state
    names: list[str]
    name: Ints  # each pair's place in `names`

    @classmethod
    def of(cls, mdp: MDP, suffix: str) -> Export:
        if mdp.duration is not None:
            raise ModelError(f"A {suffix} file cannot hold durations or rates. Save the model as .npz or as a table.")
        used, name = np.unique(mdp.space.action, return_inverse=True)
        names = [str(mdp.actions[number]) for number in used.tolist()]
        if mdp.states != range(mdp.n_states) and any(str(label) != str(n) for n, label in enumerate(mdp.states)):
            warnings.warn(
                f"A {suffix} file has no state labels. Its states are numbered in the order of mdp.states.",
                stacklevel=4,
            )
        initial = np.full(mdp.n_states, mdp.initial is None)
        initial[[] if mdp.initial is None else mdp.initial] = True
        return cls("cost" if mdp.minimize else "reward", initial, names, name)
