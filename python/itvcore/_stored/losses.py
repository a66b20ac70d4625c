"""Stored results about losses, and the definitions that have been corrected since."""

import math
from typing import Any

_CORRECTIONS = {
    "brier": "brier left out the cost of a forbidden true label under the exact mask",
    "label_smoothing": "label_smoothing meant what is now masked_label_smoothing",
}
_DROPPED_COLUMNS = (
    "It was computed when a CustomLoss without takes_mask left forbidden true labels out, which is "
    "wrong if their loss is finite and depends on the scores."
)


def correction(name: str, fill: float) -> str:
    """Why an unnumbered result's c and verdicts for this built-in loss are wrong, or ""."""
    reason = _CORRECTIONS.get(name.partition("(")[0])
    if not reason or fill != -math.inf or name == "label_smoothing(0.0)":
        return ""
    return f"It was computed when {reason}."


def _counterexample(state: dict[str, Any]) -> dict[str, Any]:
    # A note meant dropped columns. Before there were notes, every `CustomLoss` dropped them.
    is_custom = state["tolerance"] is not None
    if state.get("note", is_custom and state["fill"] == -math.inf):
        stale = _DROPPED_COLUMNS
    else:
        stale = "" if is_custom else correction(state["loss"], state["fill"])
    return {"class_weights": None, "note": "", **state, "stale": stale}


def _loss_info(state: dict[str, Any]) -> dict[str, Any]:
    is_built_in = state["preserves"] is not None
    return {**state, "stale": correction(state["name"], state["fill"]) if is_built_in else ""}


def _with_differentiable(state: dict[str, Any]) -> dict[str, Any]:
    is_step = state["name"].endswith((":zero_one", "misclassification"))
    is_custom = state["formula"] == "a function of your own"
    return {**state, "differentiable": not (is_step or is_custom)}


def _evidence(state: dict[str, Any]) -> dict[str, Any]:
    """Of these two losses' experiments, only those behind their verdicts measured c."""
    has_c = "max_constrained" in state["figures"]
    return {**state, "stale": correction(state["subject"], -math.inf) if has_c else ""}


UPGRADES = {
    ("Counterexample", 0): _counterexample,
    ("CustomLoss", 0): lambda state: {"takes_mask": False, "best_risk": None, "key": None, **state},
    ("Evidence", 0): _evidence,
    ("LossInfo", 0): _loss_info,
    ("LossInfo", 1): _with_differentiable,
    ("RelativeError", 0): lambda state: {"tolerance": None, **state},
    ("Verdict", 0): dict,
    ("Verification", 0): dict,
}
