"""Several policies side by side, under one delta."""

from __future__ import annotations

import time
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from anchormdp.core.arrays import Floats
from anchormdp.core.checks import check_count, check_number
from anchormdp.core.columns import label_series
from anchormdp.core.errors import ModelError, NotConverged, did_you_mean
from anchormdp.core.forks import check_polars_usable
from anchormdp.core.policies import PolicyLike, pair_weights
from anchormdp.core.solution import Solution
from anchormdp.core.wording import Digits, aligned, confidence, count, printable
from anchormdp.model.mdp import MDP
from anchormdp.presentation.export import plain
from anchormdp.presentation.summary import Summary

if TYPE_CHECKING:
    import polars as pl

    from anchormdp.learning.sources.simulator import Simulator

_NO_TIME = 1e-9


class Difference(NamedTuple):
    """By state: a policy's value less the baseline's, and bounds on that."""

    value: Floats
    lower: Floats
    upper: Floats


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Mapping[Hashable, Solution]):
    """Each policy's evaluation, by name. All the bounds hold together, with probability `1 - delta` if that is set."""

    solutions: Mapping[Hashable, Solution]
    delta: float | None = None
    start: int = 0  # the number of the state that the summary shows, where values differ by state

    def __getitem__(self, name: Hashable) -> Solution:
        if name not in self.solutions:
            raise KeyError(f"No policy is named {name!r}.{did_you_mean(name, self.solutions)}")
        return self.solutions[name]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self.solutions)

    def __len__(self) -> int:
        return len(self.solutions)

    @property
    def baseline(self) -> Hashable:
        """The name of the first policy, from which differences are taken."""
        return next(iter(self))

    @property
    def samples(self) -> int:
        return sum(solution.samples for solution in self.values())

    @property
    def converged(self) -> bool:
        return all(solution.converged for solution in self.values())

    def difference(self, name: Hashable, baseline: Hashable | None = None) -> Difference:
        """The value of the policy `name` less that of `baseline`, by default the first. For costs, below 0 saves."""
        ours, theirs = self[name], self[self.baseline if baseline is None else baseline]
        if ours is theirs:
            return Difference(*np.zeros((3, *ours.value.shape)))
        with np.errstate(invalid="ignore"):
            lower, upper = _outward(ours.lower, theirs.upper, -np.inf), _outward(ours.upper, theirs.lower, np.inf)
            return Difference(ours.value - theirs.value, lower, upper)

    def to_frame(self) -> pl.DataFrame:
        """A row for each policy; for each policy and state, where values differ by state."""
        check_polars_usable()
        import polars as pl

        states = {"state": label_series(self[self.baseline].states)} if self._by_state else {}
        return pl.concat(
            pl.DataFrame(
                {"policy": str(name), **states, **{key: np.atleast_1d(x) for key, x in self._row(name).items()}}
            )
            for name in self
        )

    def to_dict(self) -> dict[str, Any]:
        """Plain data for JSON. The figures are lists in the order of `states`, where values differ by state."""
        first = self[self.baseline]
        rows = {name: {**self._row(name), "status": s.status, "samples": s.samples} for name, s in self.items()}
        totals = {name: getattr(self, name) for name in ("baseline", "delta", "samples", "converged")}
        states = {"states": first.states} if self._by_state else {}
        return plain({"criterion": str(first.criterion), **totals, **states, "policies": rows})

    def __repr__(self) -> str:
        first = self[self.baseline]
        place = f", from state {printable(first.states[self.start])}" if self._by_state else ""
        table = [["policy", "value", "interval", f"less {printable(self.baseline, 30)}", "interval", ""]]
        for name, solution in self.items():
            value, lower, upper, *change = (np.ravel(x)[self.start * self._by_state] for x in self._row(name).values())
            digits = Digits.brief(lower, upper, most=7)
            cells = ["", ""] if name == self.baseline else [digits.near(change[0]), digits.interval(*change[1:])]
            ending = "" if solution.converged else f"NOT CONVERGED ({solution.status})"
            table.append([printable(name, 40), digits.near(value), digits.interval(lower, upper), *cells, ending])
        lines = [f"{Summary(first).quantity}{place}", *aligned(table, left=1)]
        if self.delta is not None:
            odds = f"with probability {confidence(self.delta)} ({count(self.samples, 'sample')})"
            lines.append(f"The intervals all hold together {odds}.")
        return "\n".join(lines)

    @property
    def _by_state(self) -> bool:
        return not all(Summary(solution).has_one_gain for solution in self.values())

    def _row(self, name: Hashable) -> dict[str, Any]:
        solution = self[name]
        row: dict[str, Any] = {}
        own = solution.value, solution.lower, solution.upper
        names = ("value", "lower", "upper"), ("difference", "difference_lower", "difference_upper")
        for keys, (value, lower, upper) in zip(names, (own, self.difference(name)), strict=True):
            figures = (value, lower, upper) if self._by_state else (value[0], lower.min(), upper.max())
            row.update(zip(keys, figures, strict=True))
        return row


