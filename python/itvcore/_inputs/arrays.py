"""Users' arrays, checked but not copied. The core reads any dtype and strides."""

import itertools
import numbers
import sys
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from itvcore._core import MAX_LABELS
from itvcore._inputs.tensors import conversion_advice, is_tensor, tensor_view

Array: TypeAlias = NDArray[Any]
Shape: TypeAlias = tuple[int, ...]

FLOAT32: np.dtype[Any] = np.dtype(np.float32)
FLOAT64: np.dtype[Any] = np.dtype(np.float64)
INT64: np.dtype[Any] = np.dtype(np.int64)
# Marks 16 raw bits as bfloat16 where ml_dtypes may be missing, as for a torch tensor.
RAW_BFLOAT16: np.dtype[Any] = np.dtype([("bfloat16", np.uint16)])
_PLAIN_TYPES = {bool, int, float, np.ndarray, np.bool_, np.int64, np.float32, np.float64}


def as_array(value: Any, name: str) -> Array:
    """`numpy.asarray`, with errors that name the argument."""
    if type(value) is np.ndarray:
        return value
    try:
        value = _without_tensors(value, name)
    except RecursionError:
        raise ValueError(f"{name} must be a rectangular array, but is nested too deeply") from None
    try:
        # For a small pandas frame, this is several times quicker than numpy's own way.
        return np.asarray(value.to_numpy() if hasattr(value, "iloc") else value)
    except (TypeError, ValueError, RuntimeError) as error:
        hint = " For lists of labels, pass itvcore.allow(labels, n_classes)" * (name == "allowed")
        raise ValueError(f"{name} must be a rectangular array of numbers: {error}{hint}") from None
    except MemoryError:
        raise ValueError(f"{name} doesn't fit in memory as an array: pass fewer rows") from None


def _without_tensors(value: object, name: str, *, nested: bool = False) -> object:
    """Tensors become arrays, and numpy.ma arrays are refused, at any depth of nested lists."""
    if isinstance(value, list | tuple):
        kinds = set(map(type, value))
        if kinds == {list}:
            kinds = set(map(type, itertools.chain.from_iterable(value)))
        if kinds <= _PLAIN_TYPES:
            return value
        return [_without_tensors(item, name, nested=True) for item in value]
    if "numpy.ma" in sys.modules and isinstance(value, np.ma.MaskedArray):
        raise TypeError(
            f"{name} is a numpy.ma array, whose mask means the opposite of allowed: pass its "
            ".data, and ~numpy.ma.getmaskarray(...) as allowed"
        )
    if not is_tensor(value):
        return value
    if advice := conversion_advice(value, "each" if nested else name):
        kind = ValueError if nested else TypeError
        raise kind(f"{name} {'holds' if nested else 'is'} a tensor that numpy can't read: {advice}")
    try:
        return tensor_view(value)
    except (TypeError, RuntimeError, BufferError) as error:
        raise ValueError(f"{name} is a tensor that numpy can't read: {error}") from None


def is_bfloat16(dtype: np.dtype[Any]) -> bool:
    return dtype.type.__name__ == "bfloat16" or dtype == RAW_BFLOAT16


def as_numbers(value: object, name: str, *, booleans: bool = False) -> Array:
    """An array of real numbers in a dtype that the core reads."""
    array = as_array(value, name)
    dtype, kind = array.dtype, array.dtype.kind
    if dtype.char in "efd" or kind in "iu" or (kind == "b" and booleans) or is_bfloat16(dtype):
        return array
    # Long doubles, and the objects that a data frame of mixed or nullable columns gives.
    if kind == "O" and array.ndim == 0 and not isinstance(array.item(), numbers.Number):
        hint = ": pass its .toarray()" if hasattr(value, "toarray") else ""
        raise TypeError(f"{name} must hold real numbers, but is a {type(value).__name__}{hint}")
    if kind in "fO":
        return _as_float64(array, name)
    hint = ": are the arguments in the right order?" if kind == "b" else ""
    raise TypeError(f"{name} must hold real numbers, not {dtype}{hint}")


def _as_float64(array: Array, name: str) -> Array:
    copy = new_array(array.shape, FLOAT64, f"{name} as float64")
    # numpy would parse text, and drop imaginary parts.
    for kind in set(map(type, array.flat)) if array.dtype.kind == "O" else ():
        if issubclass(kind, str | bytes | complex | np.complexfloating):
            raise TypeError(f"{name} must hold real numbers, not {kind.__name__}")
    try:
        with np.errstate(over="raise"):
            np.copyto(copy, array, casting="unsafe")
    except (OverflowError, FloatingPointError):
        raise ValueError(f"{name} holds a number too large for float64: scale it down") from None
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} must hold real numbers: {error}") from None
    return copy


def as_rows(value: object, name: str) -> Array:
    """Numbers of shape (..., K)."""
    array = as_numbers(value, name)
    if array.ndim == 0 or not 2 <= array.shape[-1] <= MAX_LABELS:
        raise ValueError(
            f"{name} must have from 2 to {MAX_LABELS} labels on its last axis, but its shape is "
            f"{array.shape}"
        )
    return array


def as_kept_rows(value: object, name: str) -> Array:
    """`as_rows`, to keep after the call. A tensor is copied, as resizing it frees its memory."""
    rows = as_rows(value, name)
    return rows.copy() if is_tensor(value) else rows


def result_dtype(scores: Array) -> np.dtype[Any]:
    """The dtype that these scores are computed in."""
    dtype = scores.dtype
    return FLOAT32 if dtype.kind in "fV" and dtype.itemsize <= 4 else FLOAT64


def broadcast(**leading: Shape) -> Shape:
    """The shape to which the leading axes of the named arguments broadcast."""
    shapes = set(leading.values()) - {()}
    if len(shapes) <= 1:
        return shapes.pop() if shapes else ()
    # `numpy.broadcast_shapes` gives one error for shapes that clash and for a result too large.
    axes = [set(axis) - {1} for axis in itertools.zip_longest(*map(reversed, shapes), fillvalue=1)]
    if any(len(lengths) > 1 for lengths in axes):
        listed = ", ".join(f"{name} has {shape}" for name, shape in leading.items() if shape)
        raise ValueError(
            f"the rows don't line up: without the labels' axis, {listed}. These must broadcast"
        )
    return tuple(max(lengths, default=1) for lengths in reversed(axes))


def new_array(
    shape: Shape,
    dtype: DTypeLike = FLOAT64,
    what: str = "the result",
    remedy: str = "check how the arguments' shapes broadcast, or pass fewer rows at a time",
) -> Array:
    """`numpy.empty`, for a shape that users' arguments decide."""
    try:
        return np.empty(shape, dtype)
    except (MemoryError, ValueError):
        raise ValueError(
            f"{what} would have the shape {shape}, which doesn't fit in memory: {remedy}"
        ) from None


def unwrap(array: Array) -> Any:
    """A numpy scalar for a single row's result, as numpy's reductions give."""
    return array if array.ndim else array[()]
