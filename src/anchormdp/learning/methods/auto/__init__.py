"""The default learner, and the confidence statements that it certifies with."""

from anchormdp.learning.methods.auto.learner import Auto, certify_counts

__all__ = ["Auto", "certify_counts"]
