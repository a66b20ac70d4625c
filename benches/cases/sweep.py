"""Sweeps."""

import itertools
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import itvcore as itv
from benches.memory import Size, extra_memory
from itvcore._bench.case import OURS, THREADS, Call, Case, Contender
from itvcore._bench.cases.montecarlo import ours

UNSAVED = "without a checkpoint"
ONE_CELL = "one cell"
LOCAL = "local threads"


def cases(quick: bool) -> Iterator[Case | Size]:
    scale = 1000 if quick else 1
    # Each is long enough to be saved several times on the way.
    yield _checkpoint(1, 3 * 10**8 // scale)
    yield _checkpoint(100, 3 * 10**6 // scale)
    yield _checkpoint(10_000 // scale, 10**4)

    yield _shared_draws(10**6 // scale)
    yield _options(10**6 // scale)

    n_cells = 10 if quick else 1000
    yield Case(
        "sweep/small cells",
        f"{n_cells:,} cells of 10,000 samples that differ in noise, and one of as many in all.",
        [
            Contender(OURS, partial(_sweep, n_cells, 10**4)),
            Contender(ONE_CELL, partial(_sweep, 1, n_cells * 10**4)),
        ],
        items=n_cells * 10**4,
        unit="instance",
        agree=None,
    )

    n_samples = 10**5 if quick else 5 * 10**8
    yield Case(
        "sweep/dask",
        f"4 cells of {n_samples:,} samples, about a minute, on {THREADS} Dask workers of one "
        f"thread and on {THREADS} local threads. The workers are already running.",
        [
            Contender(OURS, partial(_on_dask, 4, n_samples), needs=("distributed",), answer=_rows),
            Contender(LOCAL, partial(_sweep, 4, n_samples), answer=_rows),
        ],
        items=4 * n_samples,
        unit="instance",
        agree=_identical,
        long_runs=1,
    )

    for name, n_cells, n_samples, most_memory, most_disk in (
        ("long", 1, 10**10 // scale**2, 20, 1),
        ("wide", 10**4 // scale, 10**5, 150, 80),
    ):
        work = f"{n_cells:,} × {n_samples:,} samples at K = 10, with a checkpoint"
        memory, disk = (partial(of, n_cells, n_samples) for of in (_memory, _file_size))
        yield Size(f"memory/sweep/{name}", f"peak for {work}", memory, bound=most_memory)
        yield Size(f"checkpoint/sweep/{name}", f"the file for {work}", disk, bound=most_disk)


def _sweep(n_cells: int, n_samples: int, **options: Any) -> Call:
    scores = [itv.NoisyLogProbs(1 + i / n_cells) for i in range(n_cells)]
    options.update(scores=scores, n_samples=n_samples, rng=0, progress=False)
    return partial(itv.sweep, "zero_one", **options)


def _shared_draws(n_samples: int) -> Case:
    options: dict[str, Any] = {"n_samples": n_samples, "rng": 0, "progress": False}
    losses = ("cross_entropy", "zero_one", "pairwise:sigmoid")

    def together() -> Call:
        return lambda: [e.to_dict() for e in itv.sweep(losses, **options)]

    def apart() -> Call:
        return lambda: [itv.estimate(loss, **options).to_dict() for loss in losses]

    return Case(
        "sweep/shared draws",
        f"{', '.join(losses)} at K = 10, in one sweep and as three estimates.",
        [Contender(OURS, together), Contender("three estimates", apart)],
        items=n_samples,
        unit="instance",
        agree=_identical,
    )


def _options(n_samples: int) -> Case:
    variants: dict[str, dict[str, Any]] = {
        OURS: {},
        "judged by misclassification": {"judge": "misclassification"},
        "Zipf": {"probs": itv.Zipf(1.0)},
        "NoisySoftmax": {"probs": itv.NoisySoftmax(1.0), "scores": np.eye(10)},
        "given probabilities": {"probs": np.full((100, 10), 0.1)},
        "KeepsLabel": {"allowed": itv.KeepsLabel(0.5, 0.1)},
        "Rows": {"allowed": itv.Rows(np.tri(10))},
    }
    return Case(
        "estimate/judge and samplers",
        "estimate for cross-entropy at K = 10: the defaults, and with one setting changed.",
        [
            Contender(name, partial(ours, "cross_entropy", 10, n_samples, **settings))
            for name, settings in variants.items()
        ],
        items=n_samples,
        unit="instance",
        agree=None,
    )


def _checkpoint(n_cells: int, n_samples: int) -> Case:
    def saved() -> Iterator[Call]:
        run, numbers = _sweep(n_cells, n_samples), itertools.count()
        with tempfile.TemporaryDirectory() as folder:
            # A new file each time, or there would be nothing left to compute.
            yield lambda: run(checkpoint=Path(folder, f"{next(numbers)}.jsonl"))

    return Case(
        f"sweep/checkpoint/{n_cells} × {n_samples:.0e}",
        f"{n_cells:,} × {n_samples:,} samples at K = 10, with a checkpoint and without.",
        [
            Contender(OURS, saved, answer=_rows),
            Contender(UNSAVED, partial(_sweep, n_cells, n_samples), answer=_rows),
        ],
        items=n_cells * n_samples,
        unit="instance",
        agree=_identical,
        long_runs=3,
    )


def _on_dask(n_cells: int, n_samples: int) -> Iterator[Call]:
    from distributed import Client, LocalCluster

    with (
        LocalCluster(
            n_workers=THREADS,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster) as client,
    ):
        yield _sweep(n_cells, n_samples, executor=client)


def _rows(sweep: Any) -> list[dict[str, Any]]:
    return sweep.to_records()


def _identical(expected: Any, got: Any) -> None:
    assert got == expected, "the figures differ"


def _memory(n_cells: int, n_samples: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        return extra_memory(_sweep(n_cells, n_samples, checkpoint=Path(folder, "run.jsonl")))


def _file_size(n_cells: int, n_samples: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "run.jsonl")
        _sweep(n_cells, n_samples, checkpoint=path)()
        return path.stat().st_size / 1e6
