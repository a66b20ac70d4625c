"""Which setting of a sweep goes where in a plot."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from itvcore._inputs.errors import suggest
from itvcore._losses.parsing import as_loss
from itvcore._montecarlo.arguments import as_part
from itvcore._sweep.cell import (
    ARRAY_FIELDS,
    LOSS_FIELDS,
    Cell,
    identify_part,
    loss_as_text,
    weights_as_text,
)
from itvcore._sweep.exports import parameters
from itvcore._sweep.grid import as_axis
from itvcore._sweep.tables import Records, axes_of, format_setting, free_axes, values_of, varying


class Scale(NamedTuple):
    """An axis of the grid, laid along an axis of a plot."""

    label: str
    positions: dict[Any, float]
    ticks: list[str]
    is_numeric: bool


def _parameter_columns(records: Records) -> dict[str, str]:
    """Each parameter's column, with the setting that it belongs to."""
    return {
        column: name
        for name in (*LOSS_FIELDS, *ARRAY_FIELDS)
        for spelling in filter(None, values_of(records, name))
        for column in parameters(name, spelling)
    }


def check_axis(records: Records, name: object) -> None:
    known = [*(axes_of(records) or Cell._fields), *_parameter_columns(records)]
    if name not in known:
        raise ValueError(f"the sweep has no axis {name!r:.60}. {suggest(str(name), known)}")


def select(records: Records, only: Mapping[str, Any]) -> Records:
    """The records that have the given settings, each of which is a value or a list of them."""
    for name in only:
        check_axis(records, name)
    for name, wanted in only.items():
        axis = as_axis(wanted, name)
        recorded = [None if value is None else _as_recorded(name, value) for value in axis]
        if name == "allowed" and None in recorded:
            recorded += [str([1] * n_classes) for n_classes in values_of(records, "n_classes")]
        chosen = [record for record in records if record[name] in recorded]
        if not chosen:
            known = ", ".join(
                format_setting(name, value) for value in values_of(records, name)[:20]
            )
            raise ValueError(f"no cell has {name} = {wanted!r:.80}: choose from {known}")
        records = chosen
    return records


def _as_recorded(name: str, value: Any) -> Any:
    try:
        if name in LOSS_FIELDS:
            return loss_as_text(value)
        if name in ARRAY_FIELDS:
            return identify_part(as_part(value, name))
    except ValueError:
        # Arrays and custom losses may be named as they appear in the records.
        if not isinstance(value, str):
            raise
    if name == "class_weights" and not isinstance(value, str):
        return weights_as_text(as_loss("cross_entropy", value))
    return value


def split_off(records: Records, columns: Sequence[str]) -> Records:
    """Makes axes of the parameters among `columns`: they are removed from their setting's text.

    Cells that lack one of them are left out.
    """
    owners = {
        column: name for column, name in _parameter_columns(records).items() if column in columns
    }

    def without(name: str, spelling: str) -> str:
        kept = (item for item in parameters(name, spelling).items() if item[0] not in owners)
        arguments = ", ".join(f"{key.removeprefix(name + '_')}={value:g}" for key, value in kept)
        return spelling.partition("(")[0] + f"({arguments})" * bool(arguments)

    return [
        {**record, **{name: without(name, record[name]) for name in owners.values()}}
        for record in records
        if all(record[column] is not None for column in owners)
    ]


def axes_by_preference(records: Records) -> list[str]:
    """Numeric axes come first, and of those the longest."""

    def interest(name: str) -> tuple[bool, int]:
        scale = scale_of(records, name)
        return scale.is_numeric, len(scale.ticks)

    return sorted(free_axes(records), key=interest, reverse=True) or ["loss"]


def scale_of(records: Records, name: str) -> Scale:
    values = values_of(records, name)
    label, numbers = name, values
    if name in (*LOSS_FIELDS, *ARRAY_FIELDS):
        label, numbers = _parameter(name, values) or (name, values)
    if all(isinstance(number, int | float) and np.isfinite(number) for number in numbers):
        positions = dict(sorted(zip(values, numbers, strict=True), key=lambda pair: pair[1]))
        return Scale(label, positions, [f"{number:g}" for number in positions.values()], True)
    ticks = [format_setting(name, value) for value in values]
    return Scale(name, {value: i for i, value in enumerate(values)}, ticks, False)


def _parameter(name: str, spellings: Sequence[str | None]) -> tuple[str, list[Any]] | None:
    """The name and the values of the one parameter in which settings of one kind differ."""
    kinds = {str(spelling).partition("(")[0] for spelling in spellings}
    found = [parameters(name, str(spelling)) for spelling in spellings]
    if len(kinds) > 1 or len({tuple(each) for each in found}) > 1:
        return None
    differing = varying(found, list(found[0]))
    if len(differing) != 1:
        return None
    label = f"{differing[0].removeprefix(name + '_')} of {kinds.pop()}"
    return label, [each[differing[0]] for each in found]


def caption(names: Sequence[str], values: Sequence[Any]) -> str:
    """Losses and samplers name themselves, and the other settings need their names."""
    parts = []
    for name, value in zip(names, values, strict=True):
        text = format_setting(name, value)
        parts.append(
            text
            if name == "loss" or (name != "judge" and text[:1].isupper())
            else f"{name} = {text}"
        )
    return ", ".join(parts)
