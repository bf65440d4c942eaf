"""Reading the arguments that all builders share: amounts, numbers and labels."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from anchormdp.core.arrays import Floats
from anchormdp.core.errors import ModelError
from anchormdp.core.labels import TupleLabels


class Sparse(Protocol):
    """A SciPy sparse array or matrix, in any format."""

    def tocsr(self) -> object: ...


_Amount = TypeVar("_Amount")
ByMeasure: TypeAlias = _Amount | Mapping[str, _Amount]  # an amount, or one for each named measure
Matrices: TypeAlias = ArrayLike | Sparse | Sequence[Sparse]
States: TypeAlias = Hashable | Iterable[Hashable]  # one state, or several
Shape: TypeAlias = int | Sequence[int] | Mapping[str, int]  # the size of each part of a state, which may be named

# A user's function takes labels of the user's own type, or with vectorized=True arrays of them: hence Any.
Actions: TypeAlias = int | Iterable[Hashable] | Callable[[Any], int | Iterable[Hashable]]
Outcomes: TypeAlias = Callable[[Any, Any], Iterable[Sequence[object]]]  # (probability or rate, next state, amount)
PairTest: TypeAlias = Callable[[Any, Any], ArrayLike]
# Of a state, or of a pair.
PairFunction: TypeAlias = Callable[[Any], ByMeasure[ArrayLike]] | Callable[[Any, Any], ByMeasure[ArrayLike]]


RULE = "state", "action", "outcome"  # what a rule takes. Most other functions take the first one or two


class Amounts(NamedTuple):
    """The rewards or costs as the user gave them, and which of the two they are."""

    reward: Any
    reward_rate: Any
    minimize: bool

    @classmethod
    def of(cls, reward: Any, cost: Any, reward_rate: Any, cost_rate: Any, minimize: bool | None) -> Amounts:
        rewards, costs = reward is not None or reward_rate is not None, cost is not None or cost_rate is not None
        if rewards and costs:
            raise ModelError("Both rewards and costs are given. Give one kind: a cost is a negative reward.")
        if costs and minimize is False:
            raise ModelError("Costs are given with minimize=False. To maximise them, give them as rewards.")
        return cls(cost, cost_rate, True) if costs else cls(reward, reward_rate, bool(minimize))

    @property
    def name(self) -> str:
        return "cost" if self.minimize else "reward"


def numbers(name: str, given: Any) -> Floats:
    """Return `given` as an array of real numbers, without a copy if it is one."""
    if getattr(given, "mask", None) is not None and np.ma.is_masked(given):
        raise ModelError(f"{name} has masked entries. Fill them: a reward of -inf marks an action as unavailable.")
    try:
        array = np.asarray(given)
        if array.dtype.kind == "O":
            array = np.array(array.tolist(), float)
    except (TypeError, ValueError) as error:
        raise ModelError(f"{name} is not a rectangular array of numbers: {error}") from None
    if array.dtype.kind not in "biuf":
        raise ModelError(f"{name} holds values of type {array.dtype}. It must hold real numbers.")
    return array


def labels(name: str, given: Iterable[Hashable] | None, count: int | None = None) -> Sequence[Hashable]:
    """Return the model's own copy of distinct labels, of which there must be `count`. By default they are numbers."""
    own: Sequence[Hashable]
    if given is None or isinstance(given, range | TupleLabels):
        own = range(count or 0) if given is None else given
    else:
        try:
            own = tuple(in_order(given))
            repeated = [] if len(set(own)) == len(own) else Counter(own).most_common(1)
        except TypeError as error:
            raise ModelError(f"{name} must list labels such as numbers, strings or tuples: {error}.") from None
        for label, times in repeated:
            raise ModelError(f"{name} lists {label!r} {times} times. Each label must be different.")
    if count is not None and len(own) != count:
        raise ModelError(f"{name} has {len(own)} labels, but P has {count} {name}. Give one label for each.")
    return own


def in_order(given: Iterable[Any]) -> list[Any]:
    """Return labels in an order that is the same on every run. An array gives Python values, and rows as tuples."""
    if isinstance(given, np.ndarray):
        return list(map(tuple, given.tolist())) if given.ndim == 2 else given.tolist()
    return sorted(given, key=repr) if isinstance(given, set | frozenset) else list(given)


def state_list(given: Any) -> list[Hashable]:
    """Return states from a list, set or range of them. A tuple, a frozen set, a string or a number is one state."""
    several = isinstance(given, Iterable) and not isinstance(given, tuple | frozenset | str | bytes)
    return in_order(given) if several else [given]


def ask(function: Callable[..., Any], *arguments: Any, names: Sequence[str] = RULE) -> Any:
    """Call a user's function. Its own error is raised, with a note of the arguments, which have these `names`."""
    try:
        return function(*arguments)
    except Exception as error:
        error.add_note(call_note(function, arguments, names))
        raise


def call_note(function: Callable[..., Any], arguments: tuple[Any, ...], names: Sequence[str] = RULE) -> str:
    """Return the note that says for which state and action a user's function raised an error."""
    return f"Raised by {getattr(function, '__name__', 'your function')} for {describe_call(arguments, names)}."


def describe_call(arguments: tuple[Any, ...], names: Sequence[str] = RULE) -> str:
    """Return text such as "state 3, action 1"."""
    with np.printoptions(threshold=6):
        return ", ".join(f"{name} {value!r}" for name, value in zip(names, arguments, strict=False))
