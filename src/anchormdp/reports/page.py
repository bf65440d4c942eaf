"""One self-contained HTML page, for someone who has to act on a policy or approve it."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from functools import partial
from html import escape
from importlib.resources import files
from pathlib import Path
from typing import Literal

import numpy as np

from anchormdp import __version__
from anchormdp.analysis.matching import on_model
from anchormdp.analysis.rules.result import SimpleRule
from anchormdp.core.arrays import Floats
from anchormdp.core.errors import ModelError
from anchormdp.core.files import PathLike, atomic_write
from anchormdp.core.policies import PolicyLike
from anchormdp.core.solution import Solution, check_solution
from anchormdp.core.wording import count, printable
from anchormdp.presentation.limits import random_choice_lines
from anchormdp.presentation.records import is_from_fixed_data, is_from_records
from anchormdp.presentation.summary import html_table
from anchormdp.reports import charts
from anchormdp.reports.decision import Decision
from anchormdp.reports.findings import Saving, Source, saving_over, start_state, time_shares
from anchormdp.reports.inline import inline_figure, inline_panels
from anchormdp.reports.markup import paragraph
from anchormdp.reports.thinness import records_section
from anchormdp.reports.units import Units
from anchormdp.reports.view import View

_OPEN_ROWS = 15
_MOST_ROWS = 1000


def report(
    solution: Solution,
    path: PathLike,
    *,
    model: Source | None = None,
    baseline: PolicyLike | Saving | None = None,
    rule: SimpleRule | None = None,
    units: str | Mapping[str, str] | None = None,
    period: str | None = None,
    title: str = "Policy report",
) -> None:
    """Write a page with the result, its measures and limits, and the policy. It has no scripts, and loads nothing.

    Parameters
    ----------
    solution : Solution
        The result of `solve`, `learn` or `evaluate`.
    path : str or path
        The HTML file to write. An existing file is replaced only once the new one is whole.
    model : MDP, Simulator, Environment, Log, or a System's history or sampler, optional
        Lets the page show where the time is spent. If the solution's bounds fail on it, the page shows what the
        policy achieves there, and says so.
    baseline : policy in any form, optional
        The rule to compare with. The page certifies the saving over it. This needs `model`, and on a simulator
        draws more samples.
    rule : SimpleRule, optional
        The result of `simplify` or `tune`, to show with what it loses.
    units : str or mapping, optional
        The unit of the objective, such as "€", or a unit for each measure by name. In a mapping, the key "objective"
        stands for an objective that weighs measures.
    period : str, optional
        What one step or unit of time is, such as "day". Averages then read "€ a day".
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
    words = Units.of(solution, units, period)
    _check_rule(rule, solution)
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
    page = _Page(Decision(solution, words, start_state(model, solution), saving), shares, rule)
    with atomic_write(Path(path).expanduser()) as file:
        file.write("\n".join(page.parts(printable(title))).encode())


def _check_rule(rule: SimpleRule | None, solution: Solution) -> None:
    """Refuse a rule whose figures do not answer the question that the solution does."""
    if rule is None:
        return
    if not isinstance(rule, SimpleRule):
        raise ModelError("rule takes the result of simplify or tune. Pass any other policy as baseline=.")
    same_aim = rule.solution.criterion == solution.criterion and rule.solution.objective in (None, solution.objective)
    if not (same_aim and rule.space.same_as(solution.space)):
        raise ModelError("The rule was found for another model, criterion or objective. Find it again for this one.")


