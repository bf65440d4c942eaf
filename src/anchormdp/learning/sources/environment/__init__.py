"""Simulations that can only be reset and stepped."""
