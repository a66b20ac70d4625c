"""numba: fused loops without branches on the mask, on two threads, with fast math."""

from functools import partial

import numba
import numpy as np
from numpy import ndarray

from itvcore._bench.case import THREADS, Call
from itvcore._bench.tuned.masking import LIMITS_OF_BYTE

numba.set_num_threads(min(THREADS, numba.config.NUMBA_NUM_THREADS))

# All of fast math but the promise of no infinities.
jit = partial(
    numba.njit,
    fastmath={"nnan", "nsz", "arcp", "contract", "afn", "reassoc"},
    error_model="numpy",
    nogil=True,
)
MINUS_INFINITY, ZERO, ONE = np.float32(-np.inf), np.float32(0), np.float32(1)


@jit(inline="always")
def largest(values):
    top = values[0]
    for j in range(1, len(values)):
        top = max(top, values[j])
    return top


def log_softmax(scores: ndarray, allowed: ndarray) -> Call:
    return partial(_log_softmax, scores, allowed.view(np.uint8), np.empty_like(scores))


@jit(parallel=True)
def _log_softmax(scores, allowed, out):
    n_rows, n_classes = scores.shape
    for part in numba.prange(THREADS):
        # numba's exp isn't vectorised, so it pays to pack the labels that need one.
        packed = np.empty(n_classes + 1, np.float32)
        for i in range(n_rows * part // THREADS, n_rows * (part + 1) // THREADS):
            count = 0
            for j in range(n_classes):
                packed[count] = scores[i, j]
                count += allowed[i, j]
            top, total = largest(packed[:count]), 0.0
            for j in range(count):
                total += np.exp(packed[j] - top)
            shift = top + np.log(np.float32(total))
            for j in range(n_classes):
                shifted = scores[i, j] - shift
                out[i, j] = shifted if allowed[i, j] else MINUS_INFINITY
    return out


def libra(scores: ndarray, allowed: ndarray) -> Call:
    values = np.empty(len(scores), np.float32)
    return partial(_libra, scores, allowed.view(np.uint8), values, np.empty_like(scores))


@jit(parallel=True)
def _libra(scores, allowed, values, out):
    n_rows, n_classes = scores.shape
    for part in numba.prange(THREADS):
        packed, labels = np.empty(n_classes + 1, np.float32), np.empty(n_classes + 1, np.uint32)
        for i in range(n_rows * part // THREADS, n_rows * (part + 1) // THREADS):
            count, allowed_sum = 0, ZERO
            for j in range(n_classes):
                packed[count], labels[count] = scores[i, j], j
                count += 1 - np.int64(allowed[i, j])
                allowed_sum += scores[i, j] * np.float32(allowed[i, j])
            share = ONE / np.float32(n_classes - count) if count else ZERO
            for j in range(n_classes):
                out[i, j] = -share
            if count == 0:
                values[i] = 0
                continue
            top, total = largest(packed[:count]), ZERO
            for j in range(count):
                packed[j] = np.exp(packed[j] - top)
                total += packed[j]
            for j in range(count):
                out[i, labels[j]] = packed[j] / total
            values[i] = top + np.log(total) - allowed_sum * share
    return values, out


def mask_in_place(scores: ndarray, words: ndarray) -> Call:
    return partial(_mask_in_place, scores, words.view(np.uint8).reshape(-1), LIMITS_OF_BYTE)


@jit(parallel=True)
def _mask_in_place(scores, mask_bytes, limits):
    # Several times as fast as testing each bit, which numba doesn't vectorise.
    groups = scores.reshape(-1, 8)
    for i in numba.prange(len(mask_bytes)):
        byte = mask_bytes[i]
        for bit in range(8):
            groups[i, bit] = min(groups[i, bit], limits[byte, bit])
    return scores


def rewrite(scores: ndarray, words: ndarray) -> Call:
    return partial(_rewrite, scores.reshape(-1))


@jit(parallel=True)
def _rewrite(values):
    for i in numba.prange(len(values)):
        values[i] = -values[i]
