"""The arguments that say which states and actions there are."""

from dataclasses import replace

from anchormdp.core.errors import ModelError
from anchormdp.model.arguments import labels, state_list
from anchormdp.model.functions import _listed, _number_actions, _places, _with_checked_actions
from anchormdp.model.rules import Rules

numbered_actions, start_numbers = _number_actions, _places


def checked_actions(actions, in_batches):
    return _with_checked_actions(Rules(len, False, actions), in_batches).actions


def first_states(start, states, shape, limit):
    listed = _listed(states, shape, limit)
    first = () if start is None else labels("start", state_list(start))
    if not (first if listed is None else listed):
        raise ModelError("There is no state to begin with. Give start=[...], or all the states in states= or shape=.")
    return first, listed


def among_listed(terminal, listed):
    if not terminal.amounts:
        return terminal
    ends = terminal.among(listed)
    amounts = [0.0] * len(ends.states) if ends.amounts is None else ends.amounts.tolist()
    return replace(
        terminal, mask=None, amounts=dict(zip(map(listed.__getitem__, ends.states.tolist()), amounts, strict=True))
    )


def terminal_values(terminal, states, complete):
    if not terminal.amounts:
        return None
    ends = terminal.among(states, complete=complete)
    if len(ends.states) == 0 and any(terminal.amounts.values()):
        raise ModelError(
            f"terminal gives amounts to states such as {next(iter(terminal.amounts))!r}, but none of them can be "
            "reached from start. Spell them as the function returns them, or leave terminal= out."
        )
    return ends.values(len(states))
