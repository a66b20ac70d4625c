"""Upgrades pickled audits and comparisons, and says which of their figures are stale."""

from typing import Any

_INTERVALS = (
    "its intervals take all rows as independent, and ignore long tails, so they are too narrow if "
    "the scores had more than two axes, or if a few rows dominate a mean"
)
_PROBABILITIES = (
    "its probabilities were read as logits, so only the figures that count predictions are right"
)
_VERDICTS = "its verdicts don't allow for the number of differences, so any of them may be noise"


def _audit(state: dict[str, Any]) -> dict[str, Any]:
    is_misread = any("look like probabilities" in warning for warning in state["warnings"])
    faults = [_PROBABILITIES] * is_misread + [_INTERVALS] * (state["n_rows"] > 0)
    added = {"n_independent": state["n_rows"], "scores_are": "logits"}
    return state | added | {"stale": "; ".join(faults)}


def _comparison(state: dict[str, Any]) -> dict[str, Any]:
    state = _audit(state) | {"scores_are": dict.fromkeys(state["models"], "logits")}
    if any(difference.verdict != "tied" for difference in state["differences"]):
        state["stale"] += f"; {_VERDICTS}"
    return state


UPGRADES = {("Audit", 0): _audit, ("Comparison", 0): _comparison}
