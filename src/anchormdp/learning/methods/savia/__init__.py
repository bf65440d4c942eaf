"""Stochastic anchored value iteration, of Lee, Bravo and Cominetti (2025)."""

from anchormdp.learning.methods.savia.learners import Savia, SaviaPlus

__all__ = ["Savia", "SaviaPlus"]
