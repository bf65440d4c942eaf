"""The settings of a run that draws samples, other than its limits and its method."""

from __future__ import annotations

from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Protocol, TypeAlias

from anchormdp.core.checks import check_count, check_number
from anchormdp.core.files import PathLike
from anchormdp.core.monitor import ProgressCallback
from anchormdp.core.solution import Solution
from anchormdp.model.measures import Objective

DELTA = 0.05


class DaskClient(Protocol):
    """A `distributed.Client`, named without importing Dask."""

    def get_executor(self) -> Executor: ...


ExecutorLike: TypeAlias = Executor | DaskClient


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """The keywords of `learn` of the same names. None leaves each to a resumed run, or else to its default."""

    objective: Objective | None = None
    delta: float | None = None
    seed: int | None = None
    discount: float | None = None
    horizon: int | None = None
    minimize: bool | None = None
    resume: Solution | PathLike | None = None
    checkpoint: PathLike | None = None
    workers: int | None = None
    executor: ExecutorLike | None = None
    progress: ProgressCallback | None = None

    def __post_init__(self) -> None:
        for name, least in (("seed", 0), ("workers", 1)):
            if (given := getattr(self, name)) is not None:
                object.__setattr__(self, name, check_count(name, given, least))
        if self.delta is not None:
            delta = check_number("delta", self.delta, "between 0 and 1, exclusive", lambda x: 0 < x < 1)
            object.__setattr__(self, "delta", delta)
