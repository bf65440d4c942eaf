"""Stock under Poisson demand, where demand that cannot be met is lost."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.core.checks import check_count, check_number
from anchormdp.core.labels import TupleLabels
from anchormdp.gallery.tabulation import after_sales, column, tabulate
from anchormdp.model.mdp import MDP

if TYPE_CHECKING:
    from anchormdp.learning.sources.simulator import Simulator

_NEGLIGIBLE = 1e-12  # a tail of demand this unlikely is counted as the last value before it


def lost_sales(
    capacity: int = 20,
    demand: float = 4.0,
    *,
    max_order: int | None = None,
    fixed: float = 8.0,
    unit: float = 1.0,
    holding: float = 0.5,
    shortage: float = 6.0,
) -> MDP:
    """Return the stock of one product, where orders come at once and unmet demand is lost.

    Parameters
    ----------
    capacity
        The most stock, which an order must fit within.
    demand
        The mean of the Poisson demand in each period.
    max_order
        The largest order. By default, the capacity.
    fixed, unit
        The cost of placing an order, and of each item in it.
    holding, shortage
        The cost of each item left at the end of the period, and of each lost sale.

    Returns
    -------
    MDP
        The state is the stock, and the action the size of the order.

    Examples
    --------
    >>> import anchormdp as am
    >>> am.gallery.lost_sales(capacity=10, max_order=3).actions
    range(0, 4)
    """
    capacity, demand = check_count("capacity", capacity), check_number("demand", demand)
    largest = capacity if max_order is None else min(check_count("max_order", max_order), capacity)
    law = _poisson(demand, capacity)
    stock, order = column(capacity + 1), np.arange(largest + 1, dtype=np.int32)
    left = np.maximum(stock - np.arange(len(law), dtype=np.int32)[::-1], 0)  # by stock after the order, and demand
    mean_left = left @ law[::-1]
    period = holding * mean_left + shortage * np.maximum(demand - stock[:, 0] + mean_left, 0)
    level = np.minimum(stock + order, capacity)
    cost = period[level] + fixed * (order > 0) + unit * order
    fits = stock + order <= capacity
    states, orders = range(capacity + 1), range(largest + 1)
    return tabulate(states, orders, left[level], law[::-1], reward=cost, minimize=True, available=fits)


def perishable(
    lifetime: int = 4,
    max_order: int = 6,
    demand: float = 3.0,
    *,
    max_demand: int = 10,
    unit: float = 1.0,
    holding: float = 0.2,
    shortage: float = 4.0,
    waste: float = 2.0,
) -> MDP:
    """Return the stock of a product that expires. Today's order comes tomorrow, and the oldest items sell first.

    Parameters
    ----------
    lifetime
        The number of days that an item keeps.
    max_order
        The largest order.
    demand, max_demand
        The mean of the daily Poisson demand, and its cap.
    unit, holding, shortage, waste
        The cost of each item ordered, item kept overnight, lost sale, and item that expires.

    Returns
    -------
    MDP
        The state counts the items with 1, 2, ... days left, and the action is the size of the order.

    Examples
    --------
    >>> import anchormdp as am
    >>> am.gallery.perishable(lifetime=2, max_order=3).n_states
    16
    """
    shop = _Shop.of(lifetime, max_order, demand, max_demand, unit, holding, shortage, waste)
    states = shop.states
    kept, cost = shop.day(states.parts.T[..., None], np.arange(len(shop.law), dtype=np.int32))
    number = np.zeros(cost.shape, np.int32)
    for count in kept:
        number = (number + count) * len(shop.orders)
    order = np.array(shop.orders, np.int32)
    expected = (cost @ shop.law)[:, None] + unit * order
    return tabulate(states, shop.orders, number[:, None] + order[:, None], shop.law, reward=expected, minimize=True)


def perishable_simulator(
    lifetime: int = 4,
    max_order: int = 6,
    demand: float = 3.0,
    *,
    max_demand: int = 10,
    unit: float = 1.0,
    holding: float = 0.2,
    shortage: float = 4.0,
    waste: float = 2.0,
) -> Simulator:
    """Return the `perishable` model as a simulator, which draws each day's demand and reports that day's cost.

    Parameters
    ----------
    lifetime
        The number of days that an item keeps.
    max_order
        The largest order.
    demand, max_demand
        The mean of the daily Poisson demand, and its cap.
    unit, holding, shortage, waste
        The cost of each item ordered, item kept overnight, lost sale, and item that expires.

    Returns
    -------
    Simulator
        A batched simulator, with the states and actions of the model.

    Examples
    --------
    >>> import anchormdp as am
    >>> am.gallery.perishable_simulator(lifetime=2, max_order=3).n_pairs
    64
    """
    from anchormdp.learning.sources.simulator import Simulator

    shop = _Shop.of(lifetime, max_order, demand, max_demand, unit, holding, shortage, waste)
    _, costs = shop.day(shop.states.parts.T[..., None], np.arange(len(shop.law)))
    ordering = unit * shop.orders[-1]
    cost_range = (float(costs.min() + min(ordering, 0)), float(costs.max() + max(ordering, 0)))
    return Simulator(shop.step, states=shop.states, actions=shop.orders, cost_range=cost_range, batched=True)


@dataclass(frozen=True)
class _Shop:
    """The rules that the perishable model and its simulator share."""

    lifetime: int
    orders: range
    law: Floats
    unit: float
    holding: float
    shortage: float
    waste: float

    @classmethod
    def of(cls, lifetime: int, max_order: int, demand: float, max_demand: int, *costs: float) -> _Shop:
        law = _poisson(check_number("demand", demand), check_count("max_demand", max_demand))
        return cls(check_count("lifetime", lifetime), range(check_count("max_order", max_order) + 1), law, *costs)

    @property
    def states(self) -> TupleLabels:
        fields = [f"life_{days + 1}" for days in range(self.lifetime)]
        return TupleLabels.product([len(self.orders)] * self.lifetime, fields)

    def day(self, stock: Any, demand: Ints) -> tuple[list[Ints], Floats]:
        """Return the items kept overnight, oldest first, and the day's cost apart from the order."""
        left, unmet = after_sales(stock, demand), np.maximum(demand - sum(stock), 0)
        return left[1:], self.shortage * unmet + self.waste * left[0] + self.holding * sum(left[1:])

    def step(self, stock: tuple[int, ...], order: int, rng: np.random.Generator, n: int) -> tuple[Ints, Floats]:
        kept, cost = self.day(stock, np.arange(len(self.law)))
        tomorrow = np.column_stack([*kept, np.full(len(self.law), order)])
        demand = np.searchsorted(np.cumsum(self.law[:-1]), rng.random(n), side="right")
        return tomorrow.take(demand, axis=0), (cost + self.unit * order)[demand]


def _poisson(mean: float, cap: int) -> Floats:
    """Return the law of a Poisson number capped at `cap`."""
    count = np.arange(1, int(mean + 10 * math.sqrt(mean)) + 30)
    logs = np.concatenate([[0.0], np.cumsum(np.log(mean / count))])
    law = np.exp(logs - logs.max())
    law /= law.sum()
    tails = np.cumsum(law[::-1])[::-1]
    last = min(cap, int(np.count_nonzero(tails > _NEGLIGIBLE)) - 1)
    return np.append(law[:last], tails[last])
