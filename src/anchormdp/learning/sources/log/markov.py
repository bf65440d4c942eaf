"""Tests of whether the state is complete: given the state and the action, nothing else should predict the next state.

Each is a likelihood ratio. Against one law for each pair, it sets a law for each group of the pair's records, drawn
from a Dirichlet distribution around the pair's. Unlike a chi-square test, that needs no large cells, and is not misled
where the outcomes decide how many records a group has, as when each machine runs until it fails.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.core.space import Space
from anchormdp.learning.sources.tallies import grouped

_LOG_ODDS = np.log(1000)  # for a warning
_CONCENTRATIONS = 4.0 ** np.arange(7)  # from groups that differ widely to groups that hardly do
_MOST_RECORDS = 1_000_000  # that are tested
_REMEDIES = {
    "previous state": "Add what is remembered to the state, such as the last condition or the time since a repair.",
    "unit": "Add what sets the units apart to the state, or make a log of each kind.",
    "time": "Add what changes for all units at once to the state, such as the season, or use recent records alone.",
}


def incomplete_state(space: Space, pair: Ints, successor: Ints, context: Mapping[str, Ints]) -> Iterator[str]:
    """Yield a warning for each entry of `context` that predicts the next state."""
    for name, groups in context.items():
        known = np.flatnonzero(groups[:_MOST_RECORDS] != -1)
        if not len(known):
            continue
        by_pair = log_likelihood_ratios(pair[known], groups[known], successor[known], space.n_pairs)
        if (odds := _combined(by_pair)) > _LOG_ODDS:
            yield (
                f"The state is incomplete: the {name} helps to predict the next state, most of all in "
                f"{space.describe(int(by_pair.argmax()))} (odds of 10^{odds / np.log(10):.0f} to 1). The bounds assume "
                f"that it does not, and may be false. {_REMEDIES[name]}"
            )


def log_likelihood_ratios(pair: Ints, group: Ints, successor: Ints, n_pairs: int) -> Floats:
    """Return, by pair, the log odds that its groups have laws of their own. It is 0 where no group has two records."""
    from scipy.special import gammaln, logsumexp

    transition, _ = grouped(pair, successor)
    row, row_first = grouped(pair, group)
    cell, cell_first = grouped(row, successor)
    in_row, in_cell = np.bincount(row), np.bincount(cell)
    rows, cells = row_first[in_row > 1], cell_first[in_cell > 1]  # a single record has the same chance either way
    in_row, in_cell = in_row[in_row > 1], in_cell[in_cell > 1]
    chance = np.bincount(transition)[transition[cells]] / np.bincount(pair)[pair[cells]]

    def rising(start: Floats | float, steps: Ints) -> Floats:
        """Return the log of start (start + 1) ... over start^steps."""
        return gammaln(start + steps) - gammaln(start) - steps * np.log(start)

    ratios = [
        np.bincount(pair[cells], rising(concentration * chance, in_cell), n_pairs)
        - np.bincount(pair[rows], rising(concentration, in_row), n_pairs)
        for concentration in _CONCENTRATIONS
    ]
    return logsumexp(ratios, axis=0) - np.log(len(ratios))


def _combined(by_pair: Floats) -> float:
    """Return the log odds that some pairs differ: the mean over their likely shares, from a half to one pair."""
    from scipy.special import logsumexp

    shares = 0.5 / 8.0 ** np.arange(1 + int(np.log(len(by_pair)) / np.log(8)))
    odds = [np.logaddexp(np.log1p(-share), np.log(share) + by_pair).sum() for share in shares]
    return float(logsumexp(odds) - np.log(len(odds)))
