"""The search for the worst case of a loss."""

from itvcore._search.run import find_counterexample

__all__ = ["find_counterexample"]
