"""Converts the arguments of `estimate`. A part is a sampler or an array in a sampler's place."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from itvcore._core import montecarlo
from itvcore._inputs.arrays import Array, as_kept_rows
from itvcore._inputs.masks import Bitmask
from itvcore._inputs.names import column_names, column_order, in_order
from itvcore._inputs.scalars import as_count
from itvcore._losses.parsing import Loss, as_loss
from itvcore._montecarlo.sampler_text import parse_sampler
from itvcore._montecarlo.samplers import SAMPLERS, Sampler

DEFAULT_N_CLASSES = 10
# Converted arguments, by their place, their id and that of the argument that ordered them.
Converted: TypeAlias = dict[tuple[str, int, int], Any]


def as_judge(judge: object) -> Loss | None:
    try:
        return None if judge is None else as_loss(judge)
    except (TypeError, ValueError) as error:
        error.args = (f"judge: {error}",)
        raise


def part_as_text(part: Sampler | Array) -> str:
    if isinstance(part, Sampler):
        return repr(part)
    if part.ndim != 1:
        return f"array{part.shape}"
    return str(part.astype(int if part.dtype == bool else float).tolist())


def as_part(value: Any, name: str) -> Any:
    """A sampler or an array for `probs`, `scores` or `allowed`; the last may be None."""
    if isinstance(value, str):
        value = parse_sampler(value, name)
    if isinstance(value, SAMPLERS[name]) or (value is None and name == "allowed"):
        return value
    if isinstance(value, Sampler | type | int | float | None):
        kinds = " or ".join(f"{kind.__name__}(...)" for kind in SAMPLERS[name])
        raise TypeError(f"{name} must be {kinds}, or an array, not {value!r:.60}")
    if name != "allowed":
        return as_kept_rows(value, name)
    return (value if isinstance(value, Bitmask) else Bitmask.from_bool(value)).to_bool()


def as_parts(given: Mapping[str, Any], converted: Converted | None) -> dict[str, Any]:
    """Samplers and arrays, with their labels in the order of the first that has names for them."""
    converted = {} if converted is None else converted
    named = {name: names for name, value in given.items() if (names := _names(value)) is not None}
    owner = next(iter(named), "scores")
    parts = {}
    for name, value in given.items():
        key = name, id(value), id(given[owner]) if name in named else 0
        if key not in converted:
            ordered = _in_order(value, name, named[owner], owner) if name in named else value
            converted[key] = ordered if name == "class_weights" else as_part(ordered, name)
        parts[name] = converted[key]
    return parts


def in_one_order(**given: Any) -> list[Any]:
    """As `as_parts` orders them, but neither checked nor converted."""
    owner = next((name for name, value in given.items() if _names(value) is not None), "scores")
    return [_in_order(value, name, _names(given[owner]), owner) for name, value in given.items()]


def _names(value: object) -> Sequence[Any] | None:
    return value._names if isinstance(value, Sampler) else column_names(value)


def _in_order(value: Any, name: str, wanted: Sequence[Any] | None, owner: str) -> Any:
    if not isinstance(value, Sampler):
        return in_order(value, name, wanted, owner)
    order = column_order(value._names, name, wanted, owner)
    if order is None:
        return value
    first = value._field_names()[0]
    return dataclasses.replace(value, **{first: np.take(value._first, order, axis=-1)})


def infer_n_classes(loss: Loss, n_classes: object, parts: dict[str, Any]) -> int:
    """The number of labels that the arguments agree on."""
    widths = {}
    for name, part in parts.items():
        values = part._first if isinstance(part, Sampler) else part
        if isinstance(values, tuple | np.ndarray):
            widths[name] = len(values) if isinstance(values, tuple) else values.shape[-1]
    if loss.class_weights is not None:
        widths["class_weights"] = len(loss.class_weights)
    if n_classes is not None:
        widths["n_classes"] = as_count(n_classes, "n_classes", 2, montecarlo.MAX_CLASSES)
    if len(set(widths.values())) > 1:
        listed = ", ".join(f"{name} has {width}" for name, width in widths.items())
        raise ValueError(
            f"the settings disagree on the number of labels: {listed}. Make them equal"
        )
    return int(next(iter(widths.values()), 2 if loss.is_binary else DEFAULT_N_CLASSES))
