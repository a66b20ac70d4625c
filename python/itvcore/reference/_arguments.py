"""Scores, masks and fills as plain arrays, and the dtypes of the results."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from itvcore._inputs.errors import InfeasibleError
from itvcore._inputs.masks import Bitmask, sparse_as_bitmask
from itvcore._inputs.names import aligned, match

Array = NDArray[Any]


def as_scores(scores: ArrayLike) -> Array:
    array = np.asarray(scores)
    if array.dtype.kind in "iu":
        return array.astype(np.float64)
    if array.dtype.kind == "f":
        return array.astype(array.dtype.newbyteorder("="))
    if array.dtype.name == "bfloat16":
        return array
    raise TypeError(f"scores must be real numbers, not {array.dtype}.")


def unpacked(allowed: Any, n_labels: int) -> Array:
    """None allows all labels, and a Bitmask forbids those past its `n_classes`."""
    if allowed is None:
        return np.ones(n_labels, dtype=bool)
    if isinstance(allowed := sparse_as_bitmask(allowed), Bitmask):
        label = np.arange(allowed.n_classes)
        bits = (allowed.words[..., label // 32].astype(np.int64) >> (label % 32)) & 1
        padding = np.zeros((*bits.shape[:-1], n_labels - allowed.n_classes), dtype=np.int64)
        allowed = np.concatenate([bits, padding], axis=-1)
    return np.asarray(aligned(allowed, "allowed"))


def as_booleans(allowed: Any, n_labels: int) -> Array:
    array = unpacked(allowed, n_labels)
    if array.shape[-1:] != (n_labels,) or not np.isin(array, (0, 1)).all():
        raise ValueError(f"allowed must be booleans of shape (..., {n_labels}).")
    return array.astype(bool)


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
    if infeasible not in ("raise", "reject"):
        raise ValueError(f"infeasible must be 'raise' or 'reject', not {infeasible!r}.")
    if infeasible == "raise" and not feasible.all():
        row = int(np.argmin(feasible))
        raise InfeasibleError(f"row {row} leaves no label to output.", row)


def result_dtype(scores: ArrayLike) -> np.dtype[Any]:
    return np.dtype(np.float64 if as_scores(scores).itemsize >= 8 else np.float32)


def rounded(values: ArrayLike, scores: ArrayLike) -> Array:
    with np.errstate(over="ignore"):
        return np.asarray(values).astype(result_dtype(scores))[()]
