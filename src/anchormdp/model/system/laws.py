"""Reading the law of a system's outcomes: a distribution, a mapping or an array, for all contexts or for each."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from numbers import Real
from typing import Any, Literal, Protocol, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike

from anchormdp.core.arrays import Floats
from anchormdp.core.checks import check_choice
from anchormdp.core.errors import ModelError, did_you_mean
from anchormdp.kernels.rounding import FREE_MISS
from anchormdp.model.arguments import numbers


class Distribution(Protocol):
    """A discrete distribution of SciPy."""

    @property
    def pmf(self) -> Callable[..., ArrayLike]: ...


Law: TypeAlias = Distribution | Sequence[Distribution] | Mapping[Any, float] | ArrayLike
Laws: TypeAlias = Law | Mapping[Any, Law] | Callable[[Any], Law]  # one for all contexts, or one for each
Outside: TypeAlias = Literal["refuse", "nearest", "rescale"]

_NEGLIGIBLE = 1e-6  # the chance of undeclared outcomes that is rescaled away by default


def read_laws(
    given: Laws, outcomes: Sequence[Hashable], contexts: Sequence[Hashable] | None, outside: Outside
) -> tuple[Floats, tuple[str, ...]]:
    """Return `law[context, outcome]`, with each row scaled to a sum of 1, and what results should say about it."""
    check_choice("outside", outside, get_args(Outside))
    is_function = callable(given) and not hasattr(given, "pmf")
    if contexts is None and is_function:
        raise ModelError("The law is a function, but the system has no context=. Give a distribution or a mapping.")
    if contexts is None or not (is_function or isinstance(given, Mapping)):
        laws = {"The law": given}
    else:
        laws = {f"The law of context {context!r}": _law_of(given, context) for context in contexts}
    read = [_read(name, law, outcomes, outside) for name, law in laws.items()]
    law = np.array([row / row.sum() for row, _ in read])
    miss = max(miss for _, miss in read)
    how = "counted as the nearest declared one" if outside == "nearest" else "left out, and the rest rescaled"
    note = f"The law gave a chance of up to {miss:.2g} to undeclared outcomes, which were {how}."
    shape = 1 if contexts is None else len(contexts), len(outcomes)
    return np.broadcast_to(law, shape), (note,) if miss > FREE_MISS else ()


def _law_of(given: Any, context: Hashable) -> Law:
    if not isinstance(given, Mapping):
        return given(context)
    if context not in given or isinstance(given[context], Real):
        raise ModelError(f"There is no law for context {context!r}. Give a mapping from each context to its law.")
    return given[context]


def _read(name: str, given: Any, outcomes: Sequence[Hashable], outside: Outside) -> tuple[Floats, float]:
    """Return the chance of each outcome, and the chance that the law gives to undeclared ones."""
    factors = isinstance(given, tuple | list) and any(hasattr(part, "pmf") for part in given)
    if hasattr(given, "pmf") or factors:
        chances = _from_distribution(name, given, outcomes, factors)
    elif hasattr(given, "items"):  # a pandas Series too, whose order means nothing
        chances = _from_mapping(name, dict(given.items()), outcomes, outside)
    elif hasattr(given, "pdf"):
        chances = np.zeros(len(outcomes))
    else:
        chances = numbers(name, given).astype(float).ravel()
        if len(chances) != len(outcomes):
            raise ModelError(f"{name} has {len(chances)} probabilities for {len(outcomes)} outcomes. Give one each.")
    if hasattr(given, "pdf") and not chances.any():
        raise ModelError(f"{name} is continuous. Give the chance of each outcome, such as differences of its cdf.")
    for k in np.flatnonzero(~(np.isfinite(chances) & (chances >= 0)))[:1].tolist():
        raise ModelError(f"{name} gives outcome {outcomes[k]!r} the chance {chances[k]}. It must be from 0 to 1.")
    miss = 1 - float(chances.sum())
    if outside == "nearest":
        chances = _with_tails(given, outcomes, chances)
    left = 1 - float(chances.sum())
    if left == 1 or (abs(left) > _NEGLIGIBLE and outside != "rescale"):
        tails = ", or give outside='nearest' to count each tail as its nearest outcome" * (outside != "nearest")
        advice = f"Declare more outcomes{tails}. " if left > 0 else ""
        raise ModelError(
            f"{name} gives the declared outcomes a chance of {1 - left:.8g}, not 1. "
            f"{advice}outside='rescale' divides the chances by their sum."
        )
    return chances, miss


def _from_distribution(name: str, given: Any, outcomes: Sequence[Hashable], factors: bool) -> Floats:
    try:
        points = np.array(outcomes, float)
        if factors:  # independent parts of a tuple
            chances = np.prod([part.pmf(column) for part, column in zip(given, points.T, strict=True)], axis=0)
        else:
            chances = np.asarray(given.pmf(points), float)
        return chances.reshape(len(outcomes))
    except (TypeError, ValueError, AttributeError) as error:
        raise ModelError(
            f"{name} does not fit outcomes such as {outcomes[0]!r} ({error}). Give a distribution with its parameters, "
            "one for each part of a tuple, or a mapping from outcomes to chances."
        ) from None


def _from_mapping(name: str, given: dict[Hashable, Any], outcomes: Sequence[Hashable], outside: Outside) -> Floats:
    declared = set(outcomes)
    for outcome, chance in given.items():
        if outcome not in declared and chance != 0 and outside == "refuse":
            near = did_you_mean(outcome, outcomes)
            raise ModelError(f"{name} gives a chance to {outcome!r}, which is not in outcomes=.{near} Declare it.")
    return numbers(name, [given.get(outcome, 0.0) for outcome in outcomes]).astype(float)


def _with_tails(given: Any, outcomes: Sequence[Any], chances: Floats) -> Floats:
    """Return the chances, with those below the least outcome and above the greatest added to these two."""
    if not all(isinstance(outcome, Real) for outcome in outcomes):
        raise ModelError(f"outside='nearest' needs outcomes that are numbers, not {outcomes[0]!r}. Leave it out.")
    first, last, chances = int(np.argmin(outcomes)), int(np.argmax(outcomes)), chances.copy()
    if hasattr(given, "cdf"):
        chances[first] = given.cdf(outcomes[first])
        chances[last] += given.ccdf(outcomes[last]) if hasattr(given, "ccdf") else given.sf(outcomes[last])
    elif hasattr(given, "items"):
        beyond = [(outcome, chance) for outcome, chance in given.items() if isinstance(outcome, Real)]
        chances[first] += sum(chance for outcome, chance in beyond if outcome < outcomes[first])
        chances[last] += sum(chance for outcome, chance in beyond if outcome > outcomes[last])
    return chances
