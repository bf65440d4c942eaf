"""Plots, and the HTML report."""

from anchormdp.reports.figure import plot
from anchormdp.reports.page import report

__all__ = ["plot", "report"]
