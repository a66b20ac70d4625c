"""The kernel of `masked_loss`: which rows count, where they are computed, and their mean."""

import math
from dataclasses import dataclass
from functools import cached_property, partial

import torch
from torch import Tensor

from itvcore._losses.gradients import gradients
from itvcore._losses.inputs import loss_inputs
from itvcore._losses.parsing import as_differentiable
from itvcore._torch import losses, masked_formulas, tensors


@dataclass
class Call:
    """The operator's arguments, in its order."""

    scores: Tensor
    # Of shape (..., K), or (..., 1) for labels and for a binary loss.
    target: Tensor
    mask: Tensor
    weights: Tensor | None
    # How many of the rows' last axes are summed or averaged. Under vmap there are others.
    n_reduced: int
    n_bits: int
    loss_name: str
    ignore_index: int | None
    skip: bool
    mean: bool
    check_finite: bool

    def __post_init__(self) -> None:
        weights = None if self.weights is None else tensors.as_numpy(self.weights.cpu().double())
        self.loss = as_differentiable(self.loss_name, weights)
        self.loss.core.check_labels(self.scores.shape[-1])
        self.target = self.target.to(self.scores.device)
        self.has_labels = not self.target.is_floating_point()
        self.dtype = tensors.result_dtype(self.scores)

    def run(self) -> tuple[Tensor, Tensor]:
        total = self._divisor() if self.mean else 1.0
        # Dividing as the gradient is written saves a pass over it.
        compute = partial(
            self._loss_and_grad, factor=1.0 if isinstance(total, Tensor) else 1 / total
        )
        if self.check_finite or losses.is_finite(self.scores):
            values, grads = compute(self.scores)
        else:
            top = self.scores.where(self._flags, -math.inf).amax(-1)
            invalid = ~top.isfinite() & self._counted
            values, grads = losses.propagate_nan(compute, self.scores, invalid, 1)
        if isinstance(total, Tensor):
            grads /= total[..., *[None] * (self.n_reduced + 1)]
        values = self._add_up(values)
        return (values / total if self.mean else values).contiguous(), grads.contiguous()

    @cached_property
    def _flags(self) -> Tensor:
        return tensors.as_device_mask(self.mask, self.n_bits, self.scores).expand(self.scores.shape)

    @cached_property
    def _columns(self) -> Tensor:
        """The labels, made safe to index with. A binary label of -1 becomes 0."""
        return self.target.clamp(0, self.scores.shape[-1] - 1)

    @cached_property
    def _counted(self) -> Tensor:
        if self.has_labels and self.ignore_index is not None:
            counted = self.target[..., 0] != self.ignore_index
        else:
            counted = torch.ones_like(self.target[..., 0], dtype=torch.bool)
        return counted & self._flags.gather(-1, self._columns)[..., 0] if self.skip else counted

    def _add_up(self, rows: Tensor) -> Tensor:
        return rows.sum(tuple(range(-self.n_reduced, 0))) if self.n_reduced else rows

    def _divisor(self) -> Tensor | float:
        """A number, or under vmap one for each batch."""
        shares = self._counted
        if self.has_labels and self.weights is not None:
            shares = shares * self.weights.to(shares.device, self.dtype)[self._columns[..., 0]]
        total = self._add_up(shares)
        return total.where(total > 0, 1) if total.ndim else total.item() or 1.0

    def _loss_and_grad(self, scores: Tensor, factor: float) -> tuple[Tensor, Tensor]:
        """Each row's value, and its gradient times `factor`."""
        if not tensors.core_reads(scores) and self.loss.entry_name in masked_formulas.NAMES:
            values, grads, is_valid = self._on_device(scores)
            # Otherwise the core says what is wrong.
            if is_valid.all():
                return values, grads.mul_(factor)
        is_binary = self.loss.is_binary
        target = tensors.as_numpy(self.target)
        target = target[..., 0] if self.has_labels or is_binary else target
        arrays = {
            "scores": tensors.as_numpy(scores[..., 0] if is_binary else scores),
            "labels" if self.has_labels else "probs": target,
        }
        mask = tensors.as_core_mask(self.mask, self.n_bits)
        inputs = loss_inputs(self.loss, mask, -math.inf, "raise", **arrays)
        results = gradients(inputs, None, self.ignore_index, self.skip, factor)
        values, grads = (tensors.from_core(x, scores) for x in results)
        return values, torch.nn.functional.pad(grads[..., None], (0, 1)) if is_binary else grads

    def _on_device(self, scores: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The values, the gradients, and whether the core would accept each row."""
        weights = scores.new_ones(scores.shape[-1], dtype=self.dtype)
        weights = weights if self.weights is None else self.weights.to(weights)
        if self.has_labels:
            labels, mass = self._columns, weights[self._columns]
            is_valid = (labels == self.target) & (self._flags.gather(-1, labels) | self.skip)
            is_valid |= self.target == self.ignore_index
        else:
            total = self.target.sum(-1, keepdim=True, dtype=self.dtype)
            labels, mass = None, weights * self.target.to(self.dtype) / total
            tolerance = 1e-2 if self.target.itemsize == 2 else 1e-3
            is_valid = ((total - 1).abs() <= tolerance) & (self.target >= 0).all(-1, keepdim=True)
        values, grads = masked_formulas.loss_and_grad(scores, self._flags, labels, mass, self.loss)
        values = values.where(self._counted, 0.0)
        grads.masked_fill_(~self._counted[..., None], 0.0)
        return values, grads, is_valid[..., 0] & ~values.isnan()
