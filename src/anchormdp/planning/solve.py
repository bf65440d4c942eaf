"""The one entry to planning, behind `solve`, and behind `evaluate` on a known model."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from anchormdp.core.arrays import Floats
from anchormdp.core.criterion import Criterion
from anchormdp.core.driver import Question, drive
from anchormdp.core.errors import ModelError
from anchormdp.core.limits import Limits
from anchormdp.core.monitor import ProgressCallback
from anchormdp.core.policies import PolicyLike, chosen_pairs, pair_weights
from anchormdp.core.solution import Solution
from anchormdp.core.steps import Step, Steps
from anchormdp.kernels.threads import look_up
from anchormdp.model.mdp import MDP
from anchormdp.model.structure import closed_components, strong_components
from anchormdp.planning.horizon import horizon_steps, plan_for
from anchormdp.planning.methods import choose_planner
from anchormdp.planning.planner import Equip, HasPlanner, Planner
from anchormdp.planning.problem import Problem, build_problem
from anchormdp.planning.strategy import planning_steps
from anchormdp.planning.vectors import StateValues, start_vector, state_vector, with_amounts

RUNS_END = "Under this policy every run ends, so the average is zero. For the total until the end, use discount=1."


def plan(
    mdp: MDP,
    criterion: Criterion,
    limits: Limits,
    progress: ProgressCallback | None = None,
    *,
    policy: PolicyLike | None = None,
    method: str | Planner | HasPlanner = "auto",
    start: Solution | StateValues | None = None,
    terminal: StateValues | None = None,
    device: str = "cpu",
    equip: Equip | None = None,
) -> Solution:
    """Return the best policy with its bounds or, given a `policy`, the bounds on its value."""
    if terminal is not None and criterion.horizon is None:
        raise ModelError("terminal values need a horizon. Give horizon= as well.")
    if criterion.kind == "average" and mdp.terminal_value is not None and mdp.terminal_value.any():
        raise ModelError(
            "This model's terminal states have amounts, which are paid once and so do not count in a long-run average. "
            "For the total until the end, give discount=1; or give a smaller discount, or a horizon."
        )
    planner = choose_planner(method)
    question = Question(
        space=mdp.space,
        criterion=criterion,
        method=planner.name,
        evaluated=policy is not None,
        notes=tuple(mdp.notes),
        details={} if mdp.duration is None else {"timed": True},
        look_up=look_up,
    )
    monitor = question.monitor(limits, progress)
    with np.errstate(all="ignore"):
        if criterion.horizon is not None:
            final = state_vector(mdp.space, 0.0 if terminal is None else terminal, "terminal")
            given = plan_for(mdp, policy, planner, criterion.horizon)
            question = replace(
                question,
                method=f"{planner.name}: backward induction",
                details={"terminal": final},
                pair_probabilities=None if given is None else given.weights,
            )
            steps = horizon_steps(mdp, criterion, given, criterion.sign * with_amounts(mdp, final), device, monitor)
            return drive(_exact_at_ends(steps, mdp, criterion), question, monitor)
        weights = None if policy is None else pair_weights(mdp, policy)
        problem = build_problem(mdp, criterion, weights)
        equipment = equip(problem, planner, monitor) if equip else None
        steps = planning_steps(
            problem, planner, start_vector(mdp, start, criterion, problem), device, question, monitor, equipment
        )
        if weights is not None:  # the problem has one pair per state, and the answer is in the model's own pairs
            pairs = chosen_pairs(mdp.space, weights)
            question = replace(question, pair_probabilities=weights if np.count_nonzero(weights) > len(pairs) else None)
            monitor.stand_on(Step.unbounded(pairs, None, limits.tol))
            steps = (step.revised(lambda answer: replace(answer, pairs=pairs)) for step in steps)
        solution = drive(_exact_at_ends(steps, mdp, criterion), question, monitor)
    return replace(solution, notes=(*solution.notes, RUNS_END)) if _runs_end(solution, mdp, problem) else solution


def _exact_at_ends(steps: Steps, mdp: MDP, criterion: Criterion) -> Steps:
    """Return `steps`, in whose answers each terminal state has exactly its amount."""
    if mdp.terminal_value is None:
        return steps
    amounts = criterion.sign * mdp.terminal_value + 0.0
    steps = (step.revised(lambda answer: answer.knowing(mdp.space.terminal, amounts)) for step in steps)
    return (_widened(step, mdp.paid.terminal_error) for step in steps) if mdp.paid.terminal_error else steps


def _widened(step: Step, error: float) -> Step:
    """Return `step` with room for an `error` in the terminal amounts, of which a run is paid one at most."""

    def raised(bound: Floats) -> Floats:
        return np.where(np.isinf(bound), bound, np.nextafter(bound + error, np.inf))

    found = step.answer()
    wider = Step.of(replace(found, lower=0 - raised(-found.lower), upper=raised(found.upper)), step.tol)
    return wider._replace(may_stop=step.may_stop, method=step.method)


def _runs_end(solution: Solution, mdp: MDP, problem: Problem) -> bool:
    """Return whether an average is zero only because the policy comes to rest where nothing is paid."""
    zero = solution.criterion.kind == "average" and solution.converged and solution.lower[0] <= 0 <= solution.upper[0]
    if not (zero and problem.dynamics.stores_rows):
        return False
    space = mdp.space
    pairs = (
        np.arange(space.n_states)
        if solution.evaluated
        else np.flatnonzero(space.action == solution.policy[space.state])
    )
    chain = problem.dynamics.chain(pairs).to_rows()
    components = strong_components(chain)
    recurrent = closed_components(chain, components)[components.of]
    return bool(problem.reward.any() and not problem.reward[pairs[recurrent]].any())
