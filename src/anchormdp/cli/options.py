"""Options that several commands share, in groups. An option that is left out keeps the library's default."""

import functools
import inspect
import re
import shlex
from collections.abc import Callable
from dataclasses import Field, dataclass, field, fields, is_dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

File = Annotated[
    Path,
    Argument(
        metavar="FILE",
        help="A table of transitions or records, a saved model, a Storm or PRISM file, or Python that defines "
        "`model`, `simulator` or `log`.",
    ),
]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object in place of the summary.")]
MaxLoss = Annotated[
    float | None, Option(metavar="X", help="Stop once the policy is proved this close to the best possible.")
]
Force = Annotated[bool, Option("--force", help="Replace files that are not earlier results of the same kind.")]
POLICY_HELP = "a policy table, a saved solution, Python that defines `policy`, or a name that FILE defines."


def valued(metavar: str, text: str, *flags: str) -> Any:
    """Return a group's field for an option that takes a value."""
    return field(default=None, metadata={"option": Option(*flags, help=text, metavar=metavar)})


def switch(flags: str, text: str) -> Any:
    """Return a group's field for an option that takes no value."""
    return field(default=None, metadata={"option": Option(flags, help=text)})


@dataclass
class Reading:
    minimize: bool | None = switch(
        "--minimize/--maximize", "Treat amounts as costs, or as rewards. [default: as FILE says]"
    )
    objective: list[str] | None = valued(
        "NAME[=WEIGHT]", "The measure to optimise, where FILE has several. Repeat it to weigh them."
    )
    reward: str | None = valued("NAME", "The structure or column that holds the amounts.", "--reward")
    terminal: list[str] | None = valued(
        "LABEL[=AMOUNT]", "End at this label or state, which is worth AMOUNT. May be repeated."
    )
    normalize: bool | None = switch("--normalize", "Divide each row of probabilities by its sum.")
    encoding: str | None = valued("NAME", "A table's text encoding. [default: utf-8]", "--encoding")
    decimal: str | None = valued("MARK", "A table's decimal mark, where it is ambiguous.")
    sheet: str | None = valued("NAME", "The worksheet to read, where a workbook has several.")
    max_bytes: int | None = valued("N", "The most that an archive may unpack to.")


@dataclass
class Recorded:
    cost_range: tuple[float, float] | None = valued("LEAST MOST", "FILE holds records, and a step can cost this much.")
    reward_range: tuple[float, float] | None = valued("LEAST MOST", "FILE holds records, and a step can pay this much.")
    duration_range: tuple[float, float] | None = valued(
        "LEAST MOST", "Recorded steps differ in length, within this range."
    )
    clip: bool | None = switch("--clip", "Move a recorded number into its range.")
    column: list[str] | None = valued("ROLE=NAME", "A column of the records, such as state=condition. May be repeated.")
    max_gap: float | None = valued("X", "The longest time between two rows that are one step.")
    date_format: str | None = valued("FORM", "The form of the records' dates, such as %d/%m/%Y.")


@dataclass
class Observed:
    history: Path | None = valued("PATH", "A table of past outcomes, for a FILE that defines `system`.")
    outcome: list[str] | None = valued("COLUMN", "Its column of outcomes. Repeat it for the parts of a tuple.")
    context: str | None = valued("COLUMN", "Its column of contexts, where the system has them.")


@dataclass
class Judging:
    discount: float | None = valued("X", "Discount per step; 1 gives the total. [default: average]")
    horizon: int | None = valued("N", "Add up this many steps.")
    tol: float | None = valued("X", "The widest interval to accept, in the units of the value.")


@dataclass
class Goal(Judging):
    max_iterations: float | None = valued("N", "Stop after this many iterations.")
    max_seconds: float | None = valued("X", "Stop after this many seconds.")
    progress: bool | None = switch(
        "--progress/--no-progress", "Show progress on standard error. [default: on a terminal]"
    )


@dataclass
class Planning:
    discount_rate: float | None = valued("X", "Discount per unit of time, for rates or durations.")
    sojourn: str | None = valued("LAW", "How durations vary, for discounting: exponential or fixed.")
    device: str | None = valued("NAME", "cpu or cuda. [default: cpu]")


