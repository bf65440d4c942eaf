"""The commands around a run: inspect, verify, convert and reproduce."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import anchormdp as am
from anchormdp.cli.failures import Outcome
from anchormdp.cli.options import AsJson, File, Force, Reading
from anchormdp.cli.recognition import FIGURE, MODEL
from anchormdp.cli.sources import Source
from anchormdp.cli.targets import Target, Targets
from anchormdp.core.wording import count, printable


def inspect(
    file: File,
    reading: Reading,
    span: Annotated[bool, Option("--span/--no-span", help="Solve the model, to find its bias span H.")] = True,
    as_json: AsJson = False,
) -> Outcome:
    """Describe a model's size and structure."""
    found = am.inspect(Source(file, reading).model(), span=span)
    return Outcome(json.dumps(found.to_dict()) if as_json else repr(found))


def verify(
    file: File,
    solution: Annotated[Path, Argument(metavar="SOLUTION", help="A solution that --output saved as .npz.")],
    reading: Reading,
    as_json: AsJson = False,
) -> Outcome:
    """Check a saved solution against its model, independently.

    Exit status: 0 confirmed, 1 not confirmed, 2 bad input.
    """
    verdict = am.verify(Source(file, reading).model(), am.load_solution(solution))
    text = json.dumps({"confirmed": bool(verdict), "failures": verdict.failures}) if as_json else repr(verdict)
    return Outcome(text, bool(verdict))


def convert(
    file: File,
    target: Annotated[Path, Argument(metavar="TARGET", help="The file to write. Its suffix gives the format.")],
    reading: Reading,
    force: Force = False,
) -> Outcome:
    """Write a model in another format."""
    from anchormdp.formats import check_output

    check_output(target, "model")
    targets = Targets([Target(target, MODEL)], force)
    targets.check([file])
    source = Source(file, reading)
    targets.check_unread(source.files_read)
    model = source.model()
    targets.unprotect()
    am.save(model, target)
    sizes = f"{count(model.n_states, 'state')}, {count(model.n_transitions, 'transition')}"
    return Outcome(f"Wrote {printable(target)}: {sizes}.")


def reproduce(
    folder: Annotated[Path, Argument(metavar="[FOLDER]", help="Where figures and data go.")] = Path("figures"),
    seeds: Annotated[int, Option(min=1, metavar="N", help="Runs behind each point.")] = 3,
    method: Annotated[list[str] | None, Option(metavar="NAME", help="A method to compare. May be repeated.")] = None,
    only: Annotated[list[str] | None, Option(metavar="NAME", help="A figure to make. May be repeated.")] = None,
    force: Force = False,
) -> Outcome:
    """Rerun the experiments of the two papers."""
    from anchormdp import experiments
    from anchormdp.presentation.progress import counter

    paths = {folder / f"{name}{suffix}" for name in only or experiments.FIGURES for suffix in (".csv", ".png")}
    targets = Targets([Target(path, FIGURE) for path in sorted(paths) if path.exists()], force)
    targets.check()
    targets.unprotect()
    with counter("Reproducing") as show:
        written = experiments.reproduce(folder, seeds=seeds, methods=method or None, only=only or None, progress=show)
    return Outcome("\n".join(map(printable, written)))
