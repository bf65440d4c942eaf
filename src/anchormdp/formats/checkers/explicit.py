"""The explicit files of PRISM, whose sections begin with their counts, and of Storm, whose .tra names its type."""

from __future__ import annotations

import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from anchormdp.core.arrays import Floats
from anchormdp.core.errors import ModelError
from anchormdp.formats.checkers.choices import Choices, check_type
from anchormdp.formats.checkers.lines import LINE, Lines
from anchormdp.formats.checkers.sections import Sections, Structure
from anchormdp.formats.checkers.state_lists import read_labels, read_variables
from anchormdp.formats.checkers.structures import Rewards, read_structures
from anchormdp.formats.reading import MAX_STATES, Options, check_declared, check_states, damaged, unpacked_name
from anchormdp.formats.terminal import counts_rewards
from anchormdp.model.mdp import MDP

_MOST_DEADLOCKS = 1_000_000  # beyond one per transition
_MOST_ROUNDING = 0.05  # a row that misses 1 by more may hold rates


def read_model(path: Path, options: Options) -> MDP:
    if unpacked_name(path).suffix.lower() == ".pexp":
        sections = Sections.within(path, options)
    else:
        sections = Sections.beside(path, options, counts_rewards(options))
    first, structures = sections.transitions.text(0), sections.structures
    stated = first if first.isalpha() else sections.model_type
    model_type = check_type(stated or ("DTMC" if len(first.split()) == 2 else "MDP"))
    counts = None if first.isalpha() else _counts(sections.transitions, 3 if model_type == "MDP" else 2)
    choices = _choices(sections, model_type, counts)
    if not stated and model_type == "DTMC" and not options.normalize:
        choices = _in_its_time(choices)
    names, numbers = [one.name for one in structures], [one.number for one in structures]
    found = read_structures(options, lambda k: _rewards(structures[k], choices, counts, options), names, numbers)
    return choices.model(found, options)


def _counts(lines: Lines, length: int) -> list[int]:
    """Return the counts on a PRISM section's first line: the states first, and the section's entries last."""
    if not len(lines):
        raise damaged(f"{lines.source or 'a section'} is empty")
    words = lines.text(0).split()
    if len(words) != length or not all(word.isdecimal() and len(word) < 100 for word in words):
        raise lines.fault(0, f"{length} counts were expected. Only MDPs and Markov chains can be read.")
    check_states(int(words[0]))
    return list(map(int, words))


def _choices(sections: Sections, model_type: str, counts: list[int] | None) -> Choices:
    lines = _transitions(sections.transitions[1:], model_type)
    if counts:
        check_declared("transitions", counts[-1], len(lines))
    if not len(lines):
        raise damaged("it has no transitions")
    state, target = (lines.integers(field, counts[0] if counts else MAX_STATES) for field in ("state", "target"))
    choice = lines.integers("choice", len(lines))
    n_states = counts[0] if counts else int(max(state.max(), target.max())) + 1
    if n_states > 2 * len(lines) + _MOST_DEADLOCKS:
        raise damaged(f"it has {n_states:,} states but only {len(lines):,} transitions")
    key = state * len(lines) + choice
    if (key[1:] < key[:-1]).any():
        order = np.argsort(key, kind="stable")
        lines, state, choice, target, key = lines[order], state[order], choice[order], target[order], key[order]
    opens = np.diff(key, prepend=-1) != 0
    starts = np.flatnonzero(opens)
    if model_type == "MDP":
        if counts:
            check_declared("choices", counts[1], len(starts))
        renamed = pl.col("action").ne_missing(pl.col("action").shift()) & pl.col("action").is_not_null()
        lines.refuse(
            renamed & pl.Series(~opens), "the action is not that of the choice's line before. Give it one name."
        )
    state, firsts = state[starts], lines[starts]
    for row in np.flatnonzero(choice[starts] != np.arange(len(state)) - np.searchsorted(state, state))[:1]:
        raise firsts.fault(row, "an earlier choice of the state is missing. Number its choices 0, 1, 2 and so on.")
    names, name = firsts.names("action")
    choices = Choices(
        model_type=model_type,
        states=read_variables(sections.states, n_states),
        state=state,
        indptr=np.append(starts, len(lines)),
        indices=target,
        data=lines.reals("probability"),
        names=names,
        name=name,
        labels=read_labels(sections.labels, n_states),
        locate=firsts.locate,
    )
    return _with_deadlocks(choices) if counts else choices  # without counts, a gap may be a lost line


