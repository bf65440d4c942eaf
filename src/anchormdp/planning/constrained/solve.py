"""The entry to planning under limits: run the search, prove what it proposes, and put the result together."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial

import numpy as np

from anchormdp.core.arrays import Floats
from anchormdp.core.constraints import Limit, PricedLimit, start_words
from anchormdp.core.criterion import Criterion
from anchormdp.core.errors import ModelError
from anchormdp.core.limits import Limits
from anchormdp.core.monitor import Monitor, ProgressCallback
from anchormdp.core.solution import NotConverged, Solution, Status
from anchormdp.core.steps import Step, Stop
from anchormdp.model.mdp import MDP
from anchormdp.model.measures import sole_measure
from anchormdp.planning.accuracy import DIGITS, Accuracy
from anchormdp.planning.certificates.constrained import from_start, with_optimum
from anchormdp.planning.constrained.columns import Column, ColumnPool, Impossible
from anchormdp.planning.constrained.evaluation import bound_measure, bound_policy, closest
from anchormdp.planning.constrained.master import Unbounded
from anchormdp.planning.constrained.occupation import ConstrainedProblem
from anchormdp.planning.constrained.refusals import refusal
from anchormdp.planning.constrained.search import ConstrainedSearch, Proposal
from anchormdp.planning.planner import HasPlanner, Planner
from anchormdp.planning.problem import build_problem
from anchormdp.planning.solve import plan
from anchormdp.planning.vectors import StateValues

_ATTEMPTS = 4  # at proving that the limits are kept, each further inside them
_BY_LOT = (
    "No stationary policy was found that does as well as the best policy, which draws lots once for where to stay for "
    "good, and so keeps the limits only on average over separate runs. To have a policy for a single run, give a "
    "discount below 1, or a way back from the states where a run can stay."
)
_UNPROVED = "This policy is not proved to keep the limits."


def plan_within(
    mdp: MDP,
    criterion: Criterion,
    effort: Limits,
    limits: Sequence[Limit],
    initial: Floats,
    progress: ProgressCallback | None = None,
    *,
    method: str | Planner | HasPlanner = "auto",
    start: Solution | StateValues | None = None,
    device: str = "cpu",
    columns: list[Column] | None = None,
) -> Solution:
    """Return the best policy that keeps the limits from the start `initial`, with bounds and the limited measures.

    `columns` gathers the policies found, and may be passed again with other amounts for the same limits.
    """
    if criterion.horizon is not None:
        raise ModelError("Limits are for the average, the discounted and the total criteria. Leave out horizon=.")
    mdp.dynamics.to_rows()  # a random policy needs them, so a system that is too large is refused before the search
    monitor = Monitor(effort, Step.unbounded(mdp.space.state_ptr[:-1], None, effort.tol), criterion.minimize, progress)
    watched = None if progress is None and effort.max_seconds is None else lambda _: monitor.pulse()

    def solver(model: MDP, under: Criterion, tol: float | None, warm: Solution | None) -> Solution:
        run = partial(plan, model, under, progress=watched, method=method, start=warm or start, device=device)
        found = closest(run, tol, initial)
        if found.status in ("interrupted", "max_seconds"):
            raise Stop(found.status)
        return found

    def search_of(problem: ConstrainedProblem) -> ConstrainedSearch:
        return ConstrainedSearch(ColumnPool(problem, solver, []), _accuracy(problem.mdp, criterion, None), lambda: None)

    def tick() -> None:  # nothing is proved of a policy until the end, so the bound is all that there is to show
        monitor.accept(monitor.last._replace(upper=search.pool.bound))

    with np.errstate(all="ignore"):
        accuracy = _accuracy(mdp, criterion, effort.tol)
        problem = ConstrainedProblem(mdp, criterion, limits, initial)
        pool = ColumnPool(problem, solver, [] if columns is None else columns)
        search = ConstrainedSearch(pool, accuracy, tick)
        try:
            solution = _converged(search)
        except (Stop, KeyboardInterrupt) as stop:
            solution = _so_far(search, stop.status if isinstance(stop, Stop) else "interrupted")
        except Impossible:
            watched = None
            raise refusal(problem, search_of) from None
        except Unbounded:
            raise ModelError(
                f"The {criterion} is infinite {start_words(mdp.states, initial)}: a policy can go on gaining for ever "
                "within the limits. For the long-run average, leave out discount=1."
            ) from None
    lower, upper = from_start(initial, solution)
    last = monitor.record._replace(lower=lower, upper=upper, gap=solution.gap)
    solution = replace(solution, iterations=monitor.iterations, history=(*monitor.history, last))
    if solution.status == "interrupted":
        warnings.warn(f"Interrupted at a gap of {solution.gap:.3g}. The bounds are valid.", stacklevel=3)
    if solution.status in ("stalled", "precision"):
        advice = _BY_LOT if solution.status == "stalled" else "That is all that floating point can prove. Raise tol."
        raise NotConverged(f"The gap is {solution.gap:.3g}, above tol = {solution.tol:.3g}. {advice}", solution)
    return solution


def _accuracy(mdp: MDP, criterion: Criterion, tol: float | None) -> Accuracy:
    unlimited = build_problem(mdp, criterion)
    return Accuracy(tol, unlimited.reward, 0.0 if criterion.kind == "total" else 1 / (unlimited.leak or 1))


def _converged(search: ConstrainedSearch) -> Solution:
    """Return the solution at the end of the search. Its policy is proved to keep the limits."""
    for left in reversed(range(_ATTEMPTS)):
        proposal = search.propose(search.converge())
        solution = _proved(search, proposal or search.best_column(), "precision" if proposal else "stalled")
        if left and solution.status == "precision" and solution.gap < math.inf and search.ease():
            continue
        open_limits = [k for k, limit in enumerate(solution.limits) if not limit.kept_by(limit.lower, limit.upper)]
        if not open_limits:
            return solution if proposal or solution.converged else replace(solution, notes=(*solution.notes, _BY_LOT))
        if proposal is None:
            asked = " and ".join(map(str, search.problem.limits))
            raise ModelError(f"None of the stationary policies tried keeps {asked}. {_BY_LOT}")
        for k in open_limits:
            kept = solution.limits[k]
            search.back_off(k, max(kept.sign * (end - kept.amount) for end in (kept.lower, kept.upper)))
    raise Impossible


def _so_far(search: ConstrainedSearch, status: Status) -> Solution:
    """Return the solution of a search that was stopped."""
    problem = search.problem
    if search.pool.rays.all():
        return _proved(search, Proposal(problem.sure(problem.space.state_ptr[:-1]), np.r_[0, problem.ceilings]), status)
    mixture = search.mixture()
    return _proved(search, (search.propose(mixture) if mixture.feasible else None) or search.best_column(), status)


def _proved(search: ConstrainedSearch, proposal: Proposal, otherwise: Status) -> Solution:
    """Return what the certificates prove of a proposal. Its status is `otherwise` unless it has converged."""
    problem, best, policy = search.problem, search.pool.best, proposal.policy
    mdp, criterion, initial, tol = problem.mdp, problem.criterion, problem.initial, search.tol(proposal.values[0])
    evaluated = bound_policy(mdp, criterion, policy, initial, tol / 8)
    measures = {name: evaluated} if (name := sole_measure(mdp.objective)) is not None else {}
    spare = np.maximum(problem.ceilings - proposal.values[1:], search.margins)
    for k in np.argsort(-spare):  # a measure with two limits is evaluated last for the nearer
        needed = spare[k] / 4 if 0 < spare[k] < 4 * DIGITS * search.pool.scales[k + 1] else None
        measures[problem.limits[k].measure] = bound_measure(mdp, criterion, policy, problem.limits[k], initial, needed)
    prices = np.zeros(len(spare)) if best is None else best.weights[1:]
    limits = [
        PricedLimit(
            limit.measure, limit.side, limit.amount, *from_start(initial, measures[limit.measure]), float(price)
        )
        for limit, price in zip(problem.limits, prices, strict=True)
    ]
    solution, notes = with_optimum(evaluated, search.pool.bound, initial), evaluated.notes
    if not all(limit.kept_by(limit.lower, limit.upper) for limit in limits):  # then it may do better than the optimum
        unknown, notes = np.full(mdp.n_states, math.inf), (*notes, _UNPROVED)
        solution = replace(solution, upper=unknown) if criterion.minimize else replace(solution, lower=-unknown)
    if proposal.crossing_time is not None:
        notes = (*notes, _crossing_note(proposal.crossing_time, mdp))
    details = {
        "limits": [asdict(limit) for limit in limits],
        "initial": initial,
        "from_start": [*from_start(initial, solution)],
    }
    if best is not None:
        relaxed = best.solution
        details["lagrangian"] = relaxed.lower if criterion.minimize else relaxed.upper
        details |= {} if relaxed.bias is None else {"lagrangian_bias": relaxed.bias}
    solution = replace(
        solution,
        tol=tol,
        method="column generation" + ("" if best is None else f" over {best.solution.method}"),
        evaluated=False,
        measures=measures,
        notes=notes,
        details={**evaluated.details, **details},
    )
    return replace(solution, status="converged" if solution.gap <= tol else otherwise)


def _crossing_note(time: float, mdp: MDP) -> str:
    unit = "steps" if mdp.duration is None else "units of time"
    return (
        "The best mixture of policies shares its time between regions that each never leaves. This stationary "
        f"one comes within tol by going round them once in about {time:.0e} {unit}, "
        "so it keeps the limits only over runs far longer than that. A larger tol makes it cross more often."
    )
