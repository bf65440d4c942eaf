"""The argument `terminal=` of `load`, whose entries may be a file's labels as well as its states."""

from __future__ import annotations

import warnings
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from anchormdp.core.arrays import Ints, read_only
from anchormdp.core.errors import ModelError, did_you_mean
from anchormdp.formats.reading import Options
from anchormdp.model.mdp import MDP, as_mdp
from anchormdp.model.measures import Measure
from anchormdp.model.replacement import with_terminal
from anchormdp.model.terminal import Ends, Terminal

UNCOUNTED = "Only the terminal amounts count. To add the file's rewards, name them with reward=."
_MOST_SHOWN = 12


def counts_rewards(options: Options) -> bool:
    """Return whether the file's rewards count. Beside terminal amounts, they do only if `reward=` names them."""
    return options.reward is not None or not (isinstance(options.terminal, Mapping) and options.terminal)


def named_ends(options: Options, states: Sequence[Hashable], labels: Mapping[str, Ints]) -> Ends | None:
    """Return the states that `terminal=` names. An entry is one of `labels`, or else a state, or a state's text."""
    terminal = Terminal.of(options.terminal)
    if not terminal:
        return None
    if not any(isinstance(entry, str) for entry in terminal.amounts):
        return terminal.among(states)
    unlabelled = _as_states(
        {key: value for key, value in terminal.amounts.items() if key not in labels}, states, labels
    )
    parts = [Terminal(amounts=unlabelled, valued=True).among(states)] if unlabelled else []
    for name, amount in terminal.amounts.items():
        if isinstance(name, str) and name in labels:
            parts.append(Ends(labels[name], np.full(len(labels[name]), amount)))
    numbers, amounts = (np.concatenate(column) for column in zip(*parts, strict=True))
    ends, first, place = np.unique(numbers, return_index=True, return_inverse=True)
    for k in np.flatnonzero(amounts != amounts[first][place])[:1]:
        bearers = ", ".join(repr(name) for name in labels if name in terminal.amounts and numbers[k] in labels[name])
        raise ModelError(
            f"terminal makes state {states[int(numbers[k])]!r} worth both {amounts[first[place[k]]]:g} and "
            f"{amounts[k]:g}. It bears {bearers}. Give each state one amount."
        )
    if not len(ends):
        warnings.warn(f"No state bears {' or '.join(map(repr, terminal.amounts))}, so no run ends.", stacklevel=5)
    return Ends(ends, amounts[first] if terminal.valued else None)


def end_saved_model(mdp: MDP, options: Options) -> MDP:
    """Return a saved model with the terminal states that `load` was given. Its rewards are one structure."""
    ends = named_ends(options, mdp.states, mdp.labels)
    if counts_rewards(options):
        options.choose_reward(["cost" if mdp.minimize else "reward"])
        from_checker = bool(mdp.labels)  # and then a goal means what it does in the checker's own file
        mdp = replace(mdp, must_end=mdp.must_end or (from_checker and ends is not None))
    else:
        zeros = read_only(np.zeros(mdp.n_pairs))
        mdp = mdp.paying(Measure(zeros))
        mdp = replace(mdp, minimize=False, must_end=False, notes=(*mdp.notes, UNCOUNTED))
    return as_mdp(with_terminal(replace(mdp, minimize=options.costs(mdp.minimize)), ends))


def _as_states(
    amounts: Mapping[Hashable, float], states: Sequence[Hashable], labels: Mapping[str, Ints]
) -> dict[Hashable, float]:
    """Return `amounts` with each text, such as "3" or "(0, 1)" from a command line, replaced by its state."""
    texts = {_squeezed(entry): entry for entry in amounts if isinstance(entry, str)}
    found: dict[Hashable, Hashable] = {}
    candidates = states if texts else ()
    if isinstance(states, range):  # no need to spell out millions of numbers
        candidates = [int(text) for text in texts if text.isdecimal() and int(text) in states]
    for state in candidates:
        if isinstance(state, str):
            if state in amounts:
                found[state] = state
        elif (text := _squeezed(tuple(state) if isinstance(state, tuple) else state)) in texts:
            found.setdefault(texts[text], state)
    for entry in amounts:
        if isinstance(entry, str) and entry not in found:
            names = [*labels, *(states if isinstance(states[0], str) else ())]
            shown = ", ".join(map(repr, list(labels)[:_MOST_SHOWN])) + ", ..." * (len(labels) > _MOST_SHOWN)
            offer = f"Its labels are {shown}." if labels else f"It has no labels, and states such as {states[0]!r}."
            raise ModelError(f"It has no label or state {entry!r} for terminal=. {offer}{did_you_mean(entry, names)}")
    return {found.get(entry, entry): amount for entry, amount in amounts.items()}


def _squeezed(label: object) -> str:
    return str(label).replace(" ", "")
