"""What a planning method is, what it may know of its run, and what it may ask for when it returns."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Mapping
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple, Protocol

from anchormdp.core.arrays import Floats, Ints
from anchormdp.core.monitor import Monitor
from anchormdp.core.steps import Stop
from anchormdp.kernels.operator import Operator, Vector
from anchormdp.model.structure import Components, EndComponents
from anchormdp.planning.bellman import Backup, Bellman
from anchormdp.planning.problem import Problem


class Planner(Protocol):
    """A method for `solve`. It proposes vectors, and the run certifies each, so a bad proposal costs only time.

    A planner may also have `details(bellman, backup) -> dict`, which fills `Solution.details` from the last backup.

    Attributes
    ----------
    name : str
        What results call the method.
    solves_any_model : bool, optional
        Whether policy iteration on the model's graph may stand in for it: on a total, on several gains, after a stall.
    solves_finite_horizon : bool, optional
        Whether backward induction may stand in for it over a horizon.

    Examples
    --------
    >>> import anchormdp as am
    >>> class Jacobi:
    ...     name = "jacobi"
    ...     def iterate(self, bellman, start):
    ...         while True:
    ...             yield (start := bellman.backup(start).improved)
    >>> found = am.solve(am.gallery.forest(), discount=0.9, method=Jacobi())
    >>> found.converged, found.method
    (True, 'jacobi')
    """

    @property
    def name(self) -> str: ...

    def iterate(self, bellman: Bellman, start: Vector) -> Iterator[Backup | Vector]:
        """Yield a proposal for each iteration. Returning ends the run.

        Parameters
        ----------
        bellman : Bellman
            The operator of the problem to solve.
        start : array
            The vector to begin from, with an entry for each state.

        Yields
        ------
        array or Backup
            A vector, or its backup if that was computed anyway.
        """


class HasPlanner(Protocol):
    """A learner that stands for one of the built-in planners when it is given to `solve`."""

    planner_name: ClassVar[str]


def solves_any_model(planner: Planner) -> bool:
    """Return whether the planner declares that searches of the model's graph may stand in for it."""
    return bool(getattr(planner, "solves_any_model", False))


class SeveralGains(NamedTuple):
    """A request to solve end component by end component, since one number may not bound every state's gain."""

    ends: EndComponents
    components: Components


class Renumber(NamedTuple):
    """A request that `planner` go on from `vector` on a copy of the model, with the states numbered by `label`."""

    label: Ints
    vector: Floats
    planner: Planner


class StoreRows(NamedTuple):
    """A request that `planner` go on from `vector` with the model's rows built, since sweeps alone are slow."""

    vector: Floats
    planner: Planner


Outcome = SeveralGains | Renumber | StoreRows | Stop | None  # a `Stop` that is returned says why this planner gives up
Proposals = Generator[Backup, None, Outcome]


Keep = Callable[[Callable[[], Floats], Mapping[str, float]], None]


@dataclass(frozen=True)
class Equipment:
    """What workers and a checkpoint bring to a run."""

    operator: Operator | None = None  # in place of the problem's own
    start: Floats | None = None  # the vector of an earlier run
    memory: Mapping[str, float] = field(default_factory=dict)  # its planner's, at that vector
    keep: Keep | None = None  # is given a way to get each iteration's vector, and the planner's memory


Equip = Callable[[Problem, Planner, Monitor], Equipment]


class Context:
    """What a planner may know of its run, and tell it. No certificate reads it, and only its own methods change it."""

    def __init__(
        self,
        pulse: Callable[[], None] = lambda: None,
        seconds_left: Callable[[], float] = lambda: math.inf,
        may_renumber: bool = False,
    ) -> None:
        self.pulse, self.seconds_left, self.may_renumber = pulse, seconds_left, may_renumber
        self.goal = 0.0  # the span of residuals that would meet `tol`, once the run knows it
        self.remark = ""  # for display: what the planner chose, and why
        self.outcome: Outcome = None  # of a planner of ours inside a user's, whose loop drops what it returns
        self.memory: Mapping[str, float] = {}  # what a planner needs, besides its vector, to go on as it would have

    def remember(self, memory: Mapping[str, float]) -> None:
        self.memory = memory

    def aim_at(self, goal: float) -> None:
        self.goal = goal

    def explain(self, remark: str) -> None:
        self.remark = remark

    def conclude(self, outcome: Outcome) -> None:
        self.outcome = outcome


class LentBellman(Bellman):
    """The copy of an operator that a user's planner gets. It brings the context, which `iterate` has no place for."""

    def __init__(self, copy: Bellman, context: Context) -> None:
        vars(self).update(vars(copy))
        self.context = context

    def pulse(self) -> None:
        self.context.pulse()


class GuidedPlanner(ABC):
    """A planner that reads its run's `Context`, and may return a change of strategy. The run calls `propose`."""

    solves_any_model: ClassVar[bool] = False

    @abstractmethod
    def propose(self, bellman: Bellman, start: Vector, context: Context) -> Proposals:
        """Yield a backup for each iteration, and return what should happen next."""

    def iterate(self, bellman: Bellman, start: Vector) -> Iterator[Backup]:
        """Yield a backup for each iteration, as `Planner.iterate` does."""
        context = bellman.context if isinstance(bellman, LentBellman) else Context()
        context.conclude((yield from self.propose(bellman, start, context)))
