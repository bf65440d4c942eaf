"""Plots and the HTML report, both drawn by Matplotlib."""
