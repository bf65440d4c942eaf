"""A chart as a `<figure>` element for the report."""

import io
import re
import threading
import warnings
from collections.abc import Callable, Mapping
from html import escape

import numpy as np
from matplotlib import style
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from anchormdp.reports.canvas import Canvas

_WIDTH = 3.7  # inches. Scaled to a phone's 350 pixels, the text is still 11 pixels high
_CELL = 0.2  # inches, of a map that has numbers in its cells
_PIXELS_PER_INCH = 96
_FIGURE = "<figure><figcaption>{}</figcaption>{}</figure>"
_STYLE = {
    "svg.fonttype": "none",  # text stays text, in the browser's fonts
    "svg.hashsalt": "anchormdp",  # the same result gives the same page
    "font.size": 8.5,
    "font.sans-serif": ["DejaVu Sans"],
    "axes.edgecolor": "#9aa7b5",
    **dict.fromkeys(["axes.labelcolor", "text.color"], "#1b2733"),
    **dict.fromkeys(["xtick.color", "ytick.color"], "#5a6878"),
}
_one_at_a_time = threading.Lock()  # Matplotlib's settings are global, so overlapping threads would not restore them


def inline_figure(draw: Callable[[Canvas], None]) -> str:
    """Return a chart as inline SVG under its caption."""
    return _FIGURE.format(*_drawn(draw, _WIDTH))


def inline_panels(title: str, draws: Mapping[str, Callable[[Canvas], None]], columns: int) -> str:
    """Return small maps of this many columns under one caption, each with its name. They wrap to fit the page."""
    width = min(max(0.6 + _CELL * columns, 1.7), _WIDTH)
    panels = "".join(_FIGURE.format(escape(name), _drawn(draw, width)[1]) for name, draw in draws.items())
    least = f"--least: {width * _PIXELS_PER_INCH:.0f}px"
    return f'<h3>{escape(title)}</h3><div class="panels" style="{least}">{panels}</div>'


def _drawn(draw: Callable[[Canvas], None], width: float) -> tuple[str, str]:
    """Return a chart's title and its SVG, as HTML. The user's Matplotlib settings are neither used nor changed."""
    with _one_at_a_time, style.context(["default", _STYLE]), warnings.catch_warnings():
        # Matplotlib only measures the text, so it need not have every script's glyphs.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(layout="constrained")
        draw(canvas := Canvas(figure.add_subplot(), coarse=True, width=width))
        title = escape(canvas.axes.get_title("left"))
        canvas.axes.set_title("", loc="left")  # a caption wraps, where a title would be cut off
        below = sum(legend.get_window_extent().height for legend in figure.legends) / figure.dpi
        height = 2.4 if canvas.axes.images else 2.0
        if canvas.axes.texts:  # a map with numbers in its cells
            height = 0.6 + _CELL * max(float(np.ptp(canvas.axes.get_ylim())), 3)
        figure.set_size_inches(width, below + height)
        FigureCanvasSVG(figure).figure.set_dpi(72)  # so that text is measured as SVG sets it, in points
        ConstrainedLayoutEngine().execute(figure)
        figure.set_layout_engine(None)  # or saving would lay it out again, in a whole drawing that it throws away
        file = io.StringIO()
        figure.savefig(file, format="svg", dpi=150, metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    # HTML needs no XML prologue or namespaces, and the groups' ids would repeat from one chart to the next.
    opening, drawing = file.getvalue().partition("<svg")[2].split(">", 1)
    drawing = re.sub(r' xmlns(:xlink)?="[^"]*"', "", opening) + ">" + re.sub(r'<g id="[^"]*"', "<g", drawing)
    return title, f'<svg role="img" aria-label="{title}"{drawing}'
