"""Converts the arguments of `estimate`. A part is a sampler or an array in a sampler's place."""

import dataclasses
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from itvcore._core import montecarlo
from itvcore._inputs.arrays import as_kept_rows
from itvcore._inputs.frames import Named
from itvcore._inputs.names import BY_NUMBER, match
from itvcore._inputs.scalars import as_count
from itvcore._losses.parsing import ParsedLoss, as_loss
from itvcore._montecarlo.custom_sampler import CustomSampler
from itvcore._montecarlo.sampler_text import parse_sampler
from itvcore._montecarlo.samplers import SAMPLERS, Sampler, as_masks

DEFAULT_N_CLASSES = 10
# Converted arguments, by their place, their id and the ids of those that had to be matched.
Converted: TypeAlias = dict[tuple[object, ...], Any]


def as_judge(judge: object) -> ParsedLoss | None:
    try:
        return None if judge is None else as_loss(judge)
    except (TypeError, ValueError) as error:
        error.args = (f"judge: {error}",)
        raise


def as_part(value: Any, name: str) -> Any:
    """A sampler or an array for `probs`, `scores` or `allowed`; the last may be None."""
    if isinstance(value, str):
        value = parse_sampler(value, name)
    if isinstance(value, tuple(SAMPLERS[name])) or (value is None and name == "allowed"):
        return value
    if isinstance(value, CustomSampler):
        raise TypeError(f"a CustomSampler draws whole instances: pass it as instances, not {name}")
    if isinstance(value, Sampler | type | int | float | None):
        kinds = " or ".join(f"{kind.__name__}(...)" for kind in SAMPLERS[name])
        raise TypeError(f"{name} must be {kinds}, or an array, not {value!r:.60}")
    return as_masks(value) if name == "allowed" else as_kept_rows(value, name)


def as_parts(given: Mapping[str, Any], converted: Converted) -> dict[str, Any]:
    """Samplers and arrays, with their rows and labels in one order."""
    ordered, parts = in_one_order(given), {}
    matched = [id(value) for name, value in given.items() if ordered[name] is not value]
    for name, value in ordered.items():
        key = name, id(given[name]), *(() if value is given[name] else matched)
        if key not in converted:
            converted[key] = value if name == "class_weights" else as_part(value, name)
        parts[name] = converted[key]
    return parts


def in_one_order(given: Mapping[str, Any]) -> dict[str, Any]:
    """Matches named rows and labels, also those in a sampler's first argument."""
    tables = {name: _as_table(value) for name, value in given.items()}
    tables = {name: table for name, table in tables.items() if table is not None}
    matched, _ = match(tables, columns=None if "scores" in tables else BY_NUMBER)
    ordered = dict(given)
    for (name, table), value in zip(tables.items(), matched, strict=True):
        if value is not table and isinstance(own := given[name], Sampler):
            ordered[name] = dataclasses.replace(own, **{next(iter(own._arguments())): value})
        elif value is not table:
            ordered[name] = value
    return ordered


def _as_table(value: Any) -> Any:
    """What a setting has for each label, if anything."""
    if not isinstance(value, Sampler):
        return None if isinstance(value, str | CustomSampler) else value
    if value._names is not None:
        return Named(np.asarray(value._first), columns=value._names)
    return first if isinstance(first := value._first, (tuple, np.ndarray)) else None


def infer_n_classes(loss: ParsedLoss, n_classes: object, parts: dict[str, Any]) -> int:
    """The number of labels that the arguments agree on."""
    widths = {}
    for name, part in parts.items():
        if (table := _as_table(part)) is not None:
            widths[name] = np.shape(table)[-1]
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
