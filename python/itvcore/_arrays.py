"""Users' arrays, checked and left where they lie. The core reads any dtype and strides."""

import sys
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from itvcore._core import MAX_LABELS

Array: TypeAlias = NDArray[Any]
Shape: TypeAlias = tuple[int, ...]

FLOAT32: np.dtype[Any] = np.dtype(np.float32)
FLOAT64: np.dtype[Any] = np.dtype(np.float64)
INT64: np.dtype[Any] = np.dtype(np.int64)
# Marks 16 raw bits as bfloat16 where ml_dtypes may be missing, as for a torch tensor.
RAW_BFLOAT16: np.dtype[Any] = np.dtype([("bfloat16", np.uint16)])


def as_array(value: object, name: str) -> Array:
    """`numpy.asarray`, with errors that name the argument."""
    if type(value) is np.ndarray:
        return value
    first_row = value[0] if isinstance(value, list | tuple) and value else value
    if "numpy.ma" in sys.modules and isinstance(first_row, np.ma.MaskedArray):
        raise TypeError(
            f"{name} is a numpy.ma array, whose mask means the opposite of allowed: pass its "
            ".data, and ~numpy.ma.getmaskarray(...) as allowed"
        )
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(value, torch.Tensor):
        _check_tensor(value, name, torch)
    try:
        return np.asarray(value)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a rectangular array of numbers: {error}") from None


def _check_tensor(tensor: Any, name: str, torch: Any) -> None:
    if tensor.requires_grad or tensor.dtype == torch.bfloat16 or tensor.device.type != "cpu":
        raise TypeError(
            f"{name} is a tensor that numpy can't read (it tracks gradients, is bfloat16 or isn't "
            f"on the CPU): use itvcore.torch, or pass {name}.detach().float().cpu()"
        )


def is_bfloat16(dtype: np.dtype[Any]) -> bool:
    return dtype.type.__name__ == "bfloat16" or dtype == RAW_BFLOAT16


def as_numbers(value: object, name: str, *, booleans: bool = False) -> Array:
    """An array of real numbers in a dtype that the core reads."""
    array = as_array(value, name)
    dtype = array.dtype
    kind = dtype.kind
    if kind == "f" and dtype.char in "efd":
        return array
    if kind in "iu" or (kind == "b" and booleans) or is_bfloat16(dtype):
        return array
    # Long doubles, and the objects that a data frame of mixed or nullable columns gives.
    if kind == "f" or (kind == "O" and not any(isinstance(x, str | bytes) for x in array.flat)):
        try:
            return array.astype(FLOAT64)
        except (TypeError, ValueError, OverflowError) as error:
            raise TypeError(f"{name} must hold real numbers: {error}") from None
    hint = ": are the arguments in the right order?" if kind == "b" else ""
    raise TypeError(f"{name} must hold real numbers, not {dtype}{hint}")


def as_rows(value: object, name: str) -> Array:
    """Numbers of shape (..., K)."""
    array = as_numbers(value, name)
    if array.ndim == 0 or not 2 <= array.shape[-1] <= MAX_LABELS:
        raise ValueError(
            f"{name} must have from 2 to {MAX_LABELS} labels on its last axis, but its shape is "
            f"{array.shape}"
        )
    return array


def result_dtype(scores: Array) -> np.dtype[Any]:
    """The dtype that these scores are computed in."""
    dtype = scores.dtype
    return FLOAT32 if dtype.kind in "fV" and dtype.itemsize <= 4 else FLOAT64


def broadcast(**leading: Shape) -> Shape:
    """The shape to which the leading axes of the named arguments broadcast."""
    shapes = set(leading.values()) - {()}
    if len(shapes) <= 1:
        return shapes.pop() if shapes else ()
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        listed = ", ".join(f"{name} has {shape}" for name, shape in leading.items() if shape)
        raise ValueError(
            f"the rows don't line up: without the labels' axis, {listed}. These must broadcast"
        ) from None


def unwrap(array: Array) -> Any:
    """A numpy scalar for a single row's result, as numpy's reductions give."""
    return array if array.ndim else array[()]
