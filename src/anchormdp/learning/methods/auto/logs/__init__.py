"""The default learner on a fixed source, such as a log: it chooses no samples, and uses all that there are."""
