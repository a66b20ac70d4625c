"""The partial-label losses in torch operations, for devices that the core can't read.

As in the core, the allowed and the forbidden labels each have a softmax of their own, so that
neither underflows however far apart they lie.
"""

import math

import torch
from torch import Tensor

from itvcore._losses.parsing import PartialLoss
from itvcore._torch.tensors import broadcast_tensors, result_dtype

# Differences of scores are taken at this scale, at which their means can't overflow.
_SHRINK = 0.25


def has(loss: PartialLoss) -> bool:
    """Any other loss of the registry goes to the core, through a copy on the CPU."""
    return loss.name in vars(_Losses)


def loss_and_grad(scores: Tensor, allowed: Tensor, loss: PartialLoss) -> tuple[Tensor, Tensor]:
    """As `itvcore.learn.loss_and_grad`, for finite scores. A row that allows nothing gets 0."""
    scores, allowed = broadcast_tensors(scores.to(result_dtype(scores)), allowed)
    values, grads = getattr(_Losses(scores, allowed), loss.name)(loss.parameter)
    # A row with an empty side has come out as NaN.
    informative = allowed.any(-1, keepdim=True) & ~allowed.all(-1, keepdim=True)
    return values.where(informative, 0.0).squeeze(-1), grads.where(informative, 0.0)


class _Side:
    """The allowed labels of each row, or the forbidden ones. A row's numbers keep the last axis."""

    def __init__(self, scores: Tensor, members: Tensor) -> None:
        masked = scores.where(members, -math.inf)
        self.members = members
        self.top = masked.amax(-1, keepdim=True)
        exponentials = (masked - self.top).exp()
        total = exponentials.sum(-1, keepdim=True)
        self.log_total = total.log()
        self.softmax = exponentials / total

    def uniform(self) -> Tensor:
        return self.members.to(self.top.dtype) / self.members.sum(-1, keepdim=True)


class _Rows:
    def __init__(self, scores: Tensor, allowed: Tensor) -> None:
        self.scores = scores
        self.allowed, self.forbidden = _Side(scores, allowed), _Side(scores, ~allowed)
        log_odds = (self.forbidden.top - self.allowed.top) + (
            self.forbidden.log_total - self.allowed.log_total
        )
        # −ln P, P and 1 − P, none by subtraction from another.
        self.surprisal = -torch.nn.functional.logsigmoid(-log_odds)
        self.kept, self.lost = (-log_odds).sigmoid(), log_odds.sigmoid()

    def depth(self, scores: Tensor) -> Tensor:
        """How far the scores lie below the top allowed one, times `_SHRINK`."""
        return self.allowed.top * _SHRINK - scores * _SHRINK

    def mean_depth(self, weights: Tensor) -> Tensor:
        return (weights * self.depth(self.scores)).sum(-1, keepdim=True)


class _Losses(_Rows):
    """Each method has the name of a loss in the core's registry, and takes its parameter."""

    def nll(self, _: float) -> tuple[Tensor, Tensor]:
        return self.surprisal, self.lost * (self.forbidden.softmax - self.allowed.softmax)

    def nll_entropy(self, weight: float) -> tuple[Tensor, Tensor]:
        value, grad = self.nll(0.0)
        terms = torch.special.entr(self.allowed.softmax)
        entropy = terms.sum(-1, keepdim=True)
        return value - weight * entropy, grad - weight * (terms - self.allowed.softmax * entropy)

    def libra(self, _: float) -> tuple[Tensor, Tensor]:
        uniform = self.allowed.uniform()
        margin = (self.mean_depth(uniform) - self.depth(self.forbidden.top)) / _SHRINK
        return margin + self.forbidden.log_total, self.forbidden.softmax - uniform

    def libra_damped(self, _: float) -> tuple[Tensor, Tensor]:
        value, grad = self.libra(0.0)
        return (self.lost * value).where(self.lost > 0, 0.0), self.lost * grad

    def sag(self, _: float) -> tuple[Tensor, Tensor]:
        grad = self.forbidden.uniform() - self.allowed.uniform()
        return self.mean_depth(grad) / -_SHRINK, grad

    def merit(self, power: float) -> tuple[Tensor, Tensor]:
        log_merits = self.depth(self.scores) * (-power / _SHRINK)
        weights = log_merits.where(self.allowed.members, -math.inf).softmax(-1)
        value = self.mean_depth(weights) / _SHRINK + self.allowed.log_total + self.surprisal
        softmax = self.kept * self.allowed.softmax + self.lost * self.forbidden.softmax
        return value, softmax - weights

    def uniform(self, _: float) -> tuple[Tensor, Tensor]:
        return self.merit(0.0)
