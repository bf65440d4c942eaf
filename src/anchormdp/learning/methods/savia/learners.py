"""SAVIA and SAVIA+: their settings, and which stages each runs."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import ClassVar, Literal, get_args

from numpy.typing import ArrayLike

from anchormdp.core.checks import check_choice, check_count, check_number
from anchormdp.core.errors import ModelError
from anchormdp.core.steps import Steps, Stop
from anchormdp.learning.methods.known_rewards import KnownRewardTask
from anchormdp.learning.methods.pacing import unlimited
from anchormdp.learning.methods.savia.recursion import RULE, Stage, c
from anchormdp.learning.methods.savia.stages import EPSILONS_IN_TOL, Stages
from anchormdp.learning.methods.task import Task

Sampling = Literal["recursive", "naive"]

_PATIENCE = 2**14  # steps in a stage, before its residual is taken as a sign of what is to come
_BUDGET = 2**24  # steps in a stage, where the user set no limit


@dataclass(frozen=True, kw_only=True)
class Savia:
    """Stochastic anchored value iteration: steps 0 to `n` from `q0`, each backup estimated to within `epsilon`.

    Parameters
    ----------
    n : int
        The number of steps.
    epsilon : float, optional
        By default tol/16, times 1 − γ under discounting.
    q0 : array_like
        The anchor: a number, a value per pair, or a table of states by actions.
    sampling : {"recursive", "naive"}
        "naive" estimates each backup afresh, and not its change since the last.

    Examples
    --------
    >>> import anchormdp as am
    >>> mdp = am.MDP.from_pairs([0, 0, 1], [[0.5, 0.5], [0.1, 0.9], [0.5, 0.5]], [0, 0, 1])
    >>> am.learn(mdp, method=am.methods.Savia(n=64), tol=0.1).policy.tolist()
    [1, 0]
    """

    n: int = 1024
    epsilon: float | None = None
    q0: ArrayLike = field(default=0.0, hash=False)
    sampling: Sampling = "recursive"
    name: ClassVar[str] = "savia"

    def __post_init__(self) -> None:
        object.__setattr__(self, "n", check_count("n", self.n, 0))
        if self.epsilon is not None:
            object.__setattr__(self, "epsilon", check_number("epsilon", self.epsilon))
        check_choice("sampling", self.sampling, get_args(Sampling))

    def steps(self, task: Task) -> Steps:
        premises = KnownRewardTask(task, self.name, self.epsilon and EPSILONS_IN_TOL * self.epsilon)
        stages = Stages(task, premises, self.q0, naive=self.sampling == "naive", doubling=False)
        stage = Stage(0, self.n, self.epsilon or stages.epsilon(), stages.premises.delta)
        if stages.stage not in (None, stage):
            raise ModelError(
                "SAVIA spends all of delta on one n and one epsilon, so it cannot resume with another tol. "
                'Keep the settings, start afresh, or use method="savia+", which can.'
            )
        stages.restore()
        yield from stages.run(stage)


@dataclass(frozen=True, kw_only=True)
class SaviaPlus:
    """`Savia` with n = 1, 2, 4, ... and epsilon = tol/16, until the residual is at most 14 epsilon.

    Parameters
    ----------
    q0 : array_like
        The anchor, as for `Savia`.
    sampling : {"recursive", "naive"}
        As for `Savia`.

    Examples
    --------
    >>> import anchormdp as am
    >>> mdp = am.MDP.from_pairs([0, 0, 1], [[0.5, 0.5], [0.1, 0.9], [0.5, 0.5]], [0, 0, 1])
    >>> am.learn(mdp, method=am.methods.SaviaPlus(), tol=0.1).policy.tolist()
    [1, 0]
    """

    q0: ArrayLike = field(default=0.0, hash=False)
    sampling: Sampling = "recursive"
    name: ClassVar[str] = "savia+"

    def __post_init__(self) -> None:
        check_choice("sampling", self.sampling, get_args(Sampling))

    def steps(self, task: Task) -> Steps:
        stages = Stages(task, KnownRewardTask(task, self.name), self.q0, naive=self.sampling == "naive", doubling=True)
        stages.restore()
        while True:
            yield from stages.run(stage := _next_stage(stages))
            if stage.n >= _PATIENCE and unlimited(task.limits):
                _check_prospects(stages, stage)


def _next_stage(stages: Stages) -> Stage:
    """Return the stage to run. Each has its own share of delta, so a change of tol costs no confidence."""
    stage, epsilon, delta = stages.stage, stages.epsilon(), stages.premises.delta
    if stage is None:
        return Stage(0, 1, epsilon, delta / c(0))
    unfinished = stages.last.k < stage.n
    if unfinished and (epsilon == stage.epsilon or stages.task.limits.tol is None):
        return stage
    return Stage(stage.number + 1, stage.n if unfinished else 2 * stage.n, epsilon, delta / c(stage.number + 1))


def _check_prospects(stages: Stages, stage: Stage) -> None:
    """Stop if the residual is level or too slow. On a weakly communicating model it falls as 1/k, and no faster."""
    last, remedy = stages.last, 'Use method="auto", or set max_iterations to go on.'
    if stages.premises.discount == 1 and last.residual > 0.9 * last.halfway:
        raise Stop(
            "stalled",
            f"The residual has stayed level for {stage.n // 2:,} steps. Either the best gain differs between states, "
            f"which SAVIA+ cannot certify, or the model mixes very slowly. {remedy}",
        )
    if (needed := stage.n * last.residual / (RULE * stage.epsilon)) > _BUDGET:
        raise Stop("budget", f"SAVIA+ would need a stage of about {needed:.2g} steps. {remedy}")
