"""Lines and heat maps on Matplotlib axes, in one style. Users' text is never read as mathematics."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from matplotlib import axis, ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, ListedColormap
from matplotlib.image import AxesImage
from matplotlib.patches import Patch

from anchormdp.core.arrays import Flags, Floats, Ints
from anchormdp.core.wording import printable

# Told apart with any common colour blindness: Okabe and Ito's set, then three of Paul Tol's.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#332288", "#999933", "#882255")
_SHADES = LinearSegmentedColormap.from_list("anchormdp", ["#eef4fa", "#b5d4e9", "#5fa8d3", "#1f6fb2", "#12305f"])
_LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
_LETTERS_PER_INCH = 12
_MARGIN = 0.6  # inches beside a map, for its scale
_CELL_FONT = 8
_MOST_NUMBERED_ROWS = 24
_LONGEST_LABEL = 22
_MOST_MARKS = 80  # points that are still drawn one by one
_COARSE_STRETCHES = 400
_COARSE_CELLS = 160  # along each axis

Style = Literal["line", "steps", "bars"]


@dataclass(frozen=True)
class Scale:
    """What an axis or a colour measures: a number or, with `labels`, a position 0, 1, ... among them."""

    name: str
    labels: Sequence[Hashable] | None = None
    kind: Literal["real", "whole", "percent", "log"] = "real"
    limits: tuple[float, float] | None = None  # of the colours, where several maps share them

    def texts(self, cells: Floats) -> list[str]:
        """Return a short text for each of these cells of a map."""
        if self.labels is not None:
            return [printable(self.labels[int(cell)]) for cell in cells]
        if self.kind == "percent":
            return [f"{100 * cell:.0f}" if cell >= 0.005 else "·" * int(cell > 0) for cell in cells]
        span = float(np.ptp(cells)) or float(abs(cells).max())
        decimals = max(math.ceil(1 - math.log10(span)), 0) if span and (cells % 1).any() else 0
        return [f"{round(cell, decimals) + 0:.{decimals}f}" for cell in cells.tolist()]

    def apply(self, side: axis.Axis, letters: int = 70) -> None:
        """Set the name and the ticks of one axis, along which this many letters fit."""
        side.set_label_text(printable(self.name, 40), **_LITERAL)
        if self.labels is not None:
            size = len(self.labels)
            widest = max(len(printable(label, _LONGEST_LABEL)) for label in self.labels[:: size // 50 + 1])
            most = min(max(letters // (widest + 2), 1), 12) if isinstance(side, axis.XAxis) else 12
            rounded = ticker.MaxNLocator(most, steps=[1, 2, 5, 10], integer=True).tick_values(0, max(size, 2))
            places = [int(place) for place in rounded if 0 <= place < size]
            side.set_ticks(places, [printable(self.labels[place], _LONGEST_LABEL) for place in places], **_LITERAL)
        elif self.kind == "log":
            side.set_major_formatter(lambda number, _: f"{number:,.0f}" if 1 <= number < 1e7 else f"{number:g}")
            side.set_minor_locator(ticker.NullLocator())
        else:
            most = min(letters // 8, 7) if isinstance(side, axis.XAxis) else 7
            side.set_major_locator(ticker.MaxNLocator(most, steps=[1, 2, 5, 10], integer=self.kind == "whole"))
            factor, unit = (100, "%") if self.kind == "percent" else (1, "")
            side.set_major_formatter(lambda number, _: f"{factor * number:,.12g}{unit}")


@dataclass(frozen=True)
class Canvas:
    """One chart's axes. If `coarse`, long series and large maps are thinned to what a page can show."""

    axes: Axes
    coarse: bool = False
    width: float = 5.8  # inches

    @property
    def letters(self) -> int:
        """The number of letters that fit across the chart."""
        return int(_LETTERS_PER_INCH * self.width)

    def line(self, xs: Floats, ys: Floats, style: Style = "line", doubtful: Flags | None = None) -> None:
        """Draw a series, with a ring on each `doubtful` point. Two rows of `ys` are the edges of a band."""
        kept = _extremes(np.atleast_2d(ys)[0]) if self.coarse and len(xs) > 2 * _COARSE_STRETCHES else slice(None)
        xs, ys, colour, few = xs[kept], ys[..., kept], COLOURS[0], len(xs) <= _MOST_MARKS
        self.axes.grid(axis="y", color="#e3e8ee")
        if style == "bars" and few:
            self.axes.bar(xs, ys, color=colour)
            return
        steps = "steps-mid" if style == "steps" else "default"
        self.axes.plot(xs, ys.T, color=colour, drawstyle=steps, marker="o" if few else "", markersize=3.5)
        if style == "bars" or ys.ndim == 2:
            self.axes.fill_between(xs, *np.atleast_2d(ys), color=colour, alpha=0.15, linewidth=0)
        if doubtful is not None:
            self.legend([self._rings(xs[doubtful[kept]], ys[doubtful[kept]], 5 if few else 3)])

    def heat_map(self, cells: Floats, scale: Scale, doubtful: Flags | None = None) -> None:
        """Draw `cells[i, j]` at x = i and y = j, as a colour and, if it fits, a number. Ring `doubtful` cells."""
        width, height = cells.shape
        across, up = (math.ceil(size / _COARSE_CELLS) if self.coarse else 1 for size in cells.shape)
        shown = cells[::across, ::up]
        if scale.kind == "percent":  # a peak must not fall between the cells that are kept
            shown = np.fmax.reduceat(np.fmax.reduceat(cells, range(0, width, across)), range(0, height, up), axis=1)
        extent, blending = (-0.5, width - 0.5, -0.5, height - 0.5), "none" if self.coarse else "nearest"
        image = self.axes.imshow(shown.T, _SHADES, origin="lower", aspect="auto", interpolation=blending, extent=extent)
        keys: list[Artist] = []
        if scale.labels is not None and len(scale.labels) <= len(COLOURS):
            image.set(cmap=ListedColormap(COLOURS), clim=(-0.5, len(COLOURS) - 0.5))
            keys += [Patch(color=COLOURS[i], label=printable(label, 32)) for i, label in enumerate(scale.labels)]
        else:
            image.set_clim(*(scale.limits or (np.fmin.reduce(cells, axis=None), np.fmax.reduce(cells, axis=None))))
        numbered = self._number(image, cells, scale)
        if not keys and not (numbered and self.coarse):
            bar = self.axes.figure.colorbar(image, pad=0.02)
            bar.ax.set_frame_on(False)
            scale.apply(bar.ax.yaxis)
        if max(width, height) <= 40:
            self.axes.vlines(np.arange(1, width) - 0.5, *extent[2:], color="white", alpha=0.55, linewidth=0.6)
            self.axes.hlines(np.arange(1, height) - 0.5, *extent[:2], color="white", alpha=0.55, linewidth=0.6)
        if doubtful is not None:
            columns, rows = np.nonzero(doubtful[::across, ::up])
            corner = 0.33 * numbered  # clear of the number
            size = np.clip(100 / max(shown.shape), 1.5, 4)
            keys.append(self._rings(columns * across + corner, rows * up + corner, size))
        if keys:
            self.legend(keys)

    def legend(self, keys: Sequence[Artist]) -> None:
        """Add a legend below the chart."""
        names = [str(key.get_label()) for key in keys]
        columns = max(self.letters // (max(map(len, names)) + 4), 1)
        legend = self.axes.figure.legend(keys, names, loc="outside lower center", ncols=columns, frameon=False)
        for text in legend.get_texts():
            text.set(**_LITERAL)

    def frame(self, title: str, x: Scale, y: Scale) -> None:
        """Add the title and both scales."""
        self.axes.set_title(title, loc="left", **_LITERAL)
        if x.kind == "log":
            self.axes.set_xscale("log")
        if y.kind == "log":
            self.axes.set_yscale("log")
        x.apply(self.axes.xaxis, self.letters)
        y.apply(self.axes.yaxis)
        self.axes.spines[["top", "right"]].set_visible(False)
        self.axes.set_axisbelow(True)

    def _number(self, image: AxesImage, cells: Floats, scale: Scale) -> bool:
        """Write each cell's number in it, if they all fit. Return whether they do."""
        room = _LETTERS_PER_INCH * (self.width - _MARGIN * (1 if self.coarse else 2.5)) / len(cells) * 1.15 - 0.4
        if room < 1 or cells.shape[1] > _MOST_NUMBERED_ROWS or not len(places := np.argwhere(np.isfinite(cells))):
            return False
        entries = cells[tuple(places.T)]
        if max(map(len, texts := scale.texts(entries))) > min(room, 12):
            return False
        lightness = np.asarray(image.to_rgba(entries))[:, :3] @ [0.3, 0.59, 0.11]
        for (x, y), text, light in zip(places.tolist(), texts, lightness.tolist(), strict=True):
            style: dict[str, Any] = {"color": "#1b2733" if light > 0.5 else "white", "fontsize": _CELL_FONT}
            self.axes.text(x, y, text, ha="center", va="center_baseline", in_layout=False, **style, **_LITERAL)
        return True

    def _rings(self, xs: np.ndarray, ys: np.ndarray, size: float) -> Artist:
        (rings,) = self.axes.plot(xs, ys, "o", color=COLOURS[5], mfc="white", markersize=size, mew=size / 6)
        rings.set(label="too few samples to be sure", rasterized=len(xs) > 5 * _MOST_MARKS)
        return rings


def _extremes(heights: Floats) -> Ints:
    """Return the positions of the two ends of a series, and of the lowest and highest point of each stretch."""
    low, high = np.nan_to_num(heights, nan=np.inf), np.nan_to_num(heights, nan=-np.inf)
    stretches = np.array_split(np.arange(len(heights)), _COARSE_STRETCHES)
    return np.unique([[0, len(heights) - 1], *(part[[low[part].argmin(), high[part].argmax()]] for part in stretches)])
