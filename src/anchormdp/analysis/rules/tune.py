"""`tune`: the best parameters of the user's own rule."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from collections.abc import Set as AbstractSet
from functools import partial
from itertools import islice

import numpy as np

from anchormdp.analysis.rules.availability import NearestAction
from anchormdp.analysis.rules.features import decided_states
from anchormdp.analysis.rules.forms import FunctionForm
from anchormdp.analysis.rules.goal import Goal
from anchormdp.analysis.rules.parameter_search import ParameterSearch, Point
from anchormdp.analysis.rules.result import SimpleRule
from anchormdp.analysis.rules.scoring import Scorer
from anchormdp.analysis.starts import Start
from anchormdp.core.arrays import Floats, Ints
from anchormdp.core.checks import check_number
from anchormdp.core.constraints import read_limits
from anchormdp.core.criterion import Criterion, Sojourn
from anchormdp.core.errors import ModelError
from anchormdp.core.space import Space
from anchormdp.core.wording import count, kind_of
from anchormdp.model.mdp import MDP, are_costs, check_model
from anchormdp.model.measures import Objective
from anchormdp.planning.vectors import StateValues
from anchormdp.presentation.progress import counter

_MOST_VALUES = 1_000_000  # of one parameter
_STATE_WORK, _PAIR_WORK, _CALL_WORK = 1.0, 0.03, 60.0  # of reading one point's actions, in the scorer's units


def tune(
    mdp: MDP,
    rule: Callable[..., Hashable],
    /,
    *,
    objective: Objective | None = None,
    at_most: Mapping[str, float] | None = None,
    at_least: Mapping[str, float] | None = None,
    initial: Start = None,
    discount: float | None = None,
    discount_rate: float | None = None,
    sojourn: Sojourn | None = None,
    horizon: int | None = None,
    terminal: StateValues | None = None,
    minimize: bool | None = None,
    tol: float | None = None,
    effort: float = 1.0,
    progress: bool | None = None,
    **values: Iterable[object],
) -> SimpleRule:
    """Return the user's rule with its best parameters, and proof of the most that it loses.

    Every combination of values is tried where that is cheap. Otherwise a search tries some, and always the same ones.
    Rules are compared from the model's start states, or from all states alike if it names none.

    Parameters
    ----------
    mdp : MDP
        The model.
    rule : function
        `rule(state, **parameters)` gives an action. A state that lacks it takes the nearest one that it has.
    objective : str or mapping, optional
        Where the model has several measures: the one to optimise, or weights by measure.
    at_most, at_least : mapping, optional
        Limits on measures, as for `solve`. The rule is proved to keep them.
    initial : state, mapping or array, optional
        Where runs start, in place of the model's own start states.
    discount, discount_rate, sojourn, horizon, terminal, minimize
        The criterion, as for `solve`. By default it is the long-run average.
    tol : float, optional
        The widest interval that will do for the rule's value and for the optimum.
    effort : float, default 1
        The work allowed, as a multiple of the default.
    progress : bool, optional
        Whether to show the count of rules tried. By default it shows on a terminal or in a notebook.
    values : range, list or array
        The values to try for each parameter, under its name. Put like values side by side, for the search moves to
        neighbours. A list of ranges makes a parameter that is a tuple, with an entry from each.

    Returns
    -------
    SimpleRule
        With the chosen `parameters`, and whether the search was `exhaustive`.

    Raises
    ------
    ModelError
        If the rule or its values do not fit the model, or no values were found that keep the limits.

    Examples
    --------
    >>> import anchormdp as am
    >>> def reorder(stock, low, high):
    ...     return high - stock if stock <= low else 0
    >>> rule = am.tune(am.gallery.lost_sales(), reorder, low=range(8), high=range(8, 21))
    >>> rule.parameters, rule.exhaustive
    ({'low': 3, 'high': 14}, True)
    """
    check_model("tune", mdp)
    _check_rule(rule, values)
    grid, effort = _Grid(values), check_number("effort", effort)
    mdp, limits = mdp.with_objective(objective), read_limits(at_most, at_least, mdp.measures)
    criterion = Criterion(discount, discount_rate, horizon, sojourn, are_costs(mdp, minimize))
    goal = Goal(mdp=mdp, criterion=criterion, limits=limits, initial=initial, terminal=terminal, tol=tol)
    reader = _ActionReader(mdp.space, rule)

    def pairs(point: Point) -> Ints:
        return reader.nearest.pairs(reader.wanted(grid.at(point)))

    pairs((0,) * len(grid.sizes))  # a faulty rule is reported before the model is solved
    scorer, ranking = Scorer(goal), goal.ranking()
    with counter("Tuning", progress) as show:

        def score(point: Point) -> Floats:
            show(f"{count(search.tried, 'rule')} tried")
            scorer.work += _CALL_WORK + _STATE_WORK * mdp.n_states + _PAIR_WORK * mdp.n_pairs
            return scorer.scores(pairs(point))

        search = ParameterSearch(grid.sizes, score, lambda: scorer.work, ranking, effort)
        search.run()
    point, proof = goal.best_proved(ranking, pairs, "Give the parameters other values, or loosen the limits.")

    parameters, exhaustive, among = grid.at(point), search.tried == search.size, count(search.size, "combination")
    extent = f"all {among}" if exhaustive else f"{search.tried:,} that a search tried, of {among}"
    lacking = reader.nearest.missed(reader.wanted(parameters), pairs(point))
    notes = reader.nearest.notes(pairs(point), np.intersect1d(lacking, reader.decided))
    return SimpleRule(
        **vars(proof),
        parameters=parameters,
        exhaustive=exhaustive,
        tried=scorer.tried,
        notes=(f"The best of {extent}.", *notes),
        _form=FunctionForm(rule, parameters),
        _decided=reader.decided,
    )


def _check_rule(rule: Callable[..., Hashable], values: Mapping[str, object]) -> None:
    if not callable(rule):
        raise ModelError(f"The rule is given as {kind_of(rule)}. Pass a function of the state and parameters.")
    if not values:
        raise ModelError("There is nothing to tune. Give the values of each parameter, such as level=range(5, 25).")
    try:
        inspect.signature(rule).bind(None, **values)
    except TypeError as error:
        raise ModelError(
            f"The rule cannot be called with a state and {', '.join(values)}: {error}. Give values for each of its "
            "parameters, under names that are not tune's own keywords."
        ) from None


class _Grid:
    """The values of the parameters, as an axis for each one, or for each entry of one that is a tuple."""

    def __init__(self, values: Mapping[str, Iterable[object]]) -> None:
        self._axes: list[Sequence[object]] = []
        self._places: dict[str, int | slice] = {}
        for name, given in values.items():
            listed, first = _listed(name, given), len(self._axes)
            is_tuple = all(isinstance(entry, range) for entry in listed)
            self._axes += [_listed(name, entry) for entry in listed] if is_tuple else [listed]
            self._places[name] = slice(first, len(self._axes)) if is_tuple else first
        self.sizes = list(map(len, self._axes))

    def at(self, point: Point) -> dict[str, object]:
        """Return the parameters at a point."""
        chosen = tuple(axis[place] for axis, place in zip(self._axes, point, strict=True))
        return {name: chosen[place] for name, place in self._places.items()}


def _listed(name: str, given: object) -> Sequence[object]:
    if isinstance(given, str | Mapping) or not np.iterable(given):
        raise ModelError(f"{name} is {given!r}. Give the values to try, as a range or a list.")
    values = list(islice(given.tolist() if isinstance(given, np.ndarray) else given, _MOST_VALUES + 1))
    if not 0 < len(values) <= _MOST_VALUES:
        raise ModelError(f"{name} has {'too many' if values else 'no'} values. Give from 1 to {_MOST_VALUES:,}.")
    if isinstance(given, AbstractSet):  # its own order can differ between runs
        values.sort(key=lambda value: (0, value) if isinstance(value, int | float) else (1, repr(value)))
    return values


class _ActionReader:
    """Asks the user's rule for its action in each state that has a choice."""

    def __init__(self, space: Space, rule: Callable[..., Hashable]) -> None:
        self.decided, self.nearest = decided_states(space, by_parts=False), NearestAction(space)
        labels = list(space.states)
        self._rule, self._states, self._size = rule, [labels[state] for state in self.decided.tolist()], len(labels)

    def wanted(self, parameters: Mapping[str, object]) -> Floats:
        """Return, for every state, where the rule's action lies among the model's."""
        rule, numbers, places, codes = partial(self._rule, **parameters), dict[Hashable, int](), [], []
        for state in self._states:
            try:
                action = rule(state)
            except Exception as error:
                error.add_note(f"This came from the rule, in state {state!r} with {parameters}.")
                raise
            try:
                codes.append(numbers[action])
            except (KeyError, TypeError):
                places.append(self._place(action, f"In state {state!r} with {parameters}, the rule's"))
                codes.append(numbers.setdefault(action, len(numbers)))
        wanted = np.zeros((self._size, self.nearest.places.shape[1]))
        wanted[self.decided] = np.array(places)[codes]
        return wanted

    def _place(self, action: Hashable, where: str) -> Sequence[float]:
        if not isinstance(action, Hashable):
            raise ModelError(f"{where} result is {kind_of(action)}. It must be the label of one action.")
        try:
            return self.nearest.place(action)
        except ModelError as error:
            raise ModelError(f"{where} {error}") from None
