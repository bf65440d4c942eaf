"""Solving a known model: methods propose vectors, and certificates judge them."""
