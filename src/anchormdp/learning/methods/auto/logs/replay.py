"""Taking in a fixed source's batches, each along a reference that the earlier ones alone decide."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from anchormdp.core.arrays import Floats
from anchormdp.core.space import Space
from anchormdp.learning.certificate.counts import Moments, TransitionCounts, transition_keys
from anchormdp.learning.certificate.declarations import Declarations, most
from anchormdp.learning.certificate.evidence import Evidence
from anchormdp.learning.methods.auto.caution import cautious_policy
from anchormdp.learning.methods.task import Task
from anchormdp.learning.sampling.counts import pointers


def replayed(task: Task, intervals: int) -> Evidence:
    """Return the evidence of all the source's samples, for so many intervals (docs/guarantee.md, step 12).

    It does not depend on the policies that are to be bounded, so those may have been fitted to the same samples.
    """
    declared = task.sampler.declared
    evidence = Evidence.empty(declared, task.criterion, task.delta, np.ones(declared.space.n_pairs, bool), 1)
    while len((batch := task.sampler.request([], 0)).pairs):
        if evidence.counts.sizes.any():
            values, gain = _forecast(evidence)
            for number, side in enumerate(evidence.sides):
                reference = _reference(evidence, side.sign, values)
                evidence = evidence.with_side(number, side.along(reference, side.sign * gain))
        evidence = evidence.add(batch.pairs, batch.draws)
    return replace(evidence, sides=evidence.sides * intervals)


def _reference(evidence: Evidence, sign: float, values: Floats) -> Floats:
    """Return a side's reference, with a top of zero. The states not seen yet stand there, as does the last entry."""
    declared, top = evidence.declared, float(np.nanmax(sign * values))
    if evidence.criterion.kind == "discounted" and declared.reward_range and not declared.all_states_known:
        top = max(top, most(declared.reward_range, sign) / (1 - evidence.discount))  # what the bounds give them
    return evidence.discount * np.append(np.nan_to_num(sign * values - top), 0.0)


def _forecast(evidence: Evidence) -> tuple[Floats, float]:
    """Return the values of the policy that the counts favour, and its gain if steps take time.

    Only the states and pairs that the counts show take part, since the others are known from later samples. Those
    states get NaN.
    """
    declared, counts, space = evidence.declared, evidence.counts, evidence.declared.space
    drawn, acted = counts.counts > 0, np.bincount(space.state, counts.sizes) > 0
    seen, kept = acted.copy(), counts.sizes > 0
    seen[counts.successor[drawn]] = True
    kept[space.state_ptr[:-1][seen & ~acted]] = True  # every state needs a pair, though nothing is known of this one
    state_number, pair_number = pointers(seen), pointers(kept)
    state_ptr = pair_number[space.state_ptr[np.append(seen, True)]].astype(space.state_ptr.dtype)
    shown = Declarations(
        space=Space(state_ptr, space.action[kept], range(len(state_ptr) - 1), space.actions),
        reward_range=(-np.inf, np.inf),  # known rewards are in the counts too, and only those of drawn pairs count
        duration_range=declared.duration_range,
        terminal_value=None if declared.terminal_value is None else declared.terminal_value[seen],
    )
    keys = transition_keys(pair_number[counts.pair[drawn]], state_number[counts.successor[drawn]])
    reward, duration = (
        Moments((m.mean * (counts.sizes > 0))[kept], m.scatter[kept]) for m in (counts.reward, counts.duration)
    )
    own = TransitionCounts(keys, counts.counts[drawn], reward, duration).grown(shown, np.arange(shown.space.n_pairs))
    estimate = cautious_policy(replace(evidence, declared=shown, counts=own, needed=kept[kept], sides=()))
    values = np.full(space.n_states, np.nan)
    values[seen] = estimate.vector
    return values, 0.0 if estimate.model.duration is None else float(estimate.value.max())
