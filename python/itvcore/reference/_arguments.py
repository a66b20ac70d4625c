"""Scores, masks and fills as plain arrays, and the dtypes of the results."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from itvcore._inputs.arrays import Array as Array
from itvcore._inputs.arrays import as_numbers, result_dtype
from itvcore._inputs.batch import CoreMask, as_allowed
from itvcore._inputs.errors import InfeasibleError
from itvcore._inputs.frames import with_index
from itvcore._inputs.masks import Bitmask, as_flags, packed
from itvcore._inputs.names import match
from itvcore._inputs.scalars import rejects


def as_scores(scores: ArrayLike) -> Array:
    array = as_numbers(with_index(scores), "scores")
    return array.astype(np.float64 if array.dtype.kind in "iu" else array.dtype.newbyteorder("="))


def as_booleans(allowed: Any, n_labels: int) -> Array:
    return unpacked(as_allowed(allowed, n_labels)[0], n_labels)


def unpacked(mask: CoreMask, n_labels: int) -> Array:
    """None allows all labels, and packed words forbid those past their own number."""
    if isinstance(mask, tuple):
        words = mask if isinstance(mask[1], int) else (packed(mask, n_labels), n_labels)
        flags = Bitmask(*words).to_bool()
        return np.pad(flags, [(0, 0)] * (flags.ndim - 1) + [(0, n_labels - words[1])])
    return np.ones(n_labels, bool) if mask is None else as_flags(mask, "allowed")


def as_fill(fill: float, dtype: np.dtype[Any]) -> Array:
    with np.errstate(over="ignore"):
        held = np.array(float(fill)).astype(dtype)
    if fill != -np.inf and not np.isfinite(held):
        raise ValueError(f"fill must be -inf or within the range of {dtype}, not {fill}.")
    return held


def broadcast(scores: ArrayLike, allowed: Any) -> tuple[Array, Array]:
    (scores, allowed), _ = match({"scores": scores, "allowed": allowed})
    array = as_scores(scores)
    array, keep = np.broadcast_arrays(array, as_booleans(allowed, array.shape[-1]))
    return array, keep


def check_feasible(feasible: Any, infeasible: str) -> None:
    if not rejects(infeasible) and not feasible.all():
        row = int(np.argmin(feasible))
        raise InfeasibleError(
            f"row {row} leaves no label to output: allow one, or pass infeasible='reject'", row
        )


def rounded(values: ArrayLike, scores: ArrayLike) -> Array:
    with np.errstate(over="ignore"):
        return np.asarray(values).astype(result_dtype(as_scores(scores)))[()]
