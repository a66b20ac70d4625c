"""The commonest losses of a true label in torch operations, for devices the core can't read."""

import math

import torch
from torch import Tensor

from itvcore._losses.parsing import ParsedLoss

NAMES = ("cross_entropy", "focal", "label_smoothing", "masked_label_smoothing")


def loss_and_grad(
    scores: Tensor, allowed: Tensor, labels: Tensor | None, mass: Tensor, loss: ParsedLoss
) -> tuple[Tensor, Tensor]:
    """Each row's loss and its gradient, which are NaN where the scores have no masked softmax.

    `mass` weighs the loss of each label of `labels`, of shape (..., 1), or of all K if it is None.
    """
    log_q = scores.where(allowed, -math.inf).log_softmax(-1, dtype=mass.dtype)
    own = log_q if labels is None else log_q.gather(-1, labels)
    # `pull` is minus the derivative in `own`. A forbidden label's term is a constant.
    kept = mass.where(allowed, 0.0) if labels is None else mass
    terms, pull, epsilon = -own, kept, loss.parameters.get("epsilon", 0.0)
    if gamma := loss.parameters.get("gamma"):
        rest = -own.expm1()
        ratio = (own.exp() * terms / rest).where(rest > 0, 1.0).where(own > -math.inf, 0.0)
        terms, pull = terms * rest**gamma, kept * rest**gamma * (1 + gamma * ratio)
    values = (1 - epsilon) * (mass * terms).where(mass > 0, 0.0).sum(-1, keepdim=True)
    pull = (1 - epsilon) * pull
    grads = log_q.exp().mul_(pull.sum(-1, keepdim=True))
    grads = grads.sub_(pull) if labels is None else grads.scatter_add_(-1, labels, -pull)
    if epsilon:
        n_allowed = allowed.sum(-1, keepdim=True)
        if loss.entry_name == "label_smoothing":
            share = epsilon * mass.sum(-1, keepdim=True) / scores.shape[-1]
        else:
            share = epsilon * kept.sum(-1, keepdim=True) / n_allowed
        values -= (share * log_q).where(allowed & (share > 0), 0.0).sum(-1, keepdim=True)
        grads += share * (n_allowed * log_q.exp() - allowed.to(mass.dtype))
    return torch.where(log_q[..., 0].isnan(), math.nan, values[..., 0]), grads
