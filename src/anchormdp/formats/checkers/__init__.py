"""The formats of the probabilistic model checkers Storm and PRISM."""
