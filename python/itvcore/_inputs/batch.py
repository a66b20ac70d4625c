"""Scores with their masks, in the form that the core takes."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from itvcore._core import masking
from itvcore._inputs.arrays import Array, Shape, as_numbers, as_rows, broadcast
from itvcore._inputs.frames import has_names
from itvcore._inputs.masks import Bitmask, LabelLists, PackedWords, sparse_as_bitmask
from itvcore._inputs.names import match
from itvcore._inputs.out import as_out
from itvcore._inputs.scalars import rejects

Allowed: TypeAlias = ArrayLike | Bitmask | None
# An array holds flags, and None allows all.
CoreMask: TypeAlias = Array | PackedWords | LabelLists | None
CoreBatch: TypeAlias = tuple[Array, CoreMask, bool]

# Skipping the checks that these don't need saves a quarter of a small call.
_PLAIN_MASKS = {np.ndarray, Bitmask, type(None)}


def as_allowed(allowed: object, n_classes: int) -> tuple[CoreMask, Shape]:
    """The mask and its leading shape. The core checks that numbers are all 0 or 1."""
    if allowed is None:
        return None, ()
    if type(allowed) not in _PLAIN_MASKS:
        allowed = sparse_as_bitmask(allowed)
    if isinstance(allowed, Bitmask):
        mask = allowed._for_core(n_classes)
        return mask, mask[0].shape[:-1]
    flags = as_numbers(allowed, "allowed", booleans=True)
    shape = flags.shape
    if not shape or shape[-1] != n_classes:
        raise ValueError(
            f"allowed must have {n_classes} booleans on its last axis, but its shape is {shape}. "
            f"For a list of label numbers, pass itvcore.allow(labels, {n_classes}); for packed "
            "words, itvcore.Bitmask(words, n_classes)"
        )
    return flags, shape[:-1]


def as_batch(scores: object, allowed: object, infeasible: object) -> tuple[CoreBatch, Shape]:
    """The batch and its leading shape."""
    if (usual := masking.usual_shape(scores, allowed)) is not None:
        return (scores, allowed, rejects(infeasible)), usual  # type: ignore[return-value]
    is_plain = type(scores) is np.ndarray and type(allowed) in _PLAIN_MASKS
    if not is_plain and has_names(scores, allowed):
        (scores, allowed), _ = match({"scores": scores, "allowed": allowed})
    rows = as_rows(scores, "scores")
    shape = rows.shape
    mask, mask_shape = as_allowed(allowed, shape[-1])
    shape = shape[:-1]
    if mask_shape and mask_shape != shape:
        shape = broadcast(scores=shape, allowed=mask_shape)
    return (rows, mask, rejects(infeasible)), shape


def rows_out(batch: CoreBatch, shape: Shape, dtype: np.dtype[Any], out: object) -> Array:
    """Where to write a row for each row of the batch."""
    scores, mask, _ = batch
    memory = mask[0] if isinstance(mask, tuple) else mask
    return as_out(out, (*shape, scores.shape[-1]), dtype, scores, memory)
