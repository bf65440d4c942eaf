"""The earlier runs that `resume=` and `checkpoint=` offer, and how messages speak of them."""

import os

from anchormdp.core.errors import ModelError
from anchormdp.core.files import PathLike
from anchormdp.core.solution import Solution
from anchormdp.learning.resume.checkpoint import RESUMED, Snapshot, read, resumed


def earlier_runs(resume: Solution | PathLike | None, checkpoint: PathLike | None) -> dict[str, Snapshot]:
    """Return the runs on offer, by the names that messages give them."""
    if not isinstance(checkpoint, str | os.PathLike | None):
        raise ModelError(f"checkpoint is {checkpoint!r}. It must be a path.")
    found = {}
    if resume is not None:
        found[origin_of(resume)] = resumed(resume)
    if checkpoint is not None and os.path.exists(checkpoint):
        found[origin_of(checkpoint)] = read(checkpoint)
    return found


def origin_of(earlier: Solution | PathLike) -> str:
    """Return the name that messages give an earlier run."""
    return RESUMED if isinstance(earlier, Solution) else f"The checkpoint {earlier}"


def refusal(origin: str, reason: str) -> ModelError:
    """Return the error for an earlier run that does not fit the present one."""
    return ModelError(
        f"{origin} is from another run: {reason}. Only tol, the limits and the workers may change on resuming. "
        "Undo the change, or start afresh without it."
    )
