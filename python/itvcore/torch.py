"""Masking and the partial-label losses for PyTorch. It needs the extra ``itvcore[torch]``."""

from itvcore._torch.loss import partial_label_loss
from itvcore._torch.masking import mask_

__all__ = ["mask_", "partial_label_loss"]
