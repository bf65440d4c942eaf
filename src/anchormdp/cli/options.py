"""Options that several commands share, in groups. An option that is left out keeps the library's default."""

import functools
import inspect
import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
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


def _valued(metavar: str, text: str, *flags: str) -> Any:
    return Option(*flags, help=text, metavar=metavar)


UnitOption = Annotated[
    list[str] | None, _valued("[MEASURE=]UNIT", "The report's unit, such as EUR or waste=kg. May be repeated.")
]
PeriodOption = Annotated[str | None, _valued("NAME", "What the report calls one step or unit of time, such as day.")]


@dataclass
class Reading:
    minimize: Annotated[
        bool | None,
        Option("--minimize/--maximize", help="Treat amounts as costs, or as rewards. [default: as FILE says]"),
    ] = None
    objective: Annotated[
        list[str] | None,
        _valued("NAME[=WEIGHT]", "The measure to optimise, where FILE has several. Repeat it to weigh them."),
    ] = None
    reward: Annotated[str | None, _valued("NAME", "The structure or column that holds the amounts.", "--reward")] = None
    terminal: Annotated[
        list[str] | None,
        _valued("LABEL[=AMOUNT]", "End at this label or state, which is worth AMOUNT. May be repeated."),
    ] = None
    normalize: Annotated[bool | None, Option("--normalize", help="Divide each row of probabilities by its sum.")] = None
    encoding: Annotated[str | None, _valued("NAME", "A table's text encoding. [default: utf-8]", "--encoding")] = None
    decimal: Annotated[str | None, _valued("MARK", "A table's decimal mark, where it is ambiguous.")] = None
    sheet: Annotated[str | None, _valued("NAME", "The worksheet to read, where a workbook has several.")] = None
    max_bytes: Annotated[int | None, _valued("N", "The most that an archive may unpack to.")] = None


@dataclass
class Recorded:
    cost_range: Annotated[
        tuple[float, float] | None, _valued("LEAST MOST", "FILE holds records, and a step can cost this much.")
    ] = None
    reward_range: Annotated[
        tuple[float, float] | None, _valued("LEAST MOST", "FILE holds records, and a step can pay this much.")
    ] = None
    duration_range: Annotated[
        tuple[float, float] | None, _valued("LEAST MOST", "Recorded steps differ in length, within this range.")
    ] = None
    clip: Annotated[bool | None, Option("--clip", help="Move a recorded number into its range.")] = None
    column: Annotated[
        list[str] | None, _valued("ROLE=NAME", "A column of the records, such as state=condition. May be repeated.")
    ] = None
    max_gap: Annotated[float | None, _valued("X", "The longest time between two rows that are one step.")] = None
    date_format: Annotated[str | None, _valued("FORM", "The form of the records' dates, such as %d/%m/%Y.")] = None


@dataclass
class Observed:
    history: Annotated[Path | None, _valued("PATH", "A table of past outcomes, for a FILE that defines `system`.")] = (
        None
    )
    outcome: Annotated[
        list[str] | None, _valued("COLUMN", "Its column of outcomes. Repeat it for the parts of a tuple.")
    ] = None
    context: Annotated[str | None, _valued("COLUMN", "Its column of contexts, where the system has them.")] = None


@dataclass
class Goal:
    discount: Annotated[float | None, _valued("X", "Discount per step; 1 gives the total. [default: average]")] = None
    horizon: Annotated[int | None, _valued("N", "Add up this many steps.")] = None
    tol: Annotated[float | None, _valued("X", "The widest interval to accept, in the units of the value.")] = None
    max_iterations: Annotated[float | None, _valued("N", "Stop after this many iterations.")] = None
    max_seconds: Annotated[float | None, _valued("X", "Stop after this many seconds.")] = None
    progress: Annotated[
        bool | None,
        Option("--progress/--no-progress", help="Show progress on standard error. [default: on a terminal]"),
    ] = None


@dataclass
class Planning:
    discount_rate: Annotated[float | None, _valued("X", "Discount per unit of time, for rates or durations.")] = None
    sojourn: Annotated[str | None, _valued("LAW", "How durations vary, for discounting: exponential or fixed.")] = None
    device: Annotated[str | None, _valued("NAME", "cpu or cuda. [default: cpu]")] = None


@dataclass
class Sampling:
    delta: Annotated[float | None, _valued("X", "The chance that the bounds may fail. [default: 0.05]")] = None
    seed: Annotated[int | None, _valued("N", "The same seed gives the same result.")] = None
    max_samples: Annotated[float | None, _valued("N", "Stop after this many samples, such as 1e7.")] = None
    workers: Annotated[int | None, _valued("N", "Sample on this many local cores.")] = None
    scheduler: Annotated[str | None, _valued("ADDRESS", "Sample on the Dask cluster at this address.")] = None


@dataclass
class Resuming:
    checkpoint: Annotated[Path | None, _valued("PATH", "Save here as the run goes. The same command resumes.")] = None
    resume: Annotated[Path | None, _valued("PATH", "Go on from the samples of a checkpoint or saved solution.")] = None


@dataclass
class Results:
    as_json: AsJson = False
    rows: Annotated[int, Option(min=1, metavar="N", help="How many states the summary shows.")] = 20
    output: Annotated[
        list[Path] | None,
        _valued("PATH", "Write the policy as a table, or the solution as .npz. May be repeated.", "--output", "-o"),
    ] = None
    report: Annotated[Path | None, _valued("PATH", "Write a self-contained HTML report.")] = None
    unit: UnitOption = None
    period: PeriodOption = None
    force: Force = False
    baseline: Annotated[str | None, _valued("POLICY", f"Certify the saving over this rule: {POLICY_HELP}")] = None


def given(*groups: Any) -> dict[str, Any]:
    """Return the options of these groups that the user gave, as keywords for the library."""
    return {name: value for group in groups for name, value in vars(group).items() if value is not None}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def in_flags(message: str) -> str:
    """Return a library message with each keyword written as its option: `normalize=True` becomes `--normalize`."""
    names = [field.name for group in (Reading, Recorded, Goal, Planning, Sampling, Resuming) for field in fields(group)]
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
            options[name] = group(**{field.name: options.pop(field.name) for field in fields(group)})
        command(**options)

    flat = [
        part.replace(kind=part.KEYWORD_ONLY)
        for name, parameter in declared.items()
        for part in (inspect.signature(groups[name]).parameters.values() if name in groups else [parameter])
    ]
    vars(gather).update(__signature__=inspect.Signature(flat))
    gather.__annotations__ = {part.name: part.annotation for part in flat}
    return gather
