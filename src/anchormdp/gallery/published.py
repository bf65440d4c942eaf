"""Published stock models of any size, each a `System` in two stages. They use the public interface alone."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from typing import Literal

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.core.checks import check_choice, check_count, check_number
from anchormdp.gallery.tabulation import after_sales
from anchormdp.model.mdp import MDP
from anchormdp.model.system.stages import Stages
from anchormdp.model.system.system import System

Parts = Sequence[Ints]  # an array for each part of a state

_MOST_STATES = 100_000_000


def lead_time(
    lead: int = 2, penalty: float = 4.0, *, mean: float = 5.0, demand: Literal["poisson", "geometric"] = "poisson"
) -> MDP:
    """Return Zipkin's lost sales, in which an order arrives after `lead` days.

    The state is the stock after today's arrival, and then the orders due. A unit left at night costs 1. With
    q = penalty / (penalty + 1), an order stops at the q-quantile of one day's demand, and stock plus orders at that of
    `lead` + 1 days'. Zipkin, Operations Research 56(5), 2008.

    Parameters
    ----------
    lead
        The days from an order to its arrival. At the other defaults, each day more multiplies the states by 9.
    penalty
        The cost of a unit of demand that is lost.
    mean
        The mean demand in a day.
    demand
        Its law: "poisson", or "geometric" from 0.

    Returns
    -------
    MDP
        A model of costs.

    Examples
    --------
    >>> import anchormdp as am
    >>> print(f"{am.solve(am.gallery.lead_time(lead=2, penalty=4)).value[0]:.2f}")
    4.40
    """
    from scipy import stats

    lead, penalty, mean = check_count("lead", lead), check_number("penalty", penalty), check_number("mean", mean)
    check_choice("demand", demand, ("poisson", "geometric"))
    daily, total = (
        stats.poisson(days * mean) if demand == "poisson" else stats.nbinom(days, 1 / (1 + mean))
        for days in (1, lead + 1)
    )
    most, top = (int(law.ppf(penalty / (penalty + 1))) for law in (daily, total))

    def order(state: Parts, quantity: Ints) -> tuple[Parts, Parts, float]:
        stock, arriving, *due = *state, quantity
        return (stock, arriving), due, 0.0

    def sell(exposed: Parts, wanted: int) -> tuple[Parts, Floats]:
        stock, arriving = exposed
        left = np.maximum(stock - wanted, 0)
        return (left + arriving,), left + penalty * np.maximum(wanted - stock, 0)

    shop = System(
        Stages(order, sell),
        outcomes=int(daily.isf(1e-14)) + 1,
        actions=most + 1,
        available=lambda state, quantity: sum(state) + quantity <= top,
        start=[(0,) * lead],
        minimize=True,
        vectorized=True,
        max_states=_MOST_STATES,
    )
    return shop.with_law(daily)


def two_perishables(
    lifetime: int = 2,
    demands: tuple[float, float] = (5.0, 5.0),
    max_orders: tuple[int, int] = (10, 10),
    *,
    substitution: float = 0.5,
    unit_cost: float = 0.5,
) -> MDP:
    """Return Hendrix's two perishable products, where some who find no B take A instead.

    The oldest units sell first, at a price of 1, and an order is tomorrow's fresh stock. The state is A's older stock
    by age, oldest first, then B's, and then the fresh stock of each. An action is the two orders.

    Parameters
    ----------
    lifetime
        The days for which a unit can be sold.
    demands
        The means of the Poisson demands for A and for B.
    max_orders
        The largest order of each.
    substitution
        The chance that a customer who finds no B asks for A.
    unit_cost
        The cost of ordering a unit.

    Returns
    -------
    MDP
        A model of rewards.

    Examples
    --------
    >>> import anchormdp as am
    >>> am.gallery.two_perishables(lifetime=2, demands=(2, 1), max_orders=(4, 2)).n_states
    225
    """
    from scipy import stats

    older = check_count("lifetime", lifetime) - 1
    (size_a, size_b), (for_a, for_b) = (check_count("An order", n) + 1 for n in max_orders), map(stats.poisson, demands)
    for mean in demands:
        check_number("A demand", mean)
    check_number("substitution", substitution, "from 0 to 1", lambda x: 0 <= x <= 1)
    sales = list(product(range(lifetime * (size_a - 1) + 1), range(lifetime * (size_b - 1) + 1)))
    counts = np.arange(sales[-1][0] + int(for_b.isf(1e-15)) + 1)
    asked_a, asked_b = for_a.pmf(counts), for_b.pmf(np.arange(sales[-1][1] + len(counts)))
    turning = stats.binom.pmf(counts[:, None], counts, substitution)

    def law(stocks: tuple[int, int]) -> Floats:
        """Return the chance of each pair of sales. Demand for A is its own, unless B sells out."""
        a, b = stocks
        chances = np.zeros(np.add(sales[-1], 1))
        chances[:a, :b] = np.outer(asked_a[:a], asked_b[:b])
        chances[:a, b] = np.convolve(asked_a, turning @ asked_b[b : b + len(counts)])[:a]
        chances[a, : b + 1] = np.r_[asked_b[:b], asked_b[b:].sum()] - chances[:a, : b + 1].sum(axis=0)
        return chances.clip(0)

    def products(state: Parts) -> tuple[Parts, Parts]:
        return (*state[:older], state[-2]), (*state[older:-2], state[-1])

    def sell(state: Parts, sold: tuple[int, int]) -> tuple[Parts, int]:
        a, b = map(after_sales, products(state), sold)
        return (*a[1:], *b[1:]), sum(sold)

    shop = System(
        Stages(lambda state, orders: (state, orders, -unit_cost * sum(orders)), sell),
        outcomes=sales,
        actions=list(product(range(size_a), range(size_b))),
        shape=(size_a,) * older + (size_b,) * older + (size_a, size_b),
        context=lambda state: tuple(map(sum, products(state))),
        vectorized=True,
        max_states=_MOST_STATES,
    )
    return shop.with_law(law)


def ageing_stock(
    lifetime: int = 2,
    lead: int = 1,
    *,
    issue: Literal["fifo", "lifo"] = "lifo",
    waste_cost: float = 7.0,
    max_order: int = 10,
) -> MDP:
    """Return De Moor's perishable product, which is published with a discount of 0.99.

    The state is the stock by age, oldest first, and then the orders due. Demand is a gamma variable with mean 4 and
    deviation 2, rounded. A unit costs 3 to order, 5 if it is short, and 1 if it is kept overnight.

    Parameters
    ----------
    lifetime
        The days for which a unit can be sold.
    lead
        The days from an order to its arrival.
    issue
        "fifo" sells the oldest units first, and "lifo" the freshest.
    waste_cost
        The cost of a unit that expires.
    max_order
        The largest order.

    Returns
    -------
    MDP
        A model of costs.

    Examples
    --------
    >>> import anchormdp as am
    >>> am.solve(am.gallery.ageing_stock(), discount=0.99).action((0, 0))
    3
    """
    from scipy import stats

    lifetime, lead = check_count("lifetime", lifetime), check_count("lead", lead)
    check_choice("issue", issue, ("fifo", "lifo"))
    direction = 1 if issue == "fifo" else -1

    def order(state: Parts, quantity: Ints) -> tuple[Parts, Parts, Ints]:
        return state[:lifetime], (*state[lifetime:], quantity), 3 * quantity

    def sell(stock: Parts, wanted: int) -> tuple[Parts, Floats]:
        expired, *kept = after_sales(stock[::direction], wanted)[::direction]
        return kept, 5 * np.maximum(wanted - sum(stock), 0) + waste_cost * expired + sum(kept)

    shop = System(
        Stages(order, sell),
        outcomes=50,  # more has a chance below 1e-17
        actions=check_count("max_order", max_order) + 1,
        shape=(max_order + 1,) * (lifetime + lead - 1),
        minimize=True,
        vectorized=True,
        max_states=_MOST_STATES,
    )
    return shop.with_law(-np.diff(stats.gamma(4).sf(np.arange(51) - 0.5)))
