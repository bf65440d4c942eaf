"""The options for limits on measures, and the command tradeoff."""

import json
from collections.abc import Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import anchormdp as am
from anchormdp.cli.failures import Outcome
from anchormdp.cli.options import AsJson, File, Force, Goal, Planning, Reading, flag, given, valued
from anchormdp.cli.recognition import TRADEOFF, TRADEOFF_TITLE
from anchormdp.cli.sources import Source
from anchormdp.cli.targets import Target, Targets
from anchormdp.core.errors import ModelError, did_you_mean
from anchormdp.core.files import atomic_write

_TABLES = (".csv", ".tsv", ".xlsx", ".parquet")


@dataclass
class Limiting:
    at_most: list[str] | None = valued("NAME=AMOUNT", "Keep a measure at or below AMOUNT. May be repeated.")
    at_least: list[str] | None = valued("NAME=AMOUNT", "Keep a measure at or above AMOUNT. May be repeated.")
    initial: list[str] | None = valued(
        "STATE", "Count limits from this state; if repeated, from each alike. [default: as FILE says]"
    )


def limit_keywords(limiting: Limiting, model: "am.MDP") -> dict[str, Any]:
    """Return the library's keywords for the options that were given."""
    return {
        name: _starts(texts, model) if name == "initial" else _amounts(flag(name), texts)
        for name, texts in given(limiting).items()
    }


def tradeoff(
    file: File,
    against: Annotated[str, Argument(metavar="MEASURE", help="The measure to limit.")],
    goal: Goal,
    planning: Planning,
    limiting: Limiting,
    reading: Reading,
    level: Annotated[list[float] | None, Option(metavar="X", help="An amount of the limit. May be repeated.")] = None,
    levels: Annotated[int, Option(metavar="N", help="Without --level, the most amounts to choose.")] = 10,
    side: Annotated[
        str | None, Option(metavar="SIDE", help="at-most or at-least. [default: at-most for a cost]")
    ] = None,
    as_json: AsJson = False,
    output: Annotated[
        list[Path] | None,
        Option("--output", "-o", metavar="PATH", help="Write the table, or the plot as .png. May be repeated."),
    ] = None,
    force: Force = False,
) -> Outcome:
    """Find the best objective at each level of a limit on another measure."""
    keywords = given(goal, planning)
    for name in keywords.keys() & {"max_iterations", "max_seconds", "horizon", "device"}:
        raise ModelError(f"{flag(name)} does not apply to a trade-off. Leave it out.")
    for path in output or []:
        if path.suffix.lower() not in (*_TABLES, ".png"):
            raise ModelError(f"--output is {path}. Give a name that ends in {', '.join(_TABLES)} or .png.")
    targets = Targets([Target(path, TRADEOFF) for path in output or []], force)
    targets.check([file])
    source = Source(file, reading)
    model = source.model()
    targets.check_unread(source.files_read)
    keywords |= limit_keywords(limiting, model) | {"side": side and side.replace("-", " ")}
    curve = am.tradeoff(model, None, against, levels=level or levels, **keywords)
    targets.unprotect()
    for path in output or []:
        with atomic_write(path.expanduser()) as written:
            if (suffix := path.suffix.lower()) == ".png":
                curve.plot().savefig(written, format="png", dpi=150, metadata={"Title": TRADEOFF_TITLE})
            else:
                from anchormdp.formats.tables import write_table

                write_table(curve.to_frame(), written, suffix)
    return Outcome(json.dumps(curve.to_dict()) if as_json else repr(curve), all(best.converged for best in curve))


def _amounts(option: str, texts: list[str]) -> dict[str, float]:
    amounts: dict[str, float] = {}
    for text in texts:
        name, _, amount = text.rpartition("=")
        if name in amounts:
            raise ModelError(f"{option} limits {name!r} twice. Give it once.")
        try:
            amounts[name] = float(amount if name else "")
        except ValueError:
            raise ModelError(f"{option} is {text!r}. Give NAME=AMOUNT, such as shortage=0.1.") from None
    return amounts


def _starts(texts: list[str], model: "am.MDP") -> dict[Hashable, float]:
    numbers = model.space.match_states(texts).tolist()
    for text in (text for text, number in zip(texts, numbers, strict=True) if number < 0):
        raise ModelError(f"--initial is {text!r}, which is no state of the model.{did_you_mean(text, model.states)}")
    return {model.states[number]: 1.0 for number in numbers}
