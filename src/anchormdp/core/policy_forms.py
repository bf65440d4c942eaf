"""Reading one step's decision rule, in any of the forms that users write, as a probability for each pair."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from numbers import Number
from typing import Any

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.core.errors import ModelError, did_you_mean
from anchormdp.core.space import RESET, Labelled, Space
from anchormdp.core.wording import kind_of


class RuleReader:
    """Checks rules against a model's states and actions. What a rule says of a terminal state is not looked at."""

    def __init__(self, system: Labelled | Space) -> None:
        if not isinstance(system, Labelled | Space):
            raise ModelError(f"The model is given as {kind_of(system)}. Pass an MDP or a Simulator first.")
        self.system = system
        self.space = system if isinstance(system, Space) else system.space

    def read(self, rule: Any) -> Floats:
        """Return the probabilities of a mapping, a function, or an array by state."""
        space = self.space
        if _has_labelled_rows(rule):
            rule = rule.to_dict() if rule.ndim == 1 else rule.to_dict("index")
        elif _has_action_columns(space, rule):
            rows = (dict(zip(rule.columns, row, strict=True)) for row in np.asarray(rule).tolist())
            rule = dict(zip(space.states, rows, strict=True))
        if isinstance(rule, Mapping) or callable(rule):
            return self.from_labels(rule)
        array = _numeric(rule)
        if array is None:
            raise ModelError(
                f"The policy is given as {kind_of(rule)}, and not as an array of action numbers. "
                "To give labels, pass a mapping, a function, or a table with the columns state and action."
            )
        if array.shape == (space.n_states,):
            return self.from_numbers(array)
        if _fits_probabilities(space, array.shape):
            return self._from_probabilities(array)
        raise ModelError(
            f"The policy has shape {array.shape}. Give an action number for each of the {space.n_states} states, "
            f"or probabilities of shape ({space.n_states}, {len(space.actions)})."
        )

    def from_numbers(self, numbers: Ints) -> Floats:
        """Return the probabilities of an action number by state. -1 leaves a state out."""
        space = self.space
        taken = space.action == numbers[space.state]
        if np.count_nonzero(taken) == space.n_states:
            return taken.astype(float)
        unmet = ~np.logical_or.reduceat(taken, space.state_ptr[:-1]) & ~space.terminal
        for state in np.flatnonzero(unmet).tolist():
            if numbers[state] != -1:
                raise self._unavailable(state, f"action number {numbers[state]}")
        return self.completed(taken.astype(float))

    def from_labels(self, rule: Mapping[Any, object] | Callable[[Any], object]) -> Floats:
        """Return the probabilities of a rule by label. A missing key, or None, leaves a state out."""
        space, weights = self.space, np.zeros(self.space.n_pairs)
        starts, numbers = space.state_ptr.tolist(), space.action.tolist()
        choose = rule.__getitem__ if isinstance(rule, Mapping) else rule
        unasked = space.terminal.tolist()
        unasked[0] |= space.actions_of(0) == [RESET]
        for state, (label, skipped) in enumerate(zip(space.states, unasked, strict=True)):
            try:
                choice = {} if skipped else choose(label)
            except KeyError:
                if isinstance(rule, Mapping) or self.system.actions_alike(np.array([state]))[0]:
                    continue
                raise
            for action, probability in choice.items() if isinstance(choice, Mapping) else [(choice, 1.0)]:
                try:
                    pair = numbers.index(space.action_number(action), starts[state], starts[state + 1])
                except ValueError:
                    if probability == 0 or choice is None:
                        continue
                    raise self._unavailable(state, f"action {action!r}") from None
                try:
                    weights[pair] = probability
                except (TypeError, ValueError):
                    raise self._improbable(pair, repr(probability)) from None
        return self.completed(weights, known=rule if isinstance(rule, Mapping) else ())

    def translator(self, source: Space) -> Callable[[Floats], Floats]:
        """Return a function that carries probabilities by pair of `source` to the pairs with the same labels here."""
        space, width = self.space, max(len(self.space.actions), 1)
        state = space.match_states(source.states)[source.state]
        used, places = np.unique(source.action, return_inverse=True)
        action = space.match_actions(source.actions[number] for number in used.tolist())[places]
        # A state that the source ends in has no choice to pass on, and one that ends here needs none.
        wanted = (state >= 0) & ~space.terminal[state] & ~source.terminal[source.state]
        keys, ours = state * width + action, space.state.astype(np.int64) * width + space.action
        pair = np.minimum(np.searchsorted(ours, keys), space.n_pairs - 1)
        offered = (action >= 0) & (ours[pair] == keys)

        def translate(weights: Floats) -> Floats:
            taken = wanted & (weights != 0)
            for stray in np.flatnonzero(taken & ~offered)[:1]:
                raise self._unavailable(state[stray], f"action {source.labels(stray)[1]!r}")
            return self.completed(np.bincount(pair[taken], weights[taken], space.n_pairs).astype(float), source.states)

        return translate

    def completed(self, weights: Floats, known: Iterable[Hashable] = ()) -> Floats:
        """Return the probabilities, checked and normalised. A state left out takes its first action, if all are alike.

        `weights` is changed in place. `known` are the states that the rule does name, for a message.
        """
        space = self.space
        for pair in np.flatnonzero(~(weights >= 0))[:1]:
            raise self._improbable(pair, weights[pair])
        totals = np.add.reduceat(weights, space.state_ptr[:-1])
        if len(left_out := np.flatnonzero(totals == 0)):
            for state in left_out[~self.system.actions_alike(left_out)][:1]:
                label = space.states[state]
                hint = "" if label in known else did_you_mean(label, known)
                raise ModelError(f"The policy has no action for state {label!r}, where there is a choice.{hint}")
            weights[space.state_ptr[left_out]] = totals[left_out] = 1.0
        for state in np.flatnonzero(abs(totals - 1) > 1e-6)[:1]:
            label = space.states[state]
            raise ModelError(f"The policy's probabilities in state {label!r} sum to {totals[state]}, not 1.")
        weights /= totals[space.state]
        return weights

    def _from_probabilities(self, array: Floats) -> Floats:
        space, weights = self.space, np.zeros(self.space.n_pairs)
        pairs = ~space.terminal[space.state]
        weights[pairs] = array[space.state[pairs], space.action[pairs]]
        offered = np.add.reduceat((weights != 0).astype(int), space.state_ptr[:-1])
        for state in np.flatnonzero((offered != np.count_nonzero(array, axis=1)) & ~space.terminal)[:1]:
            raise self._unavailable(state, "an action that it does not have")
        return self.completed(weights)

    def _improbable(self, pair: int, probability: object) -> ModelError:
        return ModelError(f"The policy gives {self.space.describe(pair)} the probability {probability}.")

    def _unavailable(self, state: int, what: str) -> ModelError:
        offered, label = self.space.actions_of(state), self.space.states[state]
        shown = ", ".join(map(repr, offered[:10])) + (", ..." if len(offered) > 10 else "")
        remark = "" if isinstance(self.system, Space) else self.system.actions_remark
        return ModelError(f"In state {label!r} the policy takes {what}. The actions there are {shown}.{remark}")


