"""The explicit files of PRISM, whose sections begin with their counts, and of Storm, whose .tra begins with 'mdp'."""

from __future__ import annotations

import re
import warnings
from collections.abc import Hashable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from anchormdp.core.arrays import Floats, Ints
from anchormdp.core.labels import TupleLabels
from anchormdp.formats.checkers.choices import Choices
from anchormdp.formats.checkers.lines import LINE, Lines
from anchormdp.formats.checkers.sections import Sections, Structure
from anchormdp.formats.documents import named_tuple
from anchormdp.formats.reading import MAX_STATES, Options, check_declared, check_states, damaged
from anchormdp.model.mdp import MDP

_MOST_DEADLOCKS = 1_000_000  # beyond one per transition
_WORDS = {"true": True, "false": False}


def read_model(path: Path, options: Options) -> MDP:
    sections = Sections.within(path) if path.suffix.lower() == ".pexp" else Sections.beside(path)
    counts = None if sections.transitions.text(0).lower() == "mdp" else _counts(sections.transitions, 3)
    structures = sections.structures
    choices = _choices(sections, counts)
    chosen = options.choose_reward([one.name for one in structures], [one.number for one in structures])
    if chosen is None:
        return choices.model(np.zeros(len(choices.state)), None, options)
    return choices.model(_rewards(structures[chosen], choices, counts), structures[chosen].name, options)


def _counts(lines: Lines, length: int) -> list[int]:
    """The counts on a PRISM section's first line, of which the first is the number of states."""
    if not len(lines):
        raise damaged(f"{lines.source or 'a section'} is empty")
    words = lines.text(0).split()
    if len(words) != length or not all(word.isdecimal() and len(word) < 100 for word in words):
        raise lines.fault(0, f"the {length} counts of a PRISM MDP, or the word mdp, were expected. Only MDPs are read.")
    check_states(int(words[0]))
    return list(map(int, words))


def _choices(sections: Sections, counts: list[int] | None) -> Choices:
    lines = _transitions(sections.transitions[1:])
    if counts:
        check_declared("transitions", counts[2], len(lines))
    stop = counts[0] if counts else MAX_STATES
    state, choice = lines.integers("state", stop), lines.integers("choice", len(lines))
    if not len(lines):
        raise damaged("it has no transitions")
    n_states = counts[0] if counts else int(state.max()) + 1
    if n_states > 2 * len(lines) + _MOST_DEADLOCKS:
        raise damaged(f"it has {n_states:,} states but only {len(lines):,} transitions")
    key = state * len(lines) + choice
    if (key[1:] < key[:-1]).any():
        order = np.argsort(key, kind="stable")
        lines, state, choice, key = replace(lines, frame=lines.frame[order]), state[order], choice[order], key[order]
    starts = np.flatnonzero(np.diff(key, prepend=-1))
    if counts:
        check_declared("choices", counts[1], len(starts))
    state, firsts = state[starts], replace(lines, frame=lines.frame[starts])
    for row in np.flatnonzero(choice[starts] != np.arange(len(state)) - np.searchsorted(state, state))[:1]:
        raise firsts.fault(row, "an earlier choice of the state is missing. Number its choices 0, 1, 2 and so on.")
    names, name = firsts.names("action")
    choices = Choices(
        states=_state_labels(sections.states, n_states),
        state=state,
        indptr=np.append(starts, len(lines)),
        indices=lines.integers("target", n_states),
        data=lines.reals("probability"),
        names=names,
        name=name,
        initial=_initial(sections.labels, n_states),
        locate=firsts.locate,
    )
    return _with_deadlocks(choices) if counts else choices  # without counts, a gap may be a lost line


def _transitions(lines: Lines) -> Lines:
    """One line per transition, also from PRISM's `rows` form: state probability:target ... action."""
    if ":" not in "".join(lines.text(0).split()[:2]):
        return lines.split(" ", "state", "choice", "target", "probability", "action")
    state = LINE.str.extract(r"^(\S+)")
    rows = lines.cut(
        state=state,
        choice=pl.int_range(pl.len()).over(state).cast(pl.String),
        action=LINE.str.extract(r"\s([^\s:]+)$"),
        entry=LINE.str.extract_all(r"\S+:\S+"),
    )
    entry = pl.col("entry").str.splitn(":", 2)
    return replace(rows, frame=rows.frame.explode("entry")).cut(probability=entry.struct[0], target=entry.struct[1])


