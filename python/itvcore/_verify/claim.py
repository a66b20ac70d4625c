"""A claim, and the checks that test it."""

import itertools
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from itvcore._verify.result import Evidence

# Takes `n_samples` and the seed. A check whose instances are costly may try fewer, and says so.
Check: TypeAlias = Callable[[int, int], Iterable[Evidence]]


class Claim(NamedTuple):
    """`readings` has the check under each convention. The first decides whether the claim holds."""

    name: str
    statement: str
    readings: Mapping[str, Check]
    note: str = ""


def each(experiment: Callable[..., Evidence], *axes: Iterable[Any], **options: Any) -> Check:
    """The check that calls `experiment(n_samples, seed, ...)` for each combination of the axes."""
    cases = list(itertools.product(*axes))
    return lambda n_samples, seed: (experiment(n_samples, seed, *x, **options) for x in cases)


def evidence(subject: str, supports: object, finding: str, **figures: Any) -> Evidence:
    """`finding` is a template for `str.format`, which the figures fill in."""
    figures = {key: x.item() if isinstance(x, np.generic) else x for key, x in figures.items()}
    return Evidence(subject, finding.format(**figures), bool(supports), figures)