class _Page:
    """The report's HTML, section by section."""

    def __init__(self, decision: Decision, shares: Floats | None, rule: SimpleRule | None) -> None:
        solution, self.decision, self.rule = decision.solution, decision, rule
        self.solution, self.summary, self.shares, self.saving = solution, decision.summary, shares, decision.saving
        try:
            self.view: View | None = View.of(solution, shares)
        except ModelError:  # the states are too scattered for a grid; the table still shows them
            self.view = None
        self.whole = self.view
        # With discounting, what happens before the long run counts too, unless the start is part of it.
        if self.view and shares is not None and (solution.criterion.kind == "average" or shares[decision.start] > 0):
            self.view = self.view.cropped(shares)

    def parts(self, title: str) -> Iterator[str]:
        yield '<!doctype html><html lang="en"><head><meta charset="utf-8">'
        yield '<meta name="viewport" content="width=device-width, initial-scale=1">'
        yield f"<title>{escape(title)}</title>"
        yield f"<style>{(files(__package__) / 'page.css').read_text('utf-8')}</style></head><body>"
        yield f"<h1>{escape(title)}</h1>"
        yield from self.decision.result()
        yield from self.decision.simple_rule(self.rule) if self.rule else ()
        yield from self._policy()
        yield from records_section(self.solution) if is_from_records(self.solution) else ()
        yield from self._states()
        yield from self._evidence()
        yield "</body></html>"

    def _policy(self) -> Iterator[str]:
        yield f"<h2>{'The policy in full' if self.rule else 'What to do'}</h2>"
        n_states = len(self.solution.states)
        if self.saving and self.solution.to_policy().steps is None:
            changed = self.saving.changed
            share = "" if self.shares is None else f", which take up {self.shares[changed].sum():.0%} of the time"
            yield paragraph(f"The action changes in {changed.sum():,} of {count(n_states, 'state')}{share}.")
        if self.view:
            yield from self._maps(self.view)
        if lots := "\n".join(random_choice_lines(self.solution)):
            yield f"<pre>{escape(lots)}</pre>"
        ranked = np.arange(n_states) if self.shares is None else np.argsort(-self.shares, kind="stable")
        which = "first {:,}" if self.shares is None else "{:,} most visited"
        if n_states > _OPEN_ROWS:
            yield f"<h3>The {which.format(_OPEN_ROWS)} states</h3>"
        yield self._table(np.sort(ranked[:_OPEN_ROWS]))
        if n_states > _OPEN_ROWS:
            more = f"all {n_states:,}" if n_states <= _MOST_ROWS else f"the {which.format(_MOST_ROWS)} of {n_states:,}"
            yield f"<details><summary>Show {more} states</summary>{self._table(np.sort(ranked[:_MOST_ROWS]))}</details>"
        for footnote in self.summary.footnotes:
            yield paragraph(footnote, "aside")

    def _maps(self, view: View) -> Iterator[str]:
        part, panels = view.panels()
        if part is None:
            yield inline_figure(partial(charts.draw_policy, view=view))
        else:
            draws = {
                f"{printable(part, 30)} {printable(value, 30)}": partial(charts.draw_policy, view=panel, beside=panels)
                for value, panel in panels.items()
            }
            yield inline_panels(view.titled(charts.policy_title(self.solution), but=part), draws, view.shape[0])
        if view is not self.whole and self.shares is not None:
            inside = self.shares[view.grid.state[view.grid.state >= 0]].sum()
            share = f"{math.floor(1000 * inside + 1e-6) / 10:g}%"
            yield paragraph(f"The charts are cut to the range in which the system spends {share} of its time.", "aside")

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
        yield '<div class="charts">'
        if self.shares is not None:
            yield inline_figure(partial(charts.draw_occupancy, view=self.view, shares=self.shares))
        relative = self.summary.has_one_gain and self.solution.bias is not None
        name: Literal["bias", "value"] = "bias" if relative else "value"
        yield inline_figure(partial(charts.draw_values, view=self.view, name=name, unit=self.decision.units.amount()))
        yield "</div>"
        if relative:
            amount = self.summary.amount
            meaning = f"The difference between two states is the extra {amount}, in total, of starting in one of them."
            yield paragraph(meaning, "aside")

    def _evidence(self) -> Iterator[str]:
        solution, summary = self.solution, self.summary
        yield "<h2>How sure this is</h2>"
        if solution.delta is None:
            yield paragraph("The intervals were proved from the model's probabilities, with rounding errors included.")
        elif is_from_fixed_data(solution):
            yield paragraph("The intervals come from the records alone. They narrow as more are gathered.")
        else:
            yield paragraph("The intervals come from simulation. They narrow as more samples are drawn.")
        if len(charts.bounded_records(solution)) > 2:
            draw = charts.draw_interval if solution.delta is not None and summary.has_one_gain else charts.draw_gap
            yield inline_figure(partial(draw, solution=solution))
        facts = {"Result": summary.headline, "Accuracy": summary.outcome, "Work": summary.effort}
        facts["Software"] = f"anchormdp {__version__}"
        yield "<dl>" + "".join(f"<dt>{name}</dt><dd>{escape(text)}</dd>" for name, text in facts.items()) + "</dl>"
