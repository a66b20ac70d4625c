"""Masking, losses, a policy and marginals for PyTorch. It needs the extra ``itvcore[torch]``."""

from itvcore._stored.pickles import publish_all as _publish_all
from itvcore._torch.choices import ChoicesProcessor
from itvcore._torch.marginals import marginals
from itvcore._torch.masked_loss import masked_loss
from itvcore._torch.masking import mask_
from itvcore._torch.partial_loss import partial_label_loss
from itvcore._torch.policy import MaskedCategorical

__all__ = [
    "ChoicesProcessor",
    "MaskedCategorical",
    "marginals",
    "mask_",
    "masked_loss",
    "partial_label_loss",
]
_publish_all(globals())
