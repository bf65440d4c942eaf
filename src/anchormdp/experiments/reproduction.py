"""Choosing the experiments and the methods, and writing the files."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from anchormdp.core.checks import check_choice, check_count
from anchormdp.core.files import PathLike
from anchormdp.experiments.anchoring import anchoring
from anchormdp.experiments.complexity import against, sampling
from anchormdp.experiments.panels import Panel, write_picture, write_table
from anchormdp.experiments.policy_error import policy_error
from anchormdp.planning.methods import PLANNER_NAMES, choose_planner
from anchormdp.planning.planner import Planner

_PLANNERS = ("value-iteration", "accelerated", "momentum", "safe-accelerated", "safe-momentum", "anchored")
_LEARNERS = ("savia+", "perturbed", "auto")
_LEARNER_NAMES = (*_LEARNERS, "savia")


class _Field(NamedTuple):
    """The methods to compare, by their labels, and the runs that each gets."""

    planners: dict[str, Planner]
    learners: dict[str, Any]
    seeds: int


def _grid(discounts: tuple[float, ...], samples: tuple[int | None, ...]) -> Callable[[_Field], list[Panel]]:
    return lambda field: [policy_error(*case, field.planners, field.seeds) for case in product(discounts, samples)]


_EXPERIMENTS: dict[str, tuple[str, Callable[[_Field], list[Panel]]]] = {
    "figure2": ("Policy error on the grid, by samples per pair", _grid((0.95, 0.999), (100, 1000))),
    "figure3": ("Policy error on the grid, with the exact kernel", _grid((0.95, 0.999), (None,))),
    "figure4": ("Policy error on the grid, more sample sizes", _grid((0.95,), (10, 10**4, 10**5))),
    "figure5": ("Policy error on the grid, more sample sizes", _grid((0.999,), (10, 10**4, 10**5))),
    "anchoring": ("Anchoring against its bound", lambda _: anchoring()),
    "sampling": ("Recursive against naive sampling", lambda field: sampling(field.seeds)),
    "epsilon": ("Samples against accuracy", lambda field: [against("epsilon", field.learners, field.seeds)]),
    "span": ("Samples against the bias span", lambda field: [against("span", field.learners, field.seeds)]),
}
FIGURES = tuple(_EXPERIMENTS)


def reproduce(
    folder: PathLike,
    *,
    seeds: int = 3,
    methods: Iterable[Any] | None = None,
    only: Iterable[str] | None = None,
    progress: Callable[[str], object] | None = None,
) -> list[Path]:
    """Write each figure (PNG) and its data (CSV) into `folder`, and return the paths written.

    `methods` are names or objects. Planners go in figures 2 to 5 and learners, "auto" among them, in "epsilon" and
    "span"; a kind that is not given keeps its defaults. `only` picks from `FIGURES`. `progress` is told the name of
    each figure as work on it starts.
    """
    names = list(dict.fromkeys(_listed(only))) or FIGURES
    for name in names:
        check_choice("A figure", name, FIGURES)
    field = _field(_listed(methods), check_count("seeds", seeds))
    folder, written = Path(folder), []
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        if progress:
            progress(name)
        title, experiment = _EXPERIMENTS[name]
        panels = experiment(field)
        written += [write_picture(folder / f"{name}.png", title, panels), write_table(folder / f"{name}.csv", panels)]
    return written


def _listed(given: Any) -> list[Any]:
    if given is None:
        return []
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _field(methods: list[Any], seeds: int) -> _Field:
    planners: list[Any] = []
    learners: list[Any] = []
    known = tuple(dict.fromkeys((*_LEARNER_NAMES, *PLANNER_NAMES)))
    for method in methods:
        if isinstance(method, str):
            check_choice("A method", method, known)
        plans = method not in _LEARNER_NAMES if isinstance(method, str) else hasattr(method, "iterate")
        (planners if plans else learners).append(method)
    return _Field(_labelled(map(choose_planner, planners or _PLANNERS)), _labelled(learners or _LEARNERS), seeds)


def _labelled(methods: Iterable[Any]) -> dict[str, Any]:
    """By name, with a number added where one method comes with several settings."""
    found: dict[str, Any] = {}
    for method in methods:
        name = method if isinstance(method, str) else getattr(method, "name", getattr(method, "__name__", "custom"))
        found[f"{name} ({len(found) + 1})" if name in found else name] = method
    return found
