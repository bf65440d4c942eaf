"""What the outcomes so far prove of each policy, and the answer that the user gets."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from anchormdp.core.arrays import Floats, interval_widths
from anchormdp.core.lazy_measures import LazyMeasures
from anchormdp.core.limits import Limits
from anchormdp.core.policies import Policy
from anchormdp.core.solution import Solution
from anchormdp.core.steps import Answer, Step
from anchormdp.kernels.threads import Pulse
from anchormdp.learning.certificate.shared.evidence import SharedEvidence
from anchormdp.learning.certificate.shared.expansion import Expansion
from anchormdp.learning.certificate.shared.laws import frequencies
from anchormdp.learning.methods.auto.answer import bare_answer
from anchormdp.learning.methods.auto.empirical import vector_of
from anchormdp.learning.methods.auto.shared.estimates import PolicyChain, longest_run, solve_under
from anchormdp.learning.methods.auto.shared.expansions import can_expand, expand
from anchormdp.learning.methods.auto.shared.searching import robust_interval
from anchormdp.learning.methods.auto.sides import pairs_taken
from anchormdp.learning.methods.tolerance import ValueScale
from anchormdp.planning.solve import RUNS_END

_MAY_NOT_END = (
    "The total is not bounded: under some law that fits these outcomes, a run never ends. Name the states where it "
    "ends in terminal=, give a discount below 1, or gather more outcomes."
)
_TOO_LARGE = (
    "The system is too large to follow how its values move with the laws. So the loss is the gap, and a difference "
    "comes from two intervals. Fewer contexts or outcomes would give sharper bounds."
)


@dataclass(frozen=True, kw_only=True)
class Bounded:
    """One policy, with its bounds."""

    policy: Policy
    estimate: Solution  # under the observed frequencies
    lower: Floats
    upper: Floats
    expansion: Expansion | None

    @classmethod
    def of(cls, evidence: SharedEvidence, given: Policy | None, pulse: Pulse) -> Bounded:
        """Return bounds on the `given` policy alone, or else on the optimum and the frequencies' best policy."""
        estimate, rivals = solve_under(evidence, frequencies(evidence.counts), given, pulse), given is None
        policy = estimate.to_policy() if given is None else given
        lower, upper = robust_interval(evidence, policy, vector_of(estimate), pulse, rivals=rivals)
        expansion = expand(evidence, policy, pulse, rivals=rivals) if can_expand(evidence) else None
        if expansion is not None:
            least, most = expansion.interval(evidence.laws)
            live = ~evidence.declared.terminal  # the others' bounds allow for the rounding of their amounts
            lower, upper = np.where(live, np.fmax(lower, least), lower), np.where(live, np.fmin(upper, most), upper)
        return cls(policy=policy, estimate=estimate, lower=lower, upper=upper, expansion=expansion)


@dataclass(frozen=True)
class SharedFindings:
    """All that is known after a round. `bounded` has each given policy, or else the one that was learned."""

    evidence: SharedEvidence
    bounded: tuple[Bounded, ...]
    limits: Limits
    evaluated: bool

    def step(self) -> Step:
        """Return the step for the driver. Its answer is of the first policy, and its gap of the least finished one."""
        gaps = [self._gap(one) for one in self.bounded]
        if self.limits.tol is None and self.limits.max_loss is None:
            tols = list(map(self._default_tol, self.bounded))
        else:
            tols = [self.limits.tol or math.inf] * len(gaps)
        gap, tol = max(zip(gaps, tols, strict=True), key=lambda both: (both[0] / (both[1] or 1e-300), both[0]))
        first = self.bounded[0]
        step = Step(float(first.lower.min()), float(first.upper.max()), gap, tol, self.answer)
        return step._replace(loss=self._loss, max_loss=self.limits.max_loss or math.inf, latest=True)

    def answer(self, number: int = 0) -> Answer:
        """Return one policy with its bounds. The guarantee does not cover `value`, `bias` and the occupancy."""
        evidence, one = self.evidence, self.bounded[number]
        notes = {
            RUNS_END: evidence.declared.terminal.any() and RUNS_END in one.estimate.notes,
            _MAY_NOT_END: evidence.criterion.kind == "total" and self._gap(one) == math.inf,
            _TOO_LARGE: one.expansion is None,
        }
        return replace(
            bare_answer(evidence.declared, evidence.criterion, one.policy, one.lower, one.upper),
            measures=LazyMeasures(evidence.declared.measures, partial(self._measure, one.policy)),
            loss=self._loss,
            value=one.estimate.value,
            bias=one.estimate.bias,
            columns={"occupancy": self._occupancy(one)},
            notes=tuple(note for note, applies in notes.items() if applies),
        )

    def samples(self, number: int) -> int:
        """Return the samples that bear on a policy, which are all of them."""
        return int(self.evidence.counts.sum())

    def leads(self, ordered: Sequence[tuple[int, int]]) -> dict[tuple[int, int], Floats]:
        """Return, for those (j, k) in `ordered` where it can be proved, at least what policy j earns above policy k."""
        leads, n_states = {}, self.evidence.declared.space.n_states
        for j, k in ordered:
            ours, theirs = self.bounded[j].expansion, self.bounded[k].expansion
            if ours is not None and theirs is not None:
                leads[j, k] = np.broadcast_to(ours.lead(theirs, self.evidence.laws), n_states)
        return leads

    @cached_property
    def _loss(self) -> float:
        first = self.bounded[0]
        if self.evaluated or first.expansion is None:
            return self._gap(first)
        return min(self._gap(first), max(float(first.expansion.loss[self.evidence.declared.owed].max()), 0.0))

    def _measure(self, policy: Policy, name: str) -> Answer:
        evidence = self.evidence.of_measure(name)
        return SharedFindings(evidence, (Bounded.of(evidence, policy, lambda: None),), self.limits, True).answer()

    def _gap(self, one: Bounded) -> float:
        return float(interval_widths(one.lower, one.upper)[self.evidence.declared.owed].max())

    def _occupancy(self, one: Bounded) -> Floats:
        return PolicyChain(self.evidence, frequencies(self.evidence.counts), pairs_taken(one.policy)).occupancy()

    def _default_tol(self, one: Bounded) -> float:
        evidence, declared, criterion = self.evidence, self.evidence.declared, self.evidence.criterion
        live, chances = ~declared.terminal[declared.space.state], frequencies(evidence.counts)[declared.law]
        mean = (chances * declared.amount).sum(axis=1)
        deviation = np.sqrt((chances * (declared.amount - mean[:, None]) ** 2).sum(axis=1))
        shares, average = self._occupancy(one), criterion.kind == "average"
        taken = pairs_taken(one.policy) * (1e-9 + shares[declared.space.state] if average else 1)
        paid = abs(np.append(declared.amount, declared.end_values(1.0)))
        steps = 1.0 if average else min(1 / (1 - evidence.discount or 1e-18), criterion.horizon or math.inf)
        if ends := not average and (bool(declared.terminal.any()) or criterion.kind == "total"):
            steps = min(steps, 1 / max(shares[declared.terminal].sum(), 1 / longest_run(evidence)))
        fallback = paid[paid > 0].min() if paid.any() else 0.0
        scale = ValueScale.of(mean[live], deviation[live], taken[live], steps, fallback, ends)
        return scale.tol(one.lower[declared.owed], one.upper[declared.owed])
