"""Masking, losses and marginals for PyTorch. It needs the extra ``itvcore[torch]``."""

from itvcore._stored.pickles import publish_all as _publish_all
from itvcore._torch.loss import partial_label_loss
from itvcore._torch.marginals import marginals
from itvcore._torch.masking import mask_

__all__ = ["marginals", "mask_", "partial_label_loss"]
_publish_all(globals())
