"""A small transition table, and a way to compare models by label."""

import numpy as np

HEADER = "state,action,next_state,probability,cost"
ROWS = [
    ("new", "run", "new", 0.75, 1.5),
    ("new", "run", "worn", 0.25, 1.5),
    ("worn", "run", "worn", 0.5, 40.25),
    ("worn", "run", "broken", 0.5, 1240.5),
    ("worn", "repair", "new", 1, -300),
    ("broken", "replace", "new", 1, 2500),
]
TABLE = "\n".join([HEADER, *(",".join(map(str, row)) for row in ROWS)]) + "\n"
MACHINE = {
    ("new", "run"): ({"new": 0.75, "worn": 0.25}, 1.5),
    ("worn", "run"): ({"worn": 0.5, "broken": 0.5}, 640.375),
    ("worn", "repair"): ({"new": 1}, -300),
    ("broken", "replace"): ({"new": 1}, 2500),
}


def by_label(mdp, amounts="reward"):
    """Each pair's successors and its amount."""
    P = mdp.P.toarray()
    return {
        mdp.space.labels(pair): ({mdp.states[j]: P[pair, j] for j in np.flatnonzero(P[pair]).tolist()}, amount)
        for pair, amount in enumerate(getattr(mdp, amounts))
    }
