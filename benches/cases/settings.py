"""The settings that people use beside the defaults, on one thread. `--against` compares them."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import itvcore as itv
from itvcore._bench.case import Call, Case, Contender
from itvcore._bench.cases import data, losses, montecarlo

K = 10
ESTIMATES = {
    "default samplers": {},
    "Dirichlet(0.3)": {"probs": itv.Dirichlet(0.3)},
    "Zipf(1)": {"probs": itv.Zipf(1)},
    "one row of probabilities": {"probs": np.arange(1, K + 1) / (K * (K + 1) / 2)},
    "fill -30": {"fill": -30.0},
    "KeepsLabel(0.5)": {"allowed": itv.KeepsLabel(0.5)},
}
SOLVED = {"": {}, ", NoisyOptimum(0.3)": {"scores": itv.NoisyOptimum(0.3)}}


def cases(quick: bool) -> Iterator[Case]:
    for full, k in losses.SHAPES:
        yield _arrays(f"{full}x{k}", data.fewer(full // 4, quick), k)
    n = 2_000 if quick else 200_000
    run = partial(partial, montecarlo.ours, n_classes=K, n_samples=n)
    setups = {name: run("cross_entropy", **settings) for name, settings in ESTIMATES.items()}
    for loss in ("focal", "poly1"):
        setups |= {loss + name: run(loss, **settings) for name, settings in SOLVED.items()}
    work = f"estimate at K = {K}, for cross-entropy unless another loss is named."
    yield _case("estimate", work, setups, items=n, unit="instance")
    yield _tiny_calls()


def _case(name: str, work: str, setups: dict, **options) -> Case:
    contenders = [
        Contender(name, setup, threads=1, needs=("torch",) if "torch" in name else ())
        for name, setup in setups.items()
    ]
    return Case(f"settings/{name}", work, contenders, agree=None, **options)


def _arrays(size: str, n_rows: int, n_classes: int) -> Case:
    def on(arrays, function, **options):
        return partial(losses.on, arrays, n_classes, partial(function, **options), n_rows)

    def mask_in_place(scores, allowed):
        return itv.mask(scores, allowed, out=scores)

    setups = {
        "loss_values": on(data.labelled, itv.loss_values),
        "loss_values, focal": on(data.labelled, itv.loss_values, loss="focal"),
        "risk": on(data.with_probs, itv.risk),
        "relative_error": on(data.with_probs, itv.relative_error),
        "log_softmax": partial(data.on_batch, n_classes, itv.log_softmax, n_rows),
        "mask, in place": on(data.batch, mask_in_place),
    }
    work = f"Cross-entropy unless named, on {n_rows:,} × {n_classes:,} float32 scores."
    return _case(size, work, setups, items=n_rows, unit="row")


def _tiny_calls() -> Case:
    def in_torch(function: str, backward: bool = False) -> Call:
        import torch

        scores, allowed = map(torch.from_numpy, data.batch(4, K))
        call = partial(getattr(itv.torch, function), scores.requires_grad_(backward), allowed)
        return (lambda: call().backward()) if backward else call

    setups = {
        "estimate of 10 samples": partial(montecarlo.ours, "cross_entropy", K, 10),
        "torch.mask_": partial(in_torch, "mask_"),
        "torch.partial_label_loss": partial(in_torch, "partial_label_loss"),
        "torch.partial_label_loss, and backward": partial(in_torch, "partial_label_loss", True),
    }
    return _case("tiny calls", f"The cost of a call. The tensors are 4 × {K}.", setups)
