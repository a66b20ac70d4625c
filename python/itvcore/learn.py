"""Learning from rows that say only which labels are allowed."""

from itvcore._learn.descent import descend
from itvcore._learn.losses import LOSSES, loss_and_grad

__all__ = ["LOSSES", "descend", "loss_and_grad"]
