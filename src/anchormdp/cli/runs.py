"""The commands that run a method: solve, learn, evaluate and compare."""

import json
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import anchormdp as am
from anchormdp.cli.failures import Outcome, tell
from anchormdp.cli.options import (
    POLICY_HELP,
    AsJson,
    File,
    Goal,
    Planning,
    Reading,
    Results,
    Sampling,
    flag,
    given,
    in_flags,
)
from anchormdp.cli.sources import Source
from anchormdp.cli.targets import check_targets
from anchormdp.core.errors import ModelError, NotConverged

_PLANNERS = (
    "auto, value-iteration, anchored, accelerated, momentum, safe-accelerated, safe-momentum, policy-iteration, "
    "modified-policy-iteration or linear-program."
)


def solve(
    file: File,
    goal: Goal,
    planning: Planning,
    reading: Reading,
    results: Results,
    method: Annotated[str, Option(metavar="NAME", help=_PLANNERS)] = "auto",
) -> Outcome:
    """Find the best policy of a known model, with proven bounds."""
    _check_results(results, [file])
    source = Source(file, reading)
    model = source.model()
    return _deliver(lambda: am.solve(model, method=method, **given(goal, planning)), source, model, results, {})


def learn(
    file: File,
    goal: Goal,
    sampling: Sampling,
    reading: Reading,
    results: Results,
    method: Annotated[str | None, Option(metavar="NAME", help="auto, savia, savia+ or perturbed.")] = None,
    checkpoint: Annotated[
        Path | None, Option(metavar="PATH", help="Save here as the run goes. The same command resumes from it.")
    ] = None,
    resume: Annotated[
        Path | None, Option(metavar="PATH", help="Go on from the samples of a solution that --output saved as .npz.")
    ] = None,
) -> Outcome:
    """Learn a certified policy from a simulator's samples."""
    _check_results(results, [file], checkpoint)
    source = Source(file, reading)
    system = source.system("simulator", "model")
    earlier = None if resume is None else am.load_solution(resume)
    with _run_settings(goal, sampling, reading) as settings:
        keywords: dict[str, Any] = settings | {"method": method, "checkpoint": checkpoint, "resume": earlier}
        return _deliver(lambda: am.learn(system, **keywords), source, system, results, settings)


def evaluate(
    file: File,
    policy: Annotated[str, Argument(metavar="POLICY", help=f"The rule to evaluate: {POLICY_HELP}")],
    goal: Goal,
    planning: Planning,
    sampling: Sampling,
    reading: Reading,
    results: Results,
) -> Outcome:
    """Bound what a given policy earns, on a model or a simulator."""
    _check_results(results, [file, policy])
    source = Source(file, reading)
    system = _system_for(source, planning, sampling)
    rule = source.policy(policy, system)
    with _run_settings(goal, sampling, reading) as settings:
        keywords = settings | given(planning)
        return _deliver(lambda: am.evaluate(system, rule, **keywords), source, system, results, settings)


def compare(
    file: File,
    policies: Annotated[list[str], Argument(metavar="POLICY...", help=f"Two or more rules, each {POLICY_HELP}")],
    goal: Goal,
    planning: Planning,
    sampling: Sampling,
    reading: Reading,
    as_json: AsJson = False,
) -> Outcome:
    """Bound what several policies earn, and their differences."""
    source = Source(file, reading)
    system = _system_for(source, planning, sampling)
    rules: dict[Any, Any] = {name: source.policy(name, system) for name in policies}
    with _run_settings(goal, sampling, reading) as settings:
        table = am.compare(system, rules, **given(planning), **settings)
    return Outcome(json.dumps(table.to_dict()) if as_json else repr(table), table.converged)


def _system_for(source: Source, planning: Planning, sampling: Sampling) -> "am.MDP | am.Simulator":
    """The model where there is one, unless an option asks for samples."""
    system = source.system("simulator", "model") if given(sampling) else source.system("model", "simulator")
    known = isinstance(system, am.MDP)
    for name in given(sampling if known else planning):
        raise ModelError(f"{flag(name)} is for {'simulators' if known else 'models'}, and {source.path} has none.")
    return system


@contextmanager
def _run_settings(goal: Goal, sampling: Sampling, reading: Reading) -> Iterator[dict[str, Any]]:
    """The library's keywords, with a cluster joined for as long as they are in use."""
    keywords = given(goal, sampling, Reading(minimize=reading.minimize))
    if (address := keywords.pop("scheduler", None)) is None:
        yield keywords
    else:
        from anchormdp.learning.cluster import join

        with join(address) as executor:
            yield keywords | {"executor": executor}


def _check_results(results: Results, inputs: list[Path | str], checkpoint: Path | None = None) -> None:
    from anchormdp.formats import check_output

    outputs = results.output or []
    check_targets([*outputs, results.report, checkpoint], [*inputs, results.baseline])
    for path in outputs:
        check_output(path)
    if results.report and results.report.suffix.lower() not in (".html", ".htm"):
        raise ModelError(f"--report is {results.report}. Give a name that ends in .html.")


def _deliver(
    run: Callable[[], "am.Solution"],
    source: Source,
    system: "am.MDP | am.Simulator",
    results: Results,
    settings: dict[str, Any],
) -> Outcome:
    """Run, write the files, and describe the result. `settings` also serve for a baseline's samples."""
    baseline = None if results.baseline is None else source.policy(results.baseline, system)
    try:
        solution = run()
    except NotConverged as short:
        tell(f"Not converged: {in_flags(str(short))}")
        solution = short.solution
    try:
        with ExitStack() as writes:  # each file is tried, even if another fails
            for path in results.output or ():
                writes.callback(am.save, solution, path)
        saving = None
        if baseline is not None:
            from anchormdp.reports.findings import saving_over

            saving = saving_over(baseline, solution, system, **settings)
        if results.report:
            title = f"Policy for {source.path.stem.replace('_', ' ')}"
            am.report(solution, results.report, model=system, baseline=saving, title=title)
    except BaseException:  # the run may have taken hours
        tell(solution.summary(results.rows))
        raise
    if results.as_json:
        text = json.dumps(solution.to_dict() | ({"baseline": saving.to_dict()} if saving else {}))
    else:
        text = solution.summary(results.rows) + (f"\n\n{saving}" if saving else "")
    return Outcome(text, solution.converged)
