"""How sampling scales: on two local cores, and on a Dask cluster of 32 slots that this script starts on loopback.

python benchmarks/workers.py
"""

import sys
import time

import numpy as np
from distributed import Client, LocalCluster

import anchormdp as am

PROCESSES, THREADS = 2, 16
NAP = 0.002


def move(state, action, rng):
    return max(min(state + action, 9) - rng.poisson(1.5), 0)


def busy(state, action, rng):
    sum(i * i for i in range(3000))
    return move(state, action, rng)


def sleepy(state, action, rng):
    time.sleep(NAP)
    return move(state, action, rng)


def simulator(step):
    return am.Simulator(step, states=10, actions=4, reward=lambda s, a: min(s + a, 2) - 0.4 * a - 0.05 * s)


def timed(function, *arguments, **settings):
    began = time.perf_counter()
    result = function(*arguments, **settings)
    return time.perf_counter() - began, result


def local_rows():
    """Whole runs of the default learner, the workers' start included."""
    settings = {"tol": 1e-4, "max_samples": 300_000, "progress": False}
    am.learn(simulator(move), **settings)  # compiles
    (one, first), (two, second) = (timed(am.learn, simulator(busy), workers=n, **settings) for n in (1, 2))
    assert first.history == second.history
    yield f"CPU-bound simulator, speed-up on 2 processes ({one:.0f} s on one)", one / two, 1.8


def cluster_rows(client):
    am.learn(simulator(move), max_samples=10_000, executor=client, progress=False)  # the workers import and load
    rng = np.random.default_rng(0)
    step_seconds = timed(lambda: [sleepy(0, 0, rng) for _ in range(500)])[0] / 500
    seconds, found = timed(am.learn, simulator(sleepy), tol=1e-4, max_samples=500_000, executor=client, progress=False)
    efficiency = found.samples * step_seconds / (PROCESSES * THREADS * seconds)
    yield (
        f"Sleeping simulator, efficiency on 32 Dask slots ({found.iterations} rounds, {seconds:.0f} s)",
        efficiency,
        0.8,
    )

    executor, tasks = client.get_executor(pure=False), []
    submit = executor.submit
    executor.submit = lambda *arguments: tasks.append(None) or submit(*arguments)
    began = time.process_time()
    am.learn(simulator(sleepy), tol=1e-4, max_samples=100_000, executor=executor, progress=False)
    yield "Coordinator and scheduler, ms of CPU per task", 1e3 * (time.process_time() - began) / len(tasks), None


def show(rows):
    missed = 0
    for title, figure, target in rows:
        verdict = "" if target is None else f"{target:8.2f}  {'met' if figure >= target else 'MISSED'}"
        print(f"{title:72}{figure:8.2f}{verdict}", flush=True)
        missed += "MISSED" in verdict
    return missed


def main():
    print(f"{'':72}{'figure':>8}{'target':>8}")
    missed = show(local_rows())
    cluster = LocalCluster(
        n_workers=PROCESSES,
        threads_per_worker=THREADS,
        host="127.0.0.1",
        scheduler_port=0,
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )
    with cluster, Client(cluster) as client:
        return missed + show(cluster_rows(client))


if __name__ == "__main__":
    sys.exit(main() > 0)
