"""`learn`."""

from __future__ import annotations

from importlib import import_module
from typing import Any

from anchormdp.core.solution import Solution
from anchormdp.learning.training import train

_LEARNERS = {
    "auto": ("auto", "Auto"),
    "savia": ("savia", "Savia"),
    "savia+": ("savia", "SaviaPlus"),
    "perturbed": ("perturbed", "Perturbed"),
}


def learn(source: Any, *, method: Any = "auto", **settings: Any) -> Solution:
    """A policy with certified bounds, from samples."""
    if isinstance(method, str):
        module, name = _LEARNERS[method]
        method = getattr(import_module(f"anchormdp.learning.{module}"), name)()
    elif not hasattr(method, "steps"):
        method = import_module("anchormdp.learning.custom").adapt(method)
    return train(source, method, **settings)
