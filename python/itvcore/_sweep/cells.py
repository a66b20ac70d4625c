"""A sweep's settings as the structured data of a cell, and a cell's settings for people."""

from typing import Any

import numpy as np

from itvcore._engine.cell import Cell, Setting
from itvcore._engine.settings import CUSTOM, content_hash
from itvcore._inputs.arrays import Array
from itvcore._montecarlo.compute import refuse_copies, with_block
from itvcore._montecarlo.run_settings import Settings
from itvcore._montecarlo.samplers import Rows, Sampler, part_as_text

ARRAY_FIELDS = ("probs", "scores", "allowed")
LOSS_FIELDS = ("loss", "judge")
# In the order in which a grid nests them.
FIELDS = ("loss", "n_classes", *ARRAY_FIELDS, "instances", "fill", "class_weights", "judge")
# The one axis of a list of cells.
LIST_AXIS = "cell"


def part_setting(part: Sampler | Array) -> Setting:
    """A user's (n, K) array is known by its hash."""
    array = part.masks if isinstance(part, Rows) else part
    if isinstance(array, Sampler):
        name = type(part).__name__
        parameters = {k: list(v) if type(v) is tuple else v for k, v in array._arguments().items()}
    elif array.ndim == 1:
        return row_setting(array.astype(int if array.dtype == bool else float).tolist())
    else:
        name = "array" if part is array else "Rows"
        parameters = {"shape": list(array.shape), "sha256": content_hash(array)}
    return Setting(name, parameters, part_as_text(part))


def instances_setting(settings: Settings) -> Setting:
    """A `CustomSampler` is known by its key, and by its first block for the seed 0."""
    own: Any = settings.instances
    first, again = (
        Setting("CustomSampler", {"key": own.key}, repr(own), _fingerprint(settings))
        for _ in range(2)
    )
    if first != again:
        raise ValueError(
            f"{own!r:.80} gave other instances for the same rng, so its cells could not be resumed "
            "or split: take every random number from the function's first argument"
        )
    refuse_copies(settings, 0)
    return first


def _fingerprint(settings: Settings) -> list[float]:
    """For each array of a block, a mean in which the order counts, and the size of its values."""
    (block,), means = with_block([settings], 0, 0), []
    for name in ARRAY_FIELDS:
        # So that no huge score hides the others.
        values = np.arcsinh(np.nan_to_num(getattr(block, name).astype(float))).ravel()
        means += [np.mean(values * np.cos(np.arange(values.size))), np.abs(values).mean()]
    return list(map(float, means))


def row_setting(values: list[Any]) -> Setting:
    """A mask, a row of probabilities or a set of weights."""
    return Setting("row", {"values": values}, str(values))


def custom_fields(cell: Cell) -> list[str]:
    settings = cell.settings
    return [name for name in LOSS_FIELDS if name in settings and settings[name].name == CUSTOM]


def describe(cell: Cell) -> dict[str, Any]:
    """The cell's settings as an estimate has them."""
    settings = {name: cell.settings[name] for name in FIELDS if name in cell.settings}
    described = {name: getattr(value, "text", value) for name, value in settings.items()}
    if weights := settings.get("class_weights"):
        described["class_weights"] = list(weights.parameters["values"])
    return described


def label(value: Any, n_digits: int = 64) -> Any:
    """A setting's text, with the key or the hash that tells it from others of that text."""
    if not isinstance(value, Setting):
        return value
    parameters = value.parameters
    if value.name == CUSTOM:
        options = ", takes_mask=True" * parameters["takes_mask"]
        options += ", best_risk=..." * parameters["best_risk"]
        return f"{CUSTOM}({value.text!r}, key={parameters['key']!r}{options})"
    digest = parameters.get("sha256")
    return f"{value.text} sha256:{digest[:n_digits]}" if digest else value.text


def numeric_parameters(value: object) -> dict[str, float]:
    parameters = value.parameters if isinstance(value, Setting) else {}
    return {name: number for name, number in parameters.items() if type(number) in (int, float)}
