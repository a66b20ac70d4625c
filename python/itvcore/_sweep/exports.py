"""A sweep's records, and what other programs read them as."""

import csv
import functools
import io
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from itvcore._losses.parsing import as_loss
from itvcore._montecarlo.result import Estimate
from itvcore._montecarlo.sampler_text import parse_sampler
from itvcore._montecarlo.samplers import Sampler
from itvcore._runtime.extras import require
from itvcore._sweep.cell import ARRAY_FIELDS, LOSS_FIELDS, Cell
from itvcore._sweep.tables import Records, axes_of, free_axes, values_of

_FIGURES = (
    *("unconstrained_mean", "unconstrained_stderr", "constrained_mean", "constrained_stderr"),
    *("gap_mean", "gap_stderr", "n_infinite"),
    *("n_violations", "violation_rate", "violation_low", "violation_high"),
    *("max_gap", "worst_index", "gap_q50", "gap_q99", "gap_q999"),
)
# Those that every sweep has, in the order that they have had since the first release.
COLUMNS = (
    *("loss", "n_classes", "probs", "scores", "allowed", "fill"),
    *("n_samples", "seed", "numerics_version", "finished", "stopped_early"),
    *_FIGURES,
    "loss_given",
)
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
_SPREADSHEET_DIGITS = 15


def figures_of(e: Estimate, prefix: str = "") -> dict[str, Any]:
    quantiles = e._quantiles()
    values = (
        *(*e.unconstrained, *e.constrained, *e.gap, e.n_infinite),
        *(e.n_violations, e.violation_rate, *e.violation_interval()),
        *(e.max_gap, e.worst.index, *(quantiles.values() if quantiles else [None] * 3)),
    )
    return {prefix + name: value for name, value in zip(_FIGURES, values, strict=True)}


def settings_of(cell: Cell) -> dict[str, Any]:
    """The settings that the cell has, and a number for each parameter of one."""
    settings = {name: value for name, value in cell._asdict().items() if value is not None}
    for name in (*LOSS_FIELDS, *ARRAY_FIELDS):
        settings |= parameters(name, settings[name]) if name in settings else {}
    return settings


@functools.lru_cache(maxsize=4096)
def parameters(name: str, spelling: str) -> dict[str, float]:
    """Such as {"scores_noise": 1.0, "scores_scale": 1.0}."""
    try:
        if name in LOSS_FIELDS:
            found: dict[str, Any] = as_loss(spelling).parameters
        else:
            sampler = parse_sampler(spelling, name)
            found = sampler._arguments() if isinstance(sampler, Sampler) else {}
    except ValueError:
        # Arrays and custom losses don't read back, and have none.
        return {}
    return {
        f"{name}_{key}": value for key, value in found.items() if isinstance(value, int | float)
    }


def with_same_columns(records: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """A record gets None for what only others have."""
    blank = dict.fromkeys([*COLUMNS, *(name for record in records for name in record)])
    return [blank | record for record in records]


def as_csv(records: Records) -> str:
    text, columns = io.StringIO(), list(records[0] if records else COLUMNS)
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
    return require("pandas", "pandas").DataFrame(records, columns=None if records else COLUMNS)


def as_dataset(records: Records, listed: Sequence[str]) -> Any:
    """`listed` are the settings that are dimensions even if they don't vary."""
    xarray = require("xarray", "xarray")
    if not records:
        return xarray.Dataset()
    chosen = {*listed, *free_axes(records, listed)}
    dims = [name for name in axes_of(records) if name in chosen]
    labels = {name: values_of(records, name) for name in dims}
    places = {name: {value: i for i, value in enumerate(labels[name])} for name in dims}
    cells = {tuple(places[name][r[name]] for name in dims): r for r in records}
    shape = tuple(map(len, labels.values()))
    grid = [cells.get(index, {}) for index in np.ndindex(shape)]

    dataset = xarray.Dataset(coords={name: _column(values) for name, values in labels.items()})
    for column in (name for name in records[0] if name not in dims):
        setting = next(
            (name for name in axes_of(records) if f"{column}_".startswith(f"{name}_")), None
        )
        if setting in dims:
            along = {record[setting]: record[column] for record in records}
            dataset.coords[column] = setting, _column(list(along.values()))
        elif (setting or column == "seed") and len(values_of(records, column)) == 1:
            dataset.coords[column] = _column([records[0][column]])[0]
        else:
            dataset[column] = dims, _column([cell.get(column) for cell in grid]).reshape(shape)
    return dataset


def _column(values: Sequence[Any]) -> Any:
    """None becomes NaN among numbers, and "none" among names."""
    is_text = any(isinstance(value, str) for value in values)
    return np.array([("none" if is_text else math.nan) if x is None else x for x in values])
