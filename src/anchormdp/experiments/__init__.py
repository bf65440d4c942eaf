"""The experiments of the two papers, as figures and their data."""

from anchormdp.experiments.reproduction import FIGURES, reproduce

__all__ = ["FIGURES", "reproduce"]
