"""What a history or a sampler of demand proves in lost sales, where demand has 26 declared values.

python benchmarks/shared_laws.py
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np
from measuring import report, timed

import anchormdp as am

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))  # the rules

from shop_rules import LAW, base_stock, demand, lost_sales

SEEDS = range(10)


def histories(days, target):
    shop = lost_sales(2)
    truth = shop.with_law(LAW)
    found = [am.learn(shop.with_history(demand(np.random.default_rng(seed), days))) for seed in SEEDS]
    true_loss = np.mean([am.evaluate(truth, one).value[0] for one in found]) - am.solve(truth).value[0]
    detail = f"gap {np.median([one.gap for one in found]):.2f}, mean true loss {true_loss:.4f}"
    report(f"median proved loss from {days:,} days", np.median([one.loss for one in found]), target, detail=detail)


def draws(lead, target):
    shop = lost_sales(lead)
    one_percent, sampler = am.solve(shop.with_law(LAW)).value[0] / 100, shop.with_sampler(demand)
    found, seconds = timed(partial(am.learn, sampler, max_loss=one_percent))
    detail = f"{shop.n_states:,} states, {seconds:.2f} s"
    report(f"draws to prove a loss of 1% at lead time {lead}", found.samples, target, detail=detail)


def neighbours():
    sampler, rules = lost_sales(2).with_sampler(demand), {level: base_stock(level) for level in (16, 17)}
    found = [am.compare(sampler, rules, max_samples=100_000, seed=seed).difference(17) for seed in SEEDS]
    detail = f"the first is in [{found[0].lower[0]:.3f}, {found[0].upper[0]:.3f}]"
    apart = np.mean([one.lower[0] > 0 for one in found])
    report("share of runs that tell levels 16 and 17 apart in 1e5 draws", apart, least=1, detail=detail)


if __name__ == "__main__":
    histories(1000, 0.6)
    histories(10_000, 0.15)
    draws(2, 1e5)
    draws(4, 1e6)
    neighbours()
