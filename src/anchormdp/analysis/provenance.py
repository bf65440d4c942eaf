"""Which solutions are known to hold on which models, so that none is proved twice. Both are immutable."""

from weakref import WeakKeyDictionary, ref

from anchormdp.core.solution import Solution
from anchormdp.model.mdp import MDP

_model_of: WeakKeyDictionary[Solution, ref[MDP]] = WeakKeyDictionary()


def proved_on(mdp: MDP, solution: Solution) -> Solution:
    """Return the solution, and note that its bounds have just been proved on this model."""
    _model_of[solution] = ref(mdp)
    return solution


def is_proved_on(mdp: MDP, solution: Solution) -> bool:
    """Return whether this very solution was last proved on this very model."""
    return solution in _model_of and _model_of[solution]() is mdp
