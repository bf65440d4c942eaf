"""Running any learner on a model or a simulator."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from anchormdp.core.criterion import Criterion
from anchormdp.core.driver import Run, Steps
from anchormdp.core.solution import Solution
from anchormdp.learning.sampler import Sampler
from anchormdp.learning.simulator import Simulator
from anchormdp.learning.task import Learner, Task
from anchormdp.model.mdp import MDP


def train(
    source: MDP | Simulator,
    learner: Learner,
    *,
    evaluated: bool = False,
    delta: float = 0.05,
    seed: int | None = None,
    discount: float | None = None,
    minimize: bool | None = None,
    resume: Solution | None = None,
    checkpoint: Any = None,
    workers: int | None = None,
    executor: Any = None,
    **limits: Any,
) -> Solution:
    """Takes every keyword of `learn` but `method`. `evaluated` marks bounds that hold a given policy alone."""
    criterion = Criterion(discount=discount, minimize=source.minimize if minimize is None else minimize)
    run = Run(space=source.space, criterion=criterion, method=learner.name, delta=delta, evaluated=evaluated, **limits)
    sampler = Sampler(source, run, seed or 0)
    task = Task(sampler=sampler, run=run, seed=seed or 0, model=source if isinstance(source, MDP) else None)
    kept: dict[str, np.ndarray] = {}
    if resume is not None and resume.memory:
        task.memory.update(resume.memory)
        kept.update(resume.memory)
        sampler.calls, run.samples, run.iterations = map(int, task.memory.pop("counters"))
        run.history = list(resume.history)

    def steps() -> Steps:
        for step in learner.steps(task):
            kept.update(task.memory, counters=np.array([sampler.calls, run.samples, run.iterations + 1]))
            yield step

    return replace(run.drive(steps()), memory=kept)
