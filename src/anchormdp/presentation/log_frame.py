"""The records behind each action of a log, as a data frame."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from anchormdp.core.errors import ModelError
from anchormdp.core.forks import check_polars_usable
from anchormdp.core.solution import Solution
from anchormdp.presentation.columns import labels_at

if TYPE_CHECKING:
    import polars as pl

    from anchormdp.learning.sources.log.records import Records


def records_frame(log: Records, solution: Solution | None) -> pl.DataFrame:
    """Return a row for each pair that does not end the run: its records, their means, and its part in `solution`."""
    check_polars_usable()
    import polars as pl

    space, counts = log.space, log.counts
    columns = {
        "state": labels_at(space.states, space.state),
        "action": labels_at(space.actions, space.action),
        "records": log.sizes.astype(np.int64),
    }
    unknown = np.where(log.sizes > 0, 0, np.nan)
    for name, means in log.mean_amounts.items():
        columns[log.amount if name is None else f"{log.amount}: {name}"] = means + (
            unknown if log.reward is None else 0
        )
    if log.duration_range is not None:
        columns["duration"] = counts.duration.mean + unknown
    if solution is not None:
        if not (space.same_as(solution.space) and np.array_equal(solution.details.get("records", ()), log.sizes)):
            raise ModelError("The solution is not from this log. Pass the result of learn(log) or evaluate(log, ...).")
        columns |= {"chosen": solution.to_policy().pair_weights() > 0, "gap_share": solution.details["gap_share"]}
    return pl.DataFrame(columns, nan_to_null=True).filter(~space.terminal[space.state])