@dataclass
class Sampling:
    delta: float | None = valued("X", "The chance that the bounds may fail. [default: 0.05]")
    seed: int | None = valued("N", "The same seed gives the same result.")
    max_samples: float | None = valued("N", "Stop after this many samples, such as 1e7.")
    workers: int | None = valued("N", "Sample on this many local cores.")
    scheduler: str | None = valued("ADDRESS", "Sample on the Dask cluster at this address.")


@dataclass
class Resuming:
    checkpoint: Path | None = valued("PATH", "Save here as the run goes. The same command resumes.")
    resume: Path | None = valued("PATH", "Go on from the samples of a checkpoint or saved solution.")


@dataclass
class Writing:
    as_json: AsJson = False
    output: list[Path] | None = valued(
        "PATH", "Write the policy as a table, or the solution as .npz. May be repeated.", "--output", "-o"
    )
    report: Path | None = valued("PATH", "Write a self-contained HTML report.")
    unit: list[str] | None = valued("[MEASURE=]UNIT", "The report's unit, such as EUR or waste=kg. May be repeated.")
    period: str | None = valued("NAME", "What the report calls one step or unit of time, such as day.")
    force: Force = False


@dataclass
class Results(Writing):
    rows: Annotated[int, Option(min=1, metavar="N", help="How many states the summary shows.")] = 20
    baseline: str | None = valued("POLICY", f"Certify the saving over this rule: {POLICY_HELP}")


def given(*groups: Any) -> dict[str, Any]:
    """Return the options of these groups that the user gave, as keywords for the library."""
    return {name: value for group in groups for name, value in vars(group).items() if value is not None}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def in_flags(message: str) -> str:
    """Return a library message with each keyword written as its option: `normalize=True` becomes `--normalize`."""
    names = [part.name for group in (Reading, Recorded, Goal, Planning, Sampling, Resuming) for part in fields(group)]
    names += ["method", "max_loss", "at_most", "at_least", "initial", "levels", "side"]
    keyword = rf"(?<![^ ])({'|'.join(names)})=(?!False|None)(?:True|'([^' ]*)'|([\w.+-]*\w))?"
    message = re.sub(r"objective=\{(.+?)\}\. A model's with_objective.*", _weights_as_flags, message)
    message = re.sub(r"columns=\{([^{}]*)\}", _columns_as_flags, message)
    return re.sub(keyword, lambda found: f"{flag(found[1])} {found[2] or found[3] or ''}".strip(), message)


def _columns_as_flags(found: re.Match[str]) -> str:
    named = re.findall(r"'(\w+)': (?:'([^']*)'|(\.\.\.)|None)", found[1])
    return " ".join(f"--column {shlex.quote(role + '=' + (name or 'NAME' * bool(dots)))}" for role, name, dots in named)


def _weights_as_flags(found: re.Match[str]) -> str:
    return " ".join(f"--objective {name}={weight}" for name, weight in re.findall(r"'(.+?)': (\d+)", found[1])) + "."


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each field of a group as an option, and hand `command` the groups."""
    declared = inspect.signature(command).parameters
    groups: dict[str, Any] = {name: p.annotation for name, p in declared.items() if is_dataclass(p.annotation)}

    @functools.wraps(command)
    def gather(**options: Any) -> None:
        for name, group in groups.items():
            options[name] = group(**{part.name: options.pop(part.name) for part in fields(group)})
        command(**options)

    flat = [
        part.replace(kind=part.KEYWORD_ONLY)
        for name, parameter in declared.items()
        for part in (map(_as_parameter, fields(groups[name])) if name in groups else [parameter])
    ]
    vars(gather).update(__signature__=inspect.Signature(flat))
    gather.__annotations__ = {part.name: part.annotation for part in flat}
    return gather


def _as_parameter(part: Field[Any]) -> inspect.Parameter:
    annotation = Annotated[part.type, part.metadata["option"]] if part.metadata else part.type
    return inspect.Parameter(part.name, inspect.Parameter.KEYWORD_ONLY, default=part.default, annotation=annotation)
