"""The long-run share of time in each state under a policy."""

from __future__ import annotations

import numpy as np

from anchormdp.analysis.starts import Start, start_weights
from anchormdp.core.arrays import Floats
from anchormdp.core.criterion import Criterion
from anchormdp.core.policies import PolicyLike, pair_weights
from anchormdp.kernels.rows import Rows
from anchormdp.linalg.stationary import absorption_probabilities, stationary_distributions
from anchormdp.model.mdp import MDP, check_model
from anchormdp.model.measures import Measure
from anchormdp.model.structure import closed_components, reachable, strong_components
from anchormdp.planning.problem import build_problem


def occupancy(mdp: MDP, policy: PolicyLike, *, start: Start = None) -> Floats:
    """Return the long-run share of time that `policy` spends in each state.

    Parameters
    ----------
    mdp : MDP
        The model. If its steps have durations, the shares are of time and not of steps.
    policy : Solution, Policy, mapping, function or array
        The policy, in any form that `evaluate` takes. It may be random.
    start : state, mapping or array, optional
        A state, or weights as a mapping from states or an array over them. By default the model's own start states,
        or else its first state. It matters only where the policy has several recurrent classes.

    Returns
    -------
    numpy.ndarray
        The shares, in the order of `mdp.states`. They sum to 1, and a transient state has none.

    Raises
    ------
    ModelError
        If the policy or the start does not fit the model, or the chain is too large and slow to settle.

    Examples
    --------
    A machine breaks one day in ten, and a day's repair succeeds four times in ten.

    >>> import anchormdp as am
    >>> machine = am.MDP.from_pairs([0, 1], [[0.9, 0.1], [0.4, 0.6]], [1, 0])
    >>> am.occupancy(machine, [0, 0])
    array([0.8, 0.2])
    """
    check_model("occupancy", mdp, "A solution from learn has it in columns['occupancy'].")
    weights = start_weights(mdp, start)
    unpaid = mdp.paying(Measure(np.zeros(mdp.n_pairs)))  # which needs no objective
    chain = build_problem(unpaid, Criterion(), pair_weights(mdp, policy)).rows  # in equal steps, so visits measure time
    return long_run_shares(chain, weights)


def long_run_shares(chain: Rows, start: Floats) -> Floats:
    """Return the long-run share of its steps that a chain spends in each state, from the distribution `start`."""
    components = strong_components(chain)
    closed = closed_components(chain, components)[components.of]
    recurrent = closed & reachable(chain, start > 0)
    classes = np.unique(components.of[recurrent], return_inverse=True)[1]
    shares = np.zeros(len(start))
    shares[recurrent] = stationary_distributions(chain, components, recurrent, classes)
    if classes.max() > 0:
        shares[recurrent] *= np.bincount(classes, absorption_probabilities(chain, closed, start)[recurrent])[classes]
    return shares / shares.sum()
