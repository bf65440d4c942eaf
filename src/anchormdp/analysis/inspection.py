"""A model's size and structure."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, fields
from typing import Literal

import numpy as np

from anchormdp.analysis.measures import despite_shortfall
from anchormdp.analysis.starts import Start, start_weights
from anchormdp.core.arrays import EPS, Ints
from anchormdp.core.criterion import Criterion
from anchormdp.core.limits import Limits
from anchormdp.core.solution import NotConverged
from anchormdp.core.wording import count, printable
from anchormdp.kernels.rows import signed
from anchormdp.model.mdp import MDP, check_model
from anchormdp.model.structure import EndComponents, distances_to, end_components, reachable
from anchormdp.planning.solve import plan
from anchormdp.presentation.export import plain
from anchormdp.presentation.formatting import aligned

_MEANINGS = {
    "communicating": "some policy leads from any state to any other",
    "weakly communicating": "the best gain is the same from every state",
    "multichain": "the best gain can depend on the starting state",
}
_UNICHAIN = {
    True: "yes: every policy has one recurrent class",
    False: "no: some policy has several recurrent classes",
    None: "not decided",
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Inspection:
    """What `inspect` found. Sets of states are arrays of state numbers.

    Attributes
    ----------
    n_states, n_pairs, n_transitions
        The model's size.
    time, minimize
        Its kind of time, and whether its amounts are costs.
    kind
        "communicating", "weakly communicating" or "multichain".
    unichain
        Whether every policy has one recurrent class. None where two quick tests do not settle it.
    end_component
        Each state's maximal end component, or -1.
    periods
        The period of each end component, over all the pairs that keep to it. None in continuous time.
    transient
        The states that every policy leaves for good.
    absorbing, terminal
        The states that no action leaves, and those of them in which the run ends.
    start, unreachable
        The start states, and the states that no policy reaches from them.
    bias_span
        The span H of the optimal bias. None if it was not asked for, or not found.
    states
        The label of each state number.

    Examples
    --------
    >>> import anchormdp as am
    >>> am.inspect(am.gallery.grid(3, goal="absorb"), span=False).absorbing.tolist()
    [8]
    """

    n_states: int
    n_pairs: int
    n_transitions: int
    time: Literal["discrete", "semi-Markov", "continuous"]
    minimize: bool
    kind: Literal["communicating", "weakly communicating", "multichain"]
    unichain: bool | None
    end_component: Ints
    periods: Ints | None
    transient: Ints
    absorbing: Ints
    terminal: Ints
    start: Ints
    unreachable: Ints
    bias_span: float | None
    states: Sequence[Hashable] = field(repr=False)

    @property
    def n_end_components(self) -> int:
        """The number of maximal end components."""
        return int(self.end_component.max()) + 1

    def to_dict(self) -> dict[str, object]:
        """Return the findings as plain data that `json.dumps` accepts."""
        names = [*(entry.name for entry in fields(self)), "n_end_components"]
        return {name: plain(getattr(self, name)) for name in names}

    def __repr__(self) -> str:
        sizes = np.bincount(self.end_component[self.end_component >= 0])
        counts = count(self.n_states, "state"), count(self.n_pairs, "pair"), count(self.n_transitions, "transition")
        rows = [
            ["Size", ", ".join(counts)],
            ["Amounts", f"{'costs' if self.minimize else 'rewards'}, in {self.time} time"],
            ["Class", f"{self.kind}: {_MEANINGS[self.kind]}"],
            ["Unichain", _UNICHAIN[self.unichain]],
            ["End components", f"{len(sizes):,}, {'the largest ' * (len(sizes) > 1)}of {count(sizes.max(), 'state')}"],
            *([] if self.periods is None else [["Period", self._periods(self.periods)]]),
            ["Transient", self._listed(self.transient)],
            ["Absorbing", self._listed(self.absorbing)],
            *([["Terminal", self._listed(self.terminal)]] if len(self.terminal) else []),
            ["Start", self._listed(self.start)],
            ["Unreachable", self._listed(self.unreachable)],
            *([] if self.bias_span is None else [["Bias span H", f"{self.bias_span:.7g}"]]),
        ]
        return "\n".join(aligned(rows, left=2))

    def _listed(self, states: Ints) -> str:
        names = [printable(self.states[state], 40) for state in states[:3].tolist()] + ["..."] * (len(states) > 3)
        return f"{count(len(states), 'state')}: {', '.join(names)}" if names else "none"

    @staticmethod
    def _periods(periods: Ints) -> str:
        distinct = np.unique(periods).tolist()
        if distinct == [1]:
            return "1 (single policies may still be periodic)"
        return ", ".join(map(str, distinct[:10])) + (", by end component" if len(distinct) > 1 else "")


def inspect(mdp: MDP, *, start: Start = None, span: bool = True) -> Inspection:
    """Return a model's size, class, end components, periods, and transient and unreachable states.

    Parameters
    ----------
    mdp
        The model.
    start
        Where a run begins: a state, or weights as a mapping or an array. By default the model's own start states, or
        else its first state.
    span
        Whether to find the bias span H, which takes a `solve`.

    Returns
    -------
    Inspection
        The findings, which print as a table.

    Examples
    --------
    >>> import anchormdp as am
    >>> am.inspect(am.gallery.forest()).kind
    'communicating'
    """
    check_model("inspect", mdp)
    ends, first = end_components(mdp.rows), start_weights(mdp, start) > 0
    transient = np.flatnonzero(ends.of < 0)
    communicates = ends.size == 1 and not len(transient)
    alone = (np.bincount(ends.of + 1) == 1)[ends.of + 1] & (ends.of >= 0)
    return Inspection(
        n_states=mdp.n_states,
        n_pairs=mdp.n_pairs,
        n_transitions=mdp.n_transitions,
        time="continuous" if mdp.continuous else "discrete" if mdp.duration is None else "semi-Markov",
        minimize=mdp.minimize,
        kind="communicating" if communicates else "multichain" if ends.size > 1 else "weakly communicating",
        unichain=False if ends.size > 1 else _unichain(mdp, ends),
        end_component=ends.of,
        periods=None if mdp.continuous else _periods(mdp, ends),
        transient=transient,
        absorbing=np.flatnonzero(alone & np.logical_and.reduceat(ends.inside, mdp.space.state_ptr[:-1])),
        terminal=np.flatnonzero(mdp.space.terminal),
        start=np.flatnonzero(first),
        unreachable=np.empty(0, np.intp) if communicates else np.flatnonzero(~reachable(mdp.rows, first)),
        bias_span=_bias_span(mdp) if span else None,
        states=mdp.states,
    )


def _unichain(mdp: MDP, ends: EndComponents) -> bool | None:
    """Return True if no policy can avoid some one state, False if two end components are disjoint, and else None.

    The general question is NP-hard.
    """
    state = mdp.space.state
    inflow = np.bincount(signed(mdp.rows.indices), mdp.rows.data, mdp.n_states)
    for hub in dict.fromkeys([np.where(ends.of < 0, -1, inflow).argmax(), ends.of.argmax()]):
        avoiding = end_components(mdp.rows, ends.inside & (state != hub))
        if avoiding.size == 0:
            return True
        if avoiding.size > 1 or end_components(mdp.rows, ends.inside & (avoiding.of[state] < 0)).size:
            return False
    return None


def _periods(mdp: MDP, ends: EndComponents) -> Ints:
    """Return each end component's period: the gcd of the detours that its edges make from shortest paths."""
    rows, state = mdp.rows, mdp.space.state
    loops = np.flatnonzero(signed(rows.indices) == np.repeat(state, np.diff(signed(rows.indptr))))
    looping = np.searchsorted(signed(rows.indptr), loops, side="right") - 1
    if np.bincount(ends.of[state[looping[ends.inside[looping]]]], minlength=ends.size).all():
        return np.ones(ends.size, np.int32)  # a step that stays put is a cycle of length 1
    components, members = np.unique(ends.of, return_index=True)
    roots = np.zeros(mdp.n_states, bool)
    roots[members[components >= 0]] = True
    distance = distances_to(rows, roots, ends.inside).astype(signed(rows.indices).dtype)
    detours = distance[signed(rows.indices)] - np.repeat(distance[state] - 1, np.diff(signed(rows.indptr)))
    periods = np.zeros(ends.size, distance.dtype)
    np.gcd.at(periods, ends.of[state[ends.inside]], np.gcd.reduceat(detours, signed(rows.indptr)[:-1])[ends.inside])
    return periods


def _bias_span(mdp: MDP) -> float | None:
    """Return the span of the optimal bias, or None if the model cannot be solved."""
    if mdp.amounts is None:
        return None
    mdp = mdp.without_terminal_amounts()
    average = Criterion(minimize=mdp.minimize)
    try:
        found = plan(mdp, average, Limits())
    except NotConverged:
        return None
    # Sweeps may have done it, and they settle the gain long before the bias. No gap below the bias's rounding shows.
    enough = max(found.tol / 1e6, 0.0 if found.bias is None else EPS * float(np.ptp(found.bias)))
    if np.ptp(found.lower) == 0 and found.gap > enough:
        tighter = Limits(tol=enough, max_iterations=30)
        found = despite_shortfall(lambda: plan(mdp, average, tighter, start=found))
    return None if found.bias is None else float(np.ptp(found.bias))
