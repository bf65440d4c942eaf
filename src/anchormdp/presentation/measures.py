"""A solution's measures as lines of text, as columns and as plain data."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from anchormdp.core.arrays import EPS, Floats
from anchormdp.core.solution import Solution
from anchormdp.core.wording import printable
from anchormdp.presentation.formatting import Digits, aligned

FIGURES = ("value", "lower", "upper")


class Estimate(NamedTuple):
    """One number for a whole solution, with its bounds."""

    value: float
    lower: float
    upper: float

    @classmethod
    def of(cls, solution: Solution, state: int) -> Estimate:
        """Return the gain that all states share, or else the value from this state."""
        if has_one_gain(solution):
            return cls(float(solution.value[state]), float(solution.lower.min()), float(solution.upper.max()))
        return cls(*(float(getattr(solution, name)[state]) for name in FIGURES))

    @classmethod
    def mean(cls, solution: Solution, weights: Floats) -> Estimate:
        """Return the mean over start states that have these probabilities. Its bounds allow for rounding."""
        states = np.flatnonzero(weights)
        if len(states) == 1:
            return cls.of(solution, int(states[0]))
        value, lower, upper = (getattr(solution, name)[states] * weights[states] for name in FIGURES)
        with np.errstate(invalid="ignore"):
            error = 2 * len(states) * EPS
            least = np.fmax(lower.sum() - error * abs(lower).sum(), solution.lower[states].min())
            most = np.fmin(upper.sum() + error * abs(upper).sum(), solution.upper[states].max())
            return cls(float(value.sum()), float(least), float(most))


def has_one_gain(solution: Solution) -> bool:
    """Return whether one interval describes every state as well as its own does."""
    return solution.criterion.kind == "average" and solution.upper.max() - solution.lower.min() <= 2 * solution.gap


def shown_measures(solution: Solution) -> Mapping[str, Solution]:
    """Return the measures, unless there is only one and it is the objective itself."""
    is_objective = len(solution.measures) == 1 and dict.fromkeys(solution.measures, 1) == solution.objective
    return {} if is_objective else solution.measures


def objective_words(solution: Solution) -> str:
    """Return the objective as a sum, such as "5 × waste + shortage". Empty where it needs no name."""
    if not solution.objective or (not shown_measures(solution) and list(solution.objective) in (["cost"], ["reward"])):
        return ""
    terms = [
        ("− " if weight < 0 else "+ ") + f"{abs(weight):.12g} × " * (abs(weight) != 1) + printable(name, 40)
        for name, weight in solution.objective.items()
    ]
    return " ".join(terms).removeprefix("+ ")


def first_start(solution: Solution) -> int:
    """Return the state from which a measure is quoted, where its value differs by state."""
    return int(solution.details.get("first_start", 0) if solution.initial is None else solution.initial.argmax())


def measure_lines(solution: Solution) -> list[str]:
    """Return a heading and a line for each measure, or nothing if there is none to show."""
    if not (measures := shown_measures(solution)):
        return []
    state, rows = first_start(solution), []
    for name, measure in measures.items():
        value, lower, upper = Estimate.of(measure, state)
        digits = Digits.brief(lower, upper, most=6)
        known = digits.near(value) if lower == upper or np.isfinite(upper - lower) else "not bounded"
        rows.append([f"  {printable(name, 40)}", known, f"in {digits.interval(lower, upper)}"])
    shared = all(map(has_one_gain, measures.values()))
    origin = "" if shared else f", from state {printable(solution.states[state], 40)}"
    return [f"Measures under this policy{origin}:", *aligned(rows, left=1)]


def measure_columns(solution: Solution) -> dict[str, np.ndarray]:
    """Return each measure's value and bounds by state, under names such as "waste_lower"."""
    measures = shown_measures(solution).items()
    return {f"{name}_{figure}": getattr(measure, figure) for name, measure in measures for figure in FIGURES}


def measure_entries(solution: Solution) -> dict[str, object]:
    """Return the entries `objective` and `measures` of the JSON object, or none where the amounts have no names."""
    if solution.objective is None:
        return {}
    fields = (*FIGURES, "gap", "converged")
    measures = {name: {key: getattr(part, key) for key in fields} for name, part in solution.measures.items()}
    return {"objective": solution.objective, "measures": measures}
