"""Reading what a user declares about a simulator: its pairs, what they pay, and where they may lead."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from itertools import chain
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from anchormdp.core.arrays import Flags, Floats, Ints, index_type, read_only
from anchormdp.core.checks import check_count, check_number
from anchormdp.core.errors import ModelError
from anchormdp.core.space import END, Space, number_actions
from anchormdp.learning.sampling.counts import pointers
from anchormdp.model import plain
from anchormdp.model.arguments import Amounts, labels, numbers
from anchormdp.model.payments import Named, by_name, each, read_each, unnested
from anchormdp.model.rules import action_list, ask, no_action
from anchormdp.planning.accuracy import SMALLEST_SCALE

Successors: TypeAlias = Callable[[Any, Any], Iterable[Hashable]]

_MOST_PAIRS = 10**8  # each needs samples of its own
_LARGEST_AMOUNT = 1e100  # sums of squares must not overflow


def declared_states(name: str, given: Any) -> Sequence[Hashable]:
    """Return the labels of states that are given as a count or as labels."""
    names = range(check_count(name, given)) if isinstance(given, Real) else labels(name, given)
    if not names:
        raise ModelError(f"{name} is empty. Give at least one state.")
    _check_size(len(names))
    return names


def declared_space(states: Sequence[Hashable], actions: Any, ended: Flags) -> Space:
    """Return the pairs of the states that have not `ended`. `actions` may be a function of the state."""
    if by_state := is_by_state(actions):
        going = zip(states, ended.tolist(), strict=True)
        offered = [() if ends else offered_actions(ask(actions, state), state) for state, ends in going]
    else:
        offered = [offered_actions(actions)]
    distinct = list(dict.fromkeys(chain.from_iterable(offered)))
    their_numbers, action_names = number_actions(distinct)
    number = dict(zip(distinct, their_numbers, strict=True))
    rows = [sorted(map(number.__getitem__, row)) for row in offered]
    lengths = np.array([len(row) for row in rows]) * ~ended
    _check_size(int(lengths.sum()))
    action = np.tile(np.fromiter(chain.from_iterable(rows), np.int32), 1 if by_state else np.count_nonzero(~ended))
    return Space(pointers(lengths).astype(index_type(len(action) + len(states))), action, states, action_names)


def is_by_state(actions: object) -> bool:
    """Return whether the argument `actions=` is a function of the state."""
    if isinstance(actions, Mapping):
        raise ModelError("actions is a mapping. Pass its .get if it is by state, or a list of its keys if by action.")
    return callable(actions) and not isinstance(actions, Iterable)  # an Enum is both


def offered_actions(given: Any, *state: Hashable) -> Sequence[Hashable]:
    """Return the labels of actions that are given as a count or as labels, for all states or for one."""
    if isinstance(given, Real):
        _check_size(check_count("actions", given, least=0))
    return labels(f"actions({state[0]!r})" if state else "actions", action_list(given))


def _check_size(pairs: int) -> None:
    if pairs > _MOST_PAIRS:
        raise ModelError(f"The simulator has {pairs:,} pairs or more, and the limit is {_MOST_PAIRS:,}. Merge states.")


def with_ends(space: Space, reward: Named | None, ended: Flags) -> tuple[Space, Any]:
    """Return the pairs and their amounts, with the action `END` in each terminal state. The others need an action."""
    for state in np.flatnonzero((np.diff(space.state_ptr) == 0) & ~ended)[:1]:
        raise no_action(space.states[state])
    if ended.any():
        places, actions = space.state_ptr[:-1][ended], space.actions
        actions = actions if not isinstance(actions, range) and END in actions else (*actions, END)
        state_ptr = (space.state_ptr + pointers(ended)).astype(space.state_ptr.dtype)
        space = Space(state_ptr, np.insert(space.action, places, actions.index(END)), space.states, actions)
        reward = each(lambda values: np.insert(values, places, 0.0), reward)
    return space, each(read_only, reward)


def expected_amounts(space: Space, amounts: Amounts) -> tuple[Space, Named]:
    """Return the pairs that are available, and what each pays."""

    def read(name: str, given: Any) -> Named:
        return plain.amounts(name, given, space) if callable(given) else _from_array(space, name, numbers(name, given))

    values = unnested(amounts.name, read_each(amounts.name, amounts.reward, read))
    barred = math.inf if amounts.minimize else -math.inf
    available = np.all([part != barred for part in by_name(values).values()], axis=0)
    for part in by_name(values).values():
        for pair in np.flatnonzero(available & ~np.isfinite(part))[:1]:
            raise wrong_amount(amounts, space.describe(pair), part[pair])
    state_ptr = pointers(available)[space.state_ptr].astype(space.state_ptr.dtype)
    return Space(state_ptr, space.action[available], space.states, space.actions), each(lambda x: x[available], values)


def wrong_amount(amounts: Amounts, pair: str, value: object) -> ModelError:
    barred = "inf" if amounts.minimize else "-inf"
    return ModelError(
        f"The {amounts.name} of {pair} is {value}. It must be finite, or {barred} for an action that is not available."
    )


def _from_array(space: Space, name: str, array: np.ndarray) -> Floats:
    in_use = np.unique(space.action)
    if array.shape in ((), (space.n_states,), (space.n_states, 1)):
        values = np.broadcast_to(array.reshape(-1), space.n_states)[space.state]
    elif array.shape == (space.n_pairs,):
        values = array
    elif array.shape == (space.n_states, len(in_use)):  # such as three columns for orders of 0, 10 and 20
        values = array[space.state, np.searchsorted(in_use, space.action)]
    elif array.ndim == 2 and len(array) == space.n_states and array.shape[1] == len(space.actions):
        values = array[space.state, space.action]
    else:
        raise ModelError(
            f"{name} has shape {array.shape}. It must be {(space.n_states, len(space.actions))} by state and action, "
            f"or {(space.n_states,)} by state, or a function of the state and action."
        )
    return values.astype(float)


def declared_range(name: str, given: Any) -> tuple[float, float]:
    ends = numbers(name, given)
    if ends.shape != (2,):
        raise ModelError(f"{name} is {given!r}. It must be (least, most).")
    wanted = "finite. Where there is no natural limit, give a generous one"
    low, high = (check_number(f"An end of {name}", float(end), wanted, math.isfinite) for end in ends)
    if low > high:
        raise ModelError(f"{name} is {given!r}. It must be (least, most), in that order.")
    if max(-low, high) > _LARGEST_AMOUNT:
        raise ModelError(f"{name} is {given!r}. Keep it within ±{_LARGEST_AMOUNT:.0e}: narrow it, or change the unit.")
    return low, high


def declared_durations(given: Any) -> tuple[float, float]:
    low, high = declared_range("duration_range", given)
    if low < 0 or high < 1 / _LARGEST_AMOUNT:
        raise ModelError(f"duration_range is {given!r}. No step can last less than 0, and some must take time.")
    return low, high


def declared_min_probability(given: float | None) -> float | None:
    if given is None:
        return None
    return check_number("min_probability", given, "above 0, and at most 1", lambda x: 0 < x <= 1)


def across_a_reset(least: float | None) -> float | None:
    """Return the least chance of a draw that is both an episode's last step and the reset, given that of each."""
    return None if least is None else least * least or None


