"""Seeded inputs, the same in every process. Fewer rows are the first rows of more."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

VOCABULARY = 128_256


def fewer(n_rows: int, quick: bool) -> int:
    return max(n_rows // 100, 4) if quick else n_rows


def scores(n_rows: int, n_classes: int, spread: float = 3) -> np.ndarray:
    values = np.random.default_rng(0).standard_normal((n_rows, n_classes), np.float32)
    values *= spread
    return values


def allowed(n_rows: int, n_classes: int) -> np.ndarray:
    """Half the labels at random, which no branch predictor can follow, and one a row for sure."""
    mask = np.random.default_rng(1).integers(2, size=(n_rows, n_classes), dtype=bool)
    rows = np.arange(n_rows)
    mask[rows, rows % n_classes] = True
    return mask


def batch(n_rows: int, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    return scores(n_rows, n_classes), allowed(n_rows, n_classes)


def labelled(n_rows: int, n_classes: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Scores, true labels that are allowed, and the mask."""
    return scores(n_rows, n_classes), np.arange(n_rows) % n_classes, allowed(n_rows, n_classes)


def with_probs(n_rows: int, n_classes: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Scores, true probabilities and the mask."""
    probs = np.random.default_rng(2).dirichlet(np.ones(n_classes), n_rows).astype(np.float32)
    return scores(n_rows, n_classes), probs, allowed(n_rows, n_classes)


def on_batch(n_classes: int, function: Callable[..., Any], n_rows: int) -> Callable[[], Any]:
    """A call of function(scores, allowed). One that takes `out` gets pages that are in memory."""
    values, mask = batch(n_rows, n_classes)
    takes_out = "out" in inspect.signature(function).parameters
    return partial(function, values, mask, **{"out": np.ones_like(values)} if takes_out else {})
