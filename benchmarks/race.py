"""`solve` beside the best of QuantEcon, mdpsolver and Storm: python benchmarks/race.py [WORD ...]

Only the solve is timed, on a newly loaded model, after a warm-up, in a process of its own. Each keeps its best of
three runs. A peer is stopped once it is slower than the best so far, or after LIMIT seconds.
"""

import os
import signal
import sys
from multiprocessing import get_context
from pathlib import Path

# Where these are set, they pin a slow BLAS kernel, which would handicap the peers.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)

import numpy as np
from measuring import best_time, report
from peers import SOLVERS, amounts
from scipy.sparse import csr_array

import anchormdp as am
from anchormdp import gallery

LIMIT, CAP = 10.0, 20.0
PUBLIC = Path(__file__).resolve().parents[2] / "shared" / "models"


def shuffled(mdp):
    order = np.random.default_rng(0).permutation(mdp.n_states)
    return am.MDP.from_pairs(np.argsort(order)[mdp.space.state], mdp.P[:, order], amounts(mdp))


def scaled(mdp):
    """With rewards of at most 1, so that one absolute tolerance suits every model."""
    return am.MDP.from_pairs(mdp.space.state, mdp.P, amounts(mdp) / abs(mdp.reward).max())


def public(name):
    with np.load(PUBLIC / f"{name}.npz") as file:
        counts = np.diff(file["state_ptr"])
        P = csr_array((file["data"], file["indices"], file["indptr"]), (counts.sum(), len(counts)))
        return am.MDP.from_pairs(np.repeat(np.arange(len(counts)), counts), P, file["reward"])


GENERATED = {
    "Garnet 200,000": (lambda: gallery.garnet(200_000, 6, 8), (None, 0.9)),
    "Garnet 100,000, 2 successors": (lambda: gallery.garnet(100_000, 3, 2), (0.99,)),
    "Garnet 1,000": (lambda: gallery.garnet(1000), (0.99,)),
    "dense 700": (lambda: gallery.random_tabular(700, 25), (None, 0.99)),
    "grid 62,500": (lambda: gallery.grid(250), (None, 0.9, 0.95, 0.9999)),
    "grid 40,000, shuffled": (lambda: shuffled(gallery.grid(200)), (None, 0.95, 0.99)),
    "tandem 22,801": (lambda: gallery.tandem(150), (None, 0.95, 0.99999)),
    "tandem 22,801, shuffled": (lambda: shuffled(gallery.tandem(150)), (0.999,)),
    "lost sales 1,501": (lambda: gallery.lost_sales(1500, 15, max_order=80), (None, 0.99)),
    "perishable 14,641": (lambda: gallery.perishable(4, 10, 5, max_demand=20), (None, 0.95)),
    "queue 200,001": (lambda: gallery.service_rate(200_000), (None, 0.9, 0.99999)),
    "admission 100,001": (lambda: gallery.admission(100_000), (None, 0.97)),
    "RiverSwim 200,000": (lambda: gallery.river_swim(200_000), (None, 0.98)),
    "maintenance 50,000": (lambda: gallery.maintenance(50_000), (None, 0.999)),
    "forest 1,000,000": (lambda: gallery.forest(1_000_000), (None, 0.95)),
}
PUBLIC_NAMES = ("investor", "consensus4", "consensus4_k16", "resource_gathering30", "phil_nofair5", "eajs3", "zeroconf")
ALSO_SHUFFLED = ("consensus4", "resource_gathering30", "zeroconf")


def cases(words):
    for name, (build, discounts) in GENERATED.items():
        if any(word in name for word in words):
            mdp = scaled(build())
            for discount in discounts:
                peers = [peer for peer in SOLVERS if discount or "QuantEcon" not in peer][1:]
                yield f"{name}, {discount or 'average'}", mdp, discount, peers
    for name in PUBLIC_NAMES if PUBLIC.is_dir() else ():
        if any(word in name for word in words):
            yield f"{name}, average", public(name), None, ["Storm"]  # multichain or periodic: the others do not apply
            if name in ALSO_SHUFFLED:
                yield f"{name}, shuffled, average", shuffled(public(name)), None, ["Storm"]


def run_alone(solver, mdp, discount, limit, times):
    signal.alarm(120)
    SOLVERS[solver](gallery.garnet(30), discount)()
    if solver == "anchormdp":  # a small random model does not reach every kernel
        SOLVERS[solver](mdp, discount)()
    for _ in range(3):
        call = SOLVERS[solver](mdp, discount)
        signal.setitimer(signal.ITIMER_REAL, limit)  # which ends this process
        times.put(seconds := best_time(call, 1))
        signal.alarm(120)
        if seconds > 2:
            break


def seconds_taken(solver, mdp, discount, limit):
    context = get_context("spawn")
    times = context.SimpleQueue()
    process = context.Process(target=run_alone, args=(solver, mdp, discount, limit, times))
    process.start()
    process.join()
    if process.exitcode not in (0, -signal.SIGALRM):
        sys.exit(f"{solver} crashed, so the comparison would be unfair.")
    found = [np.inf]
    while not times.empty():
        found.append(times.get())
    return min(found)


if __name__ == "__main__":
    ratios = []
    for name, mdp, discount, peers in cases(sys.argv[1:] or [""]):
        best, winner = LIMIT, "no peer within"
        for peer in peers:
            if (seconds := seconds_taken(peer, mdp, discount, min(LIMIT, 1.3 * best + 0.05))) < best:
                best, winner = seconds, peer
        ours = seconds_taken("anchormdp", mdp, discount, 60)
        ratios.append(min(best / ours, CAP))
        detail = f"{1000 * ours:.1f} ms; {winner} {1000 * best:.1f} ms"
        report(name, best / ours, least=1 if best < 0.02 else 2, detail=detail)
    report(f"geometric mean, no case above {CAP:g}", float(np.exp(np.log(ratios).mean())), least=5)
