"""A log's counts and declarations. `anchormdp.Log` reads a table into them."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self, cast

import numpy as np

from anchormdp.core.arrays import Flags, Floats, Ints, read_only
from anchormdp.core.errors import ModelError
from anchormdp.core.space import Labelled
from anchormdp.core.wording import count
from anchormdp.learning.certificate.counts import TransitionCounts, transition_keys
from anchormdp.learning.certificate.declarations import Declarations, Range
from anchormdp.learning.sources.arguments import Successors, declared_successors
from anchormdp.learning.sources.log.batches import count_batches, discovery_places
from anchormdp.learning.sources.log.markov import incomplete_state
from anchormdp.learning.sources.log.pairs import log_pairs, seen_states
from anchormdp.learning.sources.log.transitions import Transitions
from anchormdp.learning.sources.state_rules import StateRules
from anchormdp.model.arguments import Actions, Amounts, numbers


@dataclass(frozen=True, kw_only=True)
class Assumptions:
    """What the user declares of the system behind a log, in the user's sign."""

    states_listed: bool
    actions: Actions | None
    starts: list[Hashable] | None
    amounts: Amounts | None  # the expected amounts, if they are known
    minimize: bool
    amount_range: Range | None
    duration_range: Range | None
    clip: bool
    successors: Successors | None
    min_probability: float | None


class Records(Labelled):
    """Transitions that were counted in batches, with all that is declared of them. Amounts are in the user's sign."""

    must_end = False
    measures: tuple[str, ...] = ()
    objective = None
    listed = True  # `space` holds all the states that a run will meet
    actions_remark = " Those are the ones that the log tried there. To bound another, declare it in actions=."

    def __init__(self, transitions: Transitions, assumed: Assumptions) -> None:
        found = transitions if assumed.states_listed else seen_states(transitions)
        ends, n_states = found.terminal.among(found.states, complete=False), len(found.states)
        _check_numbered(found, assumed)
        space, reward, pair = log_pairs(found, ends.flags(n_states), assumed.actions, assumed.amounts)
        self.space, self.minimize, self.ordered = space, assumed.minimize, found.moment is not None
        self.initial = None if assumed.starts is None else self._numbers(assumed.starts)
        if assumed.actions is not None:
            self.actions_remark = ""

        named = {"amount": assumed.amount_range, "duration": assumed.duration_range}
        ranges = {name: ends for name, ends in named.items() if ends is not None}
        amounts, clipped = _within(found, ranges, assumed.clip)
        self.batches = count_batches(pair, found.successor, found.moment, amounts, ranges)
        listed = assumed.states_listed and assumed.actions is not None
        self.declared = Declarations(
            space=space,
            reward=reward,
            reward_range=assumed.amount_range,
            duration_range=assumed.duration_range,
            support=None if assumed.successors is None else self._support(found, pair, assumed.successors),
            min_probability=assumed.min_probability,
            terminal_value=cast("Floats | None", ends.values(space.n_states)),
            starts=self.initial,
            discovery=None if listed else discovery_places(self.batches, space.n_pairs),
            states_listed=assumed.states_listed,
            unseen_ends=None if assumed.states_listed else StateRules(1, None, found.terminal).unseen_ends(space),
        )
        self.warnings = (*found.warnings, *incomplete_state(space, pair, found.successor, found.context))
        self.notes = (*self.warnings, *found.notes, *clipped, *self._remarks(assumed.actions is None))

    def with_objective(self, objective: object) -> Self:
        """Return the log itself, which has one amount and so takes no objective."""
        if objective is not None:
            raise ModelError("A log has one amount, and takes no objective=. Weigh the measures into one column.")
        return self

    @cached_property
    def counts(self) -> TransitionCounts:
        """All the batches together."""
        counts = TransitionCounts.empty(self.declared)
        for batch in self.batches:
            counts = counts.add(batch.pairs, batch.draws)
        return counts

    @cached_property
    def sizes(self) -> Floats:
        """The number of records of each pair."""
        sizes = np.zeros(self.n_pairs)
        for pairs, draws, *_ in self.batches:
            sizes[pairs] += np.add.reduceat(draws.counts, draws.ptr[:-1])
        return read_only(sizes)

    @property
    def n_records(self) -> int:
        """The number of transitions that were recorded."""
        return int(self.sizes.sum())

    @cached_property
    def unexplored(self) -> Flags:
        """By state: whether the run goes on there, but no record says how."""
        return (np.add.reduceat(self.sizes, self.space.state_ptr[:-1]) == 0) & ~self.space.terminal

    def _numbers(self, starts: list[Hashable]) -> Ints:
        places = self.space.match_states(starts)
        for absent in np.flatnonzero(places < 0)[:1]:
            raise ModelError(f"start is {starts[absent]!r}, which the log never shows. It has {self.states[0]!r}, say.")
        return read_only(places)

    def _support(self, found: Transitions, pair: Ints, successors: Successors) -> tuple[Ints, Ints]:
        """Return the declared successors, which must hold every recorded one."""
        ptr, listed = declared_successors(self.space, successors)
        possible = transition_keys(np.repeat(np.arange(self.n_pairs), np.diff(ptr)), listed)
        for stray in np.flatnonzero(~np.isin(transition_keys(pair, found.successor), possible))[:1]:
            raise found.fault(
                stray,
                f"{self.space.describe(pair[stray])} leads to {self.states[found.successor[stray]]!r}, which "
                "successors= does not list. Add it there, or correct the row.",
            )
        return ptr, listed

    def _remarks(self, tried_only: bool) -> Iterator[str]:
        if tried_only:
            yield "The actions in each state are those that the log tried there. No bound speaks of any other."
        if len(bare := np.flatnonzero(self.unexplored)):
            names = ", ".join(repr(self.states[state]) for state in bare[:5].tolist()) + ", ..." * (len(bare) > 5)
            yield (
                f"No record says what follows {count(len(bare), 'state')}: {names}. The bounds allow for anything "
                "there, and the action shown is a guess. If runs end there, say so in terminal=."
            )
        if not self.ordered:
            yield (
                "The table does not show the order of time, so the records count as one batch. With a column of "
                "dates, the bounds from a long log are narrower."
            )


