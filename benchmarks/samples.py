"""The samples that each learner draws before it certifies a policy. Rewards are scaled to [0, 1]; delta is 0.05.

python benchmarks/samples.py

"Value" is to an interval of the width `tol`, and "loss" to a proof that the policy loses at most as much (`max_loss`).
Learners see only draws. These come from the model as multinomials, which have the law of single draws, so that the
papers' methods can be run at all. The perishable stock is a black box.
"""

import numpy as np
from measuring import report

import anchormdp as am
from anchormdp import gallery

SEEDS = range(3)
# By name: the model, tol, and the most samples that the default learner should need.
CASES = {
    "river, 6 states": (gallery.river_swim, 0.01, 2e6),
    "garnet, 200 x 5": (lambda: gallery.garnet(200, 5, 5), 0.01, 6e6),
    "grid, 21 x 21": (gallery.grid, 0.005, 2e7),
    "inventory, 40 x 15": (lambda: gallery.lost_sales(39, 5.0, max_order=14), 0.01, 3e6),
    "tandem, 100 x 9": (lambda: gallery.tandem(9, holding=(0.01, 0.015), effort=1.0, loss=0.0), 0.01, 4e6),
}
# The most samples that it should need to prove a loss of at most that tol.
FOR_LOSS = dict(zip(CASES, (5e4, 8e5, 6e6, 3e5, 5e5), strict=True))
OTHER_SIZES = {
    "garnet, 20 x 5": (lambda: gallery.garnet(20, 5, 5), 0.01, 6e5),
    "garnet, 2,000 x 5": (lambda: gallery.garnet(2000, 5, 5), 0.01, 6e7),
    "garnet, 200 x 5, 200 successors": (lambda: gallery.garnet(200, 5, 200), 0.01, 6e6),
    "garnet, 500 x 5, 300 successors": (lambda: gallery.garnet(500, 5, 300), 0.01, 1.5e7),
    "inventory, 400 x 15": (lambda: gallery.lost_sales(399, 5.0, max_order=14), 0.01, 3e7),
}


def scaled(mdp):
    reward = -mdp.reward if mdp.minimize else mdp.reward
    return am.MDP.from_pairs(mdp.space.state, mdp.P, (reward - reward.min()) / np.ptp(reward))


def samples(source, truth, seeds=SEEDS, **settings):
    """The median over the seeds. Every run must converge, with the optimum inside its interval and a true loss."""
    runs = [am.learn(source, seed=seed, progress=False, **settings) for seed in seeds]
    assert all(run.converged and (run.lower <= truth.upper).all() and (truth.lower <= run.upper).all() for run in runs)
    if "max_loss" in settings:
        assert all((truth.lower - am.evaluate(source, run).upper).max() <= run.loss for run in runs)
    return float(np.median([run.samples for run in runs]))


def beside_the_papers():
    for name, (build, tol, target) in CASES.items():
        mdp = scaled(build())
        truth = am.solve(mdp)
        ours = samples(mdp, truth, tol=tol)
        savia, reduction = (samples(mdp, truth, [0], tol=tol, method=method) for method in ("savia+", "perturbed"))
        others = f"SAVIA+ {savia:.1e} ({savia / ours:.0e} times), reduction {reduction:.1e}"
        report(f"{name}, value: tol {tol}", ours, most=target, detail=others)
        ours = samples(mdp, truth, max_loss=tol)
        others = f"SAVIA+ {savia:.1e} ({savia / ours:.0e} times)"
        report(f"{name}, loss: max_loss {tol}", ours, most=FOR_LOSS[name], detail=others)


def in_proportion():
    for name, (build, tol, target) in OTHER_SIZES.items():
        mdp = scaled(build())
        report(f"{name}, tol {tol}", samples(mdp, am.solve(mdp), tol=tol), most=target)
    for discount in (0.9, 0.999):
        for name, (build, tol, target) in CASES.items():
            mdp = scaled(build())
            ours = samples(mdp, am.solve(mdp, discount=discount), tol=tol / (1 - discount), discount=discount)
            report(f"{name}, discount {discount}, tol {tol / (1 - discount):.3g}", ours, most=target)
    grid = gallery.grid()
    told = am.Simulator.from_model(grid, declare_successors=True)
    report("grid, 21 x 21, successors declared, tol 0.005", samples(told, am.solve(grid), tol=0.005))


def perishable_stock():
    shop, truth = gallery.perishable_simulator(), am.solve(gallery.perishable())
    low, high = shop.reward_range
    for most in (high, 10 * high, 100 * high):
        simulator = am.Simulator(
            shop.step, states=shop.states, actions=shop.actions, cost_range=(low, most), batched=True
        )
        title = f"perishable stock, {shop.n_states:,} x {len(shop.actions)}, costs up to {most:g}, tol 1%"
        report(title, samples(simulator, truth, [0]), detail=f"mean cost {truth.value[0]:.2f}")


if __name__ == "__main__":
    beside_the_papers()
    in_proportion()
    perishable_stock()
