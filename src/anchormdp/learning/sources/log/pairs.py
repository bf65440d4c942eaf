"""The state-action pairs of a log: those that were tried, or those that the user declares."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from anchormdp.core.arrays import Flags, Ints, index_type
from anchormdp.core.errors import ModelError
from anchormdp.core.space import Space, number_actions
from anchormdp.learning.sampling.counts import pointers
from anchormdp.learning.sources.arguments import declared_space, expected_amounts, with_ends
from anchormdp.learning.sources.log.transitions import Transitions
from anchormdp.learning.sources.tallies import grouped
from anchormdp.model.arguments import Actions, Amounts
from anchormdp.model.payments import Named

ENDED = "(end)"  # the state that follows a row which is done


def seen_states(records: Transitions) -> Transitions:
    """Return the transitions without the states that none of them touches. States from 0 up become a range."""
    seen = np.zeros(len(records.states) + 1, bool)
    seen[records.state] = seen[records.successor] = True
    states: Sequence[Hashable] = tuple(label for label, kept in zip(records.states, seen, strict=False) if kept)
    if all(type(label) is int and label == number for number, label in enumerate(states)):
        states = range(len(states))
    if seen[:-1].all():
        return replace(records, states=states)
    number = pointers(seen).astype(np.int32)
    return replace(records, states=states, state=number[records.state], successor=number[records.successor])


def log_pairs(
    records: Transitions, ended: Flags, actions: Actions | None, amounts: Amounts | None
) -> tuple[Space, Named | None, Ints]:
    """Return the pairs, what each pays if `amounts` says so, and each transition's pair."""
    kind, first = grouped(records.state, records.action)
    state, action = records.state[first], records.action[first]
    if actions is None:
        space, number = _tried(records, state, action, ended)
    else:
        space = declared_space(records.states, actions, ended)
        number = space.match_actions(records.actions)
    reward = None
    if amounts is not None:
        space, reward = expected_amounts(space, amounts)
    if records.may_end:
        state_ptr, ended = np.append(space.state_ptr, space.state_ptr[-1]), np.append(ended, True)
        space = Space(state_ptr, space.action, (*space.states, ENDED), space.actions)
    space, reward = with_ends(space, reward, ended)

    ours, keys = space.state.astype(np.int64) << 32 | space.action, state.astype(np.int64) << 32 | number[action]
    pair = np.minimum(np.searchsorted(ours, keys), space.n_pairs - 1)
    for stray in np.flatnonzero(ours[pair] != keys)[:1]:
        offered = ", ".join(map(repr, space.actions_of(state[stray])[:10]))
        raise records.fault(
            first[stray],
            f"the action {records.actions[action[stray]]!r} is taken in state {space.states[state[stray]]!r}, where "
            f"the declared actions are {offered}. Declare it, with a finite amount, or correct the row.",
        )
    return space, reward, pair.astype(np.int32)[kind]


def _tried(records: Transitions, state: Ints, action: Ints, ended: Flags) -> tuple[Space, Ints]:
    """Return the pairs that were taken, and the number of each action of the records.

    A state in which nothing was tried gets every action of the log.
    """
    used, number = np.unique(action), np.zeros(len(records.actions), np.int64)
    number[used], labels = number_actions(records.actions[own] for own in used.tolist())
    bare = np.flatnonzero((np.bincount(state, minlength=len(ended)) == 0) & ~ended)
    if len(bare) * len(used) > 10**7:
        raise ModelError(f"{len(bare):,} states have no record of an action. Merge states, or give actions=.")
    state = np.concatenate([state, np.repeat(bare, len(used))])
    action = number[np.concatenate([action, np.tile(used, len(bare))])]
    state_ptr = pointers(np.bincount(state, minlength=len(ended))).astype(index_type(len(state) + len(ended) + 1))
    return Space(state_ptr, action[np.lexsort((action, state))].astype(np.int32), records.states, labels), number
