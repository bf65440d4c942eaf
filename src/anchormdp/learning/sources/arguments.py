"""Reading what a user declares about a simulator: its pairs, what they pay, and where they may lead."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Mapping
from itertools import chain
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from anchormdp.core.arrays import Floats, Ints, index_type, read_only
from anchormdp.core.checks import check_count, check_number
from anchormdp.core.errors import ModelError
from anchormdp.core.space import Space, number_actions
from anchormdp.learning.sampling.counts import pointers
from anchormdp.model import plain
from anchormdp.model.arguments import Amounts, labels, numbers
from anchormdp.model.rules import action_list, ask
from anchormdp.planning.accuracy import SMALLEST_SCALE

Successors: TypeAlias = Callable[[Any, Any], Iterable[Hashable]]

_MOST_PAIRS = 10**8  # each needs samples of its own
_LARGEST_AMOUNT = 1e100  # sums of squares must not overflow


def declared_space(states: Any, actions: Any) -> Space:
    """Return the pairs of `states`, a count or labels, and `actions`, which may also be a function of the state."""
    names = range(check_count("states", states)) if isinstance(states, Real) else labels("states", states)
    if not names:
        raise ModelError("states is empty. Give their number, or their labels.")
    _check_size(len(names))
    if isinstance(actions, Mapping):
        raise ModelError("actions is a mapping. Pass its .get if it is by state, or a list of its keys if by action.")
    common = isinstance(actions, Iterable) or not callable(actions)  # an Enum is both
    offered = [_offered(actions)] if common else [_offered(ask(actions, state), state) for state in names]
    distinct = list(dict.fromkeys(chain.from_iterable(offered)))
    their_numbers, action_names = number_actions(distinct)
    number = dict(zip(distinct, their_numbers, strict=True))
    rows = [sorted(map(number.__getitem__, row)) for row in offered]
    lengths = np.broadcast_to([len(row) for row in rows], len(names))
    _check_size(int(lengths.sum()))
    action = np.tile(np.fromiter(chain.from_iterable(rows), np.int32), len(names) if common else 1)
    return _checked(Space(pointers(lengths).astype(index_type(len(action))), action, names, action_names))


def _offered(given: Any, *state: Hashable) -> Any:
    if isinstance(given, Real):
        _check_size(check_count("actions", given, least=0))
    return labels(f"actions({state[0]!r})" if state else "actions", action_list(given))


def _check_size(pairs: int) -> None:
    if pairs > _MOST_PAIRS:
        raise ModelError(f"The simulator has {pairs:,} pairs or more, and the limit is {_MOST_PAIRS:,}. Merge states.")


def _checked(space: Space) -> Space:
    for state in np.flatnonzero(np.diff(space.state_ptr) == 0)[:1]:
        raise ModelError(
            f"State {space.states[state]!r} has no available action. If the process ends there, let one stay there."
        )
    return space


def expected_amounts(space: Space, amounts: Amounts) -> tuple[Space, Floats]:
    """Return the pairs that are available, and what each pays."""
    name, given = amounts.name, amounts.reward
    values = plain.amounts(name, given, space) if callable(given) else _from_array(space, name, numbers(name, given))
    barred = math.inf if amounts.minimize else -math.inf
    available = values != barred
    for pair in np.flatnonzero(available & ~np.isfinite(values))[:1]:
        raise ModelError(
            f"The {name} of {space.describe(pair)} is {values[pair]}. "
            f"It must be finite, or {barred} for an action that is not available."
        )
    state_ptr = pointers(available)[space.state_ptr].astype(space.state_ptr.dtype)
    return _checked(Space(state_ptr, space.action[available], space.states, space.actions)), values[available]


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


def maximised(amounts: Floats | None, sign: float) -> Floats | None:
    """Return amounts as read-only rewards to be maximised."""
    return None if amounts is None else read_only(sign * amounts + 0.0)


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


def declared_successors(space: Space, successors: Successors) -> tuple[Ints, Ints]:
    """Return each pair's possible next states, as compressed sparse rows that rise."""
    if not callable(successors):
        raise ModelError("successors must be a function of the state and action that lists the possible next states.")
    rows = []
    for pair in range(space.n_pairs):
        listed = ask(successors, *space.labels(pair))
        try:
            rows.append(sorted(set(map(space.state_number, listed))))
        except (ModelError, TypeError) as error:
            raise ModelError(f"successors gave {listed!r} for {space.describe(pair)}. {error}") from None
        if not rows[-1]:
            raise ModelError(f"successors gave nothing for {space.describe(pair)}. List every possible next state.")
    ptr = pointers(np.array([len(row) for row in rows]))
    return read_only(ptr), read_only(np.fromiter(chain.from_iterable(rows), np.int64))
