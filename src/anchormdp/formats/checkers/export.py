"""What the writers of the checkers' formats make of a model, and what they refuse."""

from __future__ import annotations

import warnings
from dataclasses import dataclass

import numpy as np

from anchormdp.core.arrays import Ints
from anchormdp.core.errors import ModelError
from anchormdp.core.space import END
from anchormdp.formats.checkers.choices import INITIAL, MUST_END
from anchormdp.model.mdp import MDP


@dataclass(frozen=True)
class Export:
    """A model's sign, labels and actions, in a checker's terms."""

    structure: str  # the name of its one reward structure
    labels: dict[str, Ints]  # the start states' among them
    names: list[str]  # of actions
    name: Ints  # each pair's place in `names`

    @classmethod
    def of(cls, mdp: MDP, suffix: str) -> Export:
        if mdp.duration is not None:
            raise ModelError(f"A {suffix} file cannot hold durations or rates. Save the model as .npz or as a table.")
        if mdp.terminal_value is not None:
            raise ModelError(f"A {suffix} file cannot hold what terminal states are worth. Save the model as .npz.")
        used, name = np.unique(mdp.space.action, return_inverse=True)
        names = [str(mdp.actions[number]) for number in used.tolist()]
        if mdp.states != range(mdp.n_states) and any(str(label) != str(n) for n, label in enumerate(mdp.states)):
            warnings.warn(
                f"A {suffix} file has no state labels. Its states are numbered in the order of mdp.states.",
                stacklevel=4,
            )
        labels = {**mdp.labels, INITIAL: np.arange(mdp.n_states) if mdp.initial is None else np.unique(mdp.initial)}
        if mdp.must_end and END in names:
            labels[MUST_END] = mdp.space.state[name == names.index(END)]
        return cls("cost" if mdp.minimize else "reward", labels, names, name)
