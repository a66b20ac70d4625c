"""Puts the rows of a call's inputs in one order.

Axes line up from the last, as in broadcasting. `lacking` says how many of the last axes of
(..., K) an input doesn't have: 1 for labels, and 2 for the lengths of sequences.
"""

import itertools
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from itvcore._inputs.arrays import Shape, as_array
from itvcore._inputs.errors import MismatchError
from itvcore._inputs.frames import (
    Named,
    axis_names,
    first_named,
    has_names,
    is_counting,
    names_along,
    with_index,
)
from itvcore._inputs.orders import no_order_to_follow, row_order


def match_rows(inputs: Mapping[str, Any], lacking: Mapping[str, int]) -> dict[str, Any]:
    """The inputs in their own types, so that the names of their columns stay."""
    values = {name: with_index(value) for name, value in inputs.items()}
    if sum(map(has_names, values.values())) < 2:
        return values
    values = _match_dims(_match_listed_frames(values, lacking), lacking)
    shapes = {name: _shape(value, name) for name, value in values.items() if value is not None}
    # Where the labels' axis is, or would be.
    ends = {name: len(shape) - 1 + lacking.get(name, 0) for name, shape in shapes.items()}
    # A frame of one column stands for that column.
    ends |= {x: 1 for x in lacking if shapes.get(x, ())[1:] == (1,) and not _has_dims(values[x])}
    for back in range(1, max(ends.values()) + 1):
        axes = {x: end - back for x, end in ends.items() if 0 <= end - back < len(shapes[x])}
        # A single row has no order, so it comes last.
        ranked = sorted(axes, key=lambda x: shapes[x][axes[x]] == 1)
        names = {x: names_along(values[x], axes[x]) for x in ranked}
        for name, order in _orders(names).items():
            values[name] = _take(values[name], order, axes[name])
    return values


def _orders(names: Mapping[str, Any]) -> dict[str, list[int]]:
    first = next(iter(names), "")
    if (wanted := names.get(first)) is not None and not is_counting(wanted):
        return {x: order for x in names if (order := row_order(names[x], x, wanted, first))}
    for one, other in itertools.combinations(names, 2):
        if row_order(names[other], other, names[one], one):
            raise no_order_to_follow(first, one, other, "rows")
    return {}


def _match_listed_frames(values: dict[str, Any], lacking: Mapping[str, int]) -> dict[str, Any]:
    """In lists of frames, such as one for each sentence, each frame has its own rows."""
    with_rows = {
        name: value
        for name, value in values.items()
        if 0 < 2 - lacking.get(name, 0) <= len(axis_names(first_named(value)))
    }
    lengths = {len(value) for value in with_rows.values() if isinstance(value, list | tuple)}
    if len(with_rows) < 2 or not lengths or len(lengths - {1}) > 1:
        return values
    items = [
        match_rows({x: _item(value, i) for x, value in with_rows.items()}, lacking)
        for i in range(max(lengths))
    ]
    return values | {name: [item[name] for item in items] for name in with_rows}


def _item(value: Any, i: int) -> Any:
    return value[i % len(value)] if isinstance(value, list | tuple) else value


def _match_dims(values: dict[str, Any], lacking: Mapping[str, int]) -> dict[str, Any]:
    """Transposes xarray's arrays, whose axes themselves have names, as the first one is."""
    first, *others = [name for name, value in values.items() if _has_dims(value)] or [""]
    for name in others:
        own, dims = values[name].dims, values[first].dims
        shift = lacking.get(name, 0) - lacking.get(first, 0)
        # xarray calls axes without names dim_0, dim_1, ….
        shared = [dim for dim in own if dim in dims and not str(dim).startswith("dim_")]
        if all(own[::-1].index(dim) + shift == dims[::-1].index(dim) for dim in shared):
            continue
        wanted = dims[: len(dims) - shift]
        if shift < 0 or not set(own) <= set(wanted):
            raise MismatchError(
                f"{name} has the dimensions {own}, which don't line up with {dims} of {first}",
                "rows",
                f"Transpose or rename them, or to match by position, pass {name}.to_numpy()",
            )
        added = [dim for dim in wanted if dim not in own]
        values[name] = values[name].expand_dims(added).transpose(*wanted)
    return values


def _has_dims(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("xarray"), "DataArray", ()))


def _shape(value: Any, name: str) -> Shape:
    return tuple(getattr(value, "shape", None) or as_array(value, name).shape)


def _take(value: Any, order: list[int], axis: int) -> Any:
    if isinstance(value, Named):
        return Named(np.take(value.values, order, axis), columns=value.columns)
    return value.isel({value.dims[axis]: order}) if _has_dims(value) else value.take(order, axis)
