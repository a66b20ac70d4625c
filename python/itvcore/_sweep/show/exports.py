"""A sweep's records, and what other programs read them as."""

import csv
import io
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from itvcore._runtime.extras import require
from itvcore._sweep.cells import FIELDS, LIST_AXIS, label
from itvcore._sweep.show.records import (
    RUN_COLUMNS,
    Records,
    axes_of,
    free_axes,
    parameter_columns,
    values_of,
)

_COLUMNS_WITHOUT_CELLS = (*FIELDS, *RUN_COLUMNS, "finished", "partial")
_ONE_FOR_ALL_CELLS = ("seed", "partial", "shard", "missing_shards")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
_SPREADSHEET_DIGITS = 15


def as_plain(records: Records) -> list[dict[str, Any]]:
    axes = axes_of(records)
    return [{**record, **{name: label(record[name]) for name in axes}} for record in records]


def as_csv(records: Records) -> str:
    text, columns = io.StringIO(), list(records[0] if records else _COLUMNS_WITHOUT_CELLS)
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows([_for_spreadsheets(record[name]) for name in columns] for record in records)
    return text.getvalue()


def _for_spreadsheets(value: object) -> object:
    """An apostrophe keeps a spreadsheet from running text as a formula or rounding a seed."""
    if value == -math.inf:
        # A spreadsheet would take "-inf" for a formula. Programs still read this as -inf.
        return "-1e999"
    is_formula = isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS)
    is_long = isinstance(value, int) and value > 10**_SPREADSHEET_DIGITS
    return f"'{value}" if is_formula or is_long else value


def as_frame(records: Records) -> Any:
    columns = None if records else _COLUMNS_WITHOUT_CELLS
    return require("pandas", "pandas").DataFrame(records, columns=columns)


def as_dataset(records: Records, listed: Sequence[str]) -> Any:
    """`listed` are the settings that are dimensions even if they don't vary."""
    xarray = require("xarray", "xarray")
    if not records:
        return xarray.Dataset()
    chosen = {*listed, *free_axes(records, listed)}
    dims = [name for name in axes_of(records) if name in chosen]
    if LIST_AXIS in listed:
        records, dims = [{LIST_AXIS: i, **record} for i, record in enumerate(records)], [LIST_AXIS]
    labels = {name: values_of(records, name) for name in dims}
    places = {name: {value: i for i, value in enumerate(labels[name])} for name in dims}
    cells = {tuple(places[name][r[name]] for name in dims): r for r in records}
    shape = tuple(map(len, labels.values()))
    grid = [cells.get(index, {}) for index in np.ndindex(shape)]

    dataset = xarray.Dataset(coords={name: _column(values) for name, values in labels.items()})
    owners = {name: name for name in FIELDS} | {f"{name}_given": name for name in FIELDS}
    owners |= parameter_columns(records) | {name: name for name in _ONE_FOR_ALL_CELLS}
    for column in (name for name in records[0] if name not in dims):
        if (setting := owners.get(column)) in dims:
            along = {record[setting]: record[column] for record in records}
            dataset.coords[column] = setting, _column(list(along.values()))
        elif setting and len(values_of(records, column)) == 1:
            dataset.coords[column] = _column([records[0][column]])[0]
        else:
            dataset[column] = dims, _column([cell.get(column) for cell in grid]).reshape(shape)
    if LIST_AXIS in listed:
        dataset = dataset.set_coords([name for name in owners if name in dataset])
    # netCDF 3 has no integers of 64 bits.
    for variable in dataset.variables.values():
        if variable.dtype.kind == "i" and variable.values.max() >= 2**31:
            variable.encoding["dtype"] = "float64"
    return dataset


def _column(values: Sequence[Any]) -> Any:
    """None becomes NaN among numbers, and "none" among names. A seed past 2^53 becomes text."""
    plain = [str(x) if isinstance(x, int) and x > 2**53 else label(x) for x in values]
    is_text = any(isinstance(value, str) for value in plain)
    return np.array([("none" if is_text else math.nan) if x is None else x for x in plain])
