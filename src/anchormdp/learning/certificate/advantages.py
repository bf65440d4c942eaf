"""Upper bounds on every pair's advantage over a policy (docs/guarantee.md, step 10).

They bound the policy's loss, and its difference from any other, without paying for the errors that the two share.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from anchormdp.core.arrays import EPS, Floats
from anchormdp.kernels import confidence
from anchormdp.learning.certificate.bellman import RobustBellman
from anchormdp.learning.certificate.betting import MARGIN

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_MOST_ATTEMPTS = 25
_INFLATION = 1.02  # of a trial box, so that it comes to hold its own image after a few attempts


class Advantages(NamedTuple):
    bound: Floats  # by row: at least the row's advantage over the policy
    box: Floats  # by state: at least the error of the policy's Bellman equation there
    influence: Floats  # rows by states: the size of what such an error does to each advantage
    shared: Floats  # by row: the part of its bound that those errors make


def centre_rows(bellman: RobustBellman) -> csr_array:
    """Return the sets' centres as a sparse matrix of rows by states."""
    from scipy.sparse import csr_array

    sets, n_states = bellman.sets, len(bellman.first)
    return csr_array((sets.centre, sets.successor, sets.ptr), shape=(len(sets.radius), n_states))


def advantage_bounds(
    above: RobustBellman, below: RobustBellman, vector: Floats, gain: float, inverse: Floats, gain_row: Floats
) -> Advantages | None:
    """Return bounds on the advantages of the rows of `above` over the policy of `below`; None if none can be proved.

    The two operators have opposite signs, and bounds that hold row by row. Any `vector`, `gain`, `inverse` and
    `gain_row` are valid, and the policy's estimated values, gain and fundamental matrix are best: an error η in its
    Bellman equation moves the values by `inverse @ η`, and the gain by `gain_row @ η`.
    """
    assert below.policy is not None
    declared, sets, discount = above.declared, above.sets, above.discount
    n_states, live = len(vector), ~declared.terminal
    if above.duration is not None or above.unseen_reward is not None:
        return None
    if not live.all() and (gain or gain_row.any()):  # a terminal state's equation leaves no room for a gain
        return None
    vector, inverse = above.with_ends(vector), inverse * live[:, None]
    ahead = centre_rows(above) @ inverse
    influence = discount * ahead - inverse[above.state] - gain_row
    rounding = 4 * EPS * (np.diff(sets.ptr).max() + n_states + 8) * (abs(inverse).max() + abs(gain_row).max())

    # The policy's own rows should turn an error η into -η. What they miss goes into the box, with the rest.
    own = np.searchsorted(above.pairs, below.pairs)
    missed = np.add.reduceat(below.policy[:, None] * influence[own], below.first) + np.eye(n_states)
    missed = abs(missed) + 2 * rounding
    worst = above.row_bounds(vector)
    high = below.residuals(vector, worst._replace(bound=worst.bound[own]))[0] - gain
    low = below.residuals(-vector, below.row_bounds(-vector))[0] + gain
    known = np.maximum(high, low) + 4 * EPS * abs(gain)

    def drift(bellman: RobustBellman, means: Floats, box: Floats) -> Floats:
        """Return, by row, at least discount * |(P - centre) inverse η| for every η in the box."""
        own_sets, out = bellman.sets, np.empty(len(means))
        rows = own_sets.ptr, own_sets.successor, own_sets.centre, own_sets.radius, own_sets.complete
        confidence.box_drift(*rows, inverse, means, box, out)
        return discount * (out * MARGIN + 8 * rounding * box.sum())

    box = first = np.maximum(known, 0) * live
    own_ahead = ahead[own]
    for _ in range(_MOST_ATTEMPTS):
        box = box * _INFLATION + 1e-3 * box.mean() * live
        image = (known + _times(missed, box) + below.by_state(drift(below, own_ahead, box))[0]) * MARGIN * live
        if (image <= box).all():
            break
        if not image.sum() < 30 * first.sum():
            return None
        box = np.maximum(image, 0)
    else:
        return None

    influence, own_vector = abs(influence) + rounding, vector[above.state]
    bound = worst.bound - own_vector - gain + 4 * EPS * (abs(worst.bound) + abs(own_vector) + abs(gain))
    shared = _times(influence, box)
    bound += (shared + drift(above, ahead, box)) * MARGIN
    return Advantages(np.where(live[above.state], bound, 0.0), box, influence, shared)


def lead_operator(above: RobustBellman, advantages: Advantages, policy: Floats, rival: Floats | None) -> RobustBellman:
    """Return the operator whose value is at least what `rival`, or else the best policy, earns above `policy`.

    Its rewards are the advantages, which average to exactly zero in a state where the two agree.
    """
    space = above.declared.space
    if rival is None:
        return above.paying(np.where(policy[above.pairs] == 1, 0.0, advantages.bound))
    agree = np.logical_and.reduceat(rival == policy, space.state_ptr[:-1])
    return above.paying(np.where(agree[above.state], 0.0, advantages.bound)).following(rival)


def _times(matrix: Floats, vector: Floats) -> Floats:
    return np.einsum("ij,j->i", matrix, vector)  # BLAS would give other digits on another number of threads
