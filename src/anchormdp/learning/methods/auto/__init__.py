"""The default learner."""

from anchormdp.learning.methods.auto.learner import Auto

__all__ = ["Auto"]
