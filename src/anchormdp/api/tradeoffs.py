"""`tradeoff`: what the objective can be at each level of a limit."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, get_args

from anchormdp.analysis.measures import with_measures
from anchormdp.analysis.starts import Start, start_weights
from anchormdp.api.keywords import ProgressOption
from anchormdp.core.checks import check_choice, check_count, check_finite, check_measure
from anchormdp.core.constraints import Side, read_limits
from anchormdp.core.criterion import Criterion, Sojourn
from anchormdp.core.errors import ModelError
from anchormdp.core.limits import Limits
from anchormdp.core.solution import Solution
from anchormdp.model.mdp import MDP, are_costs, check_model
from anchormdp.model.measures import Objective, sole_measure
from anchormdp.planning.constrained.frontier import frontier
from anchormdp.presentation import tradeoffs
from anchormdp.presentation.progress import reporter

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False)
class Tradeoff:
    """The best policy at each level of a limit. It prints as a table, and can be indexed and iterated.

    Attributes
    ----------
    solutions
        One for each level, tightest first, as `solve` would return it. The varied limit is the last of its `limits`.

    Examples
    --------
    >>> import anchormdp as am
    >>> shop = am.MDP.from_pairs([0, 0], [[1], [1]], cost={"waste": [2, 0], "shortage": [0, 1]})
    >>> curve = am.tradeoff(shop, "waste", "shortage", levels=[0.25, 0.5])
    >>> [round(best.from_start[1], 4) for best in curve]
    [1.5, 1.0]
    """

    solutions: tuple[Solution, ...]

    def __len__(self) -> int:
        return len(self.solutions)

    def __iter__(self) -> Iterator[Solution]:
        return iter(self.solutions)

    def __getitem__(self, place: int) -> Solution:
        return self.solutions[place]

    def __repr__(self) -> str:
        return tradeoffs.text(self.solutions)

    def to_frame(self) -> pl.DataFrame:
        """Return a row for each level.

        Returns
        -------
        polars.DataFrame
            `limit`; the objective's `value`, `lower` and `upper` from the start; the limited measure's `measure_lower`
            and `measure_upper`; the limit's `price`; and `converged`.
        """
        return tradeoffs.frame(self.solutions)

    def to_dict(self) -> dict[str, Any]:
        """Return the table as plain data.

        Returns
        -------
        dict
            What `json.dumps` accepts: `objective`, `measure`, `side`, and the rows of `to_frame` as `levels`.
        """
        return tradeoffs.entries(self.solutions)

    def plot(self) -> Figure:
        """Draw the best objective against the limit.

        Returns
        -------
        matplotlib.figure.Figure
            A pyplot figure. Between two levels the optimum lies in the shaded band.
        """
        from anchormdp.reports.tradeoffs import tradeoff_figure

        return tradeoff_figure(self.solutions)


def tradeoff(
    mdp: MDP,
    objective: Objective | None,
    against: str,
    *,
    levels: int | Iterable[float] = 10,
    side: Side | None = None,
    at_most: Mapping[str, float] | None = None,
    at_least: Mapping[str, float] | None = None,
    initial: Start = None,
    discount: float | None = None,
    discount_rate: float | None = None,
    sojourn: Sojourn | None = None,
    tol: float | None = None,
    minimize: bool | None = None,
    progress: ProgressOption = None,
) -> Tradeoff:
    """Return the best that the objective can be at several levels of a limit on another measure.

    Parameters
    ----------
    mdp
        A model with several measures.
    objective
        The measure to optimise, or a mapping from names to weights. None keeps the model's own.
    against
        The measure to limit.
    levels
        The limit's amounts, or the most of them to choose. Chosen ones run from the best that can be had to where the
        limit ceases to bind, and lie closest where the curve bends.
    side
        "at most" or "at least". By default a cost is held down, and a reward up.
    at_most, at_least
        Further limits, which hold at every level.
    initial, discount, discount_rate, sojourn, tol, minimize, progress
        As for `solve`.

    Returns
    -------
    Tradeoff
        A solution for each level. It prints as a table, and has `to_frame` and `plot`.

    Examples
    --------
    >>> import anchormdp as am
    >>> shop = am.MDP.from_pairs([0, 0, 0], [[1]] * 3, cost={"waste": [8, 2, 0], "shortage": [0, 1, 3]})
    >>> curve = am.tradeoff(shop, "waste", "shortage", levels=[0.5, 2])
    >>> curve.to_frame()["price"].round(3).to_list()
    [6.0, 1.0]
    >>> curve.plot().savefig("tradeoff.png")
    """
    check_model("tradeoff", mdp, "Use load for files.")
    check_measure(against, mdp.measures, "against")
    mdp = mdp.with_objective(objective)
    if sole_measure(mdp.objective) == against:
        raise ModelError(f"{against!r} is the objective itself. Trade it against another measure.")
    if side is None:
        side = "at most" if (mdp.is_cost(against) if minimize is None else minimize) else "at least"
    check_choice("side", side, get_args(Side))
    criterion = Criterion(discount, discount_rate, None, sojourn, are_costs(mdp, minimize))
    others, start = read_limits(at_most, at_least, mdp.measures), start_weights(mdp, initial)
    with reporter(progress) as show:
        found = frontier(mdp, criterion, Limits(tol=tol), (against, side), _levels(levels), others, start, show)
    return Tradeoff(tuple(with_measures(mdp, solution, solution.measures) for solution in found))


def _levels(levels: int | Iterable[float]) -> int | list[float]:
    if not isinstance(levels, Iterable):
        return check_count("levels", levels, least=2)
    if amounts := [check_finite("A level", level) for level in levels]:
        return amounts
    raise ModelError("levels is empty. Give the limit's amounts, or how many to choose.")
