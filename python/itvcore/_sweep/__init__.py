"""Grids of Monte-Carlo runs, on the engine."""
