"""The default learner, where pairs share the law of one outcome."""
