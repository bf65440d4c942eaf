"""A user's function as source that needs only the standard library."""

from __future__ import annotations

import ast
import inspect
import sys
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from types import FunctionType, ModuleType
from typing import Any

from anchormdp.analysis.rules.literals import NotPlain, keys, literal, table


def standalone(
    function: Callable[..., Hashable], name: str, states: Sequence[Hashable], keywords: Mapping[str, object]
) -> tuple[str, bool]:
    """Return source that defines `name` to agree with `function(state, **keywords)`, and whether it is the user's own.

    The user's source comes with the constants and helpers that it names, and is run on every state. If it cannot be
    found, or needs another package, the function is written as a table by state, which takes no keywords.
    """
    expected = [function(state, **keywords) for state in states]
    with suppress(NotPlain):
        literal(dict(keywords))
        for source in _sources(function, name, {name}):
            with suppress(Exception):  # such as a method of an array, which was written as a list
                copy = defined(source)[name]
                if [copy(state, **keywords) for state in states] == expected:
                    return source, True
    key, labels = keys("state", states)
    values = table(name.upper(), zip(labels, map(literal, expected), strict=True))
    return f"{values}\n\n\ndef {name}(state):\n    return {name.upper()}[{key}]", False


def defined(source: str) -> dict[str, Any]:
    """Return the names that exported source defines."""
    names: dict[str, Any] = {"__name__": "rule"}
    exec(compile(source, "<exported rule>", "exec", dont_inherit=True), names)
    return names


def _sources(function: object, name: str, done: set[str]) -> Iterator[str]:
    """Yield the definitions that the function may have: several lambdas can share a line."""
    if getattr(function, "__module__", None) in sys.stdlib_module_names and not isinstance(function, FunctionType):
        if (own := getattr(function, "__name__", "")).isidentifier():
            yield f"from {function.__module__} import {own} as {name}"
        return
    if not isinstance(function, FunctionType):
        return
    try:
        module = ast.parse("".join(inspect.findsource(function)[0]))
    except (OSError, SyntaxError):  # typed at a prompt, or the file has changed
        return
    for node in ast.walk(module):
        if isinstance(node, ast.Lambda | ast.FunctionDef) and node.lineno == function.__code__.co_firstlineno:
            with suppress(NotPlain):
                definition = _definition(node, function, name)
                yield "\n\n\n".join([*_surroundings(definition, function, done.copy()), ast.unparse(definition)])


def _definition(node: ast.Lambda | ast.FunctionDef, function: FunctionType, name: str) -> ast.FunctionDef:
    """Return the node as a `def` under a new name, with its defaults as literals and without annotations."""

    def constant(value: object) -> ast.expr:
        return ast.parse(literal(value), mode="eval").body

    definition = ast.parse(f"def {name}(): pass").body[0]
    arguments, by_keyword = node.args, function.__kwdefaults__ or {}
    assert isinstance(definition, ast.FunctionDef)
    for part in ast.walk(arguments):
        if isinstance(part, ast.arg):
            part.annotation = None
    arguments.defaults = list(map(constant, function.__defaults__ or ()))
    arguments.kw_defaults = [constant(by_keyword[a.arg]) if a.arg in by_keyword else None for a in arguments.kwonlyargs]
    definition.args, definition.body = arguments, [ast.Return(node.body)] if isinstance(node, ast.Lambda) else node.body
    return definition


def _surroundings(definition: ast.FunctionDef, function: FunctionType, done: set[str]) -> Iterator[str]:
    """Yield a definition of each name from outside that the function uses."""
    code = function.__code__
    outside = function.__globals__ | dict(inspect.getclosurevars(function).nonlocals)
    used = dict.fromkeys(part.id for part in ast.walk(definition) if isinstance(part, ast.Name))
    if any(isinstance(part, ast.Import | ast.ImportFrom) for part in ast.walk(definition)):
        raise NotPlain(function)
    for name in used:
        if name in done or name in code.co_varnames or name in code.co_cellvars or name not in outside:
            continue
        done.add(name)
        value = outside[name]
        if isinstance(value, ModuleType) and value.__name__ in sys.stdlib_module_names:
            yield f"import {value.__name__}" + f" as {name}" * (name != value.__name__)
        else:
            yield next(_sources(value, name, done), None) or f"{name} = {literal(value)}"
