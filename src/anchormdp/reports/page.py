"""One self-contained HTML page, for someone who has to act on a policy or approve it."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial
from html import escape
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from anchormdp import __version__
from anchormdp.analysis.matching import on_model
from anchormdp.core.errors import ModelError
from anchormdp.core.files import PathLike, atomic_write
from anchormdp.core.policies import PolicyLike
from anchormdp.core.solution import Solution, check_solution
from anchormdp.core.wording import count, printable
from anchormdp.presentation.formatting import Digits, infinity
from anchormdp.presentation.summary import Summary, html_table
from anchormdp.reports import charts
from anchormdp.reports.findings import Saving, saving_over, start_state, time_shares
from anchormdp.reports.inline import inline_figure
from anchormdp.reports.view import View

if TYPE_CHECKING:
    from anchormdp.core.arrays import Floats
    from anchormdp.learning.sources.simulator import Simulator
    from anchormdp.model.mdp import MDP

_OPEN_ROWS = 15
_MOST_ROWS = 1000


def report(
    solution: Solution,
    path: PathLike,
    *,
    model: MDP | Simulator | None = None,
    baseline: PolicyLike | Saving | None = None,
    title: str = "Policy report",
) -> None:
    """Write a page with the result, the policy and its bounds. It has no scripts, and loads nothing.

    Parameters
    ----------
    solution : Solution
        The result of `solve`, `learn` or `evaluate`.
    path : str or path
        The HTML file to write. An existing file is replaced only once the new one is whole.
    model : MDP or Simulator, optional
        Lets the page show where the time is spent. If the solution's bounds fail on it, the page shows what the
        policy achieves there, and says so.
    baseline : policy in any form, optional
        The rule to compare with. The page certifies the saving over it. This needs `model`, and on a simulator
        draws more samples.
    title : str, default "Policy report"
        The page's heading.

    Returns
    -------
    None

    Examples
    --------
    >>> import anchormdp as am
    >>> from pathlib import Path
    >>> model = am.MDP.from_pairs([0, 0], [[1], [1]], cost=[10, 7], action=["repair", "replace"])
    >>> am.report(am.solve(model), "report.html", model=model, baseline=lambda state: "repair")
    >>> "saves at least 2.999" in Path("report.html").read_text("utf-8")
    True
    """
    check_solution(solution, model)
    solution.to_policy()  # refuses an unfinished plan
    if baseline is None or isinstance(baseline, Saving):
        saving = baseline
    elif model is None:
        raise ModelError("A baseline has to be evaluated on the model or the simulator. Pass it as model=.")
    else:
        saving = saving_over(baseline, solution, model)
    solution = saving.solution if saving else on_model(solution, model)
    shares = None if solution.criterion.kind == "total" else time_shares(solution, model)
    if shares is not None and not shares[~solution.space.terminal].any():
        shares = None  # every run ends, so the long run says nothing
    page = _Page(solution, shares, saving, start_state(model))
    with atomic_write(Path(path).expanduser()) as file:
        file.write("\n".join(page.parts(printable(title))).encode())


class _Page:
    """The report's HTML, section by section."""

    def __init__(self, solution: Solution, shares: Floats | None, saving: Saving | None, start: int) -> None:
        self.solution, self.summary, self.shares, self.saving = solution, Summary(solution), shares, saving
        self.start = start
        try:
            self.view: View | None = View.of(solution, shares)
        except ModelError:  # the states are too scattered for a grid; the table still shows them
            self.view = None

    def parts(self, title: str) -> Iterator[str]:
        yield '<!doctype html><html lang="en"><head><meta charset="utf-8">'
        yield '<meta name="viewport" content="width=device-width, initial-scale=1">'
        yield f"<title>{escape(title)}</title>"
        yield f"<style>{(files(__package__) / 'page.css').read_text('utf-8')}</style></head><body>"
        yield f"<h1>{escape(title)}</h1>"
        yield from self._result()
        yield from self._policy()
        yield from self._states()
        yield from self._evidence()
        yield "</body></html>"

    def _result(self) -> Iterator[str]:
        solution, summary = self.solution, self.summary
        best = "lowest" if solution.criterion.minimize else "highest"
        aim = "A given policy, and its" if solution.evaluated else f"Aim: the {best}"
        yield _paragraph(f"{aim} {solution.criterion}{summary.unit}.", "aside")
        if not solution.converged:
            yield _paragraph(f"{summary.outcome} The intervals below are valid, but wider than was asked.", "warning")
        if summary.loss:
            yield _paragraph(summary.loss, "lead")
        yield f'<div class="cards">{"".join(self._cards())}</div>'
        if self.saving:
            yield _paragraph(str(self.saving), "lead")
        yield _paragraph(f"{summary.guarantee} All figures are for the system as it was modelled.")
        for note in solution.notes:
            yield _paragraph(printable(note), "aside")

    def _cards(self) -> Iterator[str]:
        solution, summary, saving = self.solution, self.summary, self.saving
        value, lower, upper = (float(summary.numbers[name][self.start]) for name in ("value", "lower", "upper"))
        origin = "" if summary.has_one_gain else f", from state {printable(solution.states[self.start], 40)}"
        yield _estimate_card(f"{summary.amount.capitalize()}{summary.unit}{origin}", value, lower, upper)
        if saving:
            middle, style = (saving.lower + saving.upper) / 2, "good" if saving.lower > 0 else ""
            name = f"{saving.noun.capitalize()} over the baseline"
            if saving.both_infinite:
                yield _card(name, "none", "both are infinite")
            else:
                yield _estimate_card(name, middle, saving.lower, saving.upper, style)
        if not solution.evaluated:
            bounded = math.isfinite(solution.gap)
            digits = Digits.brief(lower, upper) if math.isfinite(value) else summary.digits
            distance = f"≤ {digits.up(solution.gap)}" if bounded else "not known yet"
            yield _card("Distance from the best policy", distance, "from any starting state")

    def _policy(self) -> Iterator[str]:
        yield "<h2>What to do</h2>"
        n_states = len(self.solution.states)
        if self.saving and self.solution.to_policy().steps is None:
            changed = self.saving.changed
            share = "" if self.shares is None else f", which take up {self.shares[changed].sum():.0%} of the time"
            yield _paragraph(f"The action changes in {changed.sum():,} of {count(n_states, 'state')}{share}.")
        if self.view:
            yield inline_figure(partial(charts.draw_policy, view=self.view))
        ranked = np.arange(n_states) if self.shares is None else np.argsort(-self.shares, kind="stable")
        which = "first {:,}" if self.shares is None else "{:,} most visited"
        if n_states > _OPEN_ROWS:
            yield f"<h3>The {which.format(_OPEN_ROWS)} states</h3>"
        yield self._table(np.sort(ranked[:_OPEN_ROWS]))
        if n_states > _OPEN_ROWS:
            more = f"all {n_states:,}" if n_states <= _MOST_ROWS else f"the {which.format(_MOST_ROWS)} of {n_states:,}"
            yield f"<details><summary>Show {more} states</summary>{self._table(np.sort(ranked[:_MOST_ROWS]))}</details>"
        for footnote in self.summary.footnotes:
            yield _paragraph(footnote, "aside")

    def _table(self, states: np.ndarray) -> str:
        summary, solution = self.summary, self.solution
        names = [name for name in summary.shown if name not in ("bias", "occupancy")]
        header, rows = ["state", "action", *names], [summary.row(state, names) for state in states.tolist()]
        if self.saving:
            header.insert(2, "baseline")
            for row, number in zip(rows, self.saving.actions[states].tolist(), strict=True):
                row.insert(2, printable(solution.actions[number], 48))
        if self.shares is not None:
            header.append("share of time")
            for row, share in zip(rows, self.shares[states].tolist(), strict=True):
                row.append(summary.cell("occupancy", share))
        return f'<div class="rows{" compared" * bool(self.saving)}">{html_table([header, *rows])}</div>'

    def _states(self) -> Iterator[str]:
        if not self.view or not math.isfinite(self.solution.gap) or not len(self.summary.finite_values):
            return
        yield "<h2>How the system behaves</h2>"
        if self.shares is not None:
            yield inline_figure(partial(charts.draw_occupancy, view=self.view, shares=self.shares))
        relative = self.summary.has_one_gain and self.solution.bias is not None
        yield inline_figure(partial(charts.draw_values, view=self.view, name="bias" if relative else "value"))
        if relative:
            amount = self.summary.amount
            meaning = f"The difference between two states is the extra {amount}, in total, of starting in one of them."
            yield _paragraph(meaning, "aside")

    def _evidence(self) -> Iterator[str]:
        solution, summary = self.solution, self.summary
        yield "<h2>How sure this is</h2>"
        if solution.delta is None:
            yield _paragraph("The intervals were proved from the model's probabilities, with rounding errors included.")
        else:
            yield _paragraph("The intervals come from simulation. They narrow as more samples are drawn.")
        if len(charts.bounded_records(solution)) > 2:
            draw = charts.draw_interval if solution.delta is not None and summary.has_one_gain else charts.draw_gap
            yield inline_figure(partial(draw, solution=solution))
        facts = {"Result": summary.headline, "Accuracy": summary.outcome, "Work": summary.effort}
        facts["Software"] = f"anchormdp {__version__}"
        yield "<dl>" + "".join(f"<dt>{name}</dt><dd>{escape(text)}</dd>" for name, text in facts.items()) + "</dl>"


def _paragraph(text: str, style: str = "") -> str:
    return f'<p class="{style}">{escape(text)}</p>'


def _estimate_card(name: str, value: float, lower: float, upper: float, style: str = "") -> str:
    if lower == upper and math.isinf(lower):
        return _card(name, infinity(lower), "some runs never end", style)
    if not math.isfinite(upper - lower):
        return _card(name, "not known yet", "the run ended too early")
    digits = Digits.brief(lower, upper)
    return _card(name, digits.near(value), digits.between(lower, upper), style)


def _card(name: str, figure: str, detail: str, style: str = "") -> str:
    name, figure, detail = map(escape, (name, figure, detail))
    return f'<div class="card {style}"><span>{name}</span><b>{figure}</b><span>{detail}</span></div>'
