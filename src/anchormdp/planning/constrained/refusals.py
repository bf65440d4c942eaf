"""What to say when no policy keeps the limits: the best that can be had instead."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from anchormdp.core.constraints import Limit, start_words
from anchormdp.core.errors import ModelError
from anchormdp.planning.constrained.columns import Impossible
from anchormdp.planning.constrained.master import Unbounded
from anchormdp.planning.constrained.occupation import ConstrainedProblem
from anchormdp.planning.constrained.search import ConstrainedSearch

_ROUNDING = 1e-9  # of a value

SearchMaker = Callable[[ConstrainedProblem], ConstrainedSearch]


def best_attainable(
    problem: ConstrainedProblem, limit: Limit, others: Sequence[Limit], search: SearchMaker
) -> tuple[float, float]:
    """Return the best value found for a limit's measure while the `others` are kept, and one that none can pass."""
    model = problem.mdp.with_objective({limit.measure: -problem.criterion.sign * limit.sign})
    found = search(ConstrainedProblem(model, problem.criterion, others, problem.initial))
    mixture = found.converge()
    best = float(mixture.values[0] + found.margins @ mixture.weights[1:])
    return 0.0 - limit.sign * best, -limit.sign * found.pool.bound


def refusal(problem: ConstrainedProblem, search: SearchMaker) -> ModelError:
    """Return the error for limits that cannot be kept. It blames one alone if it can, and else the first too many."""
    limits, start = problem.limits, start_words(problem.space.states, problem.initial)
    trials = [(limit, limits[:0]) for limit in limits] + [(limits[k], limits[:k]) for k in range(1, len(limits))]
    for limit, others in trials:
        try:
            best, bound = best_attainable(problem, limit, others, search)
        except (Impossible, Unbounded, ModelError):  # the others are on the edge themselves, or the best is infinite
            continue
        if limit.sign * (limit.amount - best) > _ROUNDING * abs(best):
            continue
        extreme = "least" if limit.side == "at most" else "most"
        together = f" together with {' and '.join(map(str, others))}" if others else ""
        if not limit.kept_by(bound, bound):
            shown = next(
                text for digits in range(6, 18) if (text := f"{best:.{digits}g}") != f"{limit.amount:.{digits}g}"
            )
            return ModelError(
                f"No policy keeps {limit}{together}, {start}. The {extreme} that can be had is {shown}. Loosen a limit."
            )
        if best != 0 or limit is limits[-1]:
            return ModelError(
                f"The limit {limit}{together} is the very {extreme} that can be had {start}, to within rounding. So "
                "no policy can be proved to keep it. Loosen it a little."
            )
    return ModelError(f"No policy could be proved to keep {' and '.join(map(str, limits))}, {start}. Loosen a limit.")
