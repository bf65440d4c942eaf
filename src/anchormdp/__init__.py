"""Certified policies for Markov decision processes, from a model or a simulator."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from anchormdp import gallery, methods
    from anchormdp.analysis.actions import action_losses, optimal_actions
    from anchormdp.analysis.inspection import inspect
    from anchormdp.analysis.occupancy import occupancy
    from anchormdp.analysis.trajectories import simulate
    from anchormdp.analysis.verification import verify
    from anchormdp.api import evaluate
    from anchormdp.core.errors import ModelError, NotConverged
    from anchormdp.core.policies import Policy
    from anchormdp.core.solution import Solution
    from anchormdp.formats import load, load_solution, save
    from anchormdp.learning.comparison import compare
    from anchormdp.learning.learn import learn
    from anchormdp.learning.sources.simulator import Simulator
    from anchormdp.model.mdp import MDP
    from anchormdp.planning.solve import solve
    from anchormdp.reports import plot, report

__version__ = "0.1.0"

# Names load on first use, so that importing the package does not import Numba.
_HOMES = {
    "MDP": "model.mdp",
    "ModelError": "core.errors",
    "NotConverged": "core.errors",
    "Policy": "core.policies",
    "Simulator": "learning.sources.simulator",
    "Solution": "core.solution",
    "action_losses": "analysis.actions",
    "compare": "learning.comparison",
    "evaluate": "api",
    "gallery": "gallery",
    "inspect": "analysis.inspection",
    "learn": "learning.learn",
    "load": "formats",
    "load_solution": "formats",
    "methods": "methods",
    "occupancy": "analysis.occupancy",
    "optimal_actions": "analysis.actions",
    "plot": "reports",
    "report": "reports",
    "save": "formats",
    "simulate": "analysis.trajectories",
    "solve": "planning.solve",
    "verify": "analysis.verification",
}

__all__ = [
    "MDP",
    "ModelError",
    "NotConverged",
    "Policy",
    "Simulator",
    "Solution",
    "action_losses",
    "compare",
    "evaluate",
    "gallery",
    "inspect",
    "learn",
    "load",
    "load_solution",
    "methods",
    "occupancy",
    "optimal_actions",
    "plot",
    "report",
    "save",
    "simulate",
    "solve",
    "verify",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'anchormdp' has no attribute {name!r}")
    module = import_module(f"anchormdp.{_HOMES[name]}")
    globals()[name] = module if _HOMES[name] == name else getattr(module, name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
