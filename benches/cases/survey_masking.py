"""Survey of masking and learning."""

import importlib.util
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import itvcore as itv
from benches.cases._survey import CLASSES, entry, survey
from itvcore._bench.case import Call, Case, Skip
from itvcore._bench.cases import data
from itvcore._bench.cases.data import VOCABULARY

FUNCTIONS = {
    "mask": itv.mask,
    "softmax": itv.softmax,
    "log_softmax": itv.log_softmax,
    "entropy": itv.entropy,
    "log_prob_allowed": itv.log_prob_allowed,
    "predict": itv.predict,
    "top_k": partial(itv.top_k, k=5),
    "sample": partial(itv.sample, rng=0),
}
WRITE_OUT = ("mask", "softmax", "log_softmax")
DTYPES = ("float32", "float64", "float16", "bfloat16")
MASKS: dict[str, Callable[[np.ndarray], Any]] = {
    "booleans": lambda allowed: allowed,
    "Bitmask": itv.Bitmask.from_bool,
    "one mask for all rows": lambda allowed: allowed[0],
    "no mask": lambda allowed: None,
}


def cases(quick: bool) -> Iterator[Case]:
    n_scores = 2_000 if quick else 1_000_000

    def rows(n_classes: int) -> int:
        return max(n_scores // n_classes, 1)

    def over(name: str, work: str, k: int, setups: dict[str, Callable[..., Call]]) -> Case:
        entries = [entry(key, partial(f, k, rows(k)), rows(k) * k) for key, f in setups.items()]
        return survey(f"{name}/K={k}", f"{work} at K = {k:,}.", entries)

    for k in (10, 1_000, VOCABULARY):
        setups = {name: partial(_masking, name) for name in FUNCTIONS}
        for setting, value in {"top_k": 5, "top_p": 0.9, "min_p": 0.05}.items():
            setups[f"sample, {setting}={value}"] = partial(_masking, "sample", **{setting: value})
        yield over("masking", "Each masking function in float32, top_k with k = 5,", k, setups)
    for k in (10, 1_000):
        for name in ("mask", "log_softmax", "predict"):
            setups = {dtype: partial(_masking, name, dtype=dtype) for dtype in DTYPES}
            yield over(f"dtypes/{name}", f"{name} in each dtype", k, setups)
        setups = {name: partial(_masking, "log_softmax", pack=pack) for name, pack in MASKS.items()}
        yield over("masks", "log_softmax with each kind of mask", k, setups)
        setups = {loss: partial(_learning, loss) for loss in itv.learn.LOSSES}
        yield over("learning", "loss_and_grad for each loss in float32", k, setups)
    by_classes = {name: partial(_masking, name) for name in ("mask", "log_softmax", "predict")}
    for name, setup in {**by_classes, "libra": partial(_learning, "libra")}.items():
        entries = [
            entry(f"K = {k:,}", partial(setup, k, rows(k)), rows(k) * k)
            for k in (*CLASSES, 4_096, 32_000, VOCABULARY)
        ]
        yield survey(f"K/{name}", f"{name} in float32 at each K.", entries)


def _masking(
    name: str,
    n_classes: int,
    n_rows: int,
    dtype: str = "float32",
    pack: Callable[[np.ndarray], Any] = MASKS["booleans"],
    **settings: float,
) -> Call:
    if dtype == "bfloat16":
        if importlib.util.find_spec("ml_dtypes") is None:
            raise Skip("ml_dtypes is not installed")
        importlib.import_module("ml_dtypes")  # It teaches numpy the name.
    scores, allowed = data.batch(n_rows, n_classes)
    call = partial(FUNCTIONS[name], scores.astype(dtype), pack(allowed), **settings)
    return partial(call, out=call()) if name in WRITE_OUT else call


def _learning(loss: str, n_classes: int, n_rows: int) -> Call:
    return data.on_batch(n_classes, partial(itv.learn.loss_and_grad, loss=loss), n_rows)
