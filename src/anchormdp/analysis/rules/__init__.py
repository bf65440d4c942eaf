"""Simple rules: small decision trees, and the best parameters of a rule that the user gives."""
