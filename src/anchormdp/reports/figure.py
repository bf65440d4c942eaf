"""Charts as Matplotlib figures."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from anchormdp.analysis.matching import on_model
from anchormdp.core.errors import ModelError, did_you_mean
from anchormdp.core.extras import require
from anchormdp.core.solution import Solution
from anchormdp.core.wording import printable
from anchormdp.reports import charts
from anchormdp.reports.charts import COLOURS, RAMP, UNSUPPORTED, Axis, Cells, Chart, Series
from anchormdp.reports.findings import time_shares
from anchormdp.reports.view import View

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from anchormdp.learning.sources.simulator import Simulator
    from anchormdp.model.mdp import MDP

_KINDS = ("policy", "value", "bias", "occupancy", "bounds")
_MOST_MARKS = 80  # points that are still drawn one by one


def plot(
    solution: Solution,
    kind: Literal["policy", "value", "bias", "occupancy", "bounds"] = "policy",
    *,
    model: MDP | Simulator | None = None,
    axes: Sequence[str] | None = None,
    at: Mapping[str, Any] | None = None,
) -> Figure:
    """Draw a solution over one or two parts of its states, or its bounds over the run.

    `axes` names the parts to draw over, and `at` fixes others, as in `at={"age": 3}`. The occupancy of a known
    model needs `model`. If the solution's bounds fail on it, what its policy achieves there is drawn.
    """
    solution = on_model(solution, model)
    pyplot = require("matplotlib.pyplot", "plot")
    chosen = _charts(solution, kind, model, axes, at)
    figure, panels = pyplot.subplots(1, len(chosen), figsize=(3 + 4 * len(chosen), 4.4), layout="constrained")
    for panel, chart in zip(np.atleast_1d(panels), chosen, strict=True):
        if isinstance(chart, Series):
            _draw_series(panel, chart)
        else:
            _draw_cells(panel, chart)
        panel.set_title(chart.title, loc="left", parse_math=False)
        _dress(panel.xaxis, chart.x, room=75)
        _dress(panel.yaxis, chart.y, room=16, stacked=True)
        panel.spines[["top", "right"]].set_visible(False)
    return figure


def _charts(
    solution: Solution,
    kind: str,
    model: MDP | Simulator | None,
    axes: Sequence[str] | None,
    at: Mapping[str, Any] | None,
) -> list[Chart]:
    if kind not in _KINDS:
        raise ModelError(f"kind is {kind!r}. It must be one of {', '.join(_KINDS)}.{did_you_mean(kind, _KINDS)}")
    if kind == "bounds":
        if not (found := charts.bounds_charts(solution)):
            raise ModelError("The run ended before it had finite bounds, so there is nothing to draw.")
        return found
    solution.to_policy()  # refuses an unfinished plan
    shares = time_shares(solution, model)
    view = View.of(solution, shares, axes, at)
    if kind == "policy":
        return [charts.policy_chart(view)]
    if kind == "occupancy":
        if shares is None:
            raise ModelError("The long-run occupancy needs model=, and a policy that is the same at every step.")
        return [charts.occupancy_chart(view, shares)]
    if kind == "bias" and solution.bias is None:
        raise ModelError("This solution has no bias, which belongs to the average criterion. Draw kind='value'.")
    return [charts.value_chart(view, "bias" if kind == "bias" else "value")]


def _draw_series(panel: Axes, chart: Series) -> None:
    xs, ys, colour, few = chart.xs, chart.ys, COLOURS[0], len(chart.xs) <= _MOST_MARKS
    if chart.style == "bars" and few:
        panel.bar(xs, ys, color=colour)
    elif chart.style == "bars":
        panel.plot(xs, ys, color=colour)
        panel.set_ylim(bottom=0)
    else:
        steps = "steps-mid" if chart.style == "steps" else "default"
        panel.plot(xs, ys.T, color=colour, drawstyle=steps, marker="o" if few else "", markersize=4)
    if chart.style == "band":
        panel.fill_between(xs, ys[0], ys[1], color=colour, alpha=0.15, linewidth=0)
    if chart.limits:
        panel.set_ylim(chart.limits)
    if chart.doubtful is not None:
        panel.plot(xs[chart.doubtful], ys[chart.doubtful], "o", color=COLOURS[5], mfc="white", label=UNSUPPORTED)
    if chart.target:
        panel.axhline(chart.target, color="0.4", linestyle="--", linewidth=1, label="tol")
    if chart.target or chart.doubtful is not None:
        panel.legend(frameon=False)
    panel.set(xscale="log" if chart.x.log else "linear", axisbelow=True)
    if chart.y.log:
        panel.set_yscale("log")
    panel.grid(axis="y", color="0.92")


def _draw_cells(panel: Axes, chart: Cells) -> None:
    from matplotlib.colors import LinearSegmentedColormap, ListedColormap
    from matplotlib.lines import Line2D
    from matplotlib.patches import Patch

    figure: Any = panel.figure
    handles: list[Any] = []
    image = panel.imshow(chart.cells.T, origin="lower", aspect="auto", interpolation="nearest")
    if chart.has_legend:
        labels = chart.scale.labels or ()
        image.set(cmap=ListedColormap(COLOURS), clim=(-0.5, len(COLOURS) - 0.5))
        handles = [
            Patch(color=colour, label=printable(label, 30)) for colour, label in zip(COLOURS, labels, strict=False)
        ]
    else:
        image.set_cmap(LinearSegmentedColormap.from_list("anchormdp", RAMP))
        _dress(figure.colorbar(image).ax.yaxis, chart.scale, room=12, stacked=True)
    if chart.doubtful is not None:
        panel.plot(*np.nonzero(chart.doubtful), "o", color="0.2", mfc="white", markersize=3, markeredgewidth=0.5)
        handles.append(Line2D([], [], marker="o", linestyle="", color="0.2", mfc="white", label=UNSUPPORTED))
    if handles:
        names = [handle.get_label() for handle in handles]
        legend = figure.legend(handles, names, loc="outside lower center", ncols=4, frameon=False)
        for text in legend.get_texts():
            text.set_parse_math(False)


def _dress(side: Any, axis: Axis, room: int, *, stacked: bool = False) -> None:
    from matplotlib.ticker import MaxNLocator, PercentFormatter

    side.set_label_text(axis.name, parse_math=False)
    if axis.labels is not None:
        ticks = axis.named_ticks(room, stacked=stacked)
        side.set_ticks(list(ticks), list(ticks.values()), parse_math=False)
    elif axis.percent:
        side.set_major_formatter(PercentFormatter(1))
    elif not axis.log:
        side.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=axis.whole))
