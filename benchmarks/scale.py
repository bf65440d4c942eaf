"""Bandwidth, threads, memory, and the smallest and largest models: python benchmarks/scale.py [PART ...]

The part `largest` needs 20 GB of memory, and runs only when it is named.
"""

import subprocess
import sys
import tracemalloc
from contextlib import contextmanager

import numba
import numpy as np
from measuring import best_time, report, timed

import anchormdp as am
from anchormdp import gallery
from anchormdp.kernels.elimination import dot
from anchormdp.kernels.operator import CpuOperator
from anchormdp.kernels.threads import parallel_map, thread_count

CORES = thread_count()


@contextmanager
def threads(count):
    numba.config.NUMBA_NUM_THREADS = count
    try:
        yield
    finally:
        numba.config.NUMBA_NUM_THREADS = CORES


def model_bytes(mdp):
    return sum(array.nbytes for array in (*mdp.rows, mdp.reward))


def full_backup(mdp):
    operator, vector = (
        CpuOperator(mdp.rows, mdp.reward, 0.99, screened=False),
        np.random.default_rng(0).random(mdp.n_states),
    )
    return best_time(lambda: operator.backup(vector), 6)


def bandwidth():
    """The machine's figure is the fastest read seen on the same threads: of two plain arrays, or by any backup."""
    left, right = np.random.default_rng(0).random((2, 60_000_000))
    pieces = [(start, start + 5_000_000) for start in range(0, len(left), 5_000_000)]

    def reading():
        return 2 * left.nbytes / best_time(lambda: parallel_map(pieces, lambda a, b: dot(left[a:b], right[a:b])), 6)

    plain, found = reading(), {}
    models = {
        "dense": lambda: gallery.random_tabular(2000, 15),
        "lost sales": lambda: gallery.lost_sales(8000, 20, max_order=100),
        "tandem": lambda: gallery.tandem(1200),
        "Garnet": lambda: gallery.garnet(500_000, 10, 10),
    }
    for name, build in models.items():
        mdp = build()
        runs = np.diff(mdp.P.indptr) >= 12  # of these, rows of consecutive successors are read without their indices
        runs &= mdp.P.indices[mdp.P.indptr[1:] - 1] - mdp.P.indices[mdp.P.indptr[:-1]] == np.diff(mdp.P.indptr) - 1
        moved = model_bytes(mdp) - 4 * np.diff(mdp.P.indptr)[runs].sum() + 20 * mdp.n_states
        with threads(1):
            alone = full_backup(mdp)
        found[name] = moved, alone, full_backup(mdp), mdp.n_transitions
    machine = max(plain, *(moved / seconds for moved, _, seconds, _ in found.values()))
    report("memory, GB/s read", machine / 1e9, detail=f"{plain / 1e9:.1f} by the plain read")
    for name, (moved, alone, seconds, nonzeros) in found.items():
        detail = f"{nonzeros / seconds / 1e9:.1f} billion nonzeros a second"
        report(f"backup, {name}: share of that", moved / seconds / machine, least=0.7, detail=detail)
        room = 1.6 * moved / alone < machine  # the target applies where bandwidth allows
        report(f"backup, {name}: {CORES} threads over one", alone / seconds, least=1.6 if room else None)


def contention():
    mdp = gallery.garnet(200_000, 10, 10)
    quiet = best_time(lambda: am.solve(mdp))
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            crowded = best_time(lambda: am.solve(mdp))
        finally:
            busy.kill()
    report("solve beside a busy process, over alone", crowded / quiet, most=2)


def peak_memory(mdp, **options):
    tracemalloc.start()
    found, seconds = timed(lambda: am.solve(mdp, **options))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    detail = f"{mdp.n_transitions:,} nonzeros, {model_bytes(mdp) / 1e9:.2f} GB; {seconds:.1f} s, gap {found.gap:.1g}"
    report(
        f"Garnet {mdp.n_states:,}: peak memory over the model's", 1 + peak / model_bytes(mdp), most=1.5, detail=detail
    )


def memory():
    peak_memory(gallery.garnet(1_000_000, 10, 5), tol=1e-6)


def largest():
    peak_memory(gallery.garnet(10_000_000, 10, 5), tol=1e-6)


def lake():
    """A slippery grid with holes, so that the gain differs between states."""
    grid = gallery.grid(10, goal="absorb")
    state = grid.space.state
    P = np.where((state % 17 == 5)[:, None], np.eye(100)[state], grid.P.toarray())
    return am.MDP.from_pairs(state, P, state == 99)


def small():
    for mdp, name in (
        (gallery.garnet(100), "Garnet"),
        (gallery.grid(10), "grid"),
        (gallery.tandem(9), "tandem"),
        (gallery.lost_sales(99), "lost sales"),
        (lake(), "multichain"),
    ):
        for discount in (None, 0.99):
            seconds = best_time(lambda: am.solve(mdp, discount=discount), 30)  # noqa: B023
            report(f"100 states, {name}, {discount or 'average'}: ms", 1000 * seconds, most=1)


def criteria():
    for side in (30, 300):
        grid, queue = gallery.grid(side, goal="absorb"), gallery.tandem(side - 1, continuous=True)
        walk = am.MDP.from_pairs(grid.space.state, grid.P, cost=grid.space.state < side * side - 1)
        policy = am.solve(queue)
        calls = {
            "total cost, grid": lambda: am.solve(walk, discount=1),  # noqa: B023
            "horizon of 100, grid": lambda: am.solve(grid, horizon=100),  # noqa: B023
            "continuous time, tandem": lambda: am.solve(queue),  # noqa: B023
            "discount rate, tandem": lambda: am.solve(queue, discount_rate=0.01),  # noqa: B023
            "evaluate, tandem": lambda: am.evaluate(queue, policy),  # noqa: B023
        }
        for name, call in calls.items():
            report(f"{name}, {side * side:,} states: ms", 1000 * best_time(call, 2))


if __name__ == "__main__":
    for part in sys.argv[1:] or ("bandwidth", "contention", "memory", "small", "criteria"):
        globals()[part]()
