"""The GPU against its own bandwidth and against mdpax, and the CPU's scaling on the same machine.

Needs an 80 GB card, 64 GB of memory, CuPy and mdpax. Run from the repository root: python benchmarks/gpu.py [PART ...]
"""

import os
import sys
import time
from typing import NamedTuple

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

import cupy
import numba
import numpy as np
from measuring import best_time, report
from scipy.sparse import csr_array

import anchormdp as am
from anchormdp.kernels import threads
from anchormdp.kernels.cuda import CudaOperator
from anchormdp.kernels.operator import CpuOperator

TOL = 1e-6


class Formula(NamedTuple):
    """A model as `outcome(xp, state, action, event) -> (successor, probability, reward)`, which mdpax runs as it is."""

    shape: tuple
    outcome: object
    discount: float | None = None


def random_rows(n=5_000_000):
    def mix(xp, x):
        x = x.astype(xp.uint32)
        for factor in (0x7FEB352D, 0x846CA68B):
            x = (x ^ (x >> 16)) * xp.uint32(factor)
        return x ^ (x >> 16)

    def outcome(xp, s, a, e):
        successor = e * (n // 10) + (mix(xp, (s * 10 + a) * 10 + e) % (n // 10)).astype(xp.int32)
        return successor, 0.6**e * (0.4 / (1 - 0.6**10)), mix(xp, s * 10 + a + 2**30) / 2.0**32

    return Formula((n, 10, 10), outcome)


def lead_time_stock(stock=64, orders=16, lead=3):
    """Lost sales, with `lead` orders on their way."""
    law = np.cumprod(np.r_[1, 7 / np.arange(1, 24)])[::-1]

    def outcome(xp, s, a, e):
        on_hand, coming, demand = s % stock, s // stock, 23 - e
        left = xp.maximum(on_hand - demand, 0)
        successor = xp.minimum(left + coming % orders, stock - 1) + stock * (
            coming // orders + a * orders ** (lead - 1)
        )
        return successor, xp.asarray(law / law.sum())[e], -(left + 9.0 * xp.maximum(demand - on_hand, 0)) / 10

    return Formula((stock * orders**lead, orders, 24), outcome)


def two_queues(n=1500):
    def outcome(xp, s, a, e):
        x, y, first, second = s // n, s % n, 0.6 + 0.5 * (a // 3), 0.6 + 0.5 * (a % 3)
        served = xp.where(e == 0, xp.where((x > 0) & (y < n - 1), 1 - n, 0), xp.where(y > 0, -1, 0))
        move = xp.where(e < 2, served, xp.where((e == 3) & (x < n - 1), n, 0))
        rate = xp.where(e < 2, xp.where(e == 0, first, second), xp.where(e == 3, 1.0, 3.25 - first - second))
        return s + move, rate / 4.25, -(0.01 * x + 0.015 * y + first**2 + second**2) / 10

    return Formula((n * n, 9, 4), outcome, 0.999)


def from_tables(successors, probabilities, reward):
    n, actions, events = successors.shape
    indptr = np.arange(0, successors.size + 1, events, dtype=np.int32)
    P = csr_array((probabilities.get().ravel(), successors.get().ravel(), indptr), (n * actions, n))
    return am.MDP.from_pairs(np.repeat(np.arange(n, dtype=np.int32), actions), P, reward.get().ravel())


def tabulated(formula):
    axes = cupy.ix_(*(cupy.arange(size, dtype=cupy.int32) for size in formula.shape))
    successors, probabilities, reward = (cupy.broadcast_to(x, formula.shape) for x in formula.outcome(cupy, *axes))
    return from_tables(successors.astype(cupy.int32), probabilities.copy(), (probabilities * reward).sum(axis=2))


def garnet(n=10_000_000, actions=10, events=10):
    rng, shape = cupy.random.default_rng(0), (n, actions, events)
    successors = rng.integers(n - events, size=shape, dtype=cupy.int32)
    for part in cupy.array_split(successors, 20):
        part.sort(axis=2)
    weights = rng.standard_exponential(shape)
    weights /= weights.sum(axis=2, keepdims=True)
    return from_tables(successors + cupy.arange(events, dtype=cupy.int32), weights, rng.random((n, actions)))


def banded(n, actions, events):
    def outcome(xp, s, a, e):
        return xp.clip(s + a - events, 0, n - events) + e, 1 / events + 0 * e, xp.sin(s + a)

    return tabulated(Formula((n, actions, events), outcome))


def moved_bytes(mdp):
    """The least that a backup must read and write."""
    return sum(array.nbytes for array in (*mdp.rows, mdp.reward)) + 20 * mdp.n_states


def synchronised(function):
    def run():
        function()
        cupy.cuda.Device().synchronize()

    return run


def backup_share(name, mdp):
    cupy.get_default_memory_pool().free_all_blocks()
    source, target = cupy.random.random(2**28), cupy.empty(2**28)
    copy = (
        2
        * source.nbytes
        / best_time(synchronised(lambda: target.data.copy_from_device(source.data, source.nbytes)), 10)
    )
    began = time.perf_counter()
    operator = CudaOperator(mdp.rows, mdp.reward, 0.99)
    transfer, vector = time.perf_counter() - began, cupy.random.random(mdp.n_states)
    seconds = best_time(lambda: operator.backup(vector), 10)
    detail = f"{mdp.n_transitions:.2g} nonzeros in {1000 * seconds:.1f} ms; "
    detail += f"copy {copy / 1e12:.2f} TB/s; transfer {transfer:.1f} s"
    report(f"backup, {name}: share of copy bandwidth", moved_bytes(mdp) / seconds / copy, least=0.6, detail=detail)


def bandwidth():
    for events, actions in ((3, 8), (10, 10), (50, 40), (1000, 20)):
        backup_share(f"rows of {events} neighbours", banded(10**9 // events // actions, actions, events))


def large_garnet():
    mdp = garnet()
    backup_share("Garnet", mdp)
    report(
        "solve, Garnet of 10 million states: seconds",
        best_time(lambda: am.solve(mdp, tol=TOL, device="cuda"), 3),
        most=1,
    )
    vector, cores = np.random.default_rng(0).random(mdp.n_states), threads.thread_count()
    for count in (1, 2, 4, 8, cores):
        numba.config.NUMBA_NUM_THREADS = count
        backup = best_time(lambda: CpuOperator(mdp.rows, mdp.reward, 1.0, screened=False).backup(vector), 2)
        solve = best_time(lambda: am.solve(mdp, tol=TOL), 1) if count >= 4 else np.nan
        report(f"CPU, {count} threads: seconds a backup", backup, detail=f"solve {solve:.1f} s")


def mdpax_time(formula):
    """Its best over batch sizes, once compiled. It computes transitions as it goes, and stores none."""
    import jax

    jax.config.update("jax_enable_x64", True)
    from mdpax.core.problem import Problem
    from mdpax.solvers import RelativeValueIteration, ValueIteration

    states, actions, events = (jax.numpy.arange(size, dtype="int32") for size in formula.shape)

    class Model(Problem):
        name = "formula"
        _construct_state_space = staticmethod(lambda: states)
        _construct_action_space = staticmethod(lambda: actions)
        _construct_random_event_space = staticmethod(lambda: events)

        def state_to_index(self, state):
            return state[0]

        def random_event_probability(self, state, action, event):
            return formula.outcome(jax.numpy, state[0], action[0], event[0])[1]

        def transition(self, state, action, event):
            successor, _, reward = formula.outcome(jax.numpy, state[0], action[0], event[0])
            return successor[None], reward

    def run(batch):
        kind = ValueIteration if formula.discount else RelativeValueIteration
        solver = kind(Model(), gamma=formula.discount or 1.0, epsilon=TOL, max_batch_size=batch, verbose=0)
        solver.solve(2)
        solver._initialize_solver_state_elements()
        began = time.perf_counter()
        found = solver.solve(10**6)
        np.asarray(found.values), np.asarray(found.policy)
        return time.perf_counter() - began, found.info.iteration

    return min(run(batch) for batch in (2**17, len(states)))


def race():
    for name, formula in (("random", random_rows()), ("inventory", lead_time_stock()), ("queueing", two_queues())):
        mdp = tabulated(formula)
        cupy.get_default_memory_pool().free_all_blocks()

        def solve(mdp=mdp, discount=formula.discount):
            return am.solve(mdp, discount=discount, tol=TOL, device="cuda")

        found, ours, (theirs, iterations) = solve(), best_time(solve, 2), mdpax_time(formula)
        detail = f"{mdp.n_transitions:.2g} nonzeros, gap {found.gap:.1g}; "
        detail += f"{ours:.3f} s against {theirs:.3f} s for {iterations} iterations"
        report(f"{name}: times faster than mdpax", theirs / ours, least=2, detail=detail)


if __name__ == "__main__":
    print(cupy.cuda.runtime.getDeviceProperties(0)["name"].decode())
    for part in sys.argv[1:] or ("bandwidth", "large_garnet", "race"):
        globals()[part]()
