"""Chunks of rows, and reductions over their labels."""

import contextlib
from collections.abc import Iterator

import numpy as np
from numpy import ndarray

VALUES_PER_CHUNK = 120_000
# Below this, numpy's loop along a row is too short to pay, and labels go on the first axis.
FEW_LABELS = 48


def row_chunks(
    shape: tuple[int, int], n_buffers: int, dtype: type = np.float32
) -> Iterator[tuple[slice, ndarray]]:
    """Slices of the rows, each with buffers of its shape."""
    n_rows, n_classes = shape
    step = max(VALUES_PER_CHUNK // n_classes, 1)
    buffers: ndarray = np.empty((n_buffers, step, n_classes), dtype)
    for start in range(0, n_rows, step):
        yield slice(start, start + step), buffers[:, : min(step, n_rows - start)]


def transposed(values: ndarray, buffer: ndarray) -> ndarray:
    """A contiguous copy with the labels first, in a buffer of the shape of `values`."""
    out = buffer.reshape(values.shape[::-1])
    np.copyto(out, values.T)
    return out


@contextlib.contextmanager
def unbuffered() -> Iterator[None]:
    """Stop ufuncs from copying a broadcast operand into a buffer to lengthen their inner loop."""
    before = np.setbufsize(256)
    try:
        yield
    finally:
        np.setbufsize(before)
