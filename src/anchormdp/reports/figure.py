"""`plot`: a chart of a solution, as a Matplotlib figure."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Literal, get_args

from matplotlib.figure import Figure

from anchormdp.analysis.matching import on_model
from anchormdp.core.arrays import Floats
from anchormdp.core.checks import check_choice
from anchormdp.core.errors import ModelError
from anchormdp.core.solution import Solution
from anchormdp.presentation.measures import has_one_gain
from anchormdp.reports import charts
from anchormdp.reports.canvas import Canvas
from anchormdp.reports.findings import Source, time_shares
from anchormdp.reports.view import View

Kind = Literal["policy", "value", "bias", "occupancy", "bounds"]


def plot(
    solution: Solution,
    kind: Kind = "policy",
    *,
    model: Source | None = None,
    axes: Sequence[str] | None = None,
    at: Mapping[str, Hashable] | None = None,
) -> Figure:
    """Draw a solution over one or two parts of its states, or its bounds over the run.

    Parameters
    ----------
    solution : Solution
        The result of `solve`, `learn` or `evaluate`.
    kind : {"policy", "value", "bias", "occupancy", "bounds"}, default "policy"
        What to draw.
    model : MDP or Simulator, optional
        Needed for the occupancy of a known model. If the solution's bounds fail on it, what the policy achieves
        there is drawn.
    axes : sequence of str, optional
        The one or two parts of the state to draw over. By default, the two with the most values.
    at : mapping, optional
        The values at which to fix other parts, as in `{"age": 3}`. By default, those of the most visited state if
        that is known, and otherwise of the first.

    Returns
    -------
    matplotlib.figure.Figure
        A pyplot figure, so that `pyplot.show()` and notebooks display it.

    Examples
    --------
    >>> import anchormdp as am
    >>> best = am.solve(am.gallery.tandem(5))
    >>> figure = am.plot(best, "bias", at={"second": 0})
    >>> figure.axes[0].get_xlabel()
    'first'
    >>> figure.savefig("bias.png")
    """
    from matplotlib import pyplot

    solution = on_model(solution, model)
    check_choice("kind", kind, get_args(Kind))
    chosen: list[Callable[[Canvas], None]]
    if kind == "bounds":
        if not charts.bounded_records(solution):
            raise ModelError("The run ended before it had finite bounds, so there is nothing to draw.")
        draws = [charts.draw_interval, charts.draw_gap] if has_one_gain(solution) else [charts.draw_gap]
        chosen = [partial(draw, solution=solution) for draw in draws]
    else:
        solution.to_policy()  # refuses an unfinished plan
        shares = time_shares(solution, model)
        chosen = [_state_chart(kind, View.of(solution, shares, axes, at), shares)]
    figure = pyplot.figure(figsize=(3 + 4 * len(chosen), 4.4), layout="constrained")
    for place, draw in enumerate(chosen, 1):
        draw(Canvas(figure.add_subplot(1, len(chosen), place)))
    return figure


def _state_chart(kind: Kind, view: View, shares: Floats | None) -> Callable[[Canvas], None]:
    if kind == "policy":
        return partial(charts.draw_policy, view=view)
    if kind == "occupancy":
        if shares is None:
            raise ModelError(
                "The long-run occupancy needs model=, and a policy that is the same at every step. "
                "If you gave both, call occupancy() to see why it did not settle."
            )
        return partial(charts.draw_occupancy, view=view, shares=shares)
    if kind == "bias" and view.solution.bias is None:
        raise ModelError("This solution has no bias, which belongs to the average criterion. Draw kind='value'.")
    return partial(charts.draw_values, view=view, name="bias" if kind == "bias" else "value")
