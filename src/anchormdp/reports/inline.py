"""A chart as a `<figure>` element for the report."""

import io
import re
import threading
import warnings
from collections.abc import Callable
from html import escape

from matplotlib import style
from matplotlib.figure import Figure

from anchormdp.reports.canvas import Canvas

_WIDTH = 5.8  # inches: narrow, so that the text can still be read at a phone's width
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
    """Return a chart as inline SVG under its caption. The user's Matplotlib settings are neither used nor changed."""
    with _one_at_a_time, style.context(["default", _STYLE]), warnings.catch_warnings():
        # Matplotlib only measures the text, so it need not have every script's glyphs.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(layout="constrained")
        draw(canvas := Canvas(figure.add_subplot(), coarse=True))
        title = escape(canvas.axes.get_title("left"))
        canvas.axes.set_title("", loc="left")  # a caption wraps, where a title would be cut off
        below = sum(legend.get_window_extent().height for legend in figure.legends) / figure.dpi
        figure.set_size_inches(_WIDTH, below + (2.9 if canvas.axes.images else 2.3))
        file = io.StringIO()
        figure.savefig(file, format="svg", dpi=150, metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    # HTML needs no XML prologue or namespaces, and the groups' ids would repeat from one chart to the next.
    opening, drawing = file.getvalue().partition("<svg")[2].split(">", 1)
    drawing = re.sub(r' xmlns(:xlink)?="[^"]*"', "", opening) + ">" + re.sub(r'<g id="[^"]*"', "<g", drawing)
    return f'<figure><figcaption>{title}</figcaption><svg role="img" aria-label="{title}"{drawing}</figure>'
