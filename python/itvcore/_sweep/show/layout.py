"""Which setting of a sweep goes where in a plot."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from itvcore._engine.cell import Setting
from itvcore._engine.settings import loss_setting
from itvcore._inputs.errors import suggest
from itvcore._losses.parsing import as_loss
from itvcore._montecarlo.arguments import as_part
from itvcore._output.plotting import CHARACTER_WIDTH
from itvcore._sweep import cells
from itvcore._sweep.grid import as_axis
from itvcore._sweep.show.records import (
    Records,
    axes_of,
    format_setting,
    free_axes,
    groups,
    parameter_columns,
    values_of,
    varying,
)

_WORDS = {
    "n_classes": "number of labels",
    "probs": "true probabilities",
    "allowed": "mask",
    "fill": "score of forbidden labels",
    "class_weights": "class weights",
    "alpha": "concentration α",
    "p_allow": "allowed share",
}


class Scale(NamedTuple):
    """An axis of the grid, laid along an axis of a plot.

    `followers` are the other settings that each name fixes, and that its tick states.
    """

    name: str
    label: str
    positions: dict[Any, float]
    ticks: list[str]
    is_numeric: bool
    followers: Sequence[str] = ()

    @property
    def is_log(self) -> bool:
        places = self.positions.values()
        return self.is_numeric and max(places) >= 10 * min(places) > 0

    @property
    def widest(self) -> float:
        """The inches that the widest tick takes."""
        return CHARACTER_WIDTH * max(len(line) for tick in self.ticks for line in tick.split("\n"))


def check_axis(records: Records, name: object) -> None:
    known = [*(axes_of(records) or cells.FIELDS), *parameter_columns(records)]
    if name not in known:
        raise ValueError(f"the sweep has no axis {name!r:.60}. {suggest(str(name), known)}")


def select(records: Records, only: Mapping[str, Any]) -> Records:
    """The records that have the given settings, each of which is a value or a list of them."""
    for name in only:
        check_axis(records, name)
    for name, wanted in only.items():
        values = values_of(records, name)
        known = [cells.label(value) for value in values]
        labels = [_label_of(name, value, known) for value in as_axis(wanted, name)]
        if name == "allowed" and None in labels:
            labels += [str([1] * n_classes) for n_classes in values_of(records, "n_classes")]
        records = [record for record in records if cells.label(record[name]) in labels]
        if not records:
            listed = ", ".join(format_setting(name, value) for value in values[:20])
            raise ValueError(f"no cell has {name} = {wanted!r:.80}: choose from {listed}")
    return records


def _label_of(name: str, value: Any, known: Sequence[Any]) -> Any:
    """A value may be given as `sweep` takes it, or as the records have it."""
    if value is None or (isinstance(value, str) and value in known):
        return value
    if name in cells.LOSS_FIELDS:
        return cells.label(loss_setting(as_loss(value), None))
    if name in cells.ARRAY_FIELDS:
        return cells.label(cells.part_setting(as_part(value, name)))
    if name == "class_weights" and not isinstance(value, str):
        return str(list(as_loss("cross_entropy", value).class_weights or ()))
    return repr(value) if name == "instances" else value


def split_off(records: Records, columns: Sequence[str]) -> Records:
    """Makes axes of the parameters among `columns`: they are removed from their setting.

    Cells that lack one of them are left out.
    """
    owners = {c: name for c, name in parameter_columns(records).items() if c in columns}

    def without(name: str, setting: Setting) -> Setting:
        kept = {k: x for k, x in setting.parameters.items() if f"{name}_{k}" not in owners}
        shown = cells.numeric_parameters(setting)
        arguments = ", ".join(f"{key}={kept[key]:g}" for key in shown if key in kept)
        return Setting(setting.name, kept, setting.name + f"({arguments})" * bool(arguments))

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
    label, numbers = _parameter(values) or (_in_words(records, name), values)
    if all(isinstance(number, int | float) and np.isfinite(number) for number in numbers):
        positions = dict(sorted(zip(values, numbers, strict=True), key=lambda pair: pair[1]))
        return Scale(name, label, positions, [f"{x:g}" for x in positions.values()], True)
    others = [other for other in varying(records, axes_of(records)) if other != name]
    followers = [other for other in others if len(groups(records, [name, other])) == len(values)]
    ticks = [caption([name, *followers], key) for key in groups(records, [name, *followers])]
    return Scale(name, label, {value: i for i, value in enumerate(values)}, ticks, False, followers)


def _in_words(records: Records, name: str) -> str:
    owner = parameter_columns(records).get(name)
    words = [name.removeprefix(f"{owner}_"), owner] if owner else [name]
    return " of the ".join(_WORDS.get(word, word.replace("_", " ")) for word in words)


def _parameter(values: Sequence[Any]) -> tuple[str, list[Any]] | None:
    """The name and the values of the one parameter in which settings of one kind differ."""
    found = [cells.numeric_parameters(value) for value in values]
    differing = varying(found, list(found[0]))
    kinds = {getattr(value, "name", None) for value in values}
    if len(kinds) > 1 or len(set(map(frozenset, found))) > 1 or len(differing) != 1:
        return None
    (key,) = differing
    return f"{_WORDS.get(key, key)} of {kinds.pop()}", [each[key] for each in found]


def caption(names: Sequence[str], values: Sequence[Any]) -> str:
    """Losses and samplers name themselves, and the other settings need their names."""

    def words(name: str, value: Any) -> str:
        text = format_setting(name, value)
        if name == "loss" or (name != "judge" and text[:1].isupper()):
            return text
        if name == "fill":
            return "exact mask" if value == -np.inf else f"fill {text}"
        return f"{text} labels" if name == "n_classes" else f"{_WORDS.get(name, name)}: {text}"

    pairs = list(zip(names, values, strict=True))
    # What a cell lacks, such as a judge, is only worth a mention if there is nothing else to say.
    return ", ".join(words(*pair) for pair in [x for x in pairs if x[1] is not None] or pairs)
