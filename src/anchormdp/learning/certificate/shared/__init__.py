"""Exactly docs/guarantee-shared-laws.md: the bounds where many pairs share the law of one outcome."""
