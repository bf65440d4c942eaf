"""The charts of a solution, which `plot` and `report` share."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from anchormdp.core.arrays import Flags, Floats
from anchormdp.core.solution import Record, Solution
from anchormdp.presentation.summary import Summary
from anchormdp.reports.canvas import Canvas, Scale, Style
from anchormdp.reports.view import View


def policy_title(solution: Solution) -> str:
    policy = solution.to_policy()
    title = "Likeliest action in each state" if policy.is_random else "Action in each state"
    return title if policy.steps is None else f"{title}, at the first step"


def draw_policy(canvas: Canvas, view: View, beside: Mapping[Hashable, View] | None = None) -> None:
    """Draw each state's action; for a plan over a line of states, at every step. Views `beside` it share colours."""
    solution = view.solution
    policy = solution.to_policy()
    by_step = policy.steps is not None and len(view.axes) == 1
    numbers = policy.numbers if by_step else policy.at(0).numbers
    shown = np.array([panel.cut(numbers) for panel in (beside.values() if beside else [view])])
    used = np.unique(shown[~np.isnan(shown)]).astype(int)
    used = used if len(used) else np.unique(numbers)
    labels: list[Any] = [solution.actions[number] for number in used.tolist()]
    scale, amounts = Scale("action", labels), np.arange(len(used), dtype=float)
    if len(used) > 2 and all(isinstance(label, int | float) for label in labels):
        scale = Scale("action", kind="whole" if all(label % 1 == 0 for label in labels) else "real")
        amounts = np.array(labels, float)
    scale = replace(scale, limits=(amounts.min(), amounts.max()))
    entries = view.cut(amounts[np.searchsorted(used[:-1], numbers)])
    supported = solution.columns.get("supported")
    doubtful = None if supported is None or supported.all() else view.cut(~supported.astype(bool)) == 1
    if by_step:
        canvas.heat_map(entries, scale)
        title = policy_title(solution).removesuffix(", at the first step")
        canvas.frame(view.titled(title), Scale("step", kind="whole"), *_scales(view))
    else:
        _over_states(canvas, view, view.titled(policy_title(solution)), scale, entries, "steps", doubtful)


def draw_values(canvas: Canvas, view: View, name: Literal["value", "bias"], unit: str = "") -> None:
    """Draw each state's value or bias."""
    summary = Summary(view.solution)
    title = summary.quantity if name == "value" else f"Relative {summary.amount} of starting in each state"
    scale = Scale(summary.amount if name == "value" else f"relative {summary.amount} (bias)")
    title += f", in{unit}" if unit else ""
    entries, title = view.cut(summary.numbers[name]), view.titled(title)
    if (infinite := np.isinf(entries)).any():
        entries, title = np.where(infinite, np.nan, entries), f"{title} (blank where infinite)"
    _over_states(canvas, view, title, scale, entries, "line")


def draw_occupancy(canvas: Canvas, view: View, shares: Floats) -> None:
    """Draw the long-run share of time, summed over the parts of the state that are not shown."""
    scale = Scale("share of time", kind="percent")
    title = "Where the time is spent in the long run" + " (percent)" * (len(view.axes) == 2)
    _over_states(canvas, view, title, scale, view.total(shares), "bars")


def bounded_records(solution: Solution) -> list[Record]:
    """Return the records of the run that have finite bounds. `draw_gap` and `draw_interval` need at least one."""
    return [record for record in solution.history if math.isfinite(record.gap)]


def draw_gap(canvas: Canvas, solution: Solution) -> None:
    """Draw the widest interval's width over the run."""
    x, xs, (_, _, gap) = _history(solution)
    gap = np.maximum(gap, 1e-3 * solution.tol or np.finfo(float).tiny)  # a log axis has no zero
    canvas.line(xs, gap)
    if solution.tol:
        canvas.legend([canvas.axes.axhline(solution.tol, color="0.4", ls="--", lw=1, label="the accuracy asked for")])
    canvas.frame("Width of the interval", x, Scale("gap", kind="log"))
    heights = np.append(gap, solution.tol or [])
    canvas.axes.set_ylim(heights.min() / 4, heights.max() * 4)  # so that a power of ten is in view


def draw_interval(canvas: Canvas, solution: Solution) -> None:
    """Draw the bounds over the run, where one interval serves all states."""
    x, xs, (lower, upper, gap) = _history(solution)
    summary = Summary(solution)
    canvas.line(xs, np.array([lower, upper]))
    canvas.frame("The interval closing", x, Scale(summary.amount + summary.unit))
    # The first bounds can be so wide that they would hide the rest.
    near = gap <= max(50 * gap[-1], np.median(gap), abs(lower[-1] + upper[-1]))
    margin = 0.05 * (upper[near].max() - lower[near].min()) or 0.05 * abs(upper[-1]) or 1.0
    canvas.axes.set_ylim(lower[near].min() - margin, upper[near].max() + margin)


def _history(solution: Solution) -> tuple[Scale, Floats, Floats]:
    """Return the scale of the work done, the work at each record with finite bounds, and its lower, upper and gap."""
    history = np.array(bounded_records(solution), float).T
    xs, name = (history[1], "samples") if history[1].min() > 0 else (history[0], "iteration")
    return Scale(name, kind="log" if 0 < 100 * xs[0] < xs[-1] else "whole"), xs, history[2:]


def _over_states(
    canvas: Canvas, view: View, title: str, scale: Scale, entries: Floats, style: Style, doubtful: Flags | None = None
) -> None:
    if len(view.axes) == 2:
        canvas.heat_map(entries, scale, doubtful)
    else:
        canvas.line(np.arange(len(entries), dtype=float), entries, style, doubtful)
    canvas.frame(title, *[*_scales(view), scale][:2])


def _scales(view: View) -> list[Scale]:
    return [Scale(name, view.grid.axes[name]) for name in view.axes]
