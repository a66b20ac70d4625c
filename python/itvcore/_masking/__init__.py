"""Masked scores, probabilities and predictions."""

from itvcore._masking.functions import (
    entropy,
    log_prob_allowed,
    log_softmax,
    mask,
    mask_binary,
    predict,
    softmax,
    top_k,
)
from itvcore._masking.sampling import sample

__all__ = [
    "entropy",
    "log_prob_allowed",
    "log_softmax",
    "mask",
    "mask_binary",
    "predict",
    "sample",
    "softmax",
    "top_k",
]
