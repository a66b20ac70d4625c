"""Users' arguments as the tensors that operators take. `torch.compile` traces all of this."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from itvcore._core import MAX_LABELS
from itvcore._inputs.arrays import as_array, as_numbers
from itvcore._inputs.frames import has_names, with_index
from itvcore._inputs.masks import Bitmask, sparse_as_bitmask
from itvcore._inputs.names import BY_NUMBER, in_order, match
from itvcore._rules import Chain
from itvcore._torch import operators, tensors

_SCORE_DTYPES = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
_WIDEST = {"b": bool, "i": np.int64, "u": np.int64}


def labels_last(scores: object, dim: int) -> Tensor:
    """A view of the scores, checked, with the axis `dim` last."""
    if not isinstance(scores, Tensor):
        raise TypeError(
            f"scores must be a tensor, not {type(scores).__name__}: for arrays, use itvcore.mask, "
            "itvcore.loss_and_grad, itvcore.learn or the constraint's own methods"
        )
    if scores.dtype not in _SCORE_DTYPES or scores.layout != torch.strided or scores.is_nested:
        raise TypeError(
            "scores must be a dense tensor of float16, bfloat16, float32 or float64, but it is "
            f"{scores.dtype}, {scores.layout}{', nested' * scores.is_nested}: convert it"
        )
    if isinstance(dim, bool) or not isinstance(dim, (int, np.integer)):
        raise TypeError(f"dim must be the number of the labels' axis, not {dim!r:.60}")
    if not scores.ndim:
        raise ValueError(f"scores must have from 2 to {MAX_LABELS} labels, but is one number")
    if not -scores.ndim <= dim < scores.ndim:
        raise ValueError(f"dim is {dim}, but scores has the shape {tuple(scores.shape)}")
    return scores if dim == -1 else scores.movedim(int(dim), -1)


def have_names(*values: object) -> bool:
    return not torch.compiler.is_dynamo_compiling() and has_names(*values)


def matched(scores: Tensor, dim: int, per_row: list[str], **inputs: Any) -> list[Any]:
    """The inputs in one order of rows and labels, by the rule of the numpy functions."""
    for name, value in inputs.items():
        if name not in per_row and has_names(value):
            _check_labels_are_last(value, name, scores, dim)
    inputs = {"scores": labels_last(scores, dim)} | inputs
    return match(inputs, per_row=per_row, columns=BY_NUMBER)[0][1:]


def _check_labels_are_last(table: object, name: str, scores: Tensor, dim: int) -> None:
    if dim not in (-1, scores.ndim - 1) and as_array(table, name).ndim > 1:
        raise ValueError(
            f"{name} has names, which are matched only with the labels on the last axis, but dim "
            f"is {dim}: move the labels there, or to match by position, pass numpy.asarray({name})"
        )


def as_mask(
    allowed: object, scores: Tensor, dim: int, name: str = "allowed", tags: list[str] | None = None
) -> tuple[Tensor, int]:
    """Flags with the labels last, and 0; or packed words, and the number of their labels."""
    if allowed is None:
        return scores.new_ones(scores.shape[dim], dtype=torch.bool), 0
    allowed = allowed if isinstance(allowed, Tensor) else sparse_as_bitmask(allowed)
    if isinstance(allowed, Bitmask):
        return as_tensor(allowed._words, "words", scores, np.int32).int(), allowed.n_classes
    from_end = int(dim) % scores.ndim - scores.ndim
    if have_names(allowed):
        _check_labels_are_last(allowed, name, scores, dim)
        allowed = in_order(with_index(allowed), name, tags, "the chain")
    flags = as_tensor(allowed, name, scores)
    if from_end == -1 or flags.ndim <= 1:
        return flags, 0
    if flags.ndim < -from_end:
        raise ValueError(
            f"{name} has the shape {tuple(flags.shape)}, which doesn't reach the labels' axis "
            f"{dim}: give it the axes of the scores, with length 1 where it doesn't vary"
        )
    return flags.movedim(from_end, -1), 0


def with_allowed_tags(
    scores: Tensor, allowed_tags: object, constraint: object, dim: int
) -> tuple[Tensor, Tensor | None]:
    """The scores and a chain's mask as booleans, in one shape with the tags last."""
    rows = labels_last(scores, dim)
    if allowed_tags is None:
        return rows, None
    if not isinstance(constraint, Chain):
        raise ValueError("allowed_tags is a mask for the positions of a Chain, and needs one")
    mask = as_mask(allowed_tags, scores, dim, "allowed_tags", constraint.tags)
    return tensors.broadcast_tensors(rows, as_flags(rows.detach(), *mask))


def as_tensor(value: Any, name: str, scores: Tensor, dtype: type | None = None) -> Tensor:
    """Without a copy, unless torch lacks the array's dtype or layout."""
    if isinstance(value, Tensor):
        if value.is_nested or value.layout != torch.strided:
            advice = "pad its rows to one length" if value.is_nested else f"pass {name}.to_dense()"
            raise TypeError(f"{name} must be a dense tensor, not a sparse or nested one: {advice}")
        if value.is_meta and not scores.is_meta:
            raise ValueError(f"{name} is a meta tensor, with no values: make it on {scores.device}")
        return value.detach() if value.requires_grad else value
    if torch.compiler.is_dynamo_compiling():
        tensor = torch.as_tensor(value, device="cpu")
    else:
        array = as_numbers(value, name, booleans=True)
        array = array.astype(dtype or _WIDEST.get(array.dtype.kind, np.float64), copy=False)
        is_regular = all(step >= 0 and step % array.itemsize == 0 for step in array.strides)
        tensor = torch.from_numpy(array if is_regular and array.flags.writeable else array.copy())
    # Some devices, such as Apple's MPS, have no float64.
    is_too_wide = tensor.dtype == torch.float64 and not scores.is_cpu
    return tensor.to(tensors.result_dtype(scores)) if is_too_wide else tensor


def as_where(where: object, scores: Tensor, *shapes: torch.Size) -> Tensor:
    """Booleans on the device of the scores, in the shape to which these rows broadcast."""
    flags = as_tensor(where, "where", scores).to(scores.device)
    flags = flags if flags.dtype == torch.bool else _booleans(flags)
    try:
        return flags.expand(tensors.broadcast_shapes(*shapes))
    except RuntimeError:
        raise ValueError(
            f"where has the shape {tuple(flags.shape)}, but must broadcast to the rows, which "
            f"without the labels' axis are {' and '.join(str(tuple(x)) for x in shapes)}"
        ) from None


def _booleans_kernel(where: Tensor) -> Tensor:
    row = tensors.first_row((where != 0) & (where != 1))
    if row is not None:
        raise ValueError(f"where must hold booleans, or 0 and 1, but row {row} doesn't")
    return (where != 0).contiguous()


_booleans: Any = operators.define(
    "booleans(Tensor where) -> Tensor",
    _booleans_kernel,
    lambda where: where.new_empty(where.shape, dtype=torch.bool),
    lambda dims, where: _booleans(where.movedim(dims[0], 0)),
)


def _flags_kernel(scores: Tensor, mask: Tensor, n_bits: int) -> Tensor:
    # A copy, as an operator may not return its argument.
    flags = tensors.as_device_mask(mask, n_bits, scores)
    return flags.clone(memory_format=torch.contiguous_format)


as_flags = operators.define_flags(
    "flags(Tensor scores, Tensor mask, int n_bits) -> Tensor", _flags_kernel
)
