"""Losses that users write in numpy, whose best risks come from an optimiser."""

from itvcore._custom.loss import CustomLoss

__all__ = ["CustomLoss"]
