"""Grids of Monte-Carlo runs that survive crashes and spread over workers."""

from itvcore._sweep.api import load_sweep, sweep

__all__ = ["load_sweep", "sweep"]
