"""The two forms of a simple rule, a tree and a user's function, each as text to read and as Python to run."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from anchormdp.analysis.rules.features import NUMBER, Feature
from anchormdp.analysis.rules.function_source import standalone
from anchormdp.analysis.rules.literals import identifier, keys, literal
from anchormdp.analysis.rules.trees import Branch, Test, Tree
from anchormdp.core.wording import printable

_RESERVED = {"state", "rule", "choose", "re", "State", "EXCEPTIONS", "namedtuple", *vars(builtins)}


class Program(NamedTuple):
    """The Python of a rule."""

    definitions: list[str]
    body: list[str]  # the lines of a function of `state`
    reads_fields: bool  # whether it may ask for the parts of the state by name


@dataclass(frozen=True)
class TreeForm:
    """A decision tree, whose leaves are places in `actions`."""

    tree: Tree
    actions: Sequence[Hashable]

    def lines(self) -> list[str]:
        return list(self._nested(self.tree, _in_words, lambda action: f"take {printable(action)}"))

    def program(self, states: Sequence[Hashable]) -> Program:
        definitions, body, variables = [], [], dict[Feature, str]()
        functions: dict[object, str] = {}
        for feature in dict.fromkeys(test.feature for test in _tests(self.tree)):
            function, path, numeral = feature.origin
            taken = _RESERVED | {*variables.values(), *functions.values()}
            variable, value = identifier(feature.name, taken), "state"
            if function is not None:
                if function not in functions:
                    functions[function] = identifier(f"get_{variable}", taken)
                    definitions.append(standalone(function, functions[function], states, {})[0])
                value = f"{functions[function]}(state)"
            value += "".join(f"[{i}]" for i in path)
            if numeral is not None:
                definitions.insert(0, "import re")
                value = f'float(re.findall(r"{NUMBER}", {value})[{numeral}])'
            variables[feature] = "state" if value == "state" else variable
            body += [] if value == "state" else [f"{variable} = {value}"]
        body += self._nested(
            self.tree,
            lambda test: _in_python(test, variables[test.feature]),
            lambda action: f"return {literal(action)}",
        )
        return Program(list(dict.fromkeys(definitions)), body, bool(functions))

    def _nested(self, tree: Tree, question: Callable[[Test], str], leaf: Callable[[Hashable], str]) -> Iterator[str]:
        """Yield the tree as nested if, elif and else."""
        if not isinstance(tree, Branch):
            yield leaf(self.actions[tree])
            return
        word = "if"
        while isinstance(tree, Branch):
            yield f"{word} {question(tree.test)}:"
            yield from (f"    {line}" for line in self._nested(tree.yes, question, leaf))
            tree, word = tree.no, "elif"
        yield from ("else:", f"    {leaf(self.actions[tree])}")


@dataclass(frozen=True)
class FunctionForm:
    """The user's function, with values for its parameters."""

    function: Callable[..., Hashable]
    parameters: Mapping[str, object]

    def lines(self) -> list[str]:
        return [f"{printable(name)} = {printable(value)}" for name, value in self.parameters.items()]

    def program(self, states: Sequence[Hashable]) -> Program:
        source, own = standalone(self.function, "tuned", states, self.parameters)
        if not own:
            return Program([source], ["return tuned(state)"], True)
        definitions = [f"PARAMETERS = {literal(self.parameters)}", source]
        return Program(definitions, ["return tuned(state, **PARAMETERS)"], True)


Form = TreeForm | FunctionForm  # `lines` gives the rule in words, and `program` as Python for the states it decides


def _tests(tree: Tree) -> Iterator[Test]:
    if isinstance(tree, Branch):
        yield from (tree.test, *_tests(tree.yes), *_tests(tree.no))


def _passing(test: Test) -> list[Hashable]:
    """Return the labels that pass the test; of a threshold, that alone."""
    codes = np.flatnonzero(test.passing).tolist()
    return [test.feature.values[code] for code in (codes[-1:] if test.feature.ordered else codes)]


def _in_words(test: Test) -> str:
    name, (*others, last) = printable(test.feature.name), map(printable, _passing(test))
    if test.feature.ordered:
        return f"{name} <= {last}"
    return f"{name} is {', '.join(others)} or {last}" if others else f"{name} is {last}"


def _in_python(test: Test, variable: str) -> str:
    if test.feature.ordered:
        return f"{variable} <= {literal(_passing(test)[0])}"
    variable, labels = keys(variable, _passing(test))
    return f"{variable} == {labels[0]}" if len(labels) == 1 else f"{variable} in ({', '.join(labels)})"
