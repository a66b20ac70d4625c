"""`learning_curve`."""

import itertools
import os
from collections.abc import Iterator, Sequence
from typing import Any

from itvcore._core import train
from itvcore._curve.job import JOB, Experiment
from itvcore._curve.result import LearningCurve
from itvcore._curve.tasks import Dataset, Teacher
from itvcore._engine.axes import as_axis, check_size
from itvcore._engine.goal import Goal
from itvcore._engine.request import Request
from itvcore._engine.run.grid import run_grid
from itvcore._inputs.scalars import Rng, as_count, as_float
from itvcore._losses.parsing import as_differentiable
from itvcore._montecarlo.arguments import as_judge

_N_TRAIN = (50, 500, 5000)


def learning_curve(
    loss: str | Sequence[str],
    task: Teacher | Dataset | Sequence[Teacher | Dataset],
    n_train: int | Sequence[int] | None = None,
    *,
    l2: float | Sequence[float] = 1.0,
    n_trials: int = 1000,
    n_test: int = 1000,
    judge: str | None = "misclassification",
    rng: Rng = None,
    checkpoint: str | os.PathLike[str] | None = None,
    executor: Any = None,
    shard: tuple[int, int] | None = None,
    progress: bool | None = None,
) -> LearningCurve:
    """Compare masking at inference with training under the mask, over many learning problems.

    A trial takes `n_train` rows and fits two linear students as `fit_linear` does. `inference`
    trains without the masks. `training` trains with them, and skips rows whose label is forbidden.
    Both are then tested under the masks of the same other rows.

    A list for `loss`, `task`, `n_train` or `l2` is an axis, and the last varies fastest. All losses
    and penalties see the same trials. A cell has the same bits in any grid, on any threads or
    workers, and whether it ran in one go, was resumed, or was merged from shards.

    Parameters
    ----------
    loss : str or sequence of str
        What the students train with. It must have a gradient, as `loss_info` tells.
    task : Teacher, Dataset, or a sequence of them
        Where the rows come from.
    n_train : int or sequence of int, optional
        The number of training rows. A `Dataset` must have more. The default is 50, 500 and 5,000.
        For a `Dataset` it ends at 80% of the rows, as the winner can change with their number.
    l2 : float or sequence of float
        The strength of the students' penalty, at least 0.
    n_trials : int
        The number of trials in each cell, up to 1e9.
    n_test : int
        The number of test rows in each trial, or all that a `Dataset` has left if those are fewer.
    judge : str or None
        A second loss to test the students with. It decides the summary's answer.
    rng : int, numpy.random.Generator or None
        The seed of every cell. None takes the checkpoint's seed if it has one, or else a new seed.
    checkpoint : str or path, optional
        A file that results are saved to every few seconds. The same call resumes from it, and a
        call with more trials or a larger grid computes only what is missing.
    executor : concurrent.futures.Executor or dask.distributed.Client, optional
        Where to run the trials. By default they run on this process's threads.
    shard : tuple of int, optional
        `(i, n)` runs only shard i of n, counted from 0, for `merge` to combine later. Every shard
        needs the same `rng`, and a checkpoint of its own.
    progress : bool, optional
        Whether to show a progress bar. By default, only on a terminal or in a notebook.

    Returns
    -------
    LearningCurve
        A sequence of cells. Print it for the answer in words.

    Raises
    ------
    ValueError
        If a loss has no gradient or a size is past its limit, which is checked before any trial,
        or if the checkpoint is damaged, is in use or has another seed.

    Examples
    --------
    >>> import itvcore as itv
    >>> tasks = [itv.Teacher(masks="random"), itv.Teacher(masks="obeyed")]
    >>> curve = itv.learning_curve("cross_entropy", tasks, 500, n_trials=30, rng=0)
    >>> [cell.winner for cell in curve]
    ['inference', 'training']
    """
    goal = Goal(as_count(n_trials, "n_trials", 1, train.MAX_TRIALS))
    works = [x.for_engine() for x in experiments(loss, task, n_train, l2, n_test, judge)]
    request = Request([cell for cell, _ in works], goal)
    running: Any = {"checkpoint": checkpoint, "executor": executor, "shard": shard}
    return LearningCurve(run_grid(JOB, request, dict(works), rng=rng, progress=progress, **running))


def experiments(
    loss: object, task: object, n_train: object, l2: object, n_test: object, judge: object
) -> Iterator[Experiment]:
    """The checked settings of every cell."""
    given = {"loss": loss, "task": task, "n_train": n_train, "l2": l2}
    check_size(axes := {name: as_axis(value, name) for name, value in given.items()})
    if (parsed_judge := as_judge(judge)) and parsed_judge.custom:
        raise TypeError("judge must be a loss's name or a formula, as trials can't call Python")
    grid = [
        (name, source, size, strength)
        for name, source in itertools.product(axes["loss"], map(_as_task, axes["task"]))
        for size in (_default_sizes(source) if n_train is None else axes["n_train"])
        for strength in axes["l2"]
    ]
    check_size({"cells": grid})
    for name, source, size, strength in grid:
        n_rows, penalty = as_count(size, "n_train", 1, train.MAX_VALUES), as_float(strength, "l2")
        n_tested = as_count(n_test, "n_test", 1, train.MAX_VALUES)
        if isinstance(source, Dataset):
            n_tested = min(n_tested, max(0, len(source.labels) - n_rows))
        parsed = as_differentiable(name)
        experiment = Experiment(parsed, source, n_rows, penalty + 0.0, n_tested, parsed_judge)
        train.check_experiment(experiment)
        yield experiment


def _as_task(task: object) -> Teacher | Dataset:
    if not isinstance(task, Teacher | Dataset):
        raise TypeError(f"task must be Teacher(...) or Dataset(...), not {task!r:.60}")
    return task


def _default_sizes(task: Teacher | Dataset) -> Sequence[int]:
    if isinstance(task, Teacher):
        return _N_TRAIN
    most = len(task.labels) * 4 // 5
    return [*(size for size in _N_TRAIN if 2 * size <= most), most]
