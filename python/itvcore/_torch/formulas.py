"""The partial-label losses in torch operations, for devices that the core can't read.

As in the core, the allowed and the forbidden labels each have a softmax of their own, so that
neither underflows however far apart they lie.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from itvcore._losses.parsing import PartialLoss
from itvcore._torch.tensors import check_feasible, first_row, result_dtype

# Differences of scores are taken at this scale, at which their means can't overflow.
_SHRINK = 0.25


def loss_and_grad(
    scores: Tensor, allowed: Tensor, loss: PartialLoss, reject: bool
) -> tuple[Tensor, Tensor]:
    """As `itvcore.learn.loss_and_grad`."""
    scores = scores.to(result_dtype(scores))
    scores, allowed = torch.broadcast_tensors(scores, allowed)  # type: ignore[no-untyped-call,unused-ignore]
    row = first_row(~scores.isfinite().all(-1))
    if row is not None:
        raise ValueError(
            f"scores holds NaN or an infinity in row {row}: the learning losses need finite "
            "scores, so pass the model's output before masking. To let an overflow through, pass "
            "check_finite=False"
        )
    if not reject:
        check_feasible(allowed, scores.shape[:-1])

    values, grads = _FORMULAS[loss.name](_Rows(scores, allowed), loss.parameter)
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
        self.nll = -torch.nn.functional.logsigmoid(-log_odds)
        self.kept, self.lost = (-log_odds).sigmoid(), log_odds.sigmoid()

    def depth(self, scores: Tensor) -> Tensor:
        """How far the scores lie below the top allowed one, times `_SHRINK`."""
        return self.allowed.top * _SHRINK - scores * _SHRINK

    def mean_depth(self, weights: Tensor) -> Tensor:
        return (weights * self.depth(self.scores)).sum(-1, keepdim=True)


def _nll(rows: _Rows, _: float) -> tuple[Tensor, Tensor]:
    return rows.nll, rows.lost * (rows.forbidden.softmax - rows.allowed.softmax)


def _nll_entropy(rows: _Rows, weight: float) -> tuple[Tensor, Tensor]:
    value, grad = _nll(rows, 0.0)
    terms = torch.special.entr(rows.allowed.softmax)
    entropy = terms.sum(-1, keepdim=True)
    return value - weight * entropy, grad - weight * (terms - rows.allowed.softmax * entropy)


def _libra(rows: _Rows, _: float) -> tuple[Tensor, Tensor]:
    uniform = rows.allowed.uniform()
    margin = (rows.mean_depth(uniform) - rows.depth(rows.forbidden.top)) / _SHRINK
    return margin + rows.forbidden.log_total, rows.forbidden.softmax - uniform


def _libra_damped(rows: _Rows, _: float) -> tuple[Tensor, Tensor]:
    value, grad = _libra(rows, 0.0)
    return (rows.lost * value).where(rows.lost > 0, 0.0), rows.lost * grad


def _sag(rows: _Rows, _: float) -> tuple[Tensor, Tensor]:
    grad = rows.forbidden.uniform() - rows.allowed.uniform()
    return rows.mean_depth(grad) / -_SHRINK, grad


def _merit(rows: _Rows, power: float) -> tuple[Tensor, Tensor]:
    log_merits = rows.depth(rows.scores) * (-power / _SHRINK)
    weights = log_merits.where(rows.allowed.members, -math.inf).softmax(-1)
    value = rows.mean_depth(weights) / _SHRINK + rows.allowed.log_total + rows.nll
    return value, rows.kept * rows.allowed.softmax + rows.lost * rows.forbidden.softmax - weights


_FORMULAS: dict[str, Callable[[_Rows, float], tuple[Tensor, Tensor]]] = {
    "nll": _nll,
    "nll_entropy": _nll_entropy,
    "libra": _libra,
    "libra_damped": _libra_damped,
    "sag": _sag,
    "uniform": lambda rows, _: _merit(rows, 0.0),
    "merit": _merit,
}
