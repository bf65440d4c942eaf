"""The time and memory that long logs take, and what knowing their order of time gains.

python benchmarks/log_scale.py
"""

import resource
import time

import numpy as np
import polars as pl

import anchormdp as am

STEPS = 500


def long_log(rows, states, successors):
    """Return the transitions of units that act at random, in the order of time."""
    rng, units = np.random.default_rng(0), rows // STEPS
    targets = rng.integers(states, size=(states, 3, successors), dtype=np.int32)
    action, state = rng.integers(3, size=(STEPS, units), dtype=np.int32), np.zeros((STEPS + 1, units), np.int32)
    state[0] = rng.integers(states, size=units)
    for step in range(STEPS):
        state[step + 1] = targets[state[step], action[step], rng.integers(successors, size=units)]
    when, unit = np.indices((STEPS, units), np.int32).reshape(2, -1)
    columns = {"unit": unit, "time": when, "state": state[:-1].ravel(), "action": action.ravel()}
    cost = (rng.random(rows) + rng.random((states, 3))[columns["state"], columns["action"]]) / 2
    return pl.DataFrame(columns | {"next_state": state[1:].ravel(), "cost": cost})


def gap(rows):
    return am.learn(am.Log(rows, cost_range=(0, 1))).gap


if __name__ == "__main__":
    rows = long_log(10**6, 50, 20)
    print(f"1,000,000 rows, 50 states: gap {gap(rows):.3f} in the order of time, {gap(rows.drop('time')):.3f} without")
    for size in (10**6, 10**7):
        rows = long_log(size, 1000, 10).drop("next_state").sample(fraction=1, shuffle=True, seed=0)
        began = time.perf_counter()
        gap(rows)
        seconds, peak = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print(f"{size:,} shuffled rows, 1,000 states: {seconds:.1f} s, and a peak of {peak:.1f} GB with the table")
