"""A rule as the source of a Python function that needs nothing but the standard library."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress

from anchormdp.analysis.rules.forms import Form
from anchormdp.analysis.rules.function_source import defined
from anchormdp.analysis.rules.literals import NotPlain, keys, literal, table
from anchormdp.core.arrays import Ints
from anchormdp.core.errors import ModelError
from anchormdp.core.policies import Policy

HEADER = "# A rule written by anchormdp. rule(state) returns the action to take."
_EXCEPTIONS = "# States that take another action: mostly the nearest that they have, since they lack the rule's own."


def python_source(form: Form, policy: Policy, decided: Ints) -> str:
    """Return a module whose function `rule` takes the policy's action in every state of the model.

    The form's own program is run on every state, and those where it does not give that action are listed apart.
    """
    states, actions = list(policy.states), [policy.actions[number] for number in policy.numbers.tolist()]
    own = [states[state] for state in decided.tolist()]
    try:
        definitions, body, reads_fields = form.program(own)
        if reads_fields and len(kinds := set(map(type, own))) == 1 and (fields := getattr(kinds.pop(), "_fields", ())):
            kind = f"State = namedtuple('State', {literal(fields)}, rename=True)"
            definitions = [f"from collections import namedtuple\n\n{kind}", *definitions]
            body = ["state = State(*state)", *body]
        plain = defined(_module(definitions, body))["rule"]
        if apart := [(s, action) for s, action in zip(states, actions, strict=True) if not _gives(plain, s, action)]:
            key, labels = keys("state", [state for state, _ in apart])
            entries = zip(labels, (literal(action) for _, action in apart), strict=True)
            definitions = [*definitions, f"{_EXCEPTIONS}\n{table('EXCEPTIONS', entries)}"]
            body = [f"if {key} in EXCEPTIONS:", f"    return EXCEPTIONS[{key}]", *body]
    except NotPlain as error:
        raise ModelError(
            f"{error.args[0]!r} cannot be written without its class. To export a rule, let its actions and features "
            "be numbers, text, or tuples of those."
        ) from None
    return _module(definitions, body)


def _module(definitions: Sequence[str], body: Sequence[str]) -> str:
    function = "\n    ".join(["def rule(state):", *body])
    return f"{HEADER}\n\n" + "\n\n\n".join([*definitions, function]) + "\n"


def _gives(rule: Callable[[Hashable], object], state: Hashable, action: Hashable) -> bool:
    with suppress(Exception):  # a state such as "end" need not have the parts that the rule reads
        return bool(rule(state) == action)
    return False
