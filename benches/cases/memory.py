"""Memory beyond the output, on an array of 2 GB."""

import os
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import itvcore as itv
from benches.cases.survey_masking import FUNCTIONS
from benches.memory import Size, extra_memory
from itvcore._bench.case import Skip
from itvcore._bench.cases import data
from itvcore._bench.cases.data import VOCABULARY

# Loaders alone know layouts, and kernels alone functions, so each is taken once or twice.
PLAN = (
    ("log_softmax", "contiguous", 10),
    ("top_k", "contiguous", VOCABULARY),
    ("mask", "memory-mapped", 10),
    ("sample", "memory-mapped", VOCABULARY),
    ("predict", "strided", 10),
    ("softmax", "strided", VOCABULARY),
    ("entropy", "Fortran-ordered", 10),
    ("log_prob_allowed", "byte-swapped", VOCABULARY),
    ("cross_entropy", "contiguous", 10),
    ("brier", "strided", VOCABULARY),
)


def cases(quick: bool) -> Iterator[Size]:
    n_bytes = 2 * 10 ** (6 if quick else 9)
    for function, layout, n_classes in PLAN:
        shape = (n_bytes // 4 // n_classes, n_classes)
        yield Size(
            f"memory/{function}/{layout}",
            f"beyond the output, on {shape[0]:,} × {n_classes:,} float32",
            partial(_beyond_output, function, layout, shape),
            bound=50,
        )


def _beyond_output(function: str, layout: str, shape: tuple[int, int]) -> float:
    if hasattr(os, "sysconf"):
        installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        if installed < 3 * 4 * shape[0] * shape[1]:
            raise Skip("it needs three times the array's size in memory")
    n_rows, n_classes = shape
    # One mask for all rows, or packed bits: expanding either would show.
    allowed = data.allowed(1, n_classes)[0]
    if n_classes == VOCABULARY:
        words = itv.Bitmask.from_bool(allowed).words
        allowed = itv.Bitmask(np.tile(words, (n_rows, 1)), n_classes)
    results = []
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        scores = _zeros(layout, shape, Path(folder) / "scores.npy")
        peak = extra_memory(lambda: results.append(_call(function, scores, allowed)))
    return max(peak - sum(result.nbytes for result in results[0]) / 1e6, 0)


def _call(function: str, scores: np.ndarray, allowed: Any) -> tuple[np.ndarray, ...]:
    """A loss's name stands for its `loss_and_grad`. The mask of row 0 allows label 0."""
    if function in itv.LOSSES:
        return itv.loss_and_grad(scores, 0, allowed, loss=function)
    return (FUNCTIONS[function](scores, allowed),)


def _zeros(layout: str, shape: tuple[int, int], path: Path) -> np.ndarray:
    """Zeros take no time to make, and neither memory nor disk until they are written to."""
    if layout == "memory-mapped":
        np.lib.format.open_memmap(path, "w+", np.float32, shape).flush()
        return np.load(path, mmap_mode="r")
    if layout == "strided":
        return np.zeros((shape[0], 2 * shape[1]), np.float32)[:, ::2]
    dtype = np.dtype(np.float32).newbyteorder("S" if layout == "byte-swapped" else "=")
    return np.zeros(shape, dtype, order="F" if layout == "Fortran-ordered" else "C")
