"""Tensors as the core's arrays, and the checks of masks on devices that the core can't read."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from itvcore._inputs.arrays import RAW_BFLOAT16, Array
from itvcore._inputs.batch import as_batch
from itvcore._inputs.masks import Bitmask, n_words
from itvcore._inputs.tensors import tensor_view

broadcast_shapes: Callable[..., torch.Size] = torch.broadcast_shapes
broadcast_tensors: Callable[..., tuple[Tensor, Tensor]] = torch.broadcast_tensors


def core_reads(scores: Tensor) -> bool:
    return scores.is_cpu


def result_dtype(scores: Tensor) -> torch.dtype:
    return torch.float64 if scores.dtype is torch.float64 else torch.float32


def as_numpy(tensor: Tensor) -> Array:
    """A view of a CPU tensor's memory, or a copy from another device."""
    if tensor.dtype is torch.bfloat16:
        return as_numpy(tensor.resolve_neg().view(torch.int16)).view(RAW_BFLOAT16)
    return tensor_view(tensor if tensor.is_cpu else tensor.cpu())


def from_core(result: Array, scores: Tensor) -> Tensor:
    """A contiguous tensor with the scores' device and precision, if possible without a copy."""
    tensor, dtype = torch.from_numpy(np.asarray(result, order="C")), result_dtype(scores)
    return tensor if scores.is_cpu and tensor.dtype is dtype else tensor.to(dtype).to(scores.device)


def as_core_mask(mask: Tensor, n_bits: int) -> Array | Bitmask:
    return Bitmask(as_numpy(mask), n_bits) if n_bits else as_numpy(mask)


def as_device_mask(mask: Tensor, n_bits: int, scores: Tensor) -> Tensor:
    """Booleans on the device of the scores, which broadcast with them."""
    allowed = Bitmask(_shape_only(mask), n_bits) if n_bits else _shape_only(mask)
    as_batch(_shape_only(scores), allowed, "raise")
    if n_bits:
        return _unpack(mask[..., : n_words(n_bits)], n_bits, scores)
    if mask.dtype != torch.bool:
        row = first_row(((mask != 0) & (mask != 1)).any(-1))
        if row is not None:
            raise ValueError(
                f"allowed must hold booleans, or 0 and 1, but row {row} doesn't. For an additive "
                "mask of 0 and -inf, pass `mask == 0`"
            )
    return mask.bool().to(scores.device)


def _shape_only(tensor: Tensor) -> Array:
    """An array of the tensor's shape that takes no memory, for the checks of shapes."""
    return np.ndarray(tensor.shape, np.int32, bytes(4), 0, (0,) * tensor.ndim)


def _unpack(words: Tensor, n_bits: int, scores: Tensor) -> Tensor:
    """The words travel to the device packed, at an eighth of the size of booleans."""
    shifts = torch.arange(32, dtype=torch.int32, device=scores.device)
    bits = (words.to(scores.device)[..., None] >> shifts & 1).flatten(-2)[..., :n_bits]
    return torch.nn.functional.pad(bits, (0, scores.shape[-1] - n_bits)).bool()


def first_row(invalid: Tensor) -> int | None:
    """The flat index of the first True. This waits for the device; meta tensors have no values."""
    if invalid.is_meta or not invalid.any():
        return None
    return int(invalid.flatten().nonzero()[0])
