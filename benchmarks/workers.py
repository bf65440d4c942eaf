"""How sampling scales: on two local cores, and on a Dask cluster of 32 slots that this script starts on loopback.

python benchmarks/workers.py
"""

import time
from functools import partial

import numpy as np
from distributed import Client, LocalCluster
from measuring import report, timed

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


def local_rows():
    """Whole runs of the default learner, the workers' start included."""
    settings = {"tol": 1e-4, "max_samples": 300_000, "progress": False}
    am.learn(simulator(move), **settings)  # compiles
    (first, one), (second, two) = (timed(partial(am.learn, simulator(busy), workers=n, **settings)) for n in (1, 2))
    assert first.history == second.history
    yield f"CPU-bound simulator, speed-up on 2 processes ({one:.0f} s on one)", one / two, 1.8


def cluster_rows(client):
    am.learn(simulator(move), max_samples=10_000, executor=client, progress=False)  # the workers import and load
    rng = np.random.default_rng(0)
    step_seconds = timed(lambda: [sleepy(0, 0, rng) for _ in range(500)])[1] / 500
    found, seconds = timed(
        lambda: am.learn(simulator(sleepy), tol=1e-4, max_samples=500_000, executor=client, progress=False)
    )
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
    for title, figure, target in rows:
        report(title, figure, least=target)


def main():
    show(local_rows())
    cluster = LocalCluster(
        n_workers=PROCESSES,
        threads_per_worker=THREADS,
        host="127.0.0.1",
        scheduler_port=0,
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )
    with cluster, Client(cluster) as client:
        show(cluster_rows(client))


if __name__ == "__main__":
    main()
