"""One file per way of proposing vectors."""

from importlib import import_module

from anchormdp.core.errors import ModelError, did_you_mean
from anchormdp.planning.planner import Planner

_BY_NAME = {
    "auto": ("auto", "Auto"),
    "value-iteration": ("value_iteration", "ValueIteration"),
    "anchored": ("anchored", "Anchored"),
    "accelerated": ("accelerated", "Accelerated"),
    "momentum": ("accelerated", "Momentum"),
    "safe-accelerated": ("accelerated", "SafeAccelerated"),
    "safe-momentum": ("accelerated", "SafeMomentum"),
    "policy-iteration": ("policy_iteration", "PolicyIteration"),
    "modified-policy-iteration": ("modified_policy_iteration", "ModifiedPolicyIteration"),
    "linear-program": ("linear_program", "LinearProgram"),
}
PLANNER_NAMES = tuple(_BY_NAME)


def choose_planner(method: str | Planner) -> Planner:
    """A name stands for that method with its defaults."""
    if isinstance(method, str) and method in _BY_NAME:
        return _planner_class(method)()
    if isinstance(method, str | type) or not (hasattr(method, "iterate") and hasattr(method, "name")):
        raise ModelError(
            f"method is {method!r}.{did_you_mean(method, _BY_NAME)} It must be an object with `name` and `iterate`, "
            f"or one of {', '.join(_BY_NAME)}."
        )
    return method


def is_built_in(planner: Planner) -> bool:
    """Return whether the planner is exactly one of ours. A borrowed name or a subclass does not make it so."""
    return isinstance(planner.name, str) and planner.name in _BY_NAME and type(planner) is _planner_class(planner.name)


def _planner_class(name: str) -> type[Planner]:
    module, class_name = _BY_NAME[name]
    return getattr(import_module(f"{__name__}.{module}"), class_name)


def is_thorough(planner: Planner) -> bool:
    """Whether the planner takes on every model, with the help of its graph."""
    return planner.name in ("auto", "policy-iteration")
