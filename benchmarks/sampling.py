"""How fast samples are drawn: against a bare loop for each kind of simulator, and against NumPy on a known model.

python benchmarks/sampling.py
"""

import sys
import time
from dataclasses import dataclass
from functools import partial
from itertools import chain, count, product

import numba
import numpy as np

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
            yield task.run.unbounded(task.sampler.space.state_ptr[:-1])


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


def numpy_savia_plus(P, successors, reward, tol, delta, rng):
    """SAVIA+ with one vectorised multinomial for all pairs. P and successors are (pairs, k), reward is (S, A)."""
    epsilon, samples = tol / 16, 0
    for i in count():
        n, confidence = 2**i, delta / (5 * (i + 2) * np.log(i + 2) ** 2)
        alpha = np.log(2 * reward.size * (n + 1) / confidence)
        T, before = reward, np.zeros(len(reward))
        for k in range(n + 1):
            Q = k / (k + 2) * T
            h = Q.max(axis=1)
            d, before = h - before, h
            m = max(int(np.ceil(alpha * 5 * (k + 2) * np.log(k + 2) ** 2 * np.ptp(d) ** 2 / epsilon**2)), 1)
            T = T + ((rng.multinomial(m, P) * d[successors]).sum(axis=1) / m).reshape(reward.shape)
            samples += m * reward.size
        if np.ptp(T - Q) <= 14 * epsilon:
            return samples


def wall_seconds(function):
    times = []
    for _ in range(3):
        began = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - began)
    return min(times), result


def model_rows():
    mdp, tol = am.gallery.garnet(10_000, 4, 5), 0.02
    P, successors = (array.reshape(mdp.n_pairs, -1) for array in (mdp.P.data, mdp.P.indices))
    reward = mdp.reward.reshape(mdp.n_states, -1)
    theirs, drawn = wall_seconds(lambda: numpy_savia_plus(P, successors, reward, tol, 0.05, np.random.default_rng(0)))
    ours, found = wall_seconds(lambda: am.learn(mdp, method="savia+", tol=tol, progress=False))
    yield f"SAVIA+, 10,000 states, over NumPy ({found.samples:.2g} and {drawn:.2g} samples)", theirs / ours, 2.0
    grid = am.gallery.grid(21)
    seconds, found = wall_seconds(lambda: am.learn(grid, method="savia+", tol=0.005, progress=False))
    yield f"SAVIA+, 21 x 21 grid: 1e14 samples a second ({found.samples:.2g} in all)", found.samples / 1e14 / seconds, 1


def main():
    missed = 0
    print(f"{'Speed as a share of the reference':76}{'figure':>8}{'target':>8}")
    for title, figure, target in chain(simulator_rows(), model_rows()):
        missed += figure < target
        print(f"{title:76}{figure:8.2f}{target:8.2f}  {'met' if figure >= target else 'MISSED'}", flush=True)
    return missed


if __name__ == "__main__":
    sys.exit(main() > 0)
