"""A log's counts and declarations. `anchormdp.Log` reads a table into them."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from anchormdp.core.arrays import Flags, Floats, Ints, read_only
from anchormdp.core.errors import ModelError
from anchormdp.core.wording import count
from anchormdp.learning.certificate.counts import TransitionCounts, transition_keys
from anchormdp.learning.certificate.declarations import Declarations, Range
from anchormdp.learning.sources.arguments import Successors, declared_successors
from anchormdp.learning.sources.declaring import maximised_declarations
from anchormdp.learning.sources.log.batches import batch_numbers, discovery_places
from anchormdp.learning.sources.log.markov import incomplete_state
from anchormdp.learning.sources.log.pairs import log_pairs, seen_states
from anchormdp.learning.sources.log.transitions import Transitions
from anchormdp.learning.sources.measured import Measured
from anchormdp.learning.sources.source import Batch
from anchormdp.learning.sources.state_rules import StateRules
from anchormdp.learning.sources.tallies import tallied, within_ranges
from anchormdp.model.arguments import Actions, Amounts, numbers
from anchormdp.model.payments import by_name
from anchormdp.model.terminal import Ends


@dataclass(frozen=True, kw_only=True)
class Assumptions:
    """What the user declares of the system behind a log, in the user's sign."""

    states_listed: bool
    actions: Actions | None
    starts: list[Hashable] | None
    amounts: Amounts | None  # the expected amounts, if they are known
    minimize: bool
    amount_range: Range | Mapping[str, Range] | None
    duration_range: Range | None
    clip: bool
    successors: Successors | None
    min_probability: float | None


class Records(Measured):
    """Transitions that were counted in batches, with all that is declared of them. Amounts are in the user's sign."""

    must_end = False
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

        self.clip, self.duration_range, self._terminal = assumed.clip, assumed.duration_range, found.terminal
        self._states_listed = assumed.states_listed
        self._set_ranges(assumed.amount_range)
        self._set_payments(reward, _with_every_name(ends, found))
        columns, clipped = self._within_ranges(found)
        if self.measure_ranges:  # they are read again for each objective, and may share memory with the user's frame
            columns = [column.copy() for column in columns]
        batch = None if found.moment is None else batch_numbers(found.moment)
        self._tally = partial(
            tallied, pair=pair, successor=found.successor, columns=columns, batch=batch, times=found.count
        )
        places = discovery_places(self.batches, space.n_pairs)
        self._discovery = None if assumed.states_listed and assumed.actions is not None else places
        self._successors = None if assumed.successors is None else self._support(found, pair, assumed.successors)
        self._min_probability = assumed.min_probability
        if not self.measure_ranges:  # the batches serve every objective, so the single steps need not be kept
            del self._tally
        self.warnings = (*found.warnings, *incomplete_state(space, pair, found.successor, found.context))
        self.notes = (*self.warnings, *found.notes, *clipped, *self._remarks(assumed.actions is None))

    @cached_property
    def batches(self) -> list[Batch]:
        """The counts in the order of time, with the moments of the objective and of each measure."""
        return self._tally(self)

    @property
    def declared(self) -> Declarations:
        """What is declared of the objective."""
        rules = StateRules(1, None, self._terminal).weighing(self.measures, self.weights)
        return Declarations(
            space=self.space,
            reward=self.reward,
            reward_range=self.reward_range,
            duration_range=self.duration_range,
            support=self._successors,
            min_probability=self._min_probability,
            terminal_value=self.terminal_value,
            starts=self.initial,
            discovery=self._discovery,
            states_listed=self._states_listed,
            unseen_ends=None if self._states_listed else rules.unseen_ends(self.space),
            reward_error=self.reward_error,
            terminal_error=max(self.terminal_error, self.rounding * rules.largest_worth()),
        )

    @cached_property
    def counts(self) -> TransitionCounts:
        """All the batches together."""
        counts = TransitionCounts.empty(maximised_declarations(self, 1.0, lambda own: own.declared))
        for batch in self.batches:
            counts = counts.add(batch.pairs, batch.draws)
        return counts

    @property
    def mean_amounts(self) -> dict[Any, Floats]:
        """Each pair's known amount, or the mean of its records: by measure, or else under None."""
        if not self._random:
            return {name: paid.reward for name, paid in self._paid.items()}
        recorded = zip(self.measures, self.counts.measures or (), strict=True)
        return {name: moments.mean for name, moments in recorded} or {None: self.counts.reward.mean}

    @property
    def ends(self) -> Ends:
        """The terminal states, with what each is worth: by measure, or else under None."""
        states = np.flatnonzero(self.space.terminal)
        worth = {name: paid.terminal_value for name, paid in self._paid.items()}
        return Ends(states, {name: values[states] for name, values in worth.items() if values is not None} or None)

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

    def _weigh(self) -> None:
        super()._weigh()
        vars(self).pop("counts", None)  # which were those of another objective
        if self.measure_ranges:
            vars(self).pop("batches", None)

    def _within_ranges(self, found: Transitions) -> tuple[list[Floats], list[str]]:
        """Return the columns of numbers inside their ranges, and a note for each that had to be clipped."""

        def refusal(name: str, ends: Range, values: Floats, step: int) -> ModelError:
            gaps = " If records are missing there, give max_gap=." * (name == "duration")
            return found.fault(
                step,
                f"the {name} is {values[step]:.12g}, outside {name.split()[0]}_range=({ends[0]:g}, {ends[1]:g}). They "
                f"run from {values.min():.12g} to {values.max():.12g}. Widen the range, or give clip=True.{gaps}",
            )

        ranges, columns = self.drawn_ranges, list(found.numbers.values())
        place = len(columns) - ("duration" in found.numbers)  # measures that only terminal states name pay 0 a step
        columns[place:place] = [np.zeros(len(found.state))] * (len(ranges) - len(columns))
        columns, clipped = within_ranges(self, columns, refusal)
        notes = []
        for name in filter(clipped.get, ranges):
            (least, most), (kind, _, measure) = ranges[name], name.partition(" ")
            notes.append(
                f"{count(clipped[name], kind)}{f' of {measure}' * bool(measure)} had to be clipped to ({least:g}, "
                f"{most:g}). The bounds are those of the system with clipped {kind}s."
            )
        return columns, notes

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
    if assumed.amounts is None:
        return
    states = assumed.states_listed or isinstance(found.states, range)
    actions = assumed.actions is not None or all(str(action).isdecimal() for action in found.actions)
    parts = by_name(assumed.amounts.reward).values()
    arrays = (numbers(assumed.amounts.name, part) for part in parts if not callable(part))
    if any(array.ndim and not (states and (actions or array.shape == (len(found.states),))) for array in arrays):
        raise ModelError(
            f"{assumed.amounts.name} is given by number, and a table's labels have no order of their own. List them in "
            "states= and actions=, or give a function of the state and action."
        )


def _with_every_name(ends: Ends, found: Transitions) -> Ends:
    """Return the ends with an amount for each measure that any terminal state names, shown by the log or not."""
    names = [name for worth in found.terminal.amounts.values() for name in by_name(worth) if name is not None]
    if not names:
        return ends
    return Ends(ends.states, dict.fromkeys(names, np.zeros(len(ends.states))) | by_name(ends.amounts))
