"""`sweep`, `load_sweep` and `merge`."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from itvcore._curve.job import JOB as CURVE_JOB
from itvcore._curve.result import LearningCurve
from itvcore._engine.run.grid import run_grid
from itvcore._engine.store.loading import load_results, merge_files
from itvcore._inputs.scalars import Rng
from itvcore._losses.custom import CustomLoss
from itvcore._montecarlo.custom_sampler import CustomSampler
from itvcore._montecarlo.goal import EstimateGoal
from itvcore._montecarlo.run_settings import DEFAULT_ALLOWED, DEFAULT_PROBS, DEFAULT_SCORES
from itvcore._output.files import AnyPath
from itvcore._sweep.cells import FIELDS
from itvcore._sweep.grid import build_grid, build_list
from itvcore._sweep.job import JOB, work_of
from itvcore._sweep.result import Sweep


def sweep(
    loss: str | CustomLoss | Sequence[str | CustomLoss] | None = None,
    *,
    n_classes: int | Sequence[int] | None = None,
    n_samples: float = 1_000_000,
    probs: Any = DEFAULT_PROBS,
    scores: Any = DEFAULT_SCORES,
    allowed: Any = DEFAULT_ALLOWED,
    fill: float | Sequence[float] = -math.inf,
    rng: Rng = None,
    progress: bool | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    executor: Any = None,
    stop_after_violations: int | None = None,
    class_weights: Any = None,
    judge: str | CustomLoss | Sequence[str | CustomLoss | None] | None = None,
    target_stderr: float | None = None,
    shard: tuple[int, int] | None = None,
    instances: CustomSampler | Sequence[CustomSampler | None] | None = None,
    cells: Sequence[Mapping[str, Any]] | None = None,
) -> Sweep:
    """Run `estimate` for every combination of a grid of settings, or for a list of them.

    A list, tuple or range of values for `loss`, `n_classes`, `probs`, `scores`, `allowed`,
    `instances`, `fill`, `class_weights` or `judge` is an axis of the grid. The last of these varies
    fastest. A flat list of booleans or numbers is one mask, one row of `probs` or one set of
    weights, not an axis. A list of masks is an axis, so pass a mask for each row as an array.

    Each cell is bit-identical to `estimate` with its settings and the sweep's seed, whether it ran
    in one go, was resumed or extended, or was split among workers.

    Parameters
    ----------
    loss : str, CustomLoss, or a sequence of them
        The losses, unless `cells` names them. A `CustomLoss` needs a `key`.
    n_classes : int or sequence of int, optional
        The number of labels, with the same default as in `estimate`.
    n_samples : int
        The number of instances in each cell, up to 1e15.
    probs : sampler, array-like, or a sequence of them
        Where the true probabilities come from, such as `Dirichlet(1.0)`.
    scores : sampler, array-like, or a sequence of them
        Where the model's scores come from, such as `NoisyLogProbs(1.0)`.
    allowed : sampler, array-like, or a sequence of them
        Where the masks come from, such as `RandomMask(0.5)`.
    fill : float or sequence of float
        The score of forbidden labels.
    rng : int, numpy.random.Generator or None
        The one seed of every cell, which is no axis. None takes the checkpoint's seed if it has
        one, or else a new seed.
    progress : bool, optional
        Whether to show a progress bar. By default, only on a terminal or in a notebook.
    checkpoint : str or path, optional
        A file that results are saved to every few seconds. The same call resumes from it, and a
        call with more samples or a larger grid computes only what is missing. Its stale cells are
        computed again, with a warning that says why.
    executor : concurrent.futures.Executor or dask.distributed.Client, optional
        Where to run the tasks, each on one thread. By default they run on this process's threads.
    stop_after_violations : int, optional
        Stop each cell after the block of instances that brings it to this many violations.
    class_weights : array-like of shape (K,), or a sequence of them, optional
        Non-negative weights for the labels.
    judge : str, CustomLoss, or a sequence of them, optional
        A second loss to evaluate on each cell's instances.
    target_stderr : float, optional
        Stop each cell once the standard error of its mean gap is at most this.
    shard : tuple of int, optional
        `(i, n)` runs only shard i of n, counted from 0, for `merge` to combine later. Every shard
        needs the same `rng`, and a checkpoint of its own.
    instances : CustomSampler, or a sequence of them, optional
        A function of your own in place of `probs`, `scores` and `allowed`. It needs a `key`.
    cells : list of dict, optional
        The cells themselves, in place of a grid. Each dict has one value for any of the settings
        that can be axes, and takes the others from this call, where they can't then be lists.

    Returns
    -------
    Sweep
        A sequence with an `Estimate` for each cell. Print it for a table.

    Raises
    ------
    ValueError
        If a cell's settings are invalid, which is checked before any cell runs, or if the
        checkpoint is damaged, is in use or has another seed.

    Examples
    --------
    >>> import itvcore as itv
    >>> s = itv.sweep(["cross_entropy", "zero_one"], n_classes=[3, 10], n_samples=10_000, rng=0)
    >>> [e.n_violations > 0 for e in s]
    [False, False, True, True]
    >>> s[3].to_dict() == itv.estimate("zero_one", n_samples=10_000, rng=0).to_dict()
    True
    """
    goal = EstimateGoal.of(n_samples, stop_after_violations, target_stderr)
    values = (loss, n_classes, probs, scores, allowed, instances, fill, class_weights, judge)
    given = dict(zip(FIELDS, values, strict=True))
    request, grid = build_grid(given, goal) if cells is None else build_list(cells, given, goal)
    results = run_grid(
        JOB,
        request,
        {cell: work_of(cell, settings) for cell, settings in grid.items()},
        rng=rng,
        checkpoint=checkpoint,
        executor=executor,
        shard=shard,
        progress=progress,
    )
    return Sweep(results, grid)


def load_sweep(path: AnyPath | Iterable[AnyPath]) -> Sweep | LearningCurve:
    """Read the results in a checkpoint, even while its sweep or learning curve is running.

    Nothing is computed or written.

    Parameters
    ----------
    path : str or path, or a list of them
        A checkpoint, or the checkpoints of a sweep's shards, which are combined as by `merge`.

    Returns
    -------
    Sweep or LearningCurve
        Every cell that has results in the file, each with the most samples saved for it.

    Raises
    ------
    ValueError
        If the file is empty, damaged, in a newer format, or not a checkpoint.
    FileNotFoundError
        If the file doesn't exist, or none of a list does.

    Examples
    --------
    >>> import tempfile
    >>> import itvcore as itv
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     s = itv.sweep("zero_one", n_classes=[3, 4], n_samples=1000, checkpoint=f"{folder}/run")
    ...     itv.load_sweep(f"{folder}/run").to_records() == s.to_records()
    True
    """
    job, results = load_results([JOB, CURVE_JOB], path)
    return Sweep(results, {}) if job is JOB else LearningCurve(results)


def merge(parts: Iterable[AnyPath], out: AnyPath) -> Sweep | LearningCurve:
    """Merge the checkpoints of the shards of a sweep, or of a learning curve, into one.

    The result is bit-identical to that of the same sweep run without shards. If the parts hold
    earlier grids too, their results are kept.

    Parameters
    ----------
    parts : list of str or path
        The shards' checkpoints, in any order. Repeats count once. The files are only read. One that
        doesn't exist is taken for a shard that never started.
    out : str or path
        The checkpoint to write, atomically. `sweep` can resume and extend it.

    Returns
    -------
    Sweep or LearningCurve
        The merged results.

    Raises
    ------
    ValueError
        If the parts differ in their seed, latest grid or number of shards, or if `out` is one of
        them, isn't a checkpoint, or holds results that would be lost.
    FileNotFoundError
        If none of the parts exists.

    Warns
    -----
    UserWarning
        If shards are missing or unfinished. `Sweep.missing_shards` lists them, also when `out` is
        loaded later.

    Examples
    --------
    >>> import tempfile
    >>> import itvcore as itv
    >>> study = {"loss": "zero_one", "n_samples": 10_000, "rng": 0}
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     parts = [f"{folder}/part{i}.jsonl" for i in range(3)]
    ...     for i, part in enumerate(parts):
    ...         _ = itv.sweep(**study, shard=(i, 3), checkpoint=part)
    ...     itv.merge(parts, f"{folder}/run.jsonl").to_dict() == itv.sweep(**study).to_dict()
    True
    """
    job, results = merge_files([JOB, CURVE_JOB], parts, out)
    return Sweep(results, {}) if job is JOB else LearningCurve(results)
