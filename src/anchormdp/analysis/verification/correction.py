"""How far a vector must be raised so that no step lifts it: the most that its excesses can add up to along a run."""

from __future__ import annotations

import numpy as np
from scipy.linalg import solve_banded
from scipy.sparse import csr_array, identity
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import bicgstab, splu

from anchormdp.analysis.verification.constraints import Constraints, Reals
from anchormdp.core.arrays import Flags, Floats, Ints

# These steer the search only. What it finds is checked.
_BONUSES = (2.0**-6, 2.0**-20, 2.0**-36)  # of the largest excess, added to each so that rounding cannot undo the result
_ROUNDS, _SWEEPS, _KRYLOV_STEPS = 50, 16, 300
_FEW_STATES = 1000  # up to which elimination is quick however it fills in
_NARROW_BAND = 16  # up to which it fills in little, while Krylov steps would cross a long chain slowly
_LEAK = 2.0**-32  # far less than one over the length of any chain, and far more than rounding


def correction(choices: Constraints, excess: Reals, limit: Floats) -> Reals | None:
    """Return a w from 0 to `limit` with `excess + Σ chance · w[successor] ≤ w[state]` in every row, if one is found.

    The least such w is the value of collecting excesses with the right to stop at any time.
    """
    if (excess <= 0).all():
        return np.zeros(choices.n_states, excess.dtype)
    moves = np.where(choices.successor != choices.origin, choices.chance, 0)
    leaving = choices.lost + choices.total(moves)
    # A row that stays put is taken until it leaves, or for ever.
    per_visit = np.where(leaving > 0, excess / leaving, np.where(excess <= 0, -np.inf, np.inf))
    unit = per_visit.max()
    if not (np.isfinite(unit) and (per_visit <= limit[choices.state]).all()):
        return None

    def holds(w: Reals) -> bool:
        return bool(((w >= 0) & (w <= limit)).all() and (choices.excess(excess, w) <= 0).all())

    if choices.lost.all() and holds(w := np.full(choices.n_states, (excess / choices.lost).max() * 1.001)):
        return w
    jumps = np.where(moves > 0, moves / np.repeat(leaving, choices.lengths), 0).astype(float)
    matrix = csr_array((jumps, choices.successor, choices.starts), shape=(len(excess), choices.n_states), copy=True)
    matrix.sum_duplicates()  # SciPy's search for components does not end on repeated entries
    for bonus in _BONUSES:
        reward = (per_visit / unit).astype(float) + bonus
        found = _stopping_value(
            matrix, choices.state, choices.lost > 0, reward, bonus / 2, (limit / unit).astype(float)
        )
        if found is not None and holds(w := found * unit):
            return w
    return None


def can_rebias(choices: Constraints, excess: Reals) -> bool:
    """Return whether a w of any size is found at once, with `excess + Σ chance · w[successor] ≤ w[state]` in every row.

    In a long, narrow chain that never ends, one banded solve gives the excesses' own bias under the worst rows. A
    slight discount makes the equations regular, and leaves the mean excess, if negative, as a margin in every state.
    """
    if (excess <= 0).all():
        return True
    worst = np.full(choices.n_states, -np.inf, excess.dtype)
    np.maximum.at(worst, choices.state, excess)
    if not np.isfinite(worst).all():
        return False
    rows = np.zeros(len(excess), bool)
    rows[_first_of_each(np.flatnonzero(excess == worst[choices.state]), choices.state)] = True
    chain = choices.only(rows)
    offset = chain.origin - chain.successor.astype(np.int64)
    if (width := int(abs(offset).max(initial=1))) > _NARROW_BAND:
        return False
    places, size = (width + offset) * choices.n_states + chain.successor, (2 * width + 1) * choices.n_states
    bands = np.bincount(places, -chain.chance.astype(float), size).reshape(-1, choices.n_states)
    bands[width] += 1 + _LEAK
    w = solve_banded((width, width), bands, worst.astype(float), overwrite_ab=True, check_finite=False)
    return bool((choices.excess(excess, choices.cast(w)) <= 0).all())


def _first_of_each(rows: Ints, state: Ints) -> Ints:
    """Return the first of these rows in each state that has any."""
    return rows[np.unique(state[rows], return_index=True)[1]]


def _stopping_value(
    matrix: csr_array, state: Ints, ends: Flags, reward: Floats, goal: float, limit: Floats
) -> Floats | None:
    """Return the optimal stopping value to residuals within `goal`, by policy iteration. None if it passes `limit`."""
    value = np.zeros(matrix.shape[1])
    for _ in range(_ROUNDS):
        for _ in range(_SWEEPS):
            worth, improved = reward + matrix @ value, np.zeros_like(value)
            np.maximum.at(improved, state, worth)
            if (improved - value).max() <= goal:
                return value
            value = improved
        if not (value <= limit).all():
            return None
        rows = _first_of_each(np.flatnonzero((worth == value[state]) & (worth > 0)), state)
        going = state[rows]
        chain = matrix[rows][:, going]
        if _can_circle(chain, ends[rows] | (np.diff(chain.indptr) < np.diff(matrix.indptr)[rows])):
            return None
        value[going] = np.maximum(_total_reward(chain, reward[rows], value[going], goal / 2), value[going])
    return None


def _can_circle(chain: csr_array, stops: Flags) -> bool:
    """Return whether `chain` has a closed class in which no state `stops`."""
    count, component = connected_components(chain, connection="strong")
    origin = np.repeat(component, np.diff(chain.indptr))
    return len(np.union1d(component[stops], origin[origin != component[chain.indices]])) < count


def _total_reward(chain: csr_array, reward: Floats, guess: Floats, goal: float) -> Floats:
    """Return x = reward + chain x, or `guess` where the equations are singular in floating point."""
    system = csr_array(identity(len(reward)) - chain)
    narrow = abs(np.subtract(*system.nonzero())).max(initial=0) <= _NARROW_BAND
    if len(reward) > _FEW_STATES and not narrow:
        found, failed = bicgstab(system, reward, guess, rtol=0, atol=goal, maxiter=_KRYLOV_STEPS)
        if not failed:
            return found
    try:
        return splu(system.tocsc(), "NATURAL" if narrow else "COLAMD").solve(reward)
    except RuntimeError:
        return guess
