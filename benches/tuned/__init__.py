"""Tuned numpy, on one thread: what the speed targets are set against."""
