"""What a log's counts give if they are taken at face value: a model, and the policy that was followed."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from anchormdp.core.arrays import Floats
from anchormdp.core.policies import Policy, policy_from_weights
from anchormdp.core.wording import count
from anchormdp.learning.sampling.counts import pointers
from anchormdp.learning.sources.log.records import Records
from anchormdp.model.assemble import assemble
from anchormdp.model.mdp import MDP, as_mdp


def behaviour(log: Records) -> Policy:
    """Return the policy that takes each action as often as the log did; where it has no record, as it did overall."""
    space = log.space
    overall = np.bincount(space.action, log.sizes)[space.action]
    shares = np.where(log.unexplored[space.state], overall, log.sizes)
    first = space.state_ptr[:-1]
    shares[first] += np.add.reduceat(shares, first) == 0
    return policy_from_weights(space, [shares / np.add.reduceat(shares, first)[space.state]], plan=False)


def counted_model(log: Records) -> MDP:
    """Return the model with the recorded frequencies and mean amounts, over the pairs that have records.

    A state without any moves as the average record does, and unless amounts are known pays as that does too.
    """
    space, counts, amounts = log.space, log.counts, log.mean_amounts
    tried, seen = np.flatnonzero(log.sizes > 0), counts.counts > 0
    bare = np.flatnonzero(log.unexplored[space.state])
    arrivals = np.bincount(counts.successor, counts.counts, space.n_states) * ~log.unexplored
    arrivals = arrivals if arrivals.any() else np.bincount(space.state, log.sizes)
    targets, pairs = np.flatnonzero(arrivals), np.concatenate([tried, bare])

    def means(by_pair: Floats) -> Floats:
        return np.append(by_pair[tried], np.full(len(bare), np.average(by_pair, weights=log.sizes)))

    model = assemble(
        state=space.state[pairs],
        action=space.action[pairs],
        indptr=pointers(np.append(np.bincount(counts.pair[seen])[tried], np.full(len(bare), len(targets)))),
        indices=np.append(counts.successor[seen], np.tile(targets, len(bare))),
        data=np.append(counts.frequency[seen], np.tile(arrivals[targets] / arrivals.sum(), len(bare))),
        reward={name: means(values) if log.reward is None else values[pairs] for name, values in amounts.items()},
        duration=None if log.duration_range is None else means(counts.duration.mean),
        states=space.states,
        actions=space.actions,
        minimize=log.minimize,
        initial=log.initial,
        terminal=log.ends,
    )
    notes = [
        f"This model was counted from {count(log.n_records, 'record')}. Its bounds ignore estimation error: they take "
        "the counted frequencies for the true ones. For bounds on the real system, call learn on the log."
    ]
    if len(bare):
        notes.append(
            f"In {count(int(log.unexplored.sum()), 'state')} without records, it moves as the average one does."
        )
    mdp = as_mdp(replace(model, notes=(*log.warnings, *notes)))
    return mdp.with_objective(log.objective) if log.objective else mdp
