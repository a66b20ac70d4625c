"""The axes of a grid, as users write them."""

import math
from collections.abc import Iterator, Mapping, Sequence, Set
from typing import Any

import numpy as np

MAX_CELLS = 100_000


def as_axis(value: Any, name: str) -> Sequence[Any]:
    """A list, a tuple, a range or a flat array has the axis's values. Anything else is one."""
    if isinstance(value, Iterator | Set):
        raise TypeError(
            f"an axis for {name} must be a list, a tuple or a range, not a {type(value).__name__}"
        )
    if getattr(value, "ndim", None) == 1:
        value = np.asanyarray(value)[: MAX_CELLS + 1].tolist()
    if not isinstance(value, list | tuple | range):
        return [value]
    if not value:
        raise ValueError(f"{name} is an empty list: an axis needs at least one value")
    if value[MAX_CELLS:]:
        raise ValueError(f"{name} has more values than the limit of {MAX_CELLS:,} cells")
    return value


def check_size(axes: Mapping[str, Sequence[Any]]) -> None:
    if math.prod(map(len, axes.values())) > MAX_CELLS:
        sizes = " x ".join(f"{len(axis):,} {name}" for name, axis in axes.items() if len(axis) > 1)
        raise ValueError(
            f"the grid ({sizes}) is past the limit of {MAX_CELLS:,} cells: split it into several "
            "calls"
        )
