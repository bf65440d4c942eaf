"""Writing a model as a transition table that loads back the same."""

from __future__ import annotations

import warnings
from collections.abc import Hashable, Sequence
from itertools import islice
from typing import BinaryIO

import numpy as np
import polars as pl

from anchormdp.core.arrays import Flags, Floats
from anchormdp.core.errors import ModelError
from anchormdp.core.forks import check_polars_usable
from anchormdp.formats.tables import write_table
from anchormdp.formats.tables.columns import named_amount
from anchormdp.formats.tables.labels import BLANKS, match_key
from anchormdp.kernels.rows import signed
from anchormdp.model.mdp import MDP
from anchormdp.presentation.columns import label_series


def write_model(mdp: MDP, file: BinaryIO, suffix: str) -> None:
    """Write a row per transition. A terminal state has one row, with nothing but its `terminal_value`."""
    check_polars_usable()
    if mdp.averaged:
        raise _needs_npz("This model's durations are means over next states, which a table cannot say.")
    if mdp.must_end:
        raise _needs_npz("In this model a run that never ends costs infinity, which a table cannot say.")
    space, ended = mdp.space, _terminal_pairs(mdp)
    if ended.all():
        raise _needs_npz("Every state of this model is terminal, so a table would have no transitions.")
    used = np.unique(space.action[~ended])
    states, actions = _writable(mdp.states), _writable([mdp.actions[number] for number in used.tolist()])
    pair = np.repeat(np.arange(mdp.n_pairs), np.diff(signed(mdp.rows.indptr)))
    action = actions.gather(np.searchsorted(used[:-1], space.action)).gather(pair)
    moves = pl.DataFrame({"action": action, "next_state": states.gather(mdp.rows.indices), **_numbers(mdp, pair)})
    if ended.any():
        worth = {name: paid.terminal_value for name, paid in mdp.all_amounts.items() if paid.terminal_value is not None}
        values = [
            pl.Series(_heading(mdp, "terminal_value", name), by_state[space.state[pair]])
            for name, by_state in (worth or {None: np.zeros(mdp.n_states)}).items()
        ]
        final = pl.Series(ended[pair])
        moves = moves.select(pl.when(~final).then(pl.all()).name.keep(), *map(pl.when(final).then, values))
    columns = [states.gather(space.state[pair]).alias("state"), *moves]
    if mdp.initial is not None:
        columns.append(pl.Series("initial", np.isin(space.state, mdp.initial).astype(np.int8)[pair]))
    write_table(pl.DataFrame(columns), file, suffix)


def _terminal_pairs(mdp: MDP) -> Flags:
    """Return whether each pair is a terminal state's: its only one, named END, which stays and pays nothing."""
    space, indptr = mdp.space, signed(mdp.rows.indptr)
    stays = (np.diff(indptr) == 1) & (mdp.rows.indices[indptr[:-1]] == space.state)
    ended, measures = space.terminal[space.state] & stays, mdp.all_amounts.values()
    for paid in measures:
        ended &= (paid.reward == 0) & (paid.reward_rate is None or paid.reward_rate == 0)
    if any(paid.terminal_value is not None and paid.terminal_value[space.state[~ended]].any() for paid in measures):
        raise _needs_npz("This model has a terminal amount in a state that still moves or pays.")
    return ended


def _numbers(mdp: MDP, pair: np.ndarray) -> dict[str, Floats]:
    """Return the columns of probabilities or rates, amounts and durations. `pair` has each transition's pair."""
    timing = mdp.duration if mdp.continuous else None
    columns = {"probability": mdp.rows.data} if timing is None else {"rate": mdp.rows.data / timing[pair]}
    for name, paid in mdp.all_amounts.items():
        amount = "cost" if mdp.is_cost(name) else "reward"
        once: Floats | None = paid.reward
        steady = paid.reward_rate
        if timing is not None:
            if paid.reward.any():
                raise _needs_npz("A table of rates cannot hold amounts paid on choosing an action.")
            steady, lumps = paid.rate_parts or (paid.reward_rate, paid.reward)
            once = lumps * timing if lumps.any() or steady is None else None
        if once is not None:
            columns[_heading(mdp, amount, name)] = once[pair]
        if timing is None and mdp.duration is not None and "duration" not in columns:
            columns["duration"] = mdp.duration[pair]
        if steady is not None:
            columns[_heading(mdp, f"{amount}_rate", name)] = steady[pair]
    return columns


def _heading(mdp: MDP, role: str, measure: str | None) -> str:
    """Return the name of the column with this role for a measure, such as "cost: waste"."""
    if measure is None or list(mdp.measures) == ["cost" if mdp.minimize else "reward"]:
        return role
    if named_amount(heading := f"{role}: {measure}") != (role, measure):
        raise _needs_npz(f"A table cannot hold the measure {measure!r}, whose name would be read back as another.")
    return heading


def _writable(labels: Sequence[Hashable]) -> pl.Series:
    """Return labels as a column, if they would all be read back as they are and apart."""
    column = label_series(labels)
    if column.dtype == pl.String:
        padded = (column != column.str.strip_chars()) | (column != column.str.strip_chars(BLANKS))
        for place in (padded | (column == "") | match_key(column).is_duplicated()).arg_true()[:1]:
            raise ModelError(
                f"A table cannot hold the label {labels[place]!r}, which is empty, has spaces around it or reads "
                "like another. Rename it, or save the model as .npz."
            )
        for label in islice((label for label in labels if not isinstance(label, str)), 1):
            warnings.warn(f"A table holds labels such as {label!r} as text. An .npz file keeps them.", stacklevel=4)
    return column


def _needs_npz(cause: str) -> ModelError:
    return ModelError(f"{cause} Save it as .npz.")
