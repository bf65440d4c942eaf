"""Wide meshes under the average, with multigrid and without: python benchmarks/meshes.py [WORD ...]"""

import math
import sys
from unittest.mock import patch

import numpy as np
from measuring import best_time, report

import anchormdp as am
from anchormdp import gallery
from anchormdp.planning.search import tuning


def shared_server(levels):
    """One server chooses between two classes of jobs, and the first class goes on to a second server."""

    def events(state, served):
        queues, top = np.array(state), levels - 1
        rates_and_changes = [
            (0.9, (1, 0, 0)),
            (0.9, (0, 1, 0)),
            (2.0 * (served == "first"), (-1, 0, 1)),
            (2.0 * (served == "second"), (0, -1, 0)),
            (1.0, (0, 0, -1)),
        ]
        for rate, change in rates_and_changes:
            after = np.array([queue + step for queue, step in zip(queues, change, strict=True)])
            fits = ((after >= 0) & (after <= top)).all(axis=0)
            yield rate * fits, tuple(np.where(fits, after, queues)), 0

    return am.MDP.from_rates(events, actions=["first", "second"], shape=(levels,) * 3, vectorized=True, cost_rate=sum)


MODELS = {
    "grid 500 × 500": lambda: gallery.grid(500),
    "grid 1,000 × 1,000": lambda: gallery.grid(1000),
    "tandem 501 × 501": lambda: gallery.tandem(500),
    "tandem 1,001 × 1,001": lambda: gallery.tandem(1000),
    "criss-cross 120 × 120 × 120": lambda: shared_server(120),
}


def measure(name, mdp):
    seconds = best_time(lambda: am.solve(mdp), 2)
    with patch.object(tuning, "WIDE_MESH", math.inf):
        plain = best_time(lambda: am.solve(mdp), 2)
    report(f"{name}: seconds", seconds, detail=f"{plain:.1f} s without multigrid")


if __name__ == "__main__":
    am.solve(gallery.grid(300))  # compiles the kernels
    for name, build in MODELS.items():
        if any(word in name for word in sys.argv[1:] or [""]):
            measure(name, build())
