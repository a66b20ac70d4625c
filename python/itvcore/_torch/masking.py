"""Masking a tensor in place."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from itvcore._inputs.batch import as_batch
from itvcore._inputs.scalars import Infeasible, rejects
from itvcore._masking.functions import mask as mask_array
from itvcore._torch import arguments, operators, tensors


def mask_(
    scores: Tensor, allowed: Any, *, infeasible: Infeasible = "raise", dim: int = -1
) -> Tensor:
    """Set the scores of forbidden labels to -inf, in place.

    Autograd records the write, and forbidden scores get no gradient. If the input is refused,
    nothing has been written.

    Parameters
    ----------
    scores : Tensor of shape (..., K)
        Logits of float16, bfloat16, float32 or float64, on any device.
    allowed : Tensor or array-like of bool of shape (..., K), or Bitmask
        True where a label is allowed. It must broadcast to the shape of the scores.
    infeasible : {"raise", "reject"}
        For a row with no allowed label: raise `InfeasibleError`, or set the whole row to -inf.
    dim : int
        The labels' axis, in the scores and the mask. A mask of shape (K,) applies along it. A
        `Bitmask` always has its words last, after the other axes of the scores.

    Returns
    -------
    Tensor
        `scores` itself.

    Examples
    --------
    >>> import torch
    >>> from itvcore.torch import mask_
    >>> mask_(torch.tensor([1.0, 2.0, 3.0], dtype=torch.bfloat16), [True, False, True]).tolist()
    [1.0, -inf, 3.0]
    """
    rows = arguments.labels_last(scores, dim)
    fill = _fill_in_core if _is_plain(rows) else _fill_in_torch
    fill(rows, *arguments.as_mask(allowed, scores, dim), rejects(infeasible))
    return scores


def _is_plain(scores: Tensor) -> bool:
    """Whether the core may write to it. Otherwise torch does, and so knows how to transform it."""
    if operators.is_traced() or operators.transforms() or not tensors.core_reads(scores):
        return False
    is_tracked = scores.requires_grad and torch.is_grad_enabled()
    # numpy gets only a copy of a lazily negated tensor, such as `z.conj().imag`.
    return not (is_tracked or operators.has_tangent(scores) or scores.is_neg())


def _fill_in_torch(scores: Tensor, mask: Tensor, n_bits: int, reject: bool) -> None:
    scores.masked_fill_(_forbidden(scores.detach(), mask, n_bits, reject), -math.inf)


def _forbidden_kernel(scores: Tensor, mask: Tensor, n_bits: int, reject: bool) -> Tensor:
    flags = tensors.as_device_mask(mask, n_bits, scores)
    _check_writeable(scores, np.broadcast_shapes(scores.shape, flags.shape)[:-1])
    if not reject:
        tensors.check_feasible(flags, scores.shape[:-1])
        tensors.check_feasible(flags & (scores != -math.inf), scores.shape[:-1], "above -inf ")
    return (~flags).contiguous()


def _fill_kernel(scores: Tensor, mask: Tensor, n_bits: int, reject: bool) -> None:
    if scores.requires_grad and torch.is_grad_enabled():
        raise RuntimeError("mask_ was traced without gradients: trace it with them")
    array, flags = tensors.as_numpy(scores), tensors.as_core_mask(mask, n_bits)
    _check_writeable(scores, as_batch(array, flags, "raise")[1])
    mask_array(array, flags, out=array, infeasible="reject" if reject else "raise")
    if not scores.is_inference():
        torch.autograd.graph.increment_version(scores)


def _fill_vmap(dims: Sequence[int | None], scores: Tensor, mask: Tensor, *others: Any) -> None:
    scores, mask = operators.batch_first(dims, (scores, 1), (mask, 1))
    _fill_in_torch(scores, mask, *others)


def _check_writeable(scores: Tensor, rows: tuple[int, ...]) -> None:
    if any(n > 1 and not step for n, step in zip(scores.shape, scores.stride(), strict=True)):
        raise ValueError("scores is expanded, so its elements share memory: pass scores.clone()")
    if rows != scores.shape[:-1]:
        raise ValueError(
            f"allowed broadcasts the rows to {rows}, but scores has the shape "
            f"{tuple(scores.shape)} and is written in place: expand and clone it first"
        )


_forbidden = operators.define_flags(
    "forbidden(Tensor scores, Tensor mask, int n_bits, bool reject) -> Tensor", _forbidden_kernel
)
_fill_in_core = operators.define(
    "mask_(Tensor(a!) scores, Tensor mask, int n_bits, bool reject) -> ()",
    _fill_kernel,
    lambda *_: None,
    _fill_vmap,
)
operators.LIBRARY.impl("mask_", _fill_in_torch, "Functionalize")
