"""Finding a system's states and pairs, and where each outcome leads from them."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from anchormdp.core.arrays import Ints, pointers
from anchormdp.core.errors import ModelError
from anchormdp.core.space import END, Space
from anchormdp.model.arguments import RULE, describe_call
from anchormdp.model.domain import Domain, inverse, numbered_actions, rising
from anchormdp.model.numbering import BATCH, Batch, Numbering, label_at, narrowed, subset
from anchormdp.model.rules import too_many, unlisted
from anchormdp.model.system.calls import Caller, Paid, well_formed
from anchormdp.model.system.layout import store
from anchormdp.model.system.stages import Rule, Stages
from anchormdp.model.system.staging import both_stages

MOST_ENTRIES = 50_000_000  # pairs × outcomes in a table


class Moves(NamedTuple):
    """The next state and the amounts of some pairs, indexed [pair, outcome]."""

    successor: Ints
    paid: Paid


def explore(caller: Caller, domain: Domain) -> tuple[Space, Moves | None]:
    """Return the pairs, and their moves if the search for states has found those and they are few enough to keep."""
    from anchormdp.presentation.progress import counter  # a layer above this one

    if domain.listed is not None:
        return listed_space(caller, domain.listed), None
    states, done, rounds, entries = caller.numbering(domain.start), 0, 0, 0
    offers: list[tuple[Hashable, Ints]] = []
    kept: list[Moves] = []
    with counter("Exploring", None) as show:
        while done < len(states):
            show(f"{done:,} of {len(states):,} states")
            numbers = np.arange(done, min(len(states), done + BATCH), dtype=np.int32)
            for action, places, batch in caller.offers(states.take(numbers), len(numbers)):
                offers.append((action, numbers[places]))
                kept.append(_moves(caller, states, numbers[places], batch, action, None))
                if (entries := entries + kept[-1].successor.size) > MOST_ENTRIES:
                    kept.clear()
                if len(states) > domain.limit:
                    raise too_many(domain.limit, label_at(states.take(np.array([len(states) - 1])), 0))
            caller.check_rounds(rounds, domain.limit, batch)
            done, rounds = done + len(numbers), rounds + 1
    order, labels = rising(states.labels())
    place = inverse(order)
    space, pairs = _space([(action, place[numbers]) for action, numbers in offers], labels)
    if entries > MOST_ENTRIES:
        return space, None
    moves, done = Moves(np.empty((space.n_pairs, len(caller.outcomes)), place.dtype), {}), 0
    while kept:
        block = kept.pop(0)
        rows, done = pairs[done : done + len(block.successor)], done + len(block.successor)
        moves.successor[rows] = place[block.successor]
        store(moves.paid, moves.successor.shape, rows, block.paid)
    return space, moves


def listed_space(caller: Caller, states: Sequence[Hashable]) -> Space:
    """Return the pairs of these states. It holds little more than the result, however many they are."""
    met: dict[Hashable, int] = {}
    blocks = []
    for start in range(0, len(states), BATCH):
        size = min(BATCH, len(states) - start)
        offers = {action: at for action, at, _ in caller.offers(caller.batch(states, start, start + size), size)}
        offered = np.zeros((len(offers), size), bool)
        for row, places in zip(offered, offers.values(), strict=True):
            row[slice(None) if len(places) == size else places] = True
        blocks.append((np.array([met.setdefault(action, len(met)) for action in offers]), np.packbits(offered), size))
    numbers, actions = numbered_actions(tuple(met))
    numbers, counts, taken = narrowed(numbers, len(states) * len(met)), [], []
    for present, bits, size in blocks:
        order = np.argsort(numbers[present])
        offered = np.unpackbits(bits, count=size * len(present)).view(bool).reshape(-1, size)[order].T
        counts.append(offered.sum(axis=1, dtype=np.int32))
        taken.append(np.broadcast_to(numbers[present][order], offered.shape)[offered])
    return Space(pointers(np.concatenate(counts)), np.concatenate(taken), states, actions)


def by_action(
    caller: Caller, space: Space, start: int, stop: int
) -> Iterator[tuple[Hashable, Ints | slice, Ints, Batch]]:
    """Yield each action of a range of states, with its pairs among theirs, and its states' numbers and labels."""
    pointer, states = space.state_ptr[start : stop + 1], caller.batch(space.states, start, stop)
    action, counts, numbers = space.action[pointer[0] : pointer[-1]], np.diff(pointer), np.arange(start, stop)
    if (counts == counts[0]).all() and (action.reshape(len(counts), -1) == action[: counts[0]]).all():
        for k in range(counts[0]):
            yield space.actions[int(action[k])], slice(k, None, counts[0]), numbers, states
        return
    owner, order = np.repeat(numbers - start, counts), np.argsort(action, kind="stable")
    for pairs in np.split(order, np.flatnonzero(np.diff(action[order])) + 1):
        places = owner[pairs]
        batch = states if len(places) == len(numbers) else subset(states, places)
        yield space.actions[int(action[pairs[0]])], pairs, start + places, batch


