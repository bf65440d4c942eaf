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
from anchormdp.core.space import END
from anchormdp.formats.tables import write_table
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
    moves = pl.DataFrame(
        {
            "action": actions.gather(np.searchsorted(used[:-1], space.action)).gather(pair),
            "next_state": states.gather(mdp.rows.indices),
            **_numbers(mdp, pair),
        }
    )
    if ended.any():
        values = np.zeros(mdp.n_states) if mdp.terminal_value is None else mdp.terminal_value
        final, value = pl.Series(ended[pair]), pl.Series("terminal_value", values[space.state[pair]])
        moves = moves.select(pl.when(~final).then(pl.all()).name.keep(), pl.when(final).then(value))
    columns = [states.gather(space.state[pair]).alias("state"), *moves]
    if mdp.initial is not None:
        columns.append(pl.Series("initial", np.isin(space.state, mdp.initial).astype(np.int8)[pair]))
    write_table(pl.DataFrame(columns), file, suffix)


def _terminal_pairs(mdp: MDP) -> Flags:
    """Return whether each pair is a terminal state's: its only one, named END, which stays and pays nothing."""
    space, indptr = mdp.space, signed(mdp.rows.indptr)
    if isinstance(space.actions, range) or END not in space.actions:
        return np.zeros(mdp.n_pairs, bool)
    alone = np.diff(space.state_ptr)[space.state] == 1
    stays = (np.diff(indptr) == 1) & (mdp.rows.indices[indptr[:-1]] == space.state)
    free = (mdp.reward == 0) & (mdp.reward_rate is None or mdp.reward_rate == 0)
    ended = (space.action == space.actions.index(END)) & alone & stays & free
    if mdp.terminal_value is not None and mdp.terminal_value[space.state[~ended]].any():
        raise _needs_npz("This model has a terminal amount in a state that still moves or pays.")
    return ended


def _numbers(mdp: MDP, pair: np.ndarray) -> dict[str, Floats]:
    """Return the columns of probabilities or rates, amounts and durations. `pair` has each transition's pair."""
    amount, weights = "cost" if mdp.minimize else "reward", {"probability": mdp.rows.data}
    per_pair = {amount: mdp.reward, "duration": mdp.duration, f"{amount}_rate": mdp.reward_rate}
    if mdp.continuous and mdp.duration is not None:
        if mdp.reward.any():
            raise _needs_npz("A table of rates cannot hold amounts paid on choosing an action.")
        weights = {"rate": mdp.rows.data / mdp.duration[pair]}
        steady, lumps = mdp.rate_parts or (mdp.reward_rate, mdp.reward)
        per_pair = {amount: lumps * mdp.duration if lumps.any() or steady is None else None, f"{amount}_rate": steady}
    return weights | {name: column[pair] for name, column in per_pair.items() if column is not None}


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
