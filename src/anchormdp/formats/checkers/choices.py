"""A model as the checkers see it: numbered states, whose choices may have names, and named reward structures."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from anchormdp.core.arrays import Flags, Floats, Ints
from anchormdp.core.errors import ModelError
from anchormdp.core.space import END, number_actions
from anchormdp.formats.checkers.structures import Rewards, Structures
from anchormdp.formats.reading import Options
from anchormdp.formats.terminal import UNCOUNTED, as_chosen, counting_for, counts_rewards, named_ends
from anchormdp.model.assemble import assemble
from anchormdp.model.mdp import MDP, as_mdp
from anchormdp.model.payments import each
from anchormdp.model.raw_rows import RawRows

INITIAL = "init"  # the label of the start states
MUST_END = END  # the label that `save` gives the terminal states where `MDP.must_end` is set

_WHOLE = re.compile("0|[1-9][0-9]{0,8}")
_RATE_SLACK = 2e-5  # relative: rates may be printed with as few as six digits


def check_type(model_type: str) -> str:
    """Return "MDP", "DTMC" or "CTMC", and refuse any other type of model."""
    if model_type.upper() not in ("MDP", "DTMC", "CTMC"):
        raise ModelError(f"Its type is {model_type[:40]!r}. Only MDPs and Markov chains (DTMC, CTMC) can be read.")
    return model_type.upper()


@dataclass(frozen=True, kw_only=True)
class Choices:
    """Compressed sparse rows, in order of state. A chain has one for each state."""

    model_type: str
    states: Sequence[Hashable]
    state: Ints
    indptr: Ints
    indices: Ints
    data: Floats  # probabilities; in a CTMC, rates
    names: Sequence[str]  # of actions; "" is no name
    name: Ints  # each choice's place in `names`
    labels: Mapping[str, Ints]
    locate: Callable[[int], str]

    def model(self, structures: Structures, options: Options) -> MDP:
        """Return the model, with these rewards and with the terminal states that `load` was given."""
        rewards = structures.rewards
        if not rewards:
            if counts_rewards(options):
                warnings.warn("The model has no reward structure, so all of its rewards are zero.", stacklevel=4)
            rewards = {None: Rewards(np.zeros(len(self.states)), np.zeros(len(self.state)))}
        if self.model_type != "MDP":
            for row in np.flatnonzero(np.diff(self.state) == 0)[:1].tolist():
                raise ModelError(
                    f"State {self.state[row]} has a second choice ({self.locate(row + 1)}), "
                    f"but a {self.model_type} has one in each state. Join them, or declare an MDP."
                )
        action, actions = self._actions() if self.model_type == "MDP" else (None, None)
        continuous = self.model_type == "CTMC"
        initial = np.flatnonzero(np.bincount(self.labels.get(INITIAL, np.empty(0, int))))
        ends = counting_for(structures.chosen, named_ends(options, self.states, self.labels))
        mdp = assemble(
            state=self.state,
            action=action,
            indptr=self.indptr,
            indices=self.indices,
            data=self.data,
            rates=continuous,
            reward=np.zeros(len(self.state)) if continuous else each(self._per_step, rewards),
            reward_rate=each(lambda paid: paid.by_state[self.state], rewards) if continuous else None,
            lump_sum=each(lambda paid: paid.by_choice, rewards) if continuous else None,
            states=self.states,
            actions=actions,
            minimize=options.costs((structures.chosen or next(iter(rewards))) in structures.costs),
            initial=initial if 0 < len(initial) < len(self.states) else None,
            normalize=options.normalize,
            locate=self.locate,
            terminal=ends,
            labels={name: states for name, states in self.labels.items() if name != MUST_END},
        )
        mdp = as_chosen(mdp, structures.chosen, structures.costs, options)
        if not counts_rewards(options):
            return as_mdp(replace(mdp, notes=(*mdp.notes, UNCOUNTED)))
        # To the checkers, a run that misses the goal costs without limit, even where its steps are free.
        return as_mdp(replace(mdp, must_end=ends is not None or MUST_END in self.labels))

    def _per_step(self, paid: Rewards) -> Floats:
        return paid.by_choice + paid.by_state[self.state] if paid.by_state.any() else paid.by_choice

    def totals(self) -> Floats:
        """Return the sum of each choice's probabilities or rates."""
        return RawRows.of(self.indptr, self.indices, self.data).sums()

    def check_exit_rates(self, exit_rates: Floats) -> None:
        """Refuse a CTMC whose rates do not add up to the exit rate that it gives for each state."""
        totals, stated = self.totals(), exit_rates[self.state]
        for row in np.flatnonzero(~np.isclose(totals, stated, rtol=_RATE_SLACK, atol=0))[:1].tolist():
            raise ModelError(
                f"The rates of state {self.state[row]} ({self.locate(row)}) sum to {totals[row]:.12g}, "
                f"but its exit rate is {stated[row]:.12g}. Correct one or the other."
            )

    def mean(self, values: Floats) -> Floats:
        """Return each choice's expectation of a value per transition."""
        return RawRows.of(self.indptr, self.indices, self.data).means(values)

    def _actions(self) -> tuple[Ints | None, Sequence[Hashable] | None]:
        """Return each choice's action number, and the labels. A missing or repeated name gets the choice's place."""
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
        whole = all(label == END or _WHOLE.fullmatch(label) for label in labels)
        numbers[used], actions = number_actions(int(label) if whole and label != END else label for label in labels)
        return name if np.array_equal(numbers, np.arange(len(numbers))) else numbers[name], actions


def _repeated(state: Ints, name: Ints) -> Flags:
    """Return whether an earlier choice of the same state has each choice's name."""
    repeated = np.zeros(len(state), bool)
    if not ((state[1:] > state[:-1]) | (name[1:] > name[:-1])).all():
        keys = state.astype(np.int64) << 32 | name
        order = np.argsort(keys, kind="stable")
        repeated[order[1:]] = np.diff(keys[order]) == 0
    return repeated
