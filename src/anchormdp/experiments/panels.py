"""An experiment's results as panels of rows, which are written as a picture and as a table."""

from __future__ import annotations

import csv
import io
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from anchormdp.core.files import atomic_write

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Row = dict[str, Any]

_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9", "#7f7f7f")  # safe for colour blindness
_DASHES = ("-", (0, (5, 1.5)), (0, (1.5, 1.5)))
_MARKERS = "osD^v"


@dataclass(frozen=True, kw_only=True)
class Panel:
    """Column `y` against column `x` on logarithmic axes, with a line for each "method" in the rows.

    A line is the median over seeds, in a band from the least to the greatest. A row with "converged" false is left
    out, and a cross ends a line whose "status" is "diverged".
    """

    title: str
    rows: list[Row]
    x: str
    y: str
    labels: tuple[str, str]
    fitted: bool = False  # whether to fit a slope to each line
    floor: float = 0.0  # smaller values are drawn here
    reference: str = ""  # a line that is no method, drawn in black

    def lines(self) -> Iterator[tuple[str, Mapping[float, list[float]]]]:
        found: dict[str, dict[float, list[float]]] = defaultdict(lambda: defaultdict(list))
        for row in self.rows:
            if row.get("converged", True):
                found[row["method"]][row[self.x]].append(max(row[self.y], self.floor))
        yield from found.items()

    def slopes(self) -> dict[str, float]:
        """By least squares on the logarithms of the medians."""
        return {
            method: float(np.polyfit(np.log(list(line)), np.log([np.median(y) for y in line.values()]), 1)[0])
            for method, line in self.lines()
            if self.fitted and len(line) > 1
        }


def write_table(path: Path, panels: Sequence[Panel]) -> Path:
    rows = []
    for panel in panels:
        slopes = panel.slopes()
        rows += [row | ({"slope": slopes.get(row["method"])} if panel.fitted else {}) for row in panel.rows]
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(name for row in rows for name in row)), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    with atomic_write(path) as file:
        file.write(text.getvalue().encode())
    return path


def write_picture(path: Path, title: str, panels: Sequence[Panel]) -> Path:
    across = 2 if len(panels) == 4 else len(panels)
    down = len(panels) // across
    from matplotlib.figure import Figure

    figure = Figure((max(4.8 * across, 7), 3.6 * down + 0.9), layout="constrained")
    figure.suptitle(title, fontweight="bold")
    methods = list(dict.fromkeys(row["method"] for panel in panels for row in panel.rows))
    share: Literal["row", "none"] = "row" if len({panel.y for panel in panels}) == 1 else "none"
    for axes, panel in zip(figure.subplots(down, across, squeeze=False, sharey=share).flat, panels, strict=True):
        _draw(axes, panel, methods)
        if any(other.fitted for other in panels) and axes.lines:
            axes.legend(frameon=False)
    if not any(panel.fitted for panel in panels):
        lines = {str(line.get_label()): line for axes in figure.axes for line in axes.lines}
        lines = dict(sorted(lines.items(), key=lambda entry: entry[0] not in methods))
        figure.legend(lines.values(), lines, loc="outside lower center", ncols=2 * across + 1, frameon=False)
    with atomic_write(path) as file:
        figure.savefig(file, format="png", dpi=150)
    return path


def _draw(axes: Axes, panel: Panel, methods: list[str]) -> None:
    slopes = panel.slopes()
    for method, line in panel.lines():
        number, x = methods.index(method), list(line)
        least, middle, most = np.array([np.quantile(y, [0, 0.5, 1]) for y in line.values()]).T
        colour = "black" if method == panel.reference else _COLOURS[number % len(_COLOURS)]
        label = f"{method}: slope {slopes[method]:.2f}" if method in slopes else method
        marker = _MARKERS[number % len(_MARKERS)] if panel.fitted else None
        axes.plot(x, middle, color=colour, label=label, marker=marker, linestyle=_DASHES[number % len(_DASHES)])
        axes.fill_between(x, least, most, color=colour, alpha=0.12, linewidth=0)
        if any(row["method"] == method and row.get("status") == "diverged" for row in panel.rows):
            axes.plot(x[-1], middle[-1], "x", color="black", label="diverged", zorder=3)
    axes.set(title=panel.title, xlabel=panel.labels[0], ylabel=panel.labels[1], xscale="log", yscale="log")
    if panel.fitted:
        ticks = sorted({row[panel.x] for row in panel.rows})
        axes.set_xticks(ticks, [f"{tick:.3g}" for tick in ticks])
        axes.set_xticks([], minor=True)
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
