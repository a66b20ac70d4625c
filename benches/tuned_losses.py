"""More losses for the tuned numpy of `itvcore._bench.tuned.montecarlo`."""

from typing import Any

import numpy as np
from numpy import ndarray

from itvcore._bench.tuned.montecarlo import Chunk, dot


def brier(chunk: Chunk) -> None:
    """The best q under the mask shares the forbidden probability equally among the allowed."""
    p, e, allowed, miss = chunk.p, chunk.h, chunk.allowed, chunk.spare[0]
    e -= e.max(0)
    np.exp(e, out=e)
    np.multiply(e, 1 / e.sum(0), out=miss)
    miss -= p
    chunk.u[:] = dot(miss, miss)
    np.multiply(e, 1 / dot(e, allowed), out=miss)
    miss -= p
    miss -= (1 - dot(p, allowed)) / allowed.sum(0)
    miss *= allowed
    chunk.c[:] = dot(miss, miss)


def focal(chunk: Chunk) -> None:
    """γ = 2. The best q comes from Newton's method in ln q, to about the core's accuracy."""
    p, h = chunk.p, chunk.h
    h -= h.max(0)
    np.subtract(_focal_risk(p, h, 1.0, chunk.spare), _best_focal_risk(chunk, 1.0), out=chunk.u)
    p *= chunk.allowed
    risk = _focal_risk(p, h, chunk.allowed, chunk.spare)
    np.subtract(risk, _best_focal_risk(chunk, chunk.allowed), out=chunk.c)


def _softmax(logits: ndarray, allowed: Any, q: ndarray, c: ndarray, surprise: ndarray) -> None:
    """Writes q, 1 - q and -ln q. A forbidden label gets q = 0."""
    np.exp(logits, out=q)
    q *= allowed
    partition = q.sum(0)
    q *= 1 / partition
    np.subtract(1 + 1e-15, q, out=c)
    np.subtract(np.log(partition), logits, out=surprise)


def _focal_risk(p: ndarray, logits: ndarray, allowed: Any, spare: list[ndarray]) -> Any:
    q, c, surprise = spare[:3]
    _softmax(logits, allowed, q, c, surprise)
    return np.einsum("kn,kn,kn,kn->n", p, c, c, surprise)


def _best_focal_risk(chunk: Chunk, allowed: Any) -> Any:
    q, c, surprise, logits, lead, residual, stride = chunk.spare
    # As in the core, start with the likeliest label lowered by the power law near q = 1.
    top = chunk.p.max(0)
    odds = np.clip(chunk.p.sum(0) / top - 1, 1e-300, 1)
    np.equal(chunk.p, top, out=logits)
    logits *= np.log(odds) * (2 / 3)
    logits += chunk.log_p
    while True:
        _softmax(logits, allowed, q, c, surprise)
        np.multiply(q, surprise, out=lead)
        lead *= 2
        np.add(c, lead, out=residual)
        residual *= c
        lead += np.multiply(c, 4, out=stride)
        lead *= q
        lead += np.multiply(c, c, out=stride)
        np.divide(residual, lead, out=stride)
        np.log(residual, out=residual)
        residual += surprise
        residual += chunk.log_p
        q *= stride
        level = dot(q, residual) / q.sum(0)
        residual -= level
        q *= residual
        gain = dot(q, residual)
        if gain.max() < 1e-8:
            return np.einsum("kn,kn,kn,kn->n", chunk.p, c, c, surprise) - np.exp(level) * gain / 2
        residual *= stride
        residual *= allowed
        logits += residual


LOSSES = {"focal": focal, "brier": brier}
