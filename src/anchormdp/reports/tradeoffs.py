"""The chart of a trade-off."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from anchormdp.core.solution import Solution
from anchormdp.core.wording import printable
from anchormdp.presentation.limits import origin
from anchormdp.presentation.measures import objective_words
from anchormdp.presentation.summary import Summary
from anchormdp.presentation.tradeoffs import Level
from anchormdp.reports.canvas import COLOURS, Canvas, Scale

_BAND_POINTS = 400


def tradeoff_figure(solutions: Sequence[Solution]) -> Figure:
    """Return the best objective against the last limit, with the band in which it lies between the levels."""
    from matplotlib import pyplot

    first, summary = solutions[0], Summary(solutions[0])
    varied, sign = first.limits[-1], first.criterion.sign
    limit, value, lower, upper, _, _, price, _ = np.array(sorted(map(Level.of, solutions))).T
    figure = pyplot.figure(figsize=(7, 4.4), layout="constrained")
    canvas = Canvas(figure.add_subplot())
    canvas.line(limit, value)
    # Mixing two policies reaches their chord, and each price gives a tangent that no policy passes.
    xs = np.union1d(np.linspace(limit[0], limit[-1], _BAND_POINTS), limit)
    tangents = (upper if sign > 0 else -lower) + price * varied.sign * (xs[:, None] - limit)
    chords, bound = np.interp(xs, limit, value), sign * tangents.min(1)
    canvas.axes.fill_between(xs, chords, bound, color=COLOURS[0], alpha=0.15, linewidth=0)
    objective = objective_words(first) or summary.amount
    canvas.frame(
        f"The best {printable(objective, 30)} at each limit, {origin(first)}",
        Scale(f"{varied.measure}{summary.unit}, {varied.side}"),
        Scale(objective + summary.unit),
    )
    return figure