def _check_numbered(found: Transitions, assumed: Assumptions) -> None:
    """Refuse an array of amounts, unless the user has fixed the order of the states and actions that it runs over."""
    if assumed.amounts is None or callable(assumed.amounts.reward):
        return
    states = assumed.states_listed or isinstance(found.states, range)
    actions = assumed.actions is not None or all(str(action).isdecimal() for action in found.actions)
    array = numbers(assumed.amounts.name, assumed.amounts.reward)
    if array.ndim and not (states and (actions or array.shape == (len(found.states),))):
        raise ModelError(
            f"{assumed.amounts.name} is given by number, and a table's labels have no order of their own. List them in "
            "states= and actions=, or give a function of the state and action."
        )


def _within(found: Transitions, ranges: dict[str, Range], clip: bool) -> tuple[dict[str, Floats], list[str]]:
    """Return the columns of numbers inside their ranges, and a note for each that had to be clipped."""
    amounts, notes = dict(found.amounts), []
    for key, (least, most) in ranges.items():
        values, name = amounts[key], found.amount_name if key == "amount" else key
        outside = np.flatnonzero((values < least) | (values > most))
        if len(outside) and not clip:
            gaps = " If records are missing there, give max_gap=." * (key == "duration")
            raise found.fault(
                outside[0],
                f"the {name} is {values[outside[0]]:.12g}, outside {name}_range=({least:g}, {most:g}). The {name}s "
                f"run from {values.min():.12g} to {values.max():.12g}. Widen the range, or give clip=True.{gaps}",
            )
        if len(outside):
            amounts[key] = np.clip(values, least, most)
            notes.append(
                f"{count(len(outside), str(name))} had to be clipped to ({least:g}, {most:g}). The bounds are those "
                f"of the system with clipped {name}s."
            )
    return amounts, notes
