"""How much narrower `compare`'s bound on a difference is than the two policies' intervals together.

python benchmarks/differences.py

The best policy meets one that takes the second best action in a thirtieth of its states, of middling occupancy.
"""

import numpy as np
from measuring import report
from samples import CASES, scaled

import anchormdp as am

SAMPLES_PER_STATE = (3000, 30_000)


def similar_rule(mdp, best, discount):
    """The best policy, with the runner-up in a few states."""
    worth = mdp.reward + (discount or 1) * (mdp.P @ (best.bias if discount is None else best.value))
    first = mdp.space.state_ptr[:-1]
    worth[first + best.policy] = -np.inf
    lazy = (mdp.P[first + best.policy].toarray() + np.eye(mdp.n_states)) / 2
    occupancy = np.linalg.matrix_power(lazy, 2**14).mean(0)
    visited = np.argsort(-occupancy)[: np.count_nonzero(occupancy > 1e-4)]
    rule = best.policy.copy()
    for state in visited[len(visited) // 3 :][: max(len(visited) // 30, 1)]:
        rule[state] = worth[first[state] : mdp.space.state_ptr[state + 1]].argmax()
    return rule


def measure(name, mdp, discount):
    best = am.solve(mdp, discount=discount)
    rules = {"best": best.policy, "near": similar_rule(mdp, best, discount)}
    truth = am.compare(mdp, rules, discount=discount, tol=1e-9).difference("near").value[0]
    for each in SAMPLES_PER_STATE:
        limits = {"tol": 1e-7, "max_samples": each * mdp.n_states}
        table = am.compare(am.Simulator.from_model(mdp), rules, discount=discount, progress=False, **limits)
        _, lower, upper = table.difference("near")
        assert lower[0] <= truth <= upper[0]
        separate = sum(table[rule].upper[0] - table[rule].lower[0] for rule in rules)
        detail = f"{truth:.2g} in [{lower[0]:.2g}, {upper[0]:.2g}]"
        report(f"{name}, discount {discount}, {each:,} a state", (upper[0] - lower[0]) / separate, detail=detail)


if __name__ == "__main__":
    for discount in (None, 0.9):
        for name, (build, *_) in CASES.items():
            measure(name, scaled(build()), discount)
