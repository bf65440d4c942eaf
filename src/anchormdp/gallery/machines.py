"""A machine that wears out."""

from __future__ import annotations

import numpy as np

from anchormdp.core.checks import check_count
from anchormdp.gallery.tabulation import branches, check_probability, column, tabulate
from anchormdp.model.mdp import MDP


def maintenance(
    levels: int = 10,
    wear: float = 0.3,
    shock: float = 0.1,
    *,
    running: float = 10.0,
    repair: float = 12.0,
    replacement: float = 30.0,
    breakdown: float = 60.0,
) -> MDP:
    """Return a machine that wears out. Each period it is run, repaired or replaced.

    Parameters
    ----------
    levels
        The number of levels of wear, from 0 (new) to failed. Below, w is the level as a share of the last.
    wear
        The probability that a run without a failure wears it by one level.
    shock
        A run ends in a failure with probability `shock * w`.
    running
        A run costs `running * w`.
    repair, replacement
        The cost of a repair, which halves the level, and of a new machine.
    breakdown
        The further cost of a failed machine, which must be replaced.

    Returns
    -------
    MDP
        The state is the level of wear.

    Examples
    --------
    >>> import anchormdp as am
    >>> am.solve(am.gallery.maintenance()).action(9)
    'replace'
    """
    failed = check_count("levels", levels, 2) - 1
    wear, shock = check_probability("wear", wear), check_probability("shock", shock)
    level, run = column(failed + 1), np.array([True, False, False])
    worn = level / failed
    fails = shock * worn * run
    wears = (1 - fails) * wear * run
    kept = np.hstack([level, level // 2, 0 * level])
    return tabulate(
        range(failed + 1),
        ("run", "repair", "replace"),
        branches(kept, np.minimum(level + 1, failed), np.int32(failed)),
        branches(1 - fails - wears, wears, fails),
        reward=np.where(run, running * worn, [0.0, repair, replacement]) + breakdown * (level == failed),
        minimize=True,
        available=(level < failed) | np.array([False, False, True]),
    )
