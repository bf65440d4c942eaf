"""The argument `terminal=` of `load`, whose entries may be a file's labels as well as its states."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from anchormdp.core.arrays import Ints, read_only
from anchormdp.core.errors import ModelError, did_you_mean
from anchormdp.core.labels import LabelIndex
from anchormdp.formats.reading import Options
from anchormdp.model.data import ModelData
from anchormdp.model.mdp import MDP, as_mdp
from anchormdp.model.measures import Measure
from anchormdp.model.payments import AmountList, by_name
from anchormdp.model.replacement import with_terminal
from anchormdp.model.terminal import Ends, Terminal, Worth

UNCOUNTED = "Only the terminal amounts count. To add the file's rewards, name them with reward=."
_MOST_SHOWN = 12


def counts_rewards(options: Options) -> bool:
    """Return whether the file's rewards count. Beside terminal amounts, they do only if `reward=` names them.

    Terminal amounts with names are measures like the file's own, which are then kept.
    """
    amounts = list(options.terminal.values()) if isinstance(options.terminal, Mapping) else []
    return options.reward is not None or not amounts or any(isinstance(amount, Mapping) for amount in amounts)


def counting_for(measure: str | None, ends: Ends | None) -> Ends | None:
    """Return the terminal states, with amounts that have no name counted for this measure."""
    if ends is None or ends.amounts is None or isinstance(ends.amounts, Mapping):
        return ends
    return Ends(ends.states, {measure: ends.amounts})


def as_chosen(mdp: ModelData, chosen: str | None, costs: Collection[str | None], options: Options) -> ModelData:
    """Return the model with the objective that `reward=` chose. Unless `minimize=` is given, `costs` are minimised."""
    mdp = mdp if chosen is None else mdp.with_objective(chosen)
    return mdp.directed(costs if options.minimize is None else mdp.all_amounts if options.minimize else ())


def named_ends(options: Options, states: Sequence[Hashable], labels: Mapping[str, Ints]) -> Ends | None:
    """Return the states that `terminal=` names. An entry is one of `labels`, or else a state, or a state's text."""
    terminal = Terminal.of(options.terminal)
    if not terminal:
        return None
    if not any(isinstance(entry, str) for entry in terminal.amounts):
        return terminal.among(states)
    others = {key: value for key, value in terminal.amounts.items() if key not in labels}
    unlabelled = _as_states(others, states, labels)
    groups = {name: labels[name] for name in terminal.amounts if isinstance(name, str) and name in labels}
    alone = Terminal(amounts=unlabelled, valued=True).among(states) if unlabelled else Ends(np.empty(0, np.int64))
    numbers = np.concatenate([alone.states, *groups.values()])
    ends, first, place = np.unique(numbers, return_index=True, return_inverse=True)
    own, shared = by_name(alone.amounts), by_name(AmountList(terminal.amounts[name] for name in groups).arrays())
    worth, sizes = {}, np.array([len(group) for group in groups.values()], int)
    for measure in own | shared:
        by_group = np.repeat(shared.get(measure, np.zeros(len(groups))), sizes)
        amounts = np.append(own.get(measure, np.zeros(len(alone.states))), by_group)
        for k in np.flatnonzero(amounts != amounts[first][place])[:1]:
            bearers = ", ".join(repr(name) for name, group in groups.items() if numbers[k] in group)
            raise ModelError(
                f"terminal makes state {states[int(numbers[k])]!r} worth both {amounts[first[place[k]]]:g} and "
                f"{amounts[k]:g}. It bears {bearers}. Give each state one amount."
            )
        worth[measure] = amounts[first]
    if not len(ends):
        warnings.warn(f"No state bears {' or '.join(map(repr, terminal.amounts))}, so no run ends.", stacklevel=5)
    return Ends(ends, None if not terminal.valued else worth[None] if list(worth) == [None] else worth)


def end_saved_model(mdp: MDP, options: Options) -> MDP:
    """Return a saved model with the objective and the terminal states that `load` was given."""
    ends = named_ends(options, mdp.states, mdp.labels)
    names, chosen = list(mdp.measures) or ["cost" if mdp.minimize else "reward"], None
    if counts_rewards(options):
        place = options.choose_reward(names)
        chosen = names[place] if place is not None and mdp.measures else None
        from_checker = bool(mdp.labels)  # and then a goal means what it does in the checker's own file
        mdp = replace(mdp, must_end=mdp.must_end or (from_checker and ends is not None))
    else:
        mdp = mdp.paying(Measure(read_only(np.zeros(mdp.n_pairs))))
        mdp = replace(mdp, minimize=False, must_end=False, notes=(*mdp.notes, UNCOUNTED))
    costs = [name for name in mdp.all_amounts if mdp.is_cost(name)]
    return as_mdp(with_terminal(as_chosen(mdp, chosen, costs, options), ends))


def _as_states(
    amounts: Mapping[Hashable, Worth], states: Sequence[Hashable], labels: Mapping[str, Ints]
) -> dict[Hashable, Worth]:
    """Return `amounts` with each text, such as "3" or "(0, 1)" from a command line, replaced by its state."""
    texts = [entry for entry in amounts if isinstance(entry, str)]
    candidates = states if texts else ()
    if isinstance(states, range):  # no need to spell out millions of numbers
        candidates = [int(text) for text in texts if text.strip().isdecimal() and int(text) in states]
    index, found = LabelIndex(enumerate(candidates)), dict[Hashable, Hashable]()
    for entry in texts:
        if (number := index.find(entry)) >= 0:
            found[entry] = candidates[number]
        else:
            names = [*labels, *(states if isinstance(states[0], str) else ())]
            shown = ", ".join(map(repr, list(labels)[:_MOST_SHOWN])) + ", ..." * (len(labels) > _MOST_SHOWN)
            offer = f"Its labels are {shown}." if labels else f"It has no labels, and states such as {states[0]!r}."
            raise ModelError(f"It has no label or state {entry!r} for terminal=. {offer}{did_you_mean(entry, names)}")
    return {found.get(entry, entry): amount for entry, amount in amounts.items()}