def _fields(lines: Lines, model_type: str, *rest: str) -> Lines:
    """Return the lines cut into state, choice, target and the `rest`. A chain's lines have no choice."""
    if model_type == "MDP":
        return lines.split(" ", "state", "choice", "target", *rest)
    return lines.split(" ", "state", "target", *rest).cut(choice=pl.lit("0"))


def _transitions(lines: Lines, model_type: str) -> Lines:
    """Return one line per transition, also from PRISM's `rows` form: state probability:target ... action."""
    if ":" not in "".join(lines.text(0).split()[:2]):
        return _fields(lines, model_type, "probability", "action")
    lines.refuse(~LINE.str.contains(r"^\S+(\s+\S+:\S+)+(\s+[^\s:]+)?$"), "'STATE PROBABILITY:TARGET ...' was expected.")
    state = LINE.str.extract(r"^(\S+)")
    rows = lines.cut(
        state=state,
        choice=pl.int_range(pl.len()).over(state).cast(pl.String),
        action=LINE.str.extract(r"\s([^\s:]+)$"),
        entry=LINE.str.extract_all(r"\S+:\S+"),
    )
    entry = pl.col("entry").str.splitn(":", 2)
    return replace(rows, frame=rows.frame.explode("entry")).cut(probability=entry.struct[0], target=entry.struct[1])


def _in_its_time(chain: Choices) -> Choices:
    """Return a chain whose file does not give its type. Like PRISM, take a number above 1 for a rate."""
    remedy = "If the numbers are rates, begin the file with the line '# Transitions (CTMC)'."
    if chain.data.max() > 1 + _MOST_ROUNDING:
        warnings.warn(f"The chain has numbers above 1, so it was read in continuous time. {remedy}", stacklevel=4)
        return replace(chain, model_type="CTMC")
    totals = chain.totals()
    for row in np.flatnonzero(abs(totals - 1) > _MOST_ROUNDING)[:1].tolist():
        raise ModelError(
            f"The probabilities of state {chain.state[row]} ({chain.locate(row)}) sum to {totals[row]:.12g}, not 1. "
            f"Correct them. {remedy}"
        )
    return chain


def _with_deadlocks(choices: Choices) -> Choices:
    """Return the choices with a loop and the label "deadlock" in each state that has none, as PRISM adds them."""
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
        labels={**choices.labels, "deadlock": np.append(stuck, choices.labels.get("deadlock", stuck))},
        locate=lambda row: choices.locate(origin[row]),
    )


def _rewards(structure: Structure, choices: Choices, counts: list[int] | None, options: Options) -> Rewards:
    by_state, by_choice = np.zeros(len(choices.states)), np.zeros(len(choices.state))
    if (lines := structure.lines("state", options)) is not None:
        lines = _entries(lines, counts and counts[:1]).split(" ", "state", "reward")
        state = lines.integers("state", len(by_state))
        if np.bincount(state).max(initial=0) > 1:
            lines.refuse(~pl.Series(state).is_first_distinct(), "the state comes twice. Give it one reward.")
        by_state[state] = lines.reals("reward")
    if (lines := structure.lines("transition", options)) is not None:
        lines = _fields(_entries(lines, counts and counts[:-1]), choices.model_type, "reward")
        by_choice = choices.mean(_by_transition(lines, choices))
    return Rewards(by_state, by_choice)


def _entries(lines: Lines, counts: list[int] | None) -> Lines:
    """Return a reward section without its first line: PRISM's counts, which must fit, or Storm's optional type."""
    if not counts:
        return lines[1:] if lines.text(0).lower() in ("mdp", "dtmc", "ctmc") else lines
    *own, length = _counts(lines, len(counts) + 1)
    if own != counts:
        raise lines.fault(0, f"the counts are not the model's, {counts}. Export all of its files together.")
    check_declared(f"rewards in {lines.source or 'a section'}", length, len(lines) - 1)
    return lines[1:]


def _by_transition(lines: Lines, choices: Choices) -> Floats:
    """Return the reward of each of the model's transitions."""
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