def steps_of(space: Space, policy: object, horizon: int | None) -> Sequence[Any] | None:
    """Return the rule of each step, if `policy` is a plan: a list of rules, or an array with an axis for the step."""
    if not isinstance(policy, list | tuple | np.ndarray) or not getattr(policy, "ndim", 1) or not len(policy):
        return None
    if not isinstance(policy, np.ndarray) and not isinstance(policy[0], Number) and any(map(_is_rule, policy)):
        return list(policy)
    array: Any = _numeric(policy)
    if array is None:
        return None
    if array.ndim == 2 and array.shape[1] == space.n_states and array.dtype.kind in "iu":
        could_be_probabilities = _fits_probabilities(space, array.shape) and array.sum(axis=1).max() <= 1
        return array if len(array) == horizon or not could_be_probabilities else None
    return array if array.ndim == 3 else None


def _is_rule(entry: object) -> bool:
    """Return whether an entry of a list is a whole rule by label, and not a row of an array."""
    is_frame = hasattr(entry, "columns") or _has_labelled_rows(entry)
    return is_frame or isinstance(entry, Mapping | Labelled) or callable(entry)


def _fits_probabilities(space: Space, shape: tuple[int, ...]) -> bool:
    if len(shape) != 2 or shape[0] != space.n_states:
        return False
    return bool(shape[1] > space.action.max(where=~space.terminal[space.state], initial=0))


def _numeric(rule: object) -> np.ndarray | None:
    try:
        array = np.asarray(rule)
    except ValueError:  # rows of different lengths
        return None
    return array if array.dtype.kind in "biuf" else None


def _has_labelled_rows(rule: Any) -> bool:
    """Return whether this is a pandas object whose index names the states, and does not just count them."""
    return hasattr(rule, "iloc") and list(rule.index) != list(range(len(rule)))


def _has_action_columns(space: Space, rule: Any) -> bool:
    """Return whether this is a data frame with a row for each state, whose columns are named after actions."""
    if not hasattr(rule, "columns") or len(rule) != space.n_states:
        return False
    return all(space.action_number(name) is not None for name in rule.columns)
