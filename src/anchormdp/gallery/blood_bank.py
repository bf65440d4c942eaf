"""A hospital's stock of platelets, which keep for a few days and are asked for more on some weekdays than others."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.core.checks import check_count, check_finite
from anchormdp.core.errors import ModelError
from anchormdp.core.labels import TupleLabels
from anchormdp.gallery.tabulation import ready_made
from anchormdp.model.mdp import MDP

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# Monday to Sunday: the size and the mean of the negative binomial demand that Mirjalili fitted to a hospital's records.
_DEMAND = ((3.5, 5.7), (11.0, 6.9), (7.2, 6.5), (11.1, 6.2), (5.9, 5.8), (5.5, 3.3), (2.2, 3.4))
_MOST_BRANCHES = 3 * 10**7  # stocks times the ways in which an order can arrive


def platelets(
    max_order: int = 20,
    *,
    max_demand: int = 20,
    freshness: Sequence[float] = (1.0, 0.5),
    fixed: float = 10.0,
    unit: float = 0.0,
    shortage: float = 20.0,
    waste: float = 5.0,
    holding: float = 1.0,
) -> MDP:
    """Return Mirjalili's blood bank, with the measures waste, shortage, orders, ordered and stock.

    Each morning's order comes at once, in units of random age. The day's demand takes the oldest first, and is lost if
    none is left. The defaults are those of the thesis (Toronto, 2022) for a life of three days.

    Parameters
    ----------
    max_order
        The largest order, and the most units of one age that are accepted.
    max_demand
        The most demand in a day. Any more counts as this much.
    freshness
        The log-odds that a unit arrives with 2, 3, ... days of life, and not with 1. One more entry is one more day.
    fixed, unit
        The cost of each order, and of each unit in it. They weigh the measures "orders" and "ordered".
    shortage, waste, holding
        The cost of each unit that is lacking, that expires, and that is in "stock" at the end of the day.

    Returns
    -------
    MDP
        The state is the `weekday`, from Monday as 0, and the units with each number of days left, such as `life_2` and
        `life_1`. The action is the size of the order. The costs are its objective, unless `solve` is given another.

    Examples
    --------
    >>> import anchormdp as am
    >>> bank = am.gallery.platelets(max_order=4)
    >>> bank.n_states, list(bank.measures)
    (175, ['waste', 'shortage', 'orders', 'ordered', 'stock'])
    """
    from scipy.sparse import csr_array, vstack

    side, most = check_count("max_order", max_order) + 1, check_count("max_demand", max_demand)
    odds = np.array([0.0, *(check_finite("freshness", x) for x in freshness)])
    life = len(odds)
    n_stocks = side ** (life - 1)
    if life < 2 or n_stocks * max(math.comb(max_order + life, life), side * (most + 1)) > _MOST_BRANCHES:
        raise ModelError(
            f"Orders of up to {max_order} with a life of {life} cannot be tabulated. "
            "Give freshness at least one entry, but fewer of them or a lower max_order if the model is too large."
        )
    delivery = _delivery(side, odds[::-1])
    opening = np.indices((side,) * life).reshape(life, -1, 1)  # by days left, the most first
    older = opening[::-1].cumsum(axis=0)[::-1] - opening
    demand = np.arange(most + 1)
    left = opening - np.clip(demand - older, 0, opening)
    closing = np.ravel_multi_index(tuple(left[:-1]), (side,) * (life - 1))
    counts = {"waste": left[-1], "shortage": np.maximum(demand - opening.sum(axis=0), 0), "stock": left.sum(axis=0)}
    laws, days = [_demand_law(size, mean, most) for size, mean in _DEMAND], []
    for day, law in enumerate(laws):
        entries = np.tile(law, len(closing)), (closing + (day + 1) % 7 * n_stocks).ravel()
        selling = csr_array((*entries, np.arange(len(closing) + 1) * len(law)), shape=(len(closing), 7 * n_stocks))
        days.append(delivery @ selling)
    P, order = vstack(days, format="csr"), np.tile(np.arange(side), 7 * n_stocks)
    means = {name: np.concatenate([delivery @ (units @ law) for law in laws]) for name, units in counts.items()}
    means |= {"orders": order > 0, "ordered": order}
    weights = {"waste": waste, "shortage": shortage, "orders": fixed, "ordered": unit, "stock": holding}
    parts = "weekday", *(f"life_{k}" for k in range(life - 1, 0, -1))
    mdp = ready_made(
        state=np.arange(7 * n_stocks).repeat(side),
        indptr=P.indptr,
        indices=P.indices,
        data=P.data,
        reward={name: means[name] for name in weights},
        states=TupleLabels.product([7, *[side] * (life - 1)], parts),
        minimize=True,
        normalize=True,
    )
    return mdp.with_objective({name: w for name, w in weights.items() if w != 0} or weights)


def _delivery(side: int, odds: Floats) -> csr_array:
    """Return the law of the stock after delivery, for each stock and order. `odds` runs from the freshest down."""
    from scipy.sparse import csr_array
    from scipy.special import gammaln, log_softmax

    life = len(odds)
    lots: Ints = np.array([lot for lot in product(range(side), repeat=life) if sum(lot) < side])
    order = lots.sum(axis=1)
    chance = np.exp(gammaln(order + 1) - gammaln(lots + 1).sum(axis=1) + lots @ log_softmax(odds))
    stock = np.indices((1, *[side] * (life - 1))).reshape(life, -1, 1)  # none of it is as fresh as a new unit can be
    opening = np.ravel_multi_index(tuple(np.minimum(stock + lots.T[:, None], side - 1)), (side,) * life)
    pair = np.arange(len(opening))[:, None] * side + order
    shape = len(opening) * side, side**life
    return csr_array((np.tile(chance, len(opening)), (pair.ravel(), opening.ravel())), shape=shape)


def _demand_law(size: float, mean: float, most: int) -> Floats:
    """Return the negative binomial law, with its tail counted as `most`."""
    counts, failure = np.arange(most - 1), mean / (size + mean)
    law = (1 - failure) ** size * np.cumprod([1.0, *((size + counts) / (counts + 1) * failure)])
    return np.append(law, max(1 - law.sum(), 0.0))
