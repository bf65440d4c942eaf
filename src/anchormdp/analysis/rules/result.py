"""`SimpleRule`, the result of `simplify` and `tune`."""

from __future__ import annotations

import textwrap
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from anchormdp.analysis.rules.export import python_source
from anchormdp.analysis.rules.forms import Form
from anchormdp.core.arrays import Ints
from anchormdp.core.policies import Policy
from anchormdp.core.solution import Solution
from anchormdp.core.space import Labelled, Space
from anchormdp.core.wording import printable
from anchormdp.planning.certificates.constrained import from_start
from anchormdp.presentation.export import plain
from anchormdp.presentation.formatting import Digits, at_most
from anchormdp.presentation.summary import Summary

_WIDTH = 100


@dataclass(frozen=True, eq=False, repr=False)
class Proof(Labelled):
    """What is certain of a rule."""

    space: Space
    solution: Solution
    optimum: Solution
    loss: float
    starts: Ints  # the states of which `loss` speaks


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SimpleRule(Proof):
    """A policy that is short enough to read, with proof of what it earns and of the most that it loses.

    `simplify` and `tune` return one. Call it with a state, print it, or pass it wherever a policy goes.

    Attributes
    ----------
    solution : Solution
        The bounds on the rule's own value and measures, as `evaluate` gives them.
    optimum : Solution
        The best policy of any form, under the same criterion, objective and limits.
    loss : float
        The most by which the rule falls short of the optimum, in the units of the value. It holds from each of
        `starts`; under limits, for the mean over them.
    starts : ndarray of int
        The numbers of the start states. Where none are named, they are all states, or under limits the first.
    parameters : dict
        What `tune` chose, by name. For a tree, its `depth` and its number of `leaves`.
    exhaustive : bool
        Whether every candidate was tried. Otherwise a better rule of the same form may exist.
    tried : int
        The number of distinct policies that were scored.
    notes : tuple of str
        How the rule was found, and what it does in states that lack its action.

    Examples
    --------
    >>> import anchormdp as am
    >>> queue = am.gallery.admission(reward=12)
    >>> rule = am.tune(queue, lambda length, most: "admit" if length < most else "refuse", most=range(20))
    >>> rule.parameters, rule(2), rule.loss < 1e-4
    ({'most': 4}, 'admit', True)
    """

    parameters: dict[str, Any]
    exhaustive: bool
    tried: int
    notes: tuple[str, ...]
    _form: Form
    _decided: Ints  # the states in which the form chooses

    def __call__(self, state: Hashable) -> Hashable:
        """Return the label of the action to take in a state of the model."""
        return self.solution.action(state)

    def to_policy(self) -> Policy:
        """Return the rule's action in every state.

        Returns
        -------
        Policy
            It is the same at every step.
        """
        return self.solution.to_policy().at(0)

    def to_python(self) -> str:
        """Return the rule as Python that needs only the standard library.

        Returns
        -------
        str
            A module that defines `rule(state)`, which agrees with this rule in every state of the model.

        Raises
        ------
        ModelError
            If an action is not a number, text, or a tuple of those.
        """
        return python_source(self._form, self.to_policy(), self._decided)

    def to_dict(self) -> dict[str, Any]:
        """Return the rule as plain data.

        Returns
        -------
        dict
            What `json.dumps` accepts: the `rule` as text, its `parameters`, `loss`, `limits`, `notes` and
            `solution`, and whether the search was `exhaustive`. An infinite loss is None.
        """
        return {
            "rule": self.text,
            "parameters": plain(self.parameters),
            "loss": plain(self.loss),
            "limits": list(map(str, self.optimum.limits)),
            "exhaustive": self.exhaustive,
            "notes": list(self.notes),
            "solution": self.solution.to_dict(),
        }

    @property
    def text(self) -> str:
        """The rule alone, on several lines: the tree, or the values of the parameters."""
        return "\n".join(self._form.lines())

    @property
    def findings(self) -> list[str]:
        """The sentences that say what the rule earns and loses."""
        lower, upper = self.optimum.from_start or self._bounds(self.optimum)
        least = min(abs(lower), abs(upper)) if lower * upper > 0 else 0.0
        share = f" ({at_most(100 * self.loss / least)}%)" if 0 < self.loss < least < np.inf else ""
        best = "The best policy within the limits has" if self.optimum.limits else "The best policy has"
        lines = [
            f"{Summary(self.solution).quantity}{self._origin}: {_shown(*self._bounds(self.solution))}",
            f"{best} {_shown(lower, upper)}, so the rule loses at most {at_most(self.loss)}{share}.",
        ]
        for name, measure in self.solution.measures.items() if len(self.solution.measures) > 1 else ():
            limits = (limit for limit in self.optimum.limits if limit.measure == name)
            kept = "".join(f", proved {limit.side} {limit.amount:.12g}" for limit in limits)
            lines.append(f"{printable(name)}: {_shown(*self._bounds(measure))}{kept}")
        return lines

    def __repr__(self) -> str:
        notes = (textwrap.fill(printable(note), _WIDTH, subsequent_indent="  ") for note in self.notes)
        return "\n".join([self.text, "", *self.findings, *notes])

    @property
    def _origin(self) -> str:
        if Summary(self.solution).has_one_gain:
            return ""
        if len(self.starts) == 1:
            return f", from state {printable(self.states[int(self.starts[0])], 48)}"
        return ", over all states" if len(self.starts) == self.n_states else ", over the start states"

    def _bounds(self, solution: Solution) -> tuple[float, float]:
        """Return bounds on the value from any of the starts or, under limits, on its mean over them."""
        if self.optimum.initial is not None:
            return from_start(self.optimum.initial, solution)
        return float(solution.lower[self.starts].min()), float(solution.upper[self.starts].max())


def _shown(lower: float, upper: float) -> str:
    """Return an interval to six digits."""
    scale = max((abs(end) for end in (lower, upper) if np.isfinite(end)), default=0.0)
    return Digits.showing(0.0, scale).interval(lower, upper)
