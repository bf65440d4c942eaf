"""`evaluate`, which takes either a model or a simulator."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from anchormdp.core.policies import PolicyLike
from anchormdp.core.solution import Solution
from anchormdp.model.mdp import MDP

if TYPE_CHECKING:
    from anchormdp.learning.sources.simulator import Simulator


def evaluate(source: MDP | Simulator, policy: PolicyLike, **settings: Any) -> Solution:
    """An interval that holds the value of `policy`.

    The policy may be in any form that `Policy.of` reads: a `Solution`, an array, a mapping, a function, a table, or
    a plan by step. The settings are those of `solve` for a model, and those of `learn` for a simulator.
    """
    if isinstance(source, MDP):
        from anchormdp.planning.solve import evaluate_model

        return evaluate_model(source, policy, **settings)
    from anchormdp.learning.evaluation import evaluate_simulator

    return evaluate_simulator(source, policy, **settings)