def _with_deadlocks(choices: Choices) -> Choices:
    """With a loop in each state that has no choice, as PRISM itself adds."""
    stuck = np.flatnonzero(np.bincount(choices.state, minlength=len(choices.states)) == 0)
    if not len(stuck):
        return choices
    warnings.warn(f"States without choices ({len(stuck):,}, first {stuck[0]}) were given a self-loop.", stacklevel=5)
    at = np.searchsorted(choices.state, stuck)
    origin = np.insert(np.arange(len(choices.state)), at, 0)
    return replace(
        choices,
        state=np.insert(choices.state, at, stuck),
        indptr=np.append(0, np.cumsum(np.insert(np.diff(choices.indptr), at, 1))),
        indices=np.insert(choices.indices, choices.indptr[at], stuck),
        data=np.insert(choices.data, choices.indptr[at], 1.0),
        names=[*choices.names, ""],
        name=np.insert(choices.name.astype(np.int64), at, len(choices.names)),
        locate=lambda row: choices.locate(origin[row]),
    )


def _rewards(structure: Structure, choices: Choices, counts: list[int] | None) -> Floats:
    """Each choice's state reward plus the expectation of its transition rewards."""
    n_states, reward = len(choices.states), np.zeros(len(choices.state))
    if (lines := structure.lines("state")) is not None:
        lines = _entries(lines, counts and counts[:1]).split(" ", "state", "reward")
        reward += np.bincount(lines.integers("state", n_states), lines.reals("reward"), n_states)[choices.state]
    if (lines := structure.lines("transition")) is not None:
        lines = _entries(lines, counts and counts[:2]).split(" ", "state", "choice", "target", "reward")
        reward += choices.mean(_by_transition(lines, choices))
    return reward


def _entries(lines: Lines, counts: list[int] | None) -> Lines:
    """A reward section without its first line of counts, which must be those of the model and of the section."""
    if not counts:
        return lines
    *own, length = _counts(lines, len(counts) + 1)
    if own != counts:
        raise lines.fault(0, f"the counts are not the model's, {counts}. Export all of its files together.")
    check_declared(f"rewards in {lines.source or 'a section'}", length, len(lines) - 1)
    return lines[1:]


def _by_transition(lines: Lines, choices: Choices) -> Floats:
    """The reward of each of the model's transitions."""
    n_states, n_choices = len(choices.states), len(choices.state)
    if not len(lines):
        return np.zeros(len(choices.data))
    state = lines.integers("state", n_states)
    row = np.searchsorted(choices.state, state) + lines.integers("choice", n_choices)
    keys = row * n_states + lines.integers("target", n_states)
    own = np.repeat(np.arange(n_choices) * n_states, np.diff(choices.indptr)) + choices.indices
    order = np.argsort(keys, kind="stable")
    found = order[np.searchsorted(keys[order], own).clip(max=len(keys) - 1)]
    matched, used = keys[found] == own, np.zeros(len(keys), bool)
    used[found[matched]] = True
    for place in np.flatnonzero(~used | (np.append(choices.state, -1)[row.clip(max=n_choices)] != state))[:1]:
        raise lines.fault(place, "the transition is not in the model, or comes twice. Export all files together.")
    return np.where(matched, lines.reals("reward")[found], 0.0)


def _initial(labels: Lines | None, n_states: int) -> Ints:
    """The states labelled init. PRISM's first line numbers the labels, and Storm's lists their names."""
    if labels is None:
        return np.empty(0, np.int64)
    numbered = re.search(r'(\d+)="init"', labels.text(0))
    mark = numbered[1] if numbered else "init"
    marked = labels[1:].where(LINE.str.contains(rf"^\d+:?\s(.*\s)?{mark}(\s|$)"))
    return np.unique(marked.cut(state=LINE.str.extract(r"^(\d+)")).integers("state", n_states))


def _state_labels(section: Lines | None, n_states: int) -> Sequence[Hashable]:
    """The values of PRISM's variables in each state, as named tuples."""
    if section is None:
        return range(n_states)
    fields = named_tuple("State", names := section.text(0).strip("()").split(","), names)._fields
    lines = section[1:].split(":", "state", "values").cut(values=pl.col("values").str.strip_chars("() "))
    check_declared("states", n_states, len(lines))
    values = lines.frame["values"]
    wrong = (values.str.count_matches(",", literal=True) != len(fields) - 1) | values.is_duplicated()
    for row in np.flatnonzero(
        wrong.fill_null(True).to_numpy() | (lines.integers("state", n_states) != np.arange(n_states))
    )[:1]:
        raise lines.fault(row, f"state {row} was expected, with its own values of {', '.join(names)}.")
    parts = values.str.splitn(",", len(fields)).struct.unnest()
    whole = parts.cast(pl.Int64, strict=False)
    if not any(column.has_nulls() for column in whole):
        return TupleLabels(whole.to_numpy(), fields)
    columns = [
        [_WORDS.get(word, word) for word in text] if numbers.has_nulls() else numbers.to_list()
        for text, numbers in zip(parts, whole, strict=True)
    ]
    return tuple(named_tuple("State", fields, row) for row in zip(*columns, strict=True))
