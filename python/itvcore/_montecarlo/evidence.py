"""What a violation rate rests on, so that a rare violation never reads like an impossible one."""

import functools

from itvcore._losses.info import LossInfo, loss_info
from itvcore._montecarlo.figures import Figures
from itvcore._output.tables import short_percent

PROVEN, OBSERVED, UNOBSERVED = "proven", "observed", "unobserved"
RARE_HINT = (
    "For the usual samplers and up to 128 labels, estimate_rare (itvcore estimate --rare) measures "
    "far smaller rates."
)


def theory_of(e: Figures) -> LossInfo | None:
    """For the estimate's own fill and class weights. None for a `CustomLoss`."""
    settings = e.settings
    weights = tuple(settings.get("class_weights") or ())
    return None if "loss" in e._custom else _look_up(settings["loss"], settings["fill"], weights)


@functools.lru_cache(256)
def _look_up(loss: str, fill: float, weights: tuple[float, ...]) -> LossInfo | None:
    try:
        return loss_info(loss, float(fill), class_weights=weights or None)
    except ValueError:
        # A later release's checkpoint may have a loss that this one doesn't know.
        return None


def evidence_of(e: Figures) -> str:
    if e.n_violations:
        return OBSERVED
    # A stale result is of another definition than the one that the proof is about.
    info = None if e.stale else theory_of(e)
    return PROVEN if info and info.preserves else UNOBSERVED


def describe_rate(evidence: str, rate: float, upper_limit: float) -> str:
    if evidence == PROVEN:
        return "proven 0"
    return short_percent(rate) if evidence == OBSERVED else f"< {short_percent(upper_limit)}"
