"""The true loss of the learned policy at a budget, over that of drawing every pair equally often and solving.

python benchmarks/budget.py [SEEDS [WORD ...]]

Words choose the models whose names contain them. The figure is the geometric mean, over the budgets, of the ratio of
the mean losses. Rewards are scaled to [0, 1], and the criterion is the long-run average.
"""

import sys

import numpy as np
from measuring import report
from samples import CASES, scaled
from scipy import sparse

import anchormdp as am
from anchormdp import gallery

MODELS = {name: build for name, (build, *_) in CASES.items()} | {"lost sales, lead time 2": gallery.lead_time}
SIZES = (30, 150, 750)  # samples for each pair
NEGLIGIBLE = 1e-5  # is added to both losses, so that two optimal policies have the ratio 1


def counted(mdp, size, seed):
    """The optimal policy of the model estimated from `size` draws of each pair."""
    rng, P = np.random.default_rng(seed), sparse.csr_array(mdp.P)
    shares = np.concatenate([rng.multinomial(size, row / row.sum()) for row in np.split(P.data, P.indptr[1:-1])]) / size
    estimate = sparse.csr_array((shares, P.indices, P.indptr), shape=P.shape, copy=True)
    estimate.eliminate_zeros()
    return am.solve(am.MDP.from_pairs(mdp.space.state, estimate, mdp.reward)).policy


def learned(mdp, size, seed):
    """The learner's policy from as many draws of a black box, on the way to a target that is out of reach."""
    simulator = am.Simulator.from_model(mdp)
    return am.learn(simulator, tol=1e-6, max_samples=size * mdp.n_pairs, seed=seed, progress=False).policy


def measure(name, mdp, seeds):
    best = am.solve(mdp).value

    def loss(method, size):
        return np.mean([(best - am.evaluate(mdp, method(mdp, size, seed)).value).max() for seed in range(seeds)])

    ours, theirs = (np.array([loss(method, size) for size in SIZES]) for method in (learned, counted))
    ratios = (ours + NEGLIGIBLE) / (theirs + NEGLIGIBLE)
    most = 0.5 if theirs.max() > NEGLIGIBLE else 1.5  # where counting loses nothing, there is nothing to halve
    detail = ", ".join(f"{ratio:.2g} at {size}" for ratio, size in zip(ratios, SIZES, strict=True))
    report(f"{name}: loss over counting's", np.exp(np.log(ratios).mean()), most=most, detail=f"{detail} a pair")


if __name__ == "__main__":
    count, words = int(sys.argv[1]) if sys.argv[1:] else 8, sys.argv[2:] or [""]
    for name, build in MODELS.items():
        if any(word in name for word in words):
            measure(name, scaled(build()), count)
