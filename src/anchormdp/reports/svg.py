"""Charts as inline SVG, so that the report needs no plotting library."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape

import numpy as np
from numpy.typing import ArrayLike

from anchormdp.core.arrays import Floats, Ints
from anchormdp.core.wording import printable
from anchormdp.reports.charts import COLOURS, RAMP, UNSUPPORTED, Axis, Cells, Chart, Series, round_step

_WIDTH, _RIGHT, _TOP, _BELOW = 760, 740, 10, 46
_LETTER = 7  # pixels
_MOST_POINTS = 400
_MOST_MARKS = 80  # points that are still drawn one by one
_MOST_CELLS = 140  # along each axis
_SHADES = 32


@dataclass(frozen=True)
class _Scale:
    """The visible range of an axis, and the pixels of its two ends."""

    axis: Axis
    low: float
    high: float
    start: float
    stop: float

    def __call__(self, values: ArrayLike) -> Floats:
        warp = np.log10 if self.axis.log else np.asarray
        share = (warp(values) - warp(self.low)) / (warp(self.high) - warp(self.low))
        return np.round(self.start + np.clip(share, -50, 50) * (self.stop - self.start), 1)

    def ticks(self) -> dict[float, str]:
        length, stacked = abs(self.stop - self.start), self.stop < self.start
        if self.axis.labels is not None:
            room = int(length / (18 if stacked else _LETTER - 1))
            return {float(at): text for at, text in self.axis.named_ticks(room, stacked=stacked).items()}
        if self.axis.log:
            first, last = math.ceil(math.log10(self.low)), math.floor(math.log10(self.high))
            powers = range(first, last + 1, (last - first) // 7 + 1)
            return {10.0**power: f"{10.0**power:,.0f}" if 0 <= power < 9 else f"{10.0**power:g}" for power in powers}
        step = round_step((self.high - self.low) / 7)
        step = max(step, 1) if self.axis.whole else step
        values = np.arange(math.ceil(self.low / step), math.floor(self.high / step) + 1) * step
        return {value: _number(value, self.axis, digits=12) for value in values.tolist()}


def svg(chart: Chart) -> str:
    """A `<figure>` with its title and key."""
    bottom = 250 if isinstance(chart, Series) else min(max(34 * chart.cells.shape[1], 120), 400)
    x_range, y_range = _ranges(chart)
    y = _Scale(chart.y, *y_range, bottom, _TOP)
    left = 34 + _LETTER * max(map(len, y.ticks().values()), default=0)
    x = _Scale(chart.x, *x_range, left, _RIGHT)
    marks = _series(chart, x, y) if isinstance(chart, Series) else _cells(chart, x, y)
    window = f'x="{left}" y="{_TOP}" width="{_RIGHT - left}" height="{bottom - _TOP}"'
    return (
        f"<figure><figcaption>{escape(chart.title)}</figcaption>"
        f'<svg role="img" aria-label="{escape(chart.title)}" viewBox="0 0 {_WIDTH} {bottom + _BELOW}">'
        f"{''.join(_frame(x, y, ruled=isinstance(chart, Series)))}"
        f'<svg {window} viewBox="{left} {_TOP} {_RIGHT - left} {bottom - _TOP}">{"".join(marks)}</svg></svg>'
        f'<p class="key">{"".join(_key(chart))}</p></figure>'
    )


def _ranges(chart: Chart) -> tuple[tuple[float, float], tuple[float, float]]:
    if isinstance(chart, Cells):
        return (-0.5, chart.cells.shape[0] - 0.5), (-0.5, chart.cells.shape[1] - 0.5)
    heights = np.append(chart.ys, chart.target or [])
    y_range = (0.0, 1.05 * np.nanmax(heights) or 1.0) if chart.style == "bars" else _padded(heights, chart.y, 0.06)
    return _padded(chart.xs, chart.x, 0.015), chart.limits or y_range


def _padded(values: Floats, axis: Axis, share: float) -> tuple[float, float]:
    if axis.labels is not None:
        return -0.5, len(axis.labels) - 0.5
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    if axis.log:
        factor = max(10 ** (share * (math.log10(high) - math.log10(low))), math.sqrt(10.1 * (low / high)))
        return low / factor, high * factor
    margin = max(share * (high - low), 1e-12 * abs(high)) if high > low else 0.5 * abs(high) or 1.0
    return low - margin, high + margin


def _frame(x: _Scale, y: _Scale, *, ruled: bool) -> Iterator[str]:
    for value, text in y.ticks().items():
        yield f'<path class="rule" d="M{x.start - 4} {y(value)}H{x.stop if ruled else x.start}"/>'
        yield f'<text x="{x.start - 8}" y="{y(value) + 4}" text-anchor="end">{escape(text)}</text>'
    for value, text in x.ticks().items():
        yield f'<path class="axis" d="M{x(value)} {y.start}v4"/>'
        yield f'<text x="{x(value)}" y="{y.start + 18}">{escape(text)}</text>'
    yield f'<path class="axis" d="M{x.start} {y.start}H{x.stop}"/>'
    yield f'<text class="name" x="{(x.start + x.stop) / 2}" y="{y.start + 40}">{escape(x.axis.name)}</text>'
    middle = (y.start + y.stop) / 2
    yield f'<text class="name" transform="rotate(-90)" x="{-middle}" y="14">{escape(y.axis.name)}</text>'


def _series(chart: Series, x: _Scale, y: _Scale) -> Iterator[str]:
    rows = np.atleast_2d(chart.ys)
    kept = _thinned(rows[0])
    xs, lines, few = x(chart.xs[kept]), y(rows[:, kept]), len(kept) <= _MOST_MARKS
    if chart.style == "bars" and few:
        width = min(0.8 * (x(1) - x(0)), 90)
        bars = "".join(f"M{a} {y.start}V{b}" for a, b in zip(xs, lines[0], strict=True))
        yield f'<path stroke="{COLOURS[0]}" stroke-width="{width:.1f}" d="{bars}"/>'
        return
    if chart.style in ("band", "bars"):
        back = lines[1] if chart.style == "band" else np.full(len(xs), y.start)
        yield f'<polygon class="area" points="{_points(xs, lines[0])} {_points(xs[::-1], back[::-1])}"/>'
    for line in lines:
        corners = (xs, line)
        if chart.style == "steps":
            corners = np.r_[xs[:1], np.repeat((xs[1:] + xs[:-1]) / 2, 2), xs[-1:]], np.repeat(line, 2)
        yield f'<polyline class="line" points="{_points(*corners)}"/>'
        yield _dots(xs, line, "dot", 3) if few else ""
    if chart.doubtful is not None:
        yield _dots(xs[chart.doubtful[kept]], lines[0][chart.doubtful[kept]], "doubt", 4 if few else 2)
    if chart.target:
        yield f'<path class="target" d="M{x.start} {y(chart.target)}H{x.stop}"/>'


def _thinned(heights: Floats) -> Ints:
    """The points to draw: of a long series, the lowest and the highest of each stretch."""
    present = np.flatnonzero(np.isfinite(heights))
    if len(present) <= 2 * _MOST_POINTS:
        return present
    stretches = np.array_split(present, _MOST_POINTS)
    extremes = [part[[heights[part].argmin(), heights[part].argmax()]] for part in stretches]
    return np.unique(np.concatenate([*extremes, present[[0, -1]]]))


def _cells(chart: Cells, x: _Scale, y: _Scale) -> Iterator[str]:
    columns, rows = (np.append(np.arange(0, size, size // _MOST_CELLS + 1), size) for size in chart.cells.shape)
    corners = np.ix_(columns[:-1], rows[:-1])
    cells = chart.cells[corners]
    if chart.scale.percent:  # a peak must not fall between the cells that are kept
        cells = np.fmax.reduceat(np.fmax.reduceat(chart.cells, columns[:-1]), rows[:-1], axis=1)
    palette: list[str] = list(COLOURS)
    if not chart.has_legend:
        low, high = np.nanmin(chart.cells), np.nanmax(chart.cells)
        palette, cells = _shades(), np.round((cells - low) / (high - low or 1) * (_SHADES - 1))
    xs, ys = x(columns - 0.5), y(rows - 0.5)
    for shade in np.unique(cells[~np.isnan(cells)]).astype(int):
        column, edge = np.nonzero(np.diff(cells == shade, axis=1, prepend=False, append=False))
        runs = zip(column[::2], edge[::2], edge[1::2], strict=True)
        boxes = "".join(f"M{xs[i]} {ys[j]}H{xs[i + 1]}V{ys[k]}H{xs[i]}z" for i, j, k in runs)
        yield f'<path fill="{palette[shade]}" shape-rendering="crispEdges" d="{boxes}"/>'
    if max(cells.shape) <= 40:
        grid = [f"M{a} {y.start}V{y.stop}" for a in xs] + [f"M{x.start} {b}H{x.stop}" for b in ys]
        yield f'<path class="seam" d="{"".join(grid)}"/>'
    if chart.doubtful is not None:
        column, row = np.nonzero(chart.doubtful[corners])
        yield _dots(x(columns[column]), y(rows[row]), "doubt", min(3, 70 / max(cells.shape)))


def _shades() -> list[str]:
    stops = np.array([list(bytes.fromhex(colour[1:])) for colour in RAMP])
    places = np.linspace(0, len(RAMP) - 1, _SHADES)
    mixed = np.transpose([np.interp(places, range(len(RAMP)), channel) for channel in stops.T])
    return ["#" + colour.astype(np.uint8).tobytes().hex() for colour in mixed]


def _key(chart: Chart) -> Iterator[str]:
    if isinstance(chart, Cells) and chart.has_legend:
        for colour, label in zip(COLOURS, chart.scale.labels or (), strict=False):
            yield f'<span><i style="background:{colour}"></i>{escape(printable(label, 40))}</span>'
    elif isinstance(chart, Cells):
        low, high = (escape(_number(end(chart.cells), chart.scale, digits=4)) for end in (np.nanmin, np.nanmax))
        ramp = f'<i class="ramp" style="background:linear-gradient(90deg,{",".join(RAMP)})"></i>'
        yield f"<span>{escape(chart.scale.name)}: {low}{ramp}{high}</span>"
    elif chart.target:
        yield '<span><i class="dashes"></i>the accuracy asked for</span>'
    if chart.doubtful is not None:
        yield f'<span><i class="ring"></i>{UNSUPPORTED}</span>'


def _number(value: float, axis: Axis, digits: int) -> str:
    if axis.labels is not None:
        return printable(axis.labels[int(value)], 30)
    if axis.percent:
        return f"{round(100 * value, 6):.3g}%"
    return f"{float(f'{value:.{digits}g}'):,.12g}"


def _points(xs: Floats, ys: Floats) -> str:
    return " ".join(f"{a:.1f},{b:.1f}" for a, b in zip(xs, ys, strict=True))


def _dots(xs: Floats, ys: Floats, style: str, radius: float) -> str:
    circles = "".join(f'<circle cx="{a}" cy="{b}" r="{radius:.1f}"/>' for a, b in zip(xs, ys, strict=True))
    return f'<g class="{style}">{circles}</g>'
