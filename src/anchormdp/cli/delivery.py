"""Making a run and delivering its result: the files, the text, and the samples of a run that was cut short."""

from __future__ import annotations

import shlex
import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import anchormdp as am
from anchormdp.cli.failures import Outcome, explained, tell
from anchormdp.cli.options import Results, in_flags
from anchormdp.cli.recognition import REPORT, SOLUTION, Kind
from anchormdp.cli.signals import termination_deferred
from anchormdp.cli.sources import Source
from anchormdp.cli.targets import Target, Targets
from anchormdp.core import wording
from anchormdp.core.errors import ModelError

if TYPE_CHECKING:
    from anchormdp.cli.sources import AnySource
    from anchormdp.reports.findings import Saving


class Delivery:
    """Where a command's result goes. Making one checks the paths, so that a bad one costs no work."""

    def __init__(
        self,
        results: Results,
        inputs: Iterable[Path | str | None],
        checkpoint: Path | None = None,
        kind: Kind = SOLUTION,
    ) -> None:
        from anchormdp.formats import check_output

        self._results, self._checkpoint, self._outputs = results, checkpoint, results.output or []
        for path in self._outputs:
            check_output(path)
        files = [Target(path, kind) for path in self._outputs]
        if results.report:
            if results.report.suffix.lower() not in (".html", ".htm"):
                raise ModelError(f"--report is {results.report}. Give a name that ends in .html.")
            files.append(Target(results.report, REPORT))
        if checkpoint:
            files.append(Target(checkpoint, None))
        self._targets = Targets(files, results.force)
        self._targets.check([*inputs, results.baseline])

    def deliver(
        self,
        run: Callable[[], am.Solution],
        source: Source,
        system: AnySource,
        settings: dict[str, Any],
        horizon: int | None = None,
        rule: am.SimpleRule | None = None,
    ) -> Outcome:
        """Run, write the files, and describe the result. `settings` also serve for a baseline's samples."""
        from anchormdp.core.checks import check_measure
        from anchormdp.presentation.export import to_json
        from anchormdp.reports.units import OBJECTIVE

        results = self._results
        baseline = None if results.baseline is None else source.policy(results.baseline, system, horizon)
        self._targets.check_unread(source.files_read)
        units = {name or OBJECTIVE: unit for name, _, unit in (text.rpartition("=") for text in results.unit or ())}
        for name in units.keys() - {OBJECTIVE} if isinstance(system, am.MDP) else ():
            check_measure(name, system.measures, "--unit")

        title = f"Policy for {source.path.stem.replace('_', ' ')}"
        about: dict[str, Any] = {"model": system, "rule": rule, "units": units, "period": results.period}

        def write_report(solution: am.Solution, saving: Saving | None = None) -> None:
            if results.report:
                am.report(solution, results.report, baseline=saving, title=title, **about)

        solution, saving = self._run(run, write_report), None
        try:
            if not solution.has_policy:
                tell("The plan is unfinished, so no file is written. Let the run reach its end.")
            else:
                self._write_outputs(solution, cut_short=solution.status == "interrupted")
                if baseline is not None and solution.status != "interrupted":
                    from anchormdp.reports.findings import saving_over

                    saving = saving_over(baseline, solution, system, settings)
                write_report(solution, saving)
        except BaseException:  # the run may have taken hours
            tell(solution.summary(results.rows))
            raise
        if results.as_json:
            text = to_json(solution, **({"baseline": saving.to_dict()} if saving else {}))
        else:
            text = solution.summary(results.rows) + (f"\n\n{saving}" if saving else "")
        return Outcome(text, solution.converged or is_complete(solution, settings))

    def _run(self, run: Callable[[], am.Solution], write_report: Callable[[am.Solution], None]) -> am.Solution:
        """Return the run's result. If it fails after drawing samples, write what it has, and pass the failure on."""
        try:
            return run()
        except am.NotConverged as short:
            tell(f"Not converged: {in_flags(str(short))}")
            return short.solution
        except ModelError as failure:
            solution = getattr(failure, "solution", None)
            if solution is not None and _has_samples(solution):
                if isinstance(failure, OSError):  # the checkpoint is what failed
                    self._checkpoint = None
                tell(solution.summary(self._results.rows))
                try:
                    self._write_outputs(solution, cut_short=True)
                    write_report(solution)
                except (OSError, ModelError, MemoryError) as error:
                    failure.add_note(f"Writing failed too: {explained(error)}")
            raise

    def _write_outputs(self, solution: am.Solution, *, cut_short: bool) -> None:
        """Write each file, even if another fails. After any mishap, see that some file holds the samples."""
        holder, errors = self._checkpoint, list[Exception]()
        with termination_deferred():
            self._targets.unprotect()
            for path in self._outputs:
                try:
                    am.save(solution, path)
                    holder = path if path.suffix.lower() == ".npz" else holder
                except Exception as error:
                    errors.append(error)
            if (cut_short or errors) and _has_samples(solution):
                _tell_where(solution, holder or _rescue(solution))
        if errors:
            raise errors[0]


def is_complete(solution: am.Solution, settings: dict[str, Any]) -> bool:
    """Return whether the run used all of a log or a history, and no accuracy was asked of it."""
    from anchormdp.presentation.records import is_from_fixed_data

    return is_from_fixed_data(solution) and "tol" not in settings and solution.max_loss is None


def _has_samples(solution: am.Solution) -> bool:
    """Return whether a learning run got past its opening test of the simulator."""
    if not solution.memory:
        return False
    from anchormdp.learning.resume.checkpoint import resumed

    snapshot = resumed(solution)
    return bool(snapshot.drawn > sum(snapshot.source.get("probe.size", ())))


def _rescue(solution: am.Solution) -> Path | None:
    """Save the solution under a new name: here, or else among the temporary files. Return None if neither has room."""
    for folder in (Path, lambda: Path(tempfile.gettempdir())):
        with suppress(OSError, MemoryError):
            path = _claim_name(folder())
            try:
                am.save(solution, path)
            except BaseException:
                path.unlink()
                raise
            return path
    return None


def _claim_name(folder: Path) -> Path:
    """Create an empty file under the first free name. Jobs that a scheduler ends together must not share one."""
    for number in count(1):
        path = folder / f"anchormdp-samples-{number}.npz"
        with suppress(FileExistsError):
            path.touch(exist_ok=False)
            break
    return path


def _tell_where(solution: am.Solution, holder: Path | None) -> None:
    samples = wording.count(solution.samples, "sample")
    if holder is None:
        tell(f"The {samples} could not be saved, here or among the temporary files.")
    else:
        tell(f"{samples} are kept in {holder}. To go on from them, add --resume {shlex.quote(str(holder))}")
