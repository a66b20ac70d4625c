"""Estimates and their summaries from checkpoint formats 1 and 2, and from unnumbered pickles."""

import base64
import math
import re
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from itvcore._core.montecarlo import Summary
from itvcore._stored.losses import correction

# Only a sweep, which has the arrays, can tell.
_MAY_BE_RAISED = (
    "It was computed when scores below a finite fill were raised silently, and it doesn't show "
    "whether any of yours were."
)


def upgrade_summary(old: Any, settings: Mapping[str, Any]) -> Summary:
    """From a result line that has its `worst`, or from the remnant of a pickled summary."""
    texts = [settings[name] for name in ("probs", "scores", "allowed")]
    shapes = [re.search(r"array\((\d+),", text) for text in texts]
    n_probs, n_scores, n_masks = (int(shape[1]) if shape else 0 for shape in shapes)
    is_given = [not text[0].isupper() for text in texts]
    added = {
        "version": 1,
        "scale": "1.0",
        "n_raised": 0,
        "n_rows": max(n_probs, n_scores, int(is_given[0])),
        "n_masks": 0 if is_given[2] else n_masks,
        "row_decides": [all(is_given[:2]), all(is_given)],
    }
    state = {"tolerance": None, **(old if isinstance(old, Mapping) else _as_line(old)), **added}
    state["scale"] = repr(_scale(settings) or 1.0)
    if state.get("judged"):
        state["judged"] = state["judged"] | added
    return Summary.from_state(state)


def _scale(settings: Mapping[str, Any]) -> float | None:
    """A built-in loss's, if it leaves the bins in units of 1, as they all were."""
    largest = float(max(settings.get("class_weights") or [1]))
    return largest if 1 <= largest < 256 else None


def is_same_in_next_version(settings: Mapping[str, Any]) -> bool:
    """Whether the instances and the bins are those of the numerics version that came next."""
    alphas = re.fullmatch(r"Dirichlet\(\[?(.*?)\]?\)", settings["probs"])
    draws_gammas = alphas and set(alphas[1].split(", ")) != {"1.0"}
    draws_gammas = draws_gammas or settings["probs"].startswith("Zipf")
    return not draws_gammas and _scale(settings) is not None


def _as_line(summary: Any) -> dict[str, Any]:
    old, worst = dict(vars(summary)), summary.worst
    rows = (worst.scores, "<f8"), (worst.probs, "<f8"), (worst.allowed, "u1")
    bins = (used.args for used in old.get("transfer", ()))
    return old | {
        "sums": list(map(_as_hex, summary.sums)),
        "gap_counts": None if old.get("gap_counts") is None else _as_base64(summary.gap_counts),
        "tolerance": old.get("tolerance") and repr(summary.tolerance),
        "max_gap": repr(summary.max_gap),
        "worst_index": worst.index,
        "worst": [_as_base64(np.asarray(row, dtype).tobytes()) for row, dtype in rows],
        "judged": old.get("judged") and _as_line(summary.judged),
        "transfer": [[i, count, _as_hex(total), repr(top)] for i, count, total, top in bins],
    }


def _as_hex(fraction: Any) -> str:
    return f"{fraction.numerator:x}p{1 - fraction.denominator.bit_length()}"


def _as_base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def why_stale(
    settings: Mapping[str, Any],
    summary: Summary,
    stopped_by: str | None,
    custom: Collection[str] = (),
) -> str:
    """Why an upgraded result isn't what its settings mean today, or "".

    `custom` says which of "loss" and "judge" were a `CustomLoss`.
    """
    names = [settings[key] for key in ("loss", "judge") if key in settings and key not in custom]
    # The threshold is the same if the lightest weight is 1, and no rounding reaches it.
    weights = settings.get("class_weights") or [1]
    is_scaled = custom or min(weights) != 1 or max(weights) > 1e3
    faults = {
        "KeepsLabel did not count the mask as evidence about the label": (
            settings["allowed"].startswith("KeepsLabel")
        ),
        "target_stderr could stop a run before it had seen its rare gaps": (
            stopped_by == "target_stderr"
        ),
        "the threshold of a violation did not follow the scale of the loss": (
            is_scaled or any(name.startswith("softmax:") for name in names)
        ),
        "scores below a finite fill were raised silently": _may_be_raised(settings, summary),
        "a standard error was given even if a few instances dominated it": any(
            _has_heavy_tail(own) for own in (summary, summary.judged) if own
        ),
    }
    reasons = [correction(name, float(settings["fill"])) for name in names]
    reasons += [f"It was computed when {fault}." for fault, applies in faults.items() if applies]
    if settings["scores"].startswith("array") and float(settings["fill"]) > -math.inf:
        reasons.append(_MAY_BE_RAISED)
    return " ".join(dict.fromkeys(filter(None, reasons)))


def rules_out(settings: Any, reason: str) -> bool:
    """Whether a run's own `Settings` show that a result which is stale for this reason holds."""
    if reason != _MAY_BE_RAISED:
        return False
    scores = settings.scores
    scores = scores - scores[:, :1] if settings.loss.is_binary else scores
    return bool(scores.min() >= settings.fill + 1)


def _may_be_raised(settings: Mapping[str, Any], summary: Summary) -> bool:
    """Of drawn scores."""
    fill, noise = (
        float(settings["fill"]),
        re.fullmatch(r"NoisyLogProbs\(([^,]*)\)", settings["scores"]),
    )
    if noise and settings["probs"] == "Dirichlet(1.0)":
        # Each score is below fill + 1 with a chance of at most K exp(fill + 1 + noise² / 2).
        exponent = fill + 1 + min(float(noise[1]), 1e100) ** 2 / 2
        return bool(exponent > math.log(0.01 / summary.n_samples / settings["n_classes"] ** 2))
    return fill > -1e4 and not settings["scores"].startswith("array")


def _has_heavy_tail(summary: Summary) -> bool:
    """The extremes of u weren't kept, but the histogram bounds those of the gap."""
    (mean, stderr), (counts, edges) = summary.mean(2), summary.histogram()
    reach = max(summary.max_gap - mean, mean - float(edges[counts.nonzero()[0][0]]))
    return 20 < reach < math.inf and reach > 0.3 * stderr * summary.n_samples


def _estimate(old: dict[str, Any]) -> dict[str, Any]:
    settings, stopped_by = old["_settings"], old.get("_stopped_by", "stop_after_violations")
    stopped_by = stopped_by if old["_stopped_early"] else None
    old["_summary"].tolerance = old["_tolerance"]
    summary = upgrade_summary(old["_summary"], settings)
    marks = {"loss": old.get("_custom") or old["_tolerance"], "judge": old.get("_custom_judge")}
    custom = [key for key, mark in marks.items() if mark]
    return {
        "settings": settings,
        "seed": old["_seed"],
        "summary": summary.to_state(),
        "numerics_version": old["_numerics_version"],
        "stopped_by": stopped_by,
        "stale": why_stale(settings, summary, stopped_by, custom),
        "custom": custom,
    }


UPGRADES = {
    ("Estimate", 0): _estimate,
    ("Gap", 0): lambda old: {"_unit": 1.0, **old},
    **dict.fromkeys([("Draw", 0), ("Instance", 0), ("Sampler", 0), ("Transfer", 0)], dict),
}
