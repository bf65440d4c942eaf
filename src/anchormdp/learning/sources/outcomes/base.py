"""What a history and a sampler of outcomes have in common as sources.

A request names laws where other sources' requests name pairs, and a batch has outcomes in the place of successors.
"""

from __future__ import annotations

import inspect
import traceback
import warnings
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from numbers import Real

import numpy as np

from anchormdp.core.arrays import Floats, Ints, read_only
from anchormdp.core.criterion import Criterion
from anchormdp.core.errors import ModelError
from anchormdp.core.lazy_measures import LazyMeasures
from anchormdp.core.monitor import Monitor
from anchormdp.core.solution import Solution
from anchormdp.learning.certificate.draws import Draws
from anchormdp.learning.certificate.shared.evidence import SharedDeclarations
from anchormdp.learning.sampling.counts import pointers
from anchormdp.learning.sampling.digests import describe_pairs, digest
from anchormdp.learning.sources.declaring import maximised
from anchormdp.learning.sources.outcomes.dependence import Finding, find_dependence
from anchormdp.learning.sources.source import Batch, SampleSource
from anchormdp.model.measures import weighted_sum
from anchormdp.model.payments import by_name
from anchormdp.model.system.observations import ObservedSystem


class OutcomeSource(SampleSource):
    """A system's rules as declarations, with its outcomes in the order that the confidence band takes them."""

    def __init__(self, given: ObservedSystem, criterion: Criterion, monitor: Monitor, *, fixed_size: bool) -> None:
        self.system, self._table, self._monitor = given, given.table, monitor
        self._order, self._doubt = _rising(given.table.outcomes), ""
        self._sign = criterion.sign
        rules = SharedDeclarations(
            space=given.space,
            reward_range=(0.0, 0.0),
            starts=given.initial,
            successor=read_only(np.ascontiguousarray(given.table.successor[:, self._order], np.int64)),
            amount=np.zeros(0),
            law=read_only(given.table.context.astype(np.int64)),
            n_laws=len(given.table.contexts or [None]),
            fixed_size=fixed_size,
        )
        measures = LazyMeasures(given.measures, lambda name: self._paying(rules, {name: 1.0}))
        self.declared: SharedDeclarations = replace(self._paying(rules, given.objective), measures=measures)

    def _paying(self, rules: SharedDeclarations, weights: Mapping[str, float] | None) -> SharedDeclarations:
        """Return the rules with the amounts of an objective, or with those that have no name."""
        table = self._table
        amount, error = (table.reward, None) if weights is None else weighted_sum(by_name(table.amounts), weights)
        worth, worth_error = table.terminal_value, None
        if weights is not None and worth is not None:
            worth, worth_error = weighted_sum(by_name(worth), weights)
        assert not isinstance(worth, Mapping)
        amount = read_only(self._sign * amount[:, self._order] + 0.0)
        return replace(
            rules,
            amount=amount,
            reward_range=(float(amount.min()), float(amount.max())),
            terminal_value=maximised(worth, self._sign),
            reward_error=0.0 if error is None else error.max(axis=1),
            terminal_error=0.0 if worth_error is None else float(worth_error.max()),
        )

    def mean(self, key: Ints, vector: Floats, size: int) -> Floats:
        raise ModelError('Outcomes serve all pairs at once, which only method="auto" allows for. Use that.')

    def describe(self) -> dict[str, object]:
        declared, table = self.declared, self._table
        return {
            **describe_pairs(declared.space, declared.amount, declared.terminal_value),
            "rules": digest(table.successor, declared.law, list(table.outcomes), list(table.contexts or ())),
        }

    def annotate(self, solution: Solution) -> Solution:
        if not self._doubt:
            return solution
        return replace(
            solution, notes=(*solution.notes, self._doubt), details={**solution.details, "warnings": self._doubt}
        )

    def _batch(self, counts: Ints) -> Batch:
        """Return the batch of these counts by law and declared outcome."""
        counts = counts[:, self._order]
        laws, (law, outcome) = np.flatnonzero(counts.any(axis=1)), np.nonzero(counts)
        return Batch(laws, Draws(pointers(np.count_nonzero(counts[laws], axis=1)), outcome, counts[law, outcome]))

    def _test_independence(self, outcome: Ints, law: Ints) -> None:
        """Warn, and note on the result, if these outcomes in the order of time do not look independent."""
        if self._doubt or (finding := find_dependence(self._table.outcomes, outcome, law)) is None:
            return
        where = (
            ""
            if finding.law is None or not self._table.contexts
            else f" of context {self._table.contexts[finding.law]!r}"
        )
        sign = (
            f"show serial dependence: a rank correlation of {finding.correlation:.2f} at lag {finding.lag}"
            if finding.lag
            else f"show a trend: a rank correlation of {finding.correlation:.2f} with time"
        )
        self._doubt = (
            f"The outcomes{where} {sign}. The bounds assume independent outcomes from laws that do not change, so they "
            f"may be false. {self._remedy(finding)}"
        )
        modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(inspect.currentframe()))
        own = takewhile(lambda name: name.startswith("anchormdp."), modules)
        warnings.warn(self._doubt, stacklevel=1 + len(list(own)))  # at the user's call

    def _remedy(self, finding: Finding) -> str:
        raise NotImplementedError


def _rising(outcomes: Sequence[Hashable]) -> Ints:
    """Return the outcomes' numbers by size, where they are numbers or tuples of numbers; otherwise as declared."""
    parts = [outcome if isinstance(outcome, tuple) else (outcome,) for outcome in outcomes]
    if all(isinstance(entry, Real) for part in parts for entry in part):
        return np.array(sorted(range(len(parts)), key=parts.__getitem__))
    return np.arange(len(parts))
