"""`Stages`: a system's rule in two steps, which declares what chance acts on."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from anchormdp.core.errors import ModelError
from anchormdp.core.wording import kind_of

# These take labels of the user's own types, or arrays of them: hence Any.
Rule: TypeAlias = Callable[[Any, Any, Any], tuple[Any, Any]]
Decide: TypeAlias = Callable[[Any, Any], tuple[Any, Any, Any]]
Chance: TypeAlias = Callable[[Any, Any], tuple[Any, Any]]


@dataclass(frozen=True)
class Stages:
    """A rule for `System` in two steps: first the decision, then chance, which sees only a part of the state.

    The next state is the moved parts followed by the carried ones, and the two amounts add up. `chance` never gets the
    carried parts, and `decide` never gets the outcome, so the structure that backups rely on cannot be false.

    Parameters
    ----------
    decide
        `decide(state, action)` gives (exposed, carried, amount): what chance acts on, and the tuple of parts that it
        leaves alone, which is `()` if there are none.
    chance
        `chance(exposed, outcome)` gives (moved, amount): the first parts of the next state, or all of it.
    same_as
        A rule in one step. The stages are compared with it at every state, action and outcome.

    Examples
    --------
    >>> import anchormdp as am
    >>> def order(state, quantity):
    ...     return state, (quantity,), 0
    >>> def sell(exposed, demand):
    ...     stock, arriving = exposed
    ...     left = max(stock - demand, 0)
    ...     return (min(left + arriving, 5),), left + 9 * max(demand - stock, 0)
    >>> shop = am.System(am.Stages(order, sell), outcomes=3, actions=3, start=[(0, 0)], minimize=True)
    >>> am.solve(shop.with_law([0.3, 0.4, 0.3])).action((0, 0))
    2
    """

    decide: Decide
    chance: Chance
    same_as: Rule | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        for name, function in vars(self).items():
            if not (callable(function) or (function is None and name == "same_as")):
                raise ModelError(f"{name} is {kind_of(function)}. Give a function.")