def _outward(ours: Floats, theirs: Floats, towards: float) -> Floats:
    """Return `ours - theirs`, rounded towards an infinity. That of two like infinities could be anything."""
    difference = ours - theirs
    np.nextafter(difference, towards, out=difference, where=np.isfinite(ours) & np.isfinite(theirs))
    return np.where(np.isnan(difference), towards, difference)


def compare(source: MDP | Simulator, policies: Mapping[Hashable, PolicyLike], **settings: Any) -> Comparison:
    """Bounds on each policy's value and on its difference from the first. The settings are those of `evaluate`.

    `tol` is for each policy, so a difference is known to within twice that. On a simulator, `delta`, `max_samples`
    and `max_seconds` are for the whole comparison.
    """
    if not isinstance(policies, Mapping) or not policies:
        raise ModelError(f"policies is {policies!r}. Give a mapping such as {{'today': rule, 'learned': best}}.")
    if not isinstance(source, MDP):
        return _by_sampling(source, policies, **settings)
    from anchormdp.planning.solve import evaluate_model

    solutions = {name: _named(name, evaluate_model, source, policy, **settings) for name, policy in policies.items()}
    return Comparison(solutions, start=0 if source.initial is None else int(source.initial[0]))


def _by_sampling(
    simulator: Simulator,
    policies: Mapping[Hashable, PolicyLike],
    *,
    delta: float | None = None,
    max_samples: int | None = None,
    max_seconds: float | None = None,
    **settings: Any,
) -> Comparison:
    """Each evaluation gets an equal share of delta, and of what is left of the limits.

    The streams are keyed by the whole field, so that a later comparison of the leaders draws other samples.
    """
    from anchormdp.learning.evaluation import check_simulator, evaluate_for
    from anchormdp.learning.sampling.digests import digest
    from anchormdp.learning.training import DELTA

    for keyword in ("resume", "checkpoint"):
        if settings.get(keyword) is not None:
            raise ModelError(f"compare takes no {keyword}=. Call evaluate on each policy, with a share of delta.")
    delta = DELTA if delta is None else check_number("delta", delta, "between 0 and 1, exclusive", lambda x: 0 < x < 1)
    samples = None if max_samples is None else check_count("max_samples", max_samples, least=len(policies))
    deadline = None if max_seconds is None else time.monotonic() + check_number("max_seconds", max_seconds)
    check_simulator(simulator)
    # Reading all the policies first also means that a faulty one does not wait for the others' samples.
    field = {digest(_named(name, pair_weights, simulator, policy)) for name, policy in policies.items()}
    purpose, settings["delta"] = f"comparison {digest(field)}", delta / len(policies)
    solutions: dict[Hashable, Solution] = {}
    for name, policy in policies.items():
        waiting = len(policies) - len(solutions)
        if samples is not None:
            settings["max_samples"] = (samples - sum(done.samples for done in solutions.values())) // waiting
        if deadline is not None:
            settings["max_seconds"] = max((deadline - time.monotonic()) / waiting, _NO_TIME)
        solutions[name] = _named(name, evaluate_for, purpose, simulator, policy, settings)
        if solutions[name].status == "interrupted":
            deadline = 0.0
    return Comparison(solutions, delta)


def _named(name: Hashable, function: Any, *arguments: Any, **settings: Any) -> Any:
    """Call `function`, and let an error say which policy it is about."""
    try:
        return function(*arguments, **settings)
    except (ModelError, NotConverged) as error:
        error.args = (f"Policy {name!r}: {error}",)
        raise
