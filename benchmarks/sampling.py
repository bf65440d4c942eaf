"""How fast samples are drawn, against a bare loop, for each kind of simulator.

python benchmarks/sampling.py
"""

import time
from dataclasses import dataclass
from functools import partial
from itertools import product

import numba
import numpy as np
from measuring import report

import anchormdp as am

LEVELS, ORDERS, REPEATS = 40, 10, 5
SHELVES = list(product(range(7), repeat=3))


def stock(level, order, rng):
    return max(min(level + order, LEVELS - 1) - rng.poisson(5.0), 0)


def stock_batch(level, order, rng, n):
    return np.maximum(min(level + order, LEVELS - 1) - rng.poisson(5.0, n), 0)


def shelf(ages, order, rng):
    old, middle, new = ages
    demand = rng.poisson(3.0)
    past_old, past_middle = max(demand - old, 0), max(demand - old - middle, 0)
    cost = order + 2.0 * max(old - demand, 0) + 4.0 * max(past_middle - new, 0)
    return (max(middle - past_old, 0), max(new - past_middle, 0), order), cost


def shelf_batch(ages, order, rng, n):
    old, middle, new = ages
    demand = rng.poisson(3.0, n)
    past_old, past_middle = np.maximum(demand - old, 0), np.maximum(demand - old - middle, 0)
    cost = order + 2.0 * np.maximum(old - demand, 0) + 4.0 * np.maximum(past_middle - new, 0)
    kept = np.maximum(middle - past_old, 0), np.maximum(new - past_middle, 0)
    return np.column_stack([*kept, np.full(n, order)]), cost


def plain_loop(step, states, actions, rng, n):
    for state in states:
        for action in range(actions):
            outputs = [step(state, action, rng) for _ in range(n)]
    return outputs


def batched_loop(step, states, actions, rng, n):
    for state in states:
        for action in range(actions):
            outputs = step(state, action, rng, n)
    return outputs


@numba.njit
def compiled_loop(step, states, actions, rng, n):
    outputs = [step(states[0], 0, rng)] * n
    for state in states:
        for action in range(actions):
            for i in range(n):
                outputs[i] = step(state, action, rng)
    return outputs[-1]


@dataclass(frozen=True)
class Race:
    """A learner that only draws, turn about with a bare loop, and notes the least CPU time of each."""

    bare: object
    size: int
    times: list
    name = "race"

    def steps(self, task):
        pairs = np.arange(task.sampler.space.n_pairs)
        for _ in range(REPEATS + 1):
            self.times.append((cpu_seconds(self.bare), cpu_seconds(lambda: task.sampler.draw(pairs, self.size))))
            yield task.unbounded(task.sampler.space.state_ptr[:-1])


def cpu_seconds(function):
    began = time.process_time()
    function()
    return time.process_time() - began


def simulator_rows():
    rng = np.random.default_rng(0)
    problems = [
        ("numbered states", stock, stock_batch, {"states": LEVELS, "actions": ORDERS, "reward": 0.0}, 5),
        ("tuples, random costs", shelf, shelf_batch, {"states": SHELVES, "actions": 7, "cost_range": (0, 500)}, 1),
    ]
    for title, plain, batch, declared, scale in problems:
        kinds = [
            ("plain", plain, plain_loop, (20, 100 * scale)),
            ("batched", batch, batched_loop, (20, 2000 * scale)),
            ("compiled", numba.njit(plain), compiled_loop, (20 * scale, 2000 * scale)),
        ]
        for kind, step, loop, sizes in kinds:
            simulator = am.Simulator(step, batched=kind == "batched", **declared)
            states = numba.typed.List(simulator.states) if kind == "compiled" else simulator.states
            for size in sizes:
                race = Race(partial(loop, step, states, declared["actions"], rng, size), size, [])
                am.learn(simulator, method=race, workers=1, progress=False)
                bare, ours = np.min(race.times, axis=0)
                pace = f"{1e9 * ours / (size * simulator.n_pairs):.0f} ns"
                yield f"{kind}, {title}, {size} a pair ({pace})", bare / ours, 0.7


if __name__ == "__main__":
    print("Speed as a share of a bare loop's")
    for title, figure, target in simulator_rows():
        report(title, figure, least=target)
