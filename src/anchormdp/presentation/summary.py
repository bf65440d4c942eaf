"""A solution in a few lines, for a terminal and for a notebook."""

from __future__ import annotations

import textwrap
from dataclasses import dataclass
from functools import cached_property
from html import escape

import numpy as np

from anchormdp.core.policies import Policy
from anchormdp.core.solution import Solution
from anchormdp.core.wording import count, printable
from anchormdp.presentation.export import per_state
from anchormdp.presentation.formatting import Digits, aligned, at_most, confidence
from anchormdp.presentation.limits import limit_lines, origin, random_choice_lines, start_value
from anchormdp.presentation.measures import has_one_gain, measure_lines, objective_words
from anchormdp.presentation.records import (
    advice,
    approximate_interval,
    approximately,
    is_from_fixed_data,
    is_from_records,
)

_LONGEST_LABEL = 48
_WIDTH = 100
_ENDINGS = {
    "max_iterations": "stopped at max_iterations",
    "max_samples": "stopped at max_samples",
    "max_seconds": "stopped at max_seconds",
    "finished": "the method ran to its end",
    "precision": "floating point can prove no more",
    "budget": "the default budget ran out",
    "failed": "the simulator failed",
}


@dataclass(frozen=True)
class Summary:
    """The words and the table that describe a solution, with at most `rows` states."""

    solution: Solution
    rows: int = 20

    @cached_property
    def numbers(self) -> dict[str, np.ndarray]:
        """The numeric columns; over a finite horizon, those of the first step."""
        return {name: np.atleast_2d(array)[0] for name, array in per_state(self.solution).items()}

    @cached_property
    def finite_values(self) -> np.ndarray:
        return self.numbers["value"][np.isfinite(self.numbers["value"])]

    @cached_property
    def digits(self) -> Digits:
        scale, widest = float(abs(self.finite_values).max(initial=0)), self.solution.gap
        return Digits.showing(max(widest, min(self.solution.tol, 1e-6 * scale)), scale)

    @cached_property
    def has_one_gain(self) -> bool:
        """Whether one interval describes every state as well as its own does."""
        return has_one_gain(self.solution)

    @property
    def amount(self) -> str:
        return "cost" if self.solution.criterion.minimize else "reward"

    @property
    def unit(self) -> str:
        """The unit of an average, such as ' per step'. Empty under the other criteria."""
        if self.solution.criterion.kind != "average":
            return ""
        return " per unit of time" if self.solution.timed else " per step"

    @property
    def quantity(self) -> str:
        text = str(self.solution.criterion) + self.unit
        objective = objective_words(self.solution)
        return text[0].upper() + text[1:] + (f" ({objective})" if objective else "")

    @property
    def headline(self) -> str:
        lower, upper, value = self.solution.lower, self.solution.upper, self.numbers["value"]
        if (ends := self.solution.from_start) is not None:
            return self._limited_headline(*ends)
        if self.solution.gap == np.inf and (self.has_one_gain or not (np.isfinite(lower) & np.isfinite(upper)).any()):
            return f"{self.quantity}: not bounded yet, {self.digits.interval(lower.min(), upper.max())}"
        if self.has_one_gain:
            return f"{self.quantity}: {self.digits.near(value[0])} in {self.digits.interval(lower.min(), upper.max())}"
        if (starts := self.solution.starts) is not None and len(starts) == 1:
            interval = self.digits.interval(lower[starts[0]], upper[starts[0]])
            origin = printable(self.solution.states[starts[0]], _LONGEST_LABEL)
            return f"{self.quantity} from state {origin}: {self.digits.near(value[starts[0]])} in {interval}"
        parts = [f"{end} in {count(n, 'state')}" for end in (-np.inf, np.inf) if (n := int((value == end).sum()))]
        if len(finite := self.finite_values):
            least, most = self.digits.near(finite.min()), self.digits.near(finite.max())
            parts.insert(0, least if least == most else f"{least} to {most}, by starting state")
        return f"{self.quantity}: {'; '.join(parts)}"

    def _limited_headline(self, lower: float, upper: float) -> str:
        digits = Digits.brief(lower, upper, most=7)
        value = digits.near(start_value(self.solution))
        return f"{self.quantity}, {origin(self.solution)}: {value} in {digits.interval(lower, upper)}"

    @property
    def loss(self) -> str | None:
        """The sentence on the most that a learned policy can lose. None for other results, where the gap says it."""
        return self.loss_in(self.unit)

    def loss_in(self, unit: str) -> str | None:
        """Return the same sentence, with this after its figure."""
        solution = self.solution
        if solution.delta is None or solution.loss is None or solution.loss == np.inf:
            return None
        origin = "" if solution.starts is None else ", from the start"
        if solution.loss == 0:
            return f"No policy does better than this one{origin}."
        verb, side = ("costs", "more") if solution.criterion.minimize else ("earns", "less")
        return f"This policy {verb} at most {at_most(solution.loss)}{unit} {side} than the best possible{origin}."

    @property
    def approximation(self) -> str | None:
        """The sentence on a log's approximate interval, where there is one."""
        solution = self.solution
        if (ends := approximate_interval(solution)) is None or solution.delta is None:
            return None
        start = solution.states[0 if solution.starts is None else int(solution.starts[0])]
        origin = "" if self.has_one_gain else f" from state {printable(start, _LONGEST_LABEL)}"
        return f"Its {self.amount}{origin} is likely {approximately(ends, solution.delta)}."

    @property
    def guarantee(self) -> str:
        """The sentence that says what the intervals hold, and with what probability."""
        solution = self.solution
        held = f"this policy's {self.amount}"
        if solution.limits:
            return f"The objective's interval holds both {held} and the best of any policy that keeps the limits."
        held = held if solution.evaluated else f"both {held} and the best possible"
        odds = "" if solution.delta is None else f", with probability {confidence(solution.delta)}"
        if self.loss:
            return f"{'The' if self.has_one_gain else 'Each'} interval holds {held}. All this is true{odds[1:]}."
        return f"{'The' if self.has_one_gain else 'Each'} interval holds {held}{odds}."

    @property
    def outcome(self) -> str:
        solution = self.solution
        if solution.status == "finished" and is_from_fixed_data(solution):
            return f"All the records are used, and leave a gap of {at_most(solution.gap)}."
        reason = _ENDINGS.get(solution.status, solution.status)
        ending = "Converged" if solution.converged else f"NOT CONVERGED ({reason})"
        aims = [f"gap {at_most(solution.gap)}, tol {at_most(solution.tol)}"] * bool(solution.tol < np.inf)
        if solution.max_loss is not None and solution.loss is not None:
            aims.insert(0, f"loss {at_most(solution.loss)}, max_loss {at_most(solution.max_loss)}")
        return f"{ending}: {'; '.join(aims)}."

    @property
    def effort(self) -> str:
        solution = self.solution
        spent = [count(len(solution.states), "state"), count(solution.iterations, "iteration")]
        spent += [count(solution.samples, "sample")] if solution.samples else []
        return f"{', '.join(spent)}. Method: {printable(solution.method)}."

    @property
    def leading(self) -> list[str]:
        """The first lines: the loss, where it is stated, and the headline."""
        return [line for line in (self.loss, self.headline) if line]

    @property
    def about(self) -> list[str]:
        """The lines under the headline."""
        lines = [self.guarantee if self.solution.has_policy else None, self.approximation, self.outcome, self.effort]
        return [line for line in lines if line]

    @property
    def sections(self) -> list[list[str]]:
        """The blocks of lines between those and the table."""
        return [lines for show in (limit_lines, measure_lines, random_choice_lines) if (lines := show(self.solution))]

    @property
    def notes(self) -> list[str]:
        return [*self.footnotes, *map(printable, self.solution.notes)]

    @property
    def footnotes(self) -> list[str]:
        """The notes that explain the table."""
        if not self.solution.has_policy:
            return ["There is no plan to show: the run ended before it had worked back to the first step."]
        notes, policy = [], self.solution.to_policy()
        if policy.steps is not None:
            notes.append("The table shows the first step. The policy has an action for every step.")
        if self.solution.limits and not self.has_one_gain:
            notes.append(f"A state's interval holds this policy's {self.amount}. The limits may not hold from there.")
        if policy.is_random:
            notes.append("The policy chooses at random. The table shows its likeliest action in each state.")
        if "supported" in self.numbers and (doubtful := int((~self.numbers["supported"].astype(bool)).sum())):
            notes.append(f"* The samples do not show that this action is a good one ({count(doubtful, 'state')}).")
        return notes + (advice(self.solution) if is_from_records(self.solution) else [])

    @property
    def shown(self) -> list[str]:
        """The names of the table's numeric columns. A gain that all states share is left to the headline."""
        hidden = {"supported", *(("value", "lower", "upper") if self.has_one_gain else ())}
        return [name for name in self.numbers if name not in hidden]

    def table(self) -> list[list[str]]:
        """Return a header, then the rows of the first and last states."""
        names, n_states, tail = self.shown, len(self.solution.states), self.rows // 4
        header = ["state", "action", *map(printable, names)]
        if n_states <= self.rows + 1:
            return [header, *(self.row(state, names) for state in range(n_states))]
        first = [self.row(state, names) for state in range(self.rows - tail)]
        last = [self.row(state, names) for state in range(n_states - tail, n_states)]
        return [header, *first, ["..."] * len(header), *last]

    def row(self, state: int, names: list[str]) -> list[str]:
        label = self.solution.states[state]
        action = self.solution.actions[int(self._first_rule.numbers[state])]
        mark = " *" if "supported" in self.numbers and not self.numbers["supported"][state] else ""
        cells = (self.cell(name, self.numbers[name][state].item()) for name in names)
        return [printable(label, _LONGEST_LABEL), printable(action, _LONGEST_LABEL) + mark, *cells]

    def cell(self, name: str, entry: float) -> str:
        rounding = {"value": self.digits.near, "lower": self.digits.down, "upper": self.digits.up}
        if name in rounding:
            return rounding[name](entry)
        if name == "bias":
            return self._bias_digits.near(entry)
        if name == "occupancy":
            return f"{entry:.1%}" if entry == 0 or entry >= 0.0005 else "<0.1%"
        return f"{entry:,}" if type(entry) is int else f"{entry:.4g}" if type(entry) is float else printable(entry)

    @cached_property
    def _first_rule(self) -> Policy:
        return self.solution.to_policy().at(0)

    @cached_property
    def _bias_digits(self) -> Digits:
        span = float(np.ptp(self.numbers["bias"]))
        return Digits.showing(max(1e-4 * span, min(self.solution.gap, 0.1 * span)), span)

    def text(self) -> str:
        lines = [*self.leading, *self.about]
        lines += [line for section in self.sections for line in ("", *section)]
        lines += ["", *aligned(self.table(), left=2)] if self.solution.has_policy else []
        notes = [textwrap.fill(note, _WIDTH, subsequent_indent="  ") for note in self.notes]
        return "\n".join(lines + ([""] if notes else []) + notes)

    def html(self) -> str:
        leading, about = ("<br>".join(map(escape, lines)) for lines in (self.leading, self.about))
        notes = "".join(f"<p><small>{escape(note)}</small></p>" for note in self.notes)
        # The class keeps a notebook from reading a label with two dollar signs as mathematics.
        opening = '<div class="tex2jax_ignore mathjax_ignore">'
        table = html_table(self.table()) if self.solution.has_policy else ""
        measures = escape("\n\n".join(map("\n".join, self.sections)))
        measures = measures and f"<pre>{measures}</pre>"
        return f"{opening}<p><b>{leading}</b><br>{about}</p>{measures}{table}{notes}</div>"


def html_table(rows: list[list[str]]) -> str:
    """Return a header and rows of text as an HTML table."""
    head = "".join(f"<th>{escape(cell)}</th>" for cell in rows[0])
    body = "".join("<tr>" + "".join(f"<td>{escape(cell)}</td>" for cell in row) + "</tr>" for row in rows[1:])
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
