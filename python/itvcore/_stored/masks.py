"""Upgrades of pickled masks and classifiers."""

from typing import Any


def _bitmask(state: dict[str, Any]) -> dict[str, Any]:
    return {name.removeprefix("_"): value for name, value in state.items()}


def _classifier(state: dict[str, Any]) -> dict[str, Any]:
    return {"_mask_columns": None} | state


UPGRADES = {("Bitmask", 0): _bitmask, ("PartialLabelClassifier", 0): _classifier}
