"""Running the experiments and writing their files."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from anchormdp.core.files import PathLike

FIGURES = ("figure2", "figure3", "figure4", "figure5", "anchoring", "sampling", "epsilon", "span")


def reproduce(
    folder: PathLike,
    *,
    seeds: int = 3,
    methods: Iterable[Any] | None = None,
    only: Iterable[str] | None = None,
    progress: Callable[[str], object] | None = None,
) -> list[Path]:
    """Write each figure (PNG) and its data (CSV) into `folder`, and return the paths written.

    `methods` are names or objects, planners and learners alike; `only` picks from `FIGURES`; `progress` is told the
    name of each figure as work on it starts.
    """
    raise NotImplementedError
