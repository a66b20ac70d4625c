"""The `out=` argument."""

from typing import Any

import numpy as np

from itvcore._inputs.arrays import Array, Shape, new_array

_MAX_OVERLAP_WORK = 100_000


def as_out(
    out: object,
    shape: Shape,
    dtype: np.dtype[Any],
    scores: Array,
    mask: Array | None,
    **others: Array | None,
) -> Array:
    """A new array, or `out` after checking that it can be written. It may be `scores` itself."""
    if out is None:
        return new_array(shape, dtype)
    if not isinstance(out, np.ndarray) or (type(out) is not np.ndarray and hasattr(out, "mask")):
        raise TypeError(f"out must be a plain numpy array, not {type(out).__name__}")
    if out.shape != shape:
        raise ValueError(f"out has the shape {out.shape}, but the result has {shape}")
    if out.dtype != dtype and out.dtype.newbyteorder("=") != dtype:
        raise TypeError(f"out has the dtype {out.dtype}, but the result has {dtype}")
    if not out.flags.writeable:
        raise ValueError("out is read-only: pass a writeable array")
    if out is not scores and _overlap(out, scores) and not _same_elements(out, scores):
        raise ValueError("out partly overlaps scores: pass scores itself, or a separate array")
    for name, other in (("allowed", mask), *others.items()):
        if other is not None and _overlap(out, other):
            raise ValueError(f"out overlaps {name}: pass a separate array")
    return out


def _overlap(a: Array, b: Array) -> bool:
    if a is not b and a.flags.owndata and b.flags.owndata:
        return False
    try:
        return bool(np.shares_memory(a, b, max_work=_MAX_OVERLAP_WORK))  # type: ignore[arg-type,unused-ignore]
    except np.exceptions.TooHardError:
        return True


def _same_elements(a: Array, b: Array) -> bool:
    def layout(array: Array) -> tuple[object, ...]:
        axes = [axis for axis in zip(array.shape, array.strides, strict=True) if axis[0] != 1]
        return array.__array_interface__["data"][0], array.dtype, axes

    return layout(a) == layout(b)
