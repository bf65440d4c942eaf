"""The earlier runs that `resume=` and `checkpoint=` offer, and how messages speak of them."""

import os
from dataclasses import replace
from typing import Any

from anchormdp.core.errors import ModelError
from anchormdp.core.files import PathLike
from anchormdp.core.solution import Solution
from anchormdp.learning.options import RunOptions
from anchormdp.learning.resume.checkpoint import RESUMED, Snapshot, read, resumed
from anchormdp.learning.resume.fingerprint import difference


def earlier_runs(resume: Solution | PathLike | None, checkpoint: PathLike | None) -> dict[str, Snapshot]:
    """Return the runs on offer, by the names that messages give them."""
    if not isinstance(checkpoint, str | os.PathLike | None):
        raise ModelError(f"checkpoint is {checkpoint!r}. It must be a path.")
    found = {}
    if resume is not None:
        found[_name(resume)] = resumed(resume)
    if checkpoint is not None and os.path.exists(checkpoint):
        found[_name(checkpoint)] = read(checkpoint)
    return found


def inherited(options: RunOptions, earlier: dict[str, Snapshot]) -> RunOptions:
    """Return the options, with those that were left out taken from the run in `resume=`."""
    then = {} if options.resume is None else earlier[_name(options.resume)].problem
    left_out = [name for name in ("delta", "discount", "horizon", "minimize") if getattr(options, name) is None]
    return replace(options, **{name: then[name] for name in left_out if name in then})


def furthest(
    earlier: dict[str, Snapshot], problem: dict[str, Any], options: RunOptions, purpose: str
) -> tuple[str, Snapshot]:
    """Return the name and snapshot of the run with the most samples, or "" and a fresh start. All must fit."""
    if not earlier:
        return "", Snapshot(problem=problem, seed=options.seed or 0, purpose=purpose)
    for origin, snapshot in earlier.items():
        if reason := difference(snapshot.problem, problem):
            raise refusal(origin, reason)
    origin, snapshot = max(earlier.items(), key=lambda item: item[1].drawn)
    if options.resume is None and options.seed not in (None, snapshot.seed):
        raise refusal(origin, f"seed was {snapshot.seed} and is now {options.seed}")
    return origin, replace(snapshot, problem=problem)


def _name(earlier: Solution | PathLike) -> str:
    """Return the name that messages give an earlier run."""
    return RESUMED if isinstance(earlier, Solution) else f"The checkpoint {earlier}"


def refusal(origin: str, reason: str) -> ModelError:
    """Return the error for an earlier run that does not fit the present one."""
    return ModelError(
        f"{origin} is from another run: {reason}. Only tol, the limits and the workers may change on resuming. "
        "Undo the change, or start afresh without it."
    )
