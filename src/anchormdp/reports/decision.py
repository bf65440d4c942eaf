"""The top of a report: what was aimed at, what the policy achieves, and what a simple rule gives up."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from html import escape

from anchormdp.analysis.rules.result import SimpleRule
from anchormdp.core.constraints import PricedLimit
from anchormdp.core.solution import Solution
from anchormdp.core.wording import printable
from anchormdp.model.measures import sole_measure
from anchormdp.presentation.formatting import Digits, at_most
from anchormdp.presentation.limits import origin
from anchormdp.presentation.measures import Estimate, has_one_gain, objective_words, shown_measures
from anchormdp.presentation.records import is_from_fixed_data
from anchormdp.presentation.summary import Summary, html_table
from anchormdp.reports.findings import Saving
from anchormdp.reports.markup import card, estimate_card, paragraph
from anchormdp.reports.units import Units


@dataclass(frozen=True)
class Decision:
    """The figures on which someone approves a policy, quoted from the state `start` where they differ by state."""

    solution: Solution
    units: Units
    start: int
    saving: Saving | None

    @cached_property
    def summary(self) -> Summary:
        return Summary(self.solution)

    def result(self) -> Iterator[str]:
        """Yield the aim, a card for the objective and for each measure, and what the limits cost."""
        solution, summary = self.solution, self.summary
        yield paragraph(self._aim(), "aside")
        if not (solution.converged or is_from_fixed_data(solution)):
            yield paragraph(f"{summary.outcome} The intervals below are valid, but wider than was asked.", "warning")
        if loss := summary.loss_in(self.units.after()):
            yield paragraph(loss, "lead")
        cards = "".join([*self._objective_cards(), *self._measure_cards(), *self._distance_cards()])
        yield f'<div class="cards">{cards}</div>'
        for limit in solution.limits:
            yield paragraph(self._price(limit), "lead")
        if self.saving:
            yield paragraph(self.saving.words(self.units), "lead")
            for limit in solution.limits:
                theirs, unit = self.saving.baseline.measures[limit.measure], self.units.after(limit.measure)
                verdict = "keeps" if limit.kept_by(*self._estimate(theirs)[1:]) else "is not shown to keep"
                yield paragraph(f"The baseline {verdict} {printable(limit)}: it has {self._interval(theirs)}{unit}.")
        yield paragraph(f"{summary.guarantee} All figures are for the system as it was modelled.")
        if summary.approximation:
            yield paragraph(summary.approximation)
        for note in solution.notes:
            yield paragraph(printable(note), "warning" if note in solution.details.get("warnings", "") else "aside")

    def simple_rule(self, rule: SimpleRule) -> Iterator[str]:
        """Yield the rule, the most that it loses, and its figures beside the best policy's."""
        yield f"<h2>A simple rule</h2><pre>{escape(rule.text)}</pre>"
        if math.isfinite(rule.loss):
            least = min(abs(end) for end in self._estimate(rule.optimum)[1:])
            share = f", or {at_most(100 * rule.loss / least)}%" if 0 < rule.loss < least < math.inf else ""
            loss = f"{at_most(rule.loss)}{self.units.after()}{share}"
            yield paragraph(f"Against the best policy, this rule loses at most {loss}.", "lead")
        else:
            yield paragraph("What this rule loses against the best policy has no bound.", "warning")
        both = rule.solution, rule.optimum
        rows = [[self._objective_name + self._bracketed(None), *map(self._interval, both)]]
        for name in self._other_measures():
            if all(name in found.measures for found in both):
                figures = (self._interval(found.measures[name]) for found in both)
                rows.append([printable(name, 40) + self._bracketed(name), *figures])
        yield f'<div class="rows figures">{html_table([["", "the rule", "the best policy"], *rows])}</div>'
        for note in rule.notes:
            yield paragraph(printable(note), "aside")

    @property
    def _objective_name(self) -> str:
        return (sole_measure(self.solution.objective) and objective_words(self.solution)) or self.summary.amount

    def _other_measures(self) -> list[str]:
        """Return the measures beside the objective, those with limits first."""
        limited = [limit.measure for limit in self.solution.limits]
        others = [name for name in shown_measures(self.solution) if name != sole_measure(self.solution.objective)]
        return list(dict.fromkeys([*limited, *others]))

    def _aim(self) -> str:
        solution, words = self.solution, objective_words(self.solution)
        best = "lowest" if solution.criterion.minimize else "highest"
        aim = "A given policy, and its" if solution.evaluated else f"Aim: the {best}"
        limits = " and ".join(f"{printable(limit)}{self.units.after(limit.measure)}" for limit in solution.limits)
        return f"{aim} {solution.criterion}{words and f' ({words})'}{limits and f', with {limits}'}.{self._origin()}"

    def _origin(self) -> str:
        solution = self.solution
        if all(map(has_one_gain, (solution, *shown_measures(solution).values()))):
            return ""
        if solution.limits:
            return f" The figures are {origin(solution)}."
        return f" The figures are from state {printable(solution.states[self.start], 40)}."

    def _objective_cards(self) -> Iterator[str]:
        solution, saving, unit = self.solution, self.saving, self.units.after()
        estimate = self._estimate(solution)
        if solution.from_start is not None:
            lower, upper = solution.from_start
            estimate = Estimate(min(max(estimate.value, lower), upper), lower, upper)
        yield estimate_card(_capital(self._objective_name), estimate, unit)
        if saving:
            name = f"{saving.noun.capitalize()} over the baseline"
            if saving.both_infinite:
                yield card(name, "none", "", "both are infinite")
            else:
                estimate = Estimate(saving.estimate, saving.lower, saving.upper)
                yield estimate_card(name, estimate, unit, "good" if saving.lower > 0 else "")

    def _measure_cards(self) -> Iterator[str]:
        for name in self._other_measures():
            estimate = self._estimate(self.solution.measures[name])
            limits = [limit for limit in self.solution.limits if limit.measure == name]
            style = remark = ""
            if limits:
                lower, upper = limits[0].lower, limits[0].upper
                estimate = Estimate(min(max(estimate.value, lower), upper), lower, upper)
                kept = all(limit.kept_by(lower, upper) for limit in limits)
                asked = " and ".join(f"{limit.side} {limit.amount:.12g}" for limit in limits)
                style, remark = ("good", f"limit kept: {asked}") if kept else ("bad", f"not shown to be {asked}")
            yield estimate_card(_capital(printable(name, 40)), estimate, self.units.after(name), style, remark)

    def _distance_cards(self) -> Iterator[str]:
        solution = self.solution
        if solution.evaluated:
            return
        value, lower, upper = self._estimate(solution)
        gap = solution.gap if solution.loss is None else solution.loss
        scope = "from any starting state" if solution.starts is None else "from the start"
        if solution.from_start is not None:
            gap, scope = solution.from_start[1] - solution.from_start[0], "of those that keep the limits"
        digits = Digits.brief(lower, upper) if math.isfinite(value) else self.summary.digits
        figure, unit = (f"≤ {digits.up(gap)}", self.units.after()) if math.isfinite(gap) else ("not known yet", "")
        yield card("Distance from the best policy", figure, unit, scope)

    def _price(self, limit: PricedLimit) -> str:
        """Return what a limit costs, for a change of about a tenth of it."""
        name, objective = printable(limit.measure, 40), self._objective_name
        if not limit.price > 0:
            return f"The limit on {name} costs nothing: loosening it would gain nothing."
        step = 10.0 ** round(math.log10(abs(limit.amount)) - 1) if limit.amount else 1.0
        change = f"{step:g}{self.units.after(limit.measure)} {'more' if limit.side == 'at most' else 'less'} {name}"
        gain = f"{float(f'{limit.price * step:.2g}'):,.12g}{self.units.after()}"
        verb = "lower" if self.solution.criterion.minimize else "raise"
        return f"Allowing {change} would {verb} the {objective} by up to about {gain}."

    def _estimate(self, found: Solution) -> Estimate:
        weights = self.solution.initial
        return Estimate.of(found, self.start) if weights is None else Estimate.mean(found, weights)

    def _interval(self, found: Solution) -> str:
        _, lower, upper = self._estimate(found)
        digits = Digits.brief(lower, upper)
        return f"{digits.down(lower)} to {digits.up(upper)}"

    def _bracketed(self, measure: str | None) -> str:
        return f" ({unit.strip()})" if (unit := self.units.after(measure)) else ""


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]
