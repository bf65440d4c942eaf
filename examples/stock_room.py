"""A stock room known only through a simulator. How much should it order each morning?

Run this file, or: anchormdp learn examples/stock_room.py --max-loss 0.1
"""

import numpy as np

import anchormdp as am

SHELF = 8  # boxes that fit
PRICE, UNIT_COST, DELIVERY, HOLDING = 10.0, 4.0, 5.0, 1.0

STOCK = [f"{boxes} in stock" for boxes in range(SHELF + 1)]
ORDERS = {"wait": 0, "order 2": 2, "order 4": 4, "order 6": 6}


def orders(stock):
    return [order for order, boxes in ORDERS.items() if STOCK.index(stock) + boxes <= SHELF]


def day(stock, order, rng, n):
    """Simulate n independent days. Returns each one's closing stock and profit."""
    bought = ORDERS[order]
    on_shelf = STOCK.index(stock) + bought
    sold = np.minimum(rng.poisson(2.5, n), on_shelf)
    left = on_shelf - sold
    profit = PRICE * sold - UNIT_COST * bought - DELIVERY * (bought > 0) - HOLDING * left
    return np.take(STOCK, left), profit


simulator = am.Simulator(day, states=STOCK, actions=orders, reward_range=(-40, 80), batched=True)

if __name__ == "__main__":
    print(am.learn(simulator, max_loss=0.1))
