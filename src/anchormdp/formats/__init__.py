"""Models, solutions and policies in files. A format's module is imported on first use."""

from anchormdp.formats.dispatch import check_output, load, load_policy, load_solution, save

__all__ = ["check_output", "load", "load_policy", "load_solution", "save"]
