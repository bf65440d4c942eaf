"""What a backup costs here, and what spreading it costs the coordinator, in CPU seconds. For docs/systems.md."""

import time

import numpy as np
from distributed import LocalCluster

import anchormdp as am
from anchormdp.long_solves.spread import Spread

WORKERS, REPEATS = 2, 3


def cost(clock, call, *arguments):
    call(*arguments)  # compiles, and delivers the rules
    began = clock()
    for _ in range(REPEATS):
        call(*arguments)
    return (clock() - began) / REPEATS


def measure(name, model, client):
    vector = np.random.default_rng(0).random(model.n_states)
    here = model.dynamics.operator(model.reward, 1.0, "cpu")
    sweeper = here.fix(here.backup(vector).pairs)
    backup = cost(time.process_time, here.backup, vector)
    sweep = cost(time.process_time, sweeper.sweep, vector, 0.0, 1.0, 0.0, np.empty_like(vector))
    spread = Spread(client, model.dynamics, model.reward, 1.0, lambda: None)
    sending = cost(time.process_time, spread.operator().backup, vector)  # the scheduler runs in this process
    spread.close()
    print(f"{name}: {model.n_states:,} states, backup {backup:.4f}, sweep {sweep:.4f}, coordinator {sending:.4f}")


if __name__ == "__main__":
    local = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=WORKERS, threads_per_worker=1, **local) as cluster, cluster.get_client() as client:
        measure("lead time 5", am.gallery.lead_time(5), client)
        measure("lead time 6", am.gallery.lead_time(6), client)
        measure("two products", am.gallery.two_perishables(3, (7, 3), (20, 4)), client)
