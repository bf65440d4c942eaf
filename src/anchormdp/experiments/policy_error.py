"""Figures 2 to 5 of Sapronov and Yudin: the error of each iterate's greedy policy on the 21 x 21 grid."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache

import numpy as np

from anchormdp.core.arrays import Ints
from anchormdp.core.criterion import Criterion
from anchormdp.core.driver import Question
from anchormdp.core.limits import Limits
from anchormdp.experiments.panels import Panel, Row
from anchormdp.gallery import grid
from anchormdp.learning.methods.perturbed.empirical import Watched, empirical_model
from anchormdp.learning.methods.perturbed.theorem import perturbation_level
from anchormdp.learning.methods.planning import solve_as_far_as_possible
from anchormdp.learning.sources.model_source import ModelSource
from anchormdp.learning.sources.sampler import Sampler
from anchormdp.model.mdp import MDP
from anchormdp.model.measures import Measure
from anchormdp.planning.planner import Planner
from anchormdp.planning.solve import plan

_EPSILON, _ETA = 0.1, 0.5  # which set the perturbation
_HORIZONS, _POINTS = 20, 50  # a run has this many times 1/(1 − γ) iterations, judged at this many points
_TOL = 1e-9


def policy_error(discount: float, samples: int | None, planners: Mapping[str, Planner], seeds: int) -> Panel:
    """Algorithm 1 with `samples` of each pair, or with the exact kernel for None."""
    truth = grid()
    error_of, rows = _judge(truth, discount), []
    setting: Row = {"discount": discount, "samples_per_pair": samples or "exact"}
    for seed in range(seeds):
        model = _perturbed(truth, discount, samples, seed)
        for method, planner in planners.items():
            run = {"method": method, "seed": seed}
            rows += [setting | run | row for row in _errors(model, discount, planner, error_of)]
    return Panel(
        title=f"γ = {discount}, " + (f"{samples:,} samples per pair" if samples else "exact kernel"),
        rows=rows,
        x="iteration",
        y="error",
        labels=("iteration $t$", r"$\|V^* - V^{\pi_t}\|_\infty$"),
        floor=10 * _TOL,
    )


def _perturbed(truth: MDP, discount: float, samples: int | None, seed: int) -> MDP:
    level = perturbation_level(1 - discount, _EPSILON, _ETA)
    reward = truth.reward + np.random.default_rng(seed).uniform(0, level, truth.n_pairs)
    if samples is None:
        return truth.paying(Measure(reward))
    criterion = Criterion(discount)
    monitor = Question(space=truth.space, criterion=criterion, method="perturbed").monitor(Limits())
    sampler = Sampler(ModelSource(truth, criterion, monitor), monitor, seed)
    return empirical_model(truth.space, sampler.draw(np.arange(truth.n_pairs), samples), reward)


def _judge(truth: MDP, discount: float) -> Callable[[Ints], float]:
    """Return a function from a policy, as pairs, to the most that it loses in any state of the true model."""
    best = plan(truth, Criterion(discount), Limits(tol=_TOL))

    @cache
    def error_of(policy: tuple[int, ...]) -> float:
        earned = plan(truth, Criterion(discount), Limits(tol=_TOL), policy=policy, method="policy-iteration")
        return float(abs(best.value - earned.value).max())

    return lambda pairs: error_of(tuple(truth.space.action[pairs].tolist()))


def _errors(model: MDP, discount: float, planner: Planner, error_of: Callable[[Ints], float]) -> list[Row]:
    """Return the error at some iterations. A run that converges keeps its policy, and one that fails ends there."""
    iterations = np.unique(np.geomspace(1, _HORIZONS / (1 - discount), _POINTS).round().astype(int)).tolist()
    policies: list[Ints] = []
    watched = Watched(planner, lambda _, backup: policies.append(backup.pairs))
    run = solve_as_far_as_possible(
        model, Criterion(discount), Limits(tol=_TOL, max_iterations=iterations[-1] + 1), watched
    )
    return [
        {"iteration": t, "error": error_of(policies[min(t, len(policies) - 1)]), "status": run.status}
        for t in iterations
        if t < len(policies) or run.converged
    ]
