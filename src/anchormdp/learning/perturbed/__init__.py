"""Perturbed model-based planning, of Sapronov and Yudin."""

from anchormdp.learning.perturbed.learner import Perturbed

__all__ = ["Perturbed"]
