"""A policy's linear equations, and their transpose."""
