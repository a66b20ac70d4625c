"""Confidence intervals."""

from statistics import NormalDist

from itvcore._inputs.scalars import as_float


def normal_quantile(confidence: float) -> float:
    """The z for which -z to z holds that share of a standard normal."""
    if not 0 < as_float(confidence, "confidence") < 1:
        raise ValueError(f"confidence must lie between 0 and 1, as 0.95 does, not {confidence!r}")
    return -NormalDist().inv_cdf((1 - confidence) / 2)
