"""The commands that find a simple rule: simplify and tune."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import anchormdp as am
from anchormdp.cli.delivery import Delivery
from anchormdp.cli.failures import Outcome
from anchormdp.cli.limits import Limiting, limit_keywords
from anchormdp.cli.options import File, Judging, Planning, Reading, Results, Writing, given, switch, valued
from anchormdp.cli.recognition import PLAN
from anchormdp.cli.sources import Source
from anchormdp.core.errors import ModelError

_DECIMAL = r"-?\d+(?:\.\d+)?"
_SPAN = re.compile(rf"({_DECIMAL})\.\.({_DECIMAL})(?::({_DECIMAL}))?")


@dataclass
class Searching:
    effort: float | None = valued("X", "Search X times as long as by default.")
    progress: bool | None = switch(
        "--progress/--no-progress", "Show the count of rules tried. [default: on a terminal]"
    )


@dataclass
class RuleResults(Writing):
    python: bool | None = switch("--python", "Print the rule as a Python function.")


def simplify(
    file: File,
    judging: Judging,
    planning: Planning,
    limiting: Limiting,
    searching: Searching,
    reading: Reading,
    results: RuleResults,
    depth: Annotated[int, Option(metavar="N", help="The most tests on the way to an action.")] = 3,
    feature: Annotated[
        list[str] | None,
        Option(
            metavar="NAME", help="Test this part of the state, or this function that FILE defines. May be repeated."
        ),
    ] = None,
) -> Outcome:
    """Find a small decision tree, and bound what it loses."""

    def find(source: Source, model: am.MDP) -> am.SimpleRule:
        features = {name: source.function(name) or name for name in feature} if feature else None
        limits = limit_keywords(limiting, model)
        for_solve = limits if limiting.at_most or limiting.at_least else {}  # a start alone matters only to the tree
        best = am.solve(model, progress=searching.progress, **given(judging, planning), **for_solve)
        return am.simplify(model, best, depth=depth, features=features, tol=judging.tol, **given(searching), **limits)

    return _delivered(find, file, reading, results)


def tune(
    file: File,
    rule: Annotated[str, Argument(metavar="RULE", help="A function of the state and parameters, which FILE defines.")],
    values: Annotated[
        list[str],
        Argument(
            metavar="NAME=VALUES...",
            help="A parameter's values, as LOW..HIGH, LOW..HIGH:STEP or A,B,C. Repeat a name for a tuple of ranges.",
        ),
    ],
    judging: Judging,
    planning: Planning,
    limiting: Limiting,
    searching: Searching,
    reading: Reading,
    results: RuleResults,
) -> Outcome:
    """Find the best parameters of your own rule, and bound what it loses."""
    parameters = _parameters(values)
    if planning.device not in (None, "cpu"):
        raise ModelError("Rules are tuned on the CPU. Leave out --device.")
    keywords = given(judging, replace(planning, device=None), searching)
    for name in parameters.keys() & (keywords | given(limiting)).keys():
        raise ModelError(f"{name} is an option of this command. Give the rule's parameter another name.")

    def find(source: Source, model: am.MDP) -> am.SimpleRule:
        if (function := source.function(rule)) is None:
            raise ModelError(
                f"{file} defines no function {rule!r}. Give a Python file that defines the rule and `model`, which "
                "may be anchormdp.load(...)."
            )
        return am.tune(model, function, **keywords, **limit_keywords(limiting, model), **parameters)

    return _delivered(find, file, reading, results)


def _delivered(
    find: Callable[[Source, "am.MDP"], "am.SimpleRule"], file: Path, reading: Reading, results: RuleResults
) -> Outcome:
    """Find the rule, write the files, and return the text to print."""
    if results.as_json and results.python:
        raise ModelError("--json and --python both take the place of the summary. Give one of them.")
    delivery = Delivery(Results(**given(replace(results, python=None))), [file], kind=PLAN)
    source = Source(file, reading)
    model = source.model()
    rule = find(source, model)
    written = delivery.deliver(lambda: rule.solution, source, model, {}, rule=rule)
    if results.python:
        return Outcome(rule.to_python().rstrip(), written.succeeded)
    return Outcome(json.dumps(rule.to_dict()) if results.as_json else repr(rule), written.succeeded)


def _parameters(texts: list[str]) -> dict[str, Any]:
    """Return the values of each parameter, as `tune` takes them."""
    lists: dict[str, list[Any]] = {}
    for text in texts:
        name, _, values = text.partition("=")
        if not name.isidentifier() or not values:
            raise ModelError(f"{text!r} is not of the form NAME=VALUES, such as level=5..20.")
        lists.setdefault(name, []).append(_values(values))
    for name, several in lists.items():
        if len(several) > 1 and not all(isinstance(values, range) for values in several):
            raise ModelError(f"{name} is given more than once, so each time it must be whole numbers, as LOW..HIGH.")
    return {name: several if len(several) > 1 else several[0] for name, several in lists.items()}


def _values(text: str) -> object:
    """Return the values that LOW..HIGH[:STEP] or A,B,C stands for. Both ends of a span count."""
    if ".." not in text:
        return [_value(part.strip()) for part in text.split(",")]
    span = _SPAN.fullmatch(text)
    if span is None or Decimal(span[3] or 1) <= 0:
        raise ModelError(f"{text!r} is not of the form LOW..HIGH or LOW..HIGH:STEP, with a positive step.")
    low, high, step = (Decimal(number) for number in span.groups("1"))
    if "." not in "".join(span.groups("")):
        return range(int(low), int(high) + 1, int(step))
    return (float(low + k * step) for k in range(int((high - low) // step) + 1 if high >= low else 0))


def _value(text: str) -> object:
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return {"True": True, "False": False}.get(text, text)
