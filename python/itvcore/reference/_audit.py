"""The figures of an audit, without their intervals."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._audit.inputs import read
from ._arguments import unpacked
from ._arithmetic import Floats
from ._masking import log_prob_allowed, log_softmax, predict

N_FOLDS = 5


def audit(
    scores: ArrayLike,
    labels: ArrayLike,
    allowed: Any,
    *,
    scores_are: str | None = None,
    rng: int = 0,
    class_names: Any = None,
) -> dict[str, Any]:
    """Compute the main statistics of `itvcore.audit`, without their intervals.

    The recalibration takes Newton steps, so K should be at most a few thousand.

    Parameters
    ----------
    scores : array-like of shape (n, K)
        The logits or probabilities, without the mask.
    labels : array-like of shape (n,)
        The true labels, as numbers or names.
    allowed : array-like of bool of shape (K,) or (n, K), or Bitmask
        True where a label is allowed.
    scores_are : "logits", "probs" or None
        As for `itvcore.audit`.
    rng : int
        The seed of the folds for the headroom.
    class_names : list of length K, optional
        The names of the scores' columns.

    Returns
    -------
    dict
        Plain numbers, under the names of the attributes of `itvcore.Audit`.

    Examples
    --------
    >>> from itvcore import reference
    >>> reference.audit([[2.0, 1.0], [0.0, 3.0]], [1, 1], [False, True])["n_fixed"]
    1
    """
    given = {"labels": labels, "allowed": allowed}
    data, _ = read({"scores": scores}, scores_are, class_names, None, **given)
    if data.chain is not None:
        raise TypeError("allowed must be a mask: only itvcore.audit takes a Chain")
    h, y = np.asarray(data.models["scores"], np.float64), np.asarray(data.labels, np.int64)
    if data.scores_are[0] == "probs":
        with np.errstate(divide="ignore", invalid="ignore"):
            h = np.log(h)
    keep = np.broadcast_to(unpacked(data.allowed, h.shape[1]), h.shape)
    rows = np.arange(len(h))
    before, after = predict(h, infeasible="reject"), predict(h, keep, infeasible="reject")
    label_allowed = keep[rows, y]
    loss_before = -log_softmax(h, infeasible="reject")[rows, y]
    loss_after = -log_softmax(h, keep, infeasible="reject")[rows, y]
    return {
        "accuracy_before": float(np.mean(before == y)),
        "accuracy_after": float(np.mean(after == y)),
        "prediction_forbidden_rate": float(np.mean((before >= 0) & ~keep[rows, before])),
        "label_forbidden_rate": float(np.mean(~label_allowed)),
        "n_fixed": int(np.sum((before != y) & (after == y))),
        "n_broken": int(np.sum((before == y) & (after != y))),
        "n_infeasible": int(np.sum(after < 0)),
        "log_loss_before": float(np.mean(loss_before[label_allowed])),
        "log_loss_after": float(np.mean(loss_after[label_allowed])),
        "allowed_mass": float(np.mean(np.exp(log_prob_allowed(h, keep)))),
        "headroom": _headroom(h, y, loss_before, rng),
    }


def _headroom(h: Floats, y: NDArray[Any], loss: Floats, seed: int) -> float:
    """The mean gain of a row from the recalibration that was fitted without its fold."""
    fold, sampled = _folds_and_sample(len(h), h.shape[1], seed)
    possible = np.isfinite(loss)
    gain = 0.0
    for held_out in range(N_FOLDS):
        fitted = sampled & possible & (fold != held_out)
        tested = possible & (fold == held_out)
        recalibrated = _log_loss(h[tested], y[tested], _fit(h[fitted], y[fitted]))
        gain += float(np.sum(loss[tested] - recalibrated))
    return gain / len(h)


def _folds_and_sample(n: int, k: int, seed: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each group of 8 rows goes round the folds from a random one. The sample takes one random
    row from each of many equal stretches."""
    turns, picks = _splitmix(_splitmix(seed, 1)[0], 2)
    first = (_splitmix(turns, math.ceil(n / 8)) % N_FOLDS).astype(np.int64)
    fold = (first.repeat(8)[:n] + np.arange(n) % 8) % N_FOLDS
    size = min(int(np.clip(2**23 // k, 2**7, 2**15)), n)
    boundaries = (np.arange(size + 1) * n // size).astype(np.uint64)
    sampled = np.zeros(n, bool)
    sampled[boundaries[:-1] + _splitmix(picks, size) % np.diff(boundaries)] = True
    return fold, sampled


def _splitmix(seed: Any, count: int) -> NDArray[np.uint64]:
    """The first outputs of SplitMix64."""
    u64 = np.uint64
    x = u64(seed) + np.arange(1, count + 1, dtype=u64) * u64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> u64(27))) * u64(0x94D049BB133111EB)
    return np.asarray(x ^ (x >> u64(31)))


def _log_probs(h: Floats, theta: Floats) -> Floats:
    """theta holds the logarithm of the scale, then the biases."""
    return log_softmax(np.exp(theta[0]) * h + theta[1:])


def _log_loss(h: Floats, y: NDArray[Any], theta: Floats) -> Floats:
    return np.asarray(-_log_probs(h, theta)[np.arange(len(h)), y])


def _fit(h: Floats, y: NDArray[Any]) -> Floats:
    """Three fits under normal priors. After each, MacKay's update sets that of the biases."""
    theta, precision = np.zeros(1 + h.shape[1]), np.ones(1 + h.shape[1])
    for _ in range(3):
        theta = _newton(h, y, theta, precision)
        curvature = np.diag(_derivatives(h, y, theta)[1])[1:]
        n_determined = np.sum(curvature / (curvature + precision[1:]))
        precision[1:] = np.clip(n_determined / (theta[1:] @ theta[1:] + 1e-300), 0.1, 1e6)
    return theta


def _newton(h: Floats, y: NDArray[Any], theta: Floats, precision: Floats) -> Floats:
    def objective(at: Floats) -> float:
        return float(_log_loss(h, y, at).sum() + precision @ at**2 / 2)

    for _ in range(200):
        gradient, information = _derivatives(h, y, theta)
        gradient = gradient + precision * theta
        step = -np.linalg.solve(information + np.diag(precision), gradient)
        if -step @ gradient < 1e-6:
            break
        step /= max(1.0, np.abs(step).max())
        current = objective(theta)
        while objective(theta + step) > current:
            step /= 2
        theta = theta + step
    return theta


def _derivatives(h: Floats, y: NDArray[Any], theta: Floats) -> tuple[Floats, Floats]:
    """The gradient of the total log loss, and its Fisher information."""
    q = np.exp(_log_probs(h, theta))
    z = np.exp(theta[0]) * np.where(np.isfinite(h), h, 0.0)
    z -= (q * z).sum(axis=1, keepdims=True)
    mass, cross = q.sum(axis=0), (q * z).sum(axis=0)
    gradient = np.append(-z[np.arange(len(h)), y].sum(), mass - np.bincount(y, minlength=len(mass)))
    information = np.block([[(q * z * z).sum(), cross], [cross[:, None], np.diag(mass) - q.T @ q]])
    return gradient, information
