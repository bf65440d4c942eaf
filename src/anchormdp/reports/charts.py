"""What each picture shows. `figure` draws these descriptions with Matplotlib, and `svg` draws them for the report."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from anchormdp.core.arrays import Flags, Floats
from anchormdp.core.solution import Solution
from anchormdp.core.wording import printable
from anchormdp.presentation.summary import Summary
from anchormdp.reports.view import View

# Told apart with any common colour blindness: Okabe and Ito's set, then three of Paul Tol's.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#332288", "#999933", "#882255")
RAMP = ("#eef4fa", "#b5d4e9", "#5fa8d3", "#1f6fb2", "#12305f")
UNSUPPORTED = "too few samples to be sure"

_LONGEST_LABEL = 22


@dataclass(frozen=True)
class Axis:
    """A numeric axis or, with `labels`, one whose positions 0, 1, ... stand for them."""

    name: str
    labels: Sequence[Any] | None = None
    log: bool = False
    percent: bool = False
    whole: bool = False  # ticks only at whole numbers

    def named_ticks(self, room: int, *, stacked: bool = False) -> dict[int, str]:
        """Labels at round positions, as many as fit in `room` characters, or in `room` lines if `stacked`."""
        assert self.labels is not None
        size = len(self.labels)
        widest = max(len(printable(label, _LONGEST_LABEL)) for label in self.labels[:: size // 50 + 1])
        most = max(room if stacked else min(room // (widest + 2), 16), 2)
        stride = 1 if size <= most else int(round_step(size / most))
        return {i: printable(self.labels[i], _LONGEST_LABEL) for i in range(0, size, stride)}


@dataclass(frozen=True)
class Series:
    """Values along one axis. A band has two rows, its lower and its upper edge."""

    title: str
    x: Axis
    y: Axis
    xs: Floats
    ys: Floats
    style: Literal["line", "steps", "bars", "band"] = "line"
    doubtful: Flags | None = None
    limits: tuple[float, float] | None = None
    target: float | None = None  # a level to reach, drawn as a dashed line


@dataclass(frozen=True)
class Cells:
    """Colours over two axes. `cells[i, j]` lies at x = i and y = j; `scale.labels`, if any, name its values."""

    title: str
    x: Axis
    y: Axis
    scale: Axis
    cells: Floats
    doubtful: Flags | None = None

    @property
    def has_legend(self) -> bool:
        """Whether each value gets a colour of its own, and not a shade."""
        return self.scale.labels is not None and len(self.scale.labels) <= len(COLOURS)


Chart = Series | Cells


def round_step(least: float) -> float:
    """The smallest of 1, 2 or 5 times a power of ten that is at least `least`."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(factor * power for factor in (1, 2, 5, 10, 20) if factor * power >= least)


def bounds_charts(solution: Solution) -> list[Chart]:
    """The interval, where one serves all states, and its width. Empty while the bounds are infinite."""
    history = np.array([record for record in solution.history if math.isfinite(record.gap)], float)
    if not len(history):
        return []
    iteration, samples, lower, upper, gap = history.T
    xs, name = (samples, "samples") if samples.min() > 0 else (iteration, "iteration")
    x = Axis(name, log=bool(xs[0] > 0 and xs[-1] > 100 * xs[0]), whole=True)
    shown = np.maximum(gap, 1e-3 * solution.tol or np.finfo(float).tiny)  # a log axis has no zero
    width = Series("Width of the interval", x, Axis("gap", log=True), xs, shown, target=solution.tol or None)
    summary = Summary(solution)
    if not summary.has_one_gain:
        return [width]
    # The first bounds can be so wide that they would hide the rest.
    near = gap <= max(50 * gap[-1], np.median(gap), abs(lower[-1] + upper[-1]))
    margin = 0.05 * (upper[near].max() - lower[near].min()) or 0.05 * abs(upper[-1]) or 1.0
    limits = lower[near].min() - margin, upper[near].max() + margin
    y = Axis(summary.amount + summary.unit)
    return [Series("The interval closing", x, y, xs, np.array([lower, upper]), "band", limits=limits), width]


def policy_chart(view: View) -> Chart:
    solution = view.solution
    policy = solution.to_policy()
    used, places = np.unique(policy.numbers, return_inverse=True)
    labels: list[Any] = [solution.actions[number] for number in used.tolist()]
    scale, amounts = Axis("action", labels), places.astype(float)
    if len(used) > 2 and all(isinstance(label, int | float) for label in labels):
        scale, amounts = Axis("action", whole=all(label % 1 == 0 for label in labels)), np.array(labels, float)[places]
    supported = solution.columns.get("supported")
    doubtful = None if supported is None or supported.all() else view.cut(~supported.astype(bool)) == 1
    title = view.titled("Likeliest action in each state" if policy.is_random else "Action in each state")
    if policy.steps is not None and len(view.axes) == 1:
        steps = Axis("step", range(len(amounts)))
        return Cells(title, steps, _axes(view)[0], scale, view.cut(amounts))
    if policy.steps is not None:
        title, amounts = f"{title}, at the first step", amounts[0]
    return _over_states(view, title, scale, view.cut(amounts), "steps", doubtful)


def value_chart(view: View, name: Literal["value", "bias"]) -> Chart:
    summary = Summary(view.solution)
    title = summary.quantity if name == "value" else f"Relative {summary.amount} of starting in each state"
    scale = Axis(summary.amount if name == "value" else f"relative {summary.amount} (bias)")
    entries, title = view.cut(summary.numbers[name]), view.titled(title)
    if (infinite := np.isinf(entries)).any():
        entries, title = np.where(infinite, np.nan, entries), f"{title} (blank where infinite)"
    return _over_states(view, title, scale, entries, "line")


def occupancy_chart(view: View, shares: Floats) -> Chart:
    scale = Axis("share of time", percent=True)
    return _over_states(view, "Where the time is spent in the long run", scale, view.total(shares), "bars")


def _over_states(
    view: View,
    title: str,
    scale: Axis,
    entries: Floats,
    style: Literal["line", "steps", "bars"],
    doubtful: Flags | None = None,
) -> Chart:
    axes = _axes(view)
    if len(axes) == 2:
        return Cells(title, axes[0], axes[1], scale, entries, doubtful)
    return Series(title, axes[0], scale, np.arange(len(entries), dtype=float), entries, style, doubtful)


def _axes(view: View) -> list[Axis]:
    return [Axis(printable(name), view.grid.axes[name]) for name in view.axes]
