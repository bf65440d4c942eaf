"""Perturbed model-based planning, of Sapronov and Yudin."""

from anchormdp.learning.methods.perturbed.learner import Perturbed

__all__ = ["Perturbed"]
