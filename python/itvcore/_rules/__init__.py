"""Structured outputs: exact inference under rules, sums, transitions or a set of answers."""

from itvcore._rules.chains import Chain
from itvcore._rules.choices import Choices
from itvcore._rules.logic import Rules
from itvcore._rules.sums import SumRule

__all__ = ["Chain", "Choices", "Rules", "SumRule"]
