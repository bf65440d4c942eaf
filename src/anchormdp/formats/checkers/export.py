"""What the writers of the checkers' formats make of a model, and what they refuse."""

from __future__ import annotations

import warnings
from dataclasses import dataclass

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.core.errors import ModelError
from anchormdp.core.space import END
from anchormdp.formats.checkers.choices import INITIAL, MUST_END
from anchormdp.formats.checkers.structures import names_costs
from anchormdp.model.mdp import MDP


@dataclass(frozen=True)
class Export:
    """A model's sign, labels and actions, in a checker's terms."""

    structures: dict[str, Floats]  # each measure's amounts by pair
    labels: dict[str, Ints]  # the start states' among them
    names: list[str]  # of actions
    name: Ints  # each pair's place in `names`

    @classmethod
    def of(cls, mdp: MDP, suffix: str) -> Export:
        if mdp.duration is not None:
            raise ModelError(f"A {suffix} file cannot hold durations or rates. Save the model as .npz or as a table.")
        if any(measure.terminal_value is not None for measure in mdp.all_amounts.values()):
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
        return cls(_structures(mdp, suffix), labels, names, name)


def _structures(mdp: MDP, suffix: str) -> dict[str, Floats]:
    """Return the reward structures. Only a name can say that one holds costs."""
    word = "cost" if mdp.minimize else "reward"
    for name in [name for name in mdp.measures if mdp.is_cost(name) != names_costs(name)][:1]:
        warnings.warn(
            f"A {suffix} file does not say which way to optimise {name!r}. Load it with minimize={mdp.is_cost(name)}.",
            stacklevel=5,
        )
    return {name or word: measure.reward for name, measure in mdp.all_amounts.items()}
