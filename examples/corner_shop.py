"""A shop whose rules are known, and whose demand is not. How much should it order each evening?

demand.csv holds 730 made-up days: numpy.random.default_rng(7).binomial(12, 0.25, 730).
Run this file, or: anchormdp learn examples/corner_shop.py --history examples/demand.csv --outcome demand
"""

from pathlib import Path

import polars as pl

import anchormdp as am

SHELF = 12  # boxes that fit
HOLDING, SHORTAGE, DELIVERY = 1, 6, 4


def day(stock, order, demand):
    """Return the stock and the cost after a day that begins with the delivery of `order`."""
    left = max(stock + order - demand, 0)
    return left, HOLDING * left + SHORTAGE * max(demand - stock - order, 0) + DELIVERY * (order > 0)


def fill_up(stock):
    """Today's rule: order up to 8 boxes."""
    return max(8 - stock, 0)


system = am.System(day, outcomes=range(13), actions=lambda stock: range(SHELF + 1 - stock), start=[0], minimize=True)

if __name__ == "__main__":
    print(am.learn(system.with_history(pl.read_csv(Path(__file__).with_name("demand.csv"))["demand"])))
