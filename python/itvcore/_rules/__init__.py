"""Structured outputs: exact inference under logical rules, and under a known sum."""

from itvcore._rules.logic import Rules
from itvcore._rules.sums import SumRule

__all__ = ["Rules", "SumRule"]