def check_scale(amounts: Floats) -> None:
    """Refuse expected amounts, or the ends of a range, that are too large or too small to learn from."""
    largest = float(abs(amounts).max())
    if largest > _LARGEST_AMOUNT:
        raise ModelError(
            f"A reward or cost has the size {largest:.3g}, and sampling needs them within ±{_LARGEST_AMOUNT:.0e}. "
            "Change the unit. To bar an action, give it a reward of -inf or a cost of inf."
        )
    if 0 < largest < SMALLEST_SCALE:
        raise ModelError(
            f"No reward or cost is larger than {largest:.3g}, and sampling needs one of at least "
            f"{SMALLEST_SCALE:.0e}. Change the unit."
        )


def check_successors(successors: object) -> None:
    if not callable(successors):
        raise ModelError("successors must be a function of the state and action that lists the possible next states.")


def declared_successors(space: Space, successors: Successors) -> tuple[Ints, Ints]:
    """Return each pair's possible next states, as compressed sparse rows that rise."""
    check_successors(successors)
    rows = []
    for pair in range(space.n_pairs):
        state, action = space.labels(pair)
        listed = [state] if action == END else ask(successors, state, action)
        try:
            rows.append(sorted(set(map(space.state_number, listed))))
        except (ModelError, TypeError) as error:
            raise ModelError(f"successors gave {listed!r} for {space.describe(pair)}. {error}") from None
        if not rows[-1]:
            raise ModelError(f"successors gave nothing for {space.describe(pair)}. List every possible next state.")
    ptr = pointers(np.array([len(row) for row in rows]))
    return read_only(ptr), read_only(np.fromiter(chain.from_iterable(rows), np.int64))
