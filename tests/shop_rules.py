"""Lost sales with a lead time, as rules, for the tests and benchmarks of shared laws."""

import numpy as np
from scipy import stats

import anchormdp as am

MOST_DEMAND, MOST_ORDER = 25, 7
LAW = stats.poisson(5).pmf(np.arange(MOST_DEMAND + 1))
LAW[-1] += stats.poisson(5).sf(MOST_DEMAND)


def lost_sales(lead):
    """A state is the stock and the orders due. A unit left costs 1, and a unit short 4."""
    ceiling = int(stats.poisson(5 * (lead + 1)).ppf(0.8))

    def step(state, order, demand):
        pipeline, sold = (*state[1:], order), min(state[0], demand)
        return (state[0] - sold + pipeline[0], *pipeline[1:]), state[0] - sold + 4 * (demand - sold)

    return am.System(
        step,
        outcomes=MOST_DEMAND + 1,
        actions=lambda state: range(1 + min(MOST_ORDER, ceiling - sum(state))),
        start=[(0,) * lead],
        minimize=True,
    )


def demand(rng, n):
    return rng.poisson(5, n).clip(max=MOST_DEMAND)


def base_stock(level):
    return lambda state: min(max(level - sum(state), 0), MOST_ORDER)
