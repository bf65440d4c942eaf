"""Flour takes two days to come, and demand depends on the day. How much should a bakery order?

Run this file, or: anchormdp solve examples/bakery.py
"""

from scipy import stats

import anchormdp as am

SHELF = 12  # sacks that fit


def day(state, order, demand):
    weekday, stock, due = state
    left = max(stock - demand, 0)
    return ((weekday + 1) % 7, min(left + due, SHELF), order), left + 9 * max(demand - stock, 0)


system = am.System(
    day,
    outcomes=range(25),
    actions=7,
    shape={"weekday": 7, "stock": SHELF + 1, "due": 7},
    context=lambda state: "weekend" if state.weekday >= 5 else "week",
    minimize=True,
)
model = system.with_law({"week": stats.poisson(2), "weekend": stats.poisson(5)})

if __name__ == "__main__":
    print(am.solve(model))