def moves_of(caller: Caller, space: Space, states: Numbering, start: int, stop: int) -> Moves:
    """Return the moves of the pairs of a range of states. `states` numbers all of the space's."""
    first = space.state_ptr[start]
    moves = Moves(np.empty((space.state_ptr[stop] - first, len(caller.outcomes)), np.int32), {})
    for action, pairs, numbers, batch in by_action(caller, space, start, stop):
        block = _moves(caller, states, numbers, batch, action, space.states)
        moves.successor[pairs] = block.successor
        store(moves.paid, moves.successor.shape, pairs, block.paid)
    return moves


def _moves(
    caller: Caller, states: Numbering, numbers: Ints, batch: Batch, action: Hashable, listed: Sequence[Hashable] | None
) -> Moves:
    """Return the moves of one action from some states. New states are added, unless all are `listed`."""
    successor, size = np.empty((len(caller.outcomes), len(numbers)), np.int32), len(numbers)
    paid: Paid = {}
    if action == END:
        successor[:] = numbers
    for k, (following, amounts) in enumerate(() if action == END else _steps(caller, batch, size, action)):
        outcome = caller.outcomes[k]
        with well_formed(RULE, batch, action, outcome):
            successor[k] = states.number(following, size, add=listed is None)
        if listed is not None and successor[k].min() < 0:
            place = int(successor[k].argmin())
            raise unlisted((label_at(batch, place), action, outcome), label_at(following, place), listed[:10_000])
        store(paid, successor.shape, k, amounts)
    return Moves(successor.T, {name: amounts.T for name, amounts in paid.items()})


def _steps(caller: Caller, states: Batch, size: int, action: Hashable) -> Iterator[tuple[Batch, Paid]]:
    """Yield the next states and the amounts under each outcome."""
    if isinstance(caller.rule, Stages):
        yield from both_stages(caller, caller.rule, states, size, action)
        return
    for outcome in caller.outcomes:
        (following,), amounts = caller.results(caller.rule, RULE, states, size, action, outcome)
        yield following, amounts


def check_same(caller: Caller, rule: Rule, space: Space) -> None:
    """Refuse stages that differ from a rule in one step at any state, action and outcome."""
    states, other = caller.numbering(space.states), replace(caller, rule=rule)
    step = max(min(BATCH, MOST_ENTRIES // 10 * space.n_states // (space.n_pairs * len(caller.outcomes))), 1)
    for start in range(0, space.n_states, step):
        both = [moves_of(each, space, states, start, min(start + step, space.n_states)) for each in (caller, other)]
        differs = both[0].successor != both[1].successor
        for name in both[0].paid | both[1].paid:  # sums in another order may differ in their last digits
            ours, theirs = (moves.paid.get(name, np.zeros(differs.shape)) for moves in both)
            differs |= abs(ours - theirs) > 1e-12 * abs(theirs).max(axis=1, keepdims=True)
        for pair, k in np.argwhere(differs)[:1].tolist():
            call = describe_call((*space.labels(space.state_ptr[start] + pair), caller.outcomes[k]))
            found = [
                (space.states[moves.successor[pair, k]], *(float(paid[pair, k]) for paid in moves.paid.values()))
                for moves in both
            ]
            raise ModelError(f"For {call}, the stages give {found[0]}, but same_as gives {found[1]}. Correct one.")


def _space(offers: list[tuple[Hashable, Ints]], states: Sequence[Hashable]) -> tuple[Space, Ints]:
    """Return the space in which each action is offered by these states, and the pair that each offer becomes."""
    met = {action: number for number, action in enumerate(dict.fromkeys(action for action, _ in offers))}
    numbers, actions = numbered_actions(tuple(met))
    state = np.concatenate([offering for _, offering in offers])
    action = np.repeat(numbers[[met[action] for action, _ in offers]], [len(offering) for _, offering in offers])
    order = np.lexsort((action, state))
    return Space(pointers(np.bincount(state)), action[order], states, actions), inverse(order)
