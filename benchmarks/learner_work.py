"""The default learner's own time and memory. Draws from a known model cost next to nothing, so all of a run counts.

python benchmarks/learner_work.py
"""

import resource
import sys
from functools import partial

from measuring import report, timed
from samples import CASES, scaled

import anchormdp as am
from anchormdp import gallery

LARGE = {
    "garnet, 2,500 x 4": (lambda: gallery.garnet(2500, 4, 5), 0.01, None),
    "garnet, 10,000 x 4": (lambda: gallery.garnet(10_000, 4, 5), 0.01, 60),
    "garnet, 10,000 x 4, 20 successors": (lambda: gallery.garnet(10_000, 4, 20), 0.01, 60),
    "grid, 10,000 x 4": (lambda: gallery.grid(100), 0.001, 60),
}


def measure(name, build, tol, most):
    mdp = scaled(build())
    found, seconds = timed(partial(am.learn, mdp, tol=tol, progress=False))
    detail = f"{mdp.n_transitions:,} transitions, {found.iterations} rounds, {found.samples:.2g} samples"
    report(f"{name}, tol {tol}: seconds", seconds, most=most, detail=detail)


if __name__ == "__main__":
    am.learn(gallery.grid(), tol=0.01, progress=False)  # compile
    for name, (build, tol, _) in CASES.items():
        measure(name, build, tol, 2)
    for name, case in LARGE.items():
        measure(name, *case)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    report("peak memory of the process, GB", peak / 1e9, most=1)
