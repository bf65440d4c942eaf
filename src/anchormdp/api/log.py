"""`Log`: records of what was done and what followed."""

from __future__ import annotations

import math
import os
import warnings
from collections.abc import Hashable, Iterable, Mapping
from contextlib import nullcontext
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from anchormdp.core.checks import check_number
from anchormdp.core.errors import ModelError
from anchormdp.core.files import PathLike
from anchormdp.core.policies import Policy
from anchormdp.core.solution import Solution
from anchormdp.core.wording import count
from anchormdp.formats.reading import Options, reading
from anchormdp.formats.records.reader import RecordOptions, read_transitions
from anchormdp.learning.sources.arguments import (
    Successors,
    declared_durations,
    declared_min_probability,
    declared_range,
    declared_states,
)
from anchormdp.learning.sources.log import counted
from anchormdp.learning.sources.log.records import Assumptions, Records
from anchormdp.learning.sources.log.transitions import Transitions
from anchormdp.model.arguments import Actions, Amounts, ByMeasure, PairFunction, States, state_list
from anchormdp.model.mdp import MDP
from anchormdp.model.payments import read_each
from anchormdp.model.terminal import Terminal, TerminalStates
from anchormdp.presentation.log_frame import records_frame

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl


class Log(Records):
    """Records of what was done in which state and what followed, for `learn`, `evaluate` and `compare`.

    The table has the columns `state` and `action`. Each row also gives its `next_state`, or else its `time` and its
    `unit`, and then leads to that unit's next row. Give exactly one of `reward`, `cost`, `reward_range` and
    `cost_range`. Each may be a mapping of named measures, and a named range is that of the column with its name.

    Parameters
    ----------
    source : path or data frame
        A table in any form that `load` reads.
    columns : mapping, optional
        The name of the column of any of the roles state, action, next_state, unit, time, step, reward, cost, duration,
        done and count, or of a measure, where it is not a usual one. None says that no column has that role.
    states : int or iterable, optional
        All the states that there are. By default, those that the table shows.
    actions : int, iterable or callable, optional
        As for `Simulator`. By default, each state has the actions that were tried there.
    start, terminal, successors, min_probability, minimize : optional
        As for `Simulator`. `successors` needs `states`.
    reward, cost : array_like or callable, optional
        The expected amounts, as for `Simulator`. They take the place of any column of amounts.
    reward_range, cost_range : (float, float), optional
        The least and the most that a step can pay, where a column records what each did.
    duration_range : (float, float), optional
        The least and the most that a step can last: as long as its column `duration` says, or else until the unit's
        next row. The average is then per unit of time, which for dates is a day.
    clip : bool
        Move an amount or a duration outside its range to the nearer end. Otherwise it is an error.
    max_gap : float, optional
        The longest time between two rows of a unit that follow one another. By default, about the usual time.
    date_format : str, optional
        The form of dates that are text, such as "%d/%m/%Y", where the cells leave that open.
    encoding, decimal, sheet, max_bytes : optional
        As for `load`.

    Examples
    --------
    >>> import anchormdp as am
    >>> import polars as pl
    >>> days = {"day": [1, 2, 3, 4], "state": ["ok", "ok", "worn", "ok"], "action": ["run", "run", "mend", "run"]}
    >>> am.Log(pl.DataFrame(days).with_columns(cost=pl.Series([1, 2, 9, 1])), cost_range=(0, 10))
    <Log: 3 records, 2 states, 2 pairs, costs in (0.0, 10.0)>
    """

    def __init__(
        self,
        source: PathLike | pl.DataFrame | pl.LazyFrame | pd.DataFrame,
        *,
        columns: Mapping[str, str | None] | None = None,
        states: int | Iterable[Hashable] | None = None,
        actions: Actions | None = None,
        start: States | None = None,
        terminal: TerminalStates | None = None,
        reward: ByMeasure[ArrayLike | PairFunction] | None = None,
        cost: ByMeasure[ArrayLike | PairFunction] | None = None,
        reward_range: ByMeasure[tuple[float, float]] | None = None,
        cost_range: ByMeasure[tuple[float, float]] | None = None,
        duration_range: tuple[float, float] | None = None,
        clip: bool = False,
        successors: Successors | None = None,
        min_probability: float | None = None,
        minimize: bool | None = None,
        max_gap: float | None = None,
        date_format: str | None = None,
        encoding: str = "utf-8",
        decimal: str | None = None,
        sheet: str | None = None,
        max_bytes: int | None = None,
    ) -> None:
        if sum(given is not None for given in (reward, cost, reward_range, cost_range)) > 1:
            raise ModelError("Give just one of reward=, cost=, reward_range= and cost_range=.")
        if successors is not None and states is None:
            raise ModelError("successors= may list states that the log never shows. Give all the states in states=.")
        if max_gap is not None:
            check_number("max_gap", max_gap, "a number above 0; for dates, of days", lambda x: 0 < x <= math.inf)
        known = reward is not None or cost is not None
        amounts = Amounts.of(*((reward, cost) if known else (reward_range, cost_range)), None, None, minimize)
        ends = None if known else read_each(f"{amounts.name}_range", amounts.reward, declared_range)
        measures = {name: f"{amounts.name} {name!r}" for name in ends} if isinstance(ends, dict) else {}
        lasts = None if duration_range is None else declared_durations(duration_range)
        options = RecordOptions(
            table=Options(encoding=encoding, decimal=decimal, sheet=sheet, max_bytes=max_bytes),
            columns={} if columns is None else columns,
            states=None if states is None else declared_states("states", states),
            terminal=Terminal.of(terminal),
            amounts_known=known,
            measures=measures,
            longest=None if lasts is None else lasts[1],
            max_gap=max_gap,
            date_format=date_format,
        )
        assumed = Assumptions(
            states_listed=states is not None,
            actions=actions,
            starts=None if start is None else state_list(start),
            amounts=amounts if known else None,
            minimize=amounts.minimize,
            amount_range=ends,
            duration_range=lasts,
            clip=bool(clip),
            successors=successors,
            min_probability=declared_min_probability(min_probability),
        )
        with reading(Path(source).expanduser()) if isinstance(source, str | os.PathLike) else nullcontext():
            transitions = read_transitions(source, options)
            if not (known or measures):
                _check_recorded(transitions, amounts, sense_stated=minimize is not None)
            super().__init__(transitions, assumed)
        for warning in self.warnings:
            warnings.warn(warning, stacklevel=2)

    @cached_property
    def behaviour(self) -> Policy:
        """The policy that takes each action in each state as often as the log did: a baseline for `compare`."""
        return counted.behaviour(self)

    def model(self) -> MDP:
        """Return the model with the recorded frequencies and mean amounts. Its results ignore estimation error.

        Returns
        -------
        MDP

        Examples
        --------
        >>> import anchormdp as am
        >>> import polars as pl
        >>> rows = {"state": [0, 0, 1], "action": 0, "next_state": [0, 1, 0], "count": [30, 10, 10]}
        >>> am.Log(pl.DataFrame(rows), reward=[1, 0]).model().P.toarray().tolist()
        [[0.75, 0.25], [1.0, 0.0]]
        """
        return counted.counted_model(self)

    def to_frame(self, solution: Solution | None = None) -> pl.DataFrame:
        """Return a row for each state and action, with the records behind it.

        Parameters
        ----------
        solution : Solution, optional
            A result from this log.

        Returns
        -------
        polars.DataFrame
            `state`, `action`, `records`, and the mean `reward` or `cost`, or that of each measure. With `solution`,
            also whether the action is `chosen`, and its `gap_share`: how much of the interval's width is owed to its
            lack of records.

        Examples
        --------
        >>> import anchormdp as am
        >>> import polars as pl
        >>> rows = {"state": [0, 0, 1], "action": 0, "next_state": [0, 1, 0], "count": [30, 10, 10]}
        >>> am.Log(pl.DataFrame(rows), reward=[1, 0]).to_frame()["records"].to_list()
        [40, 10]
        """
        return records_frame(self, solution)

    def __repr__(self) -> str:
        sizes = count(self.n_records, "record"), count(self.n_states, "state"), count(self.n_pairs, "pair")
        return f"<Log: {', '.join(sizes)}, {self._amounts_in_words()}>"


def _check_recorded(transitions: Transitions, amounts: Amounts, sense_stated: bool) -> None:
    """Refuse a table whose column of amounts is missing, has no declared range, or is of the other kind."""
    name = transitions.amount_name
    if name is None:
        raise ModelError(
            "The table has no column 'reward' or 'cost'. Name the one that is meant, as in columns={'cost': ...}, and "
            "give its range. Or give the expected amounts in reward= or cost=, as a function of the state and action."
        )
    if amounts.reward is None:
        values = transitions.numbers[name]
        raise ModelError(
            f"The recorded {name}s run from {values.min():.6g} to {values.max():.6g}, but records cannot show how "
            f"large a rare one may be. Give the least and the most that a step could ever have in {name}_range=."
        )
    if name != amounts.name and not sense_stated:
        raise ModelError(f"The table has {name}s, and the range is given for {amounts.name}s. Give {name}_range=.")
