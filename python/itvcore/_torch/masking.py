"""Masking a tensor in place."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from itvcore._core import masking
from itvcore._inputs.batch import as_batch, rows_out
from itvcore._inputs.scalars import Infeasible, rejects
from itvcore._torch import arguments, operators, tensors
from itvcore._torch.operators import has_tangent, is_tracked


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
    mask, n_bits = arguments.as_mask(allowed, scores, dim)
    _choose_fill(rows, mask)(rows, mask, n_bits, rejects(infeasible))
    return scores


def _choose_fill(scores: Tensor, mask: Tensor) -> operators.Rule:
    """The core writes if it may. Otherwise torch does, and so knows how to transform the write."""
    is_direct = operators.is_direct(scores, mask)
    # numpy gets only a copy of a lazily negated tensor, such as `z.conj().imag`.
    if not is_direct and (operators.is_traced() or operators.transforms() or scores.is_neg()):
        return _fill_in_torch
    if not tensors.core_reads(scores) or is_tracked(scores) or has_tangent(scores):
        return _fill_in_torch
    return _fill_kernel if is_direct else _fill_in_core


def _fill_in_torch(scores: Tensor, mask: Tensor, n_bits: int, reject: bool) -> None:
    scores.masked_fill_(_forbidden(scores.detach(), mask, n_bits, reject), -math.inf)


def _forbidden_kernel(scores: Tensor, mask: Tensor, n_bits: int, reject: bool) -> Tensor:
    flags = tensors.as_device_mask(mask, n_bits, scores)
    forbidden = ~flags
    ruled_out = scores.isneginf() | forbidden
    _check_writeable(scores, ruled_out.shape[:-1])
    if not reject and tensors.first_row(ruled_out.all(-1)) is not None:
        # The core says what is wrong.
        _fill_kernel(scores.detach().to("cpu", copy=True), mask, n_bits, reject)
    return forbidden.contiguous()


def _fill_kernel(scores: Tensor, mask: Tensor, n_bits: int, reject: bool) -> None:
    if is_tracked(scores):
        raise RuntimeError("mask_ was traced without gradients: trace it with them")
    array, flags = tensors.as_numpy(scores), tensors.as_core_mask(mask, n_bits)
    batch, rows = as_batch(array, flags, "reject" if reject else "raise")
    _check_writeable(scores, rows)
    masking.mask(batch, -math.inf, rows_out(batch, rows, array.dtype, array))
    torch.autograd.graph.increment_version(scores)


def _fill_vmap(dims: Sequence[int | None], scores: Tensor, mask: Tensor, *others: Any) -> None:
    scores, mask = operators.batch_first(dims, (scores, 1), (mask, 1))
    _fill_in_torch(scores, mask, *others)


def _check_writeable(scores: Tensor, rows: tuple[int, ...]) -> None:
    shape, steps = tuple(scores.shape), scores.stride()
    if 0 in steps and any(n > 1 and not step for n, step in zip(shape, steps, strict=True)):
        raise ValueError("scores is expanded, so its elements share memory: pass scores.clone()")
    if rows != shape[:-1]:
        raise ValueError(
            f"allowed broadcasts the rows to {tuple(rows)}, but scores has the shape "
            f"{shape} and is written in place: expand and clone it first"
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
