"""Losses, risks and relative errors."""

from itvcore._losses.functions import (
    RelativeError,
    best_risk,
    best_scores,
    loss_values,
    relative_error,
    risk,
)

__all__ = ["RelativeError", "best_risk", "best_scores", "loss_values", "relative_error", "risk"]
