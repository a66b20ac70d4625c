"""Runs a grid from start to end, saving as it goes."""

import contextlib
import time
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from itvcore._engine.cell import Cell
from itvcore._engine.job import Job, Work
from itvcore._engine.request import Request
from itvcore._engine.results import Results, collect_results
from itvcore._engine.run.cell_run import CellRun
from itvcore._engine.run.execution import connect, run_here, run_on_workers
from itvcore._engine.run.planner import Planner
from itvcore._engine.run.termination import exit_on_sigterm
from itvcore._engine.shards import Shard, share_of
from itvcore._engine.store.checkpoint import Checkpoint
from itvcore._inputs.scalars import Rng, as_seed
from itvcore._output.progress import check_progress, progress_bar
from itvcore._runtime.settings import get_num_threads

SAVE_SECONDS = 2.0


def run_grid(
    job: Job,
    request: Request,
    grid: Mapping[Cell, Work],
    *,
    rng: Rng = None,
    checkpoint: object = None,
    executor: object = None,
    shard: object = None,
    progress: bool | None = None,
) -> Results:
    """The keyword arguments are a user's, and are checked here. `sweep` documents them."""
    check_progress(progress)
    seed = _as_seed(rng)
    if shard is not None:
        own = Shard.of(shard)
        if rng is None:
            raise ValueError(
                "a shard needs a seed, the same for all shards: give rng=0, --seed 0, or seed = 0 "
                "in the study file"
            )
        request = request._replace(shard=own, share=share_of(own, grid, request.goal))

    with contextlib.ExitStack() as stack:
        workers = saved = None
        if executor is not None:
            workers = stack.enter_context(contextlib.closing(connect(executor, grid.values())))
        if checkpoint is not None:
            stack.enter_context(exit_on_sigterm())
            saved = stack.enter_context(Checkpoint.writing(job, checkpoint))
            seed = saved.seed if rng is None and saved.seed is not None else seed
            saved.begin(seed, request)
            _clear_doubts(job, grid, saved)
        runs = []
        for cell, samples in request.samples().items():
            history = saved.histories.get(cell, []) if saved else None
            runs.append(CellRun(cell, grid[cell], request.goal, samples, history))
        planner = Planner(runs, seed, 1 if workers else get_num_threads())
        if workers:
            batches = run_on_workers(job.compute, planner, workers)
        else:
            batches = run_here(job.compute, planner)
        steps: Iterator[None] = stack.enter_context(contextlib.closing(batches))
        if saved:
            _warn_of_restarts(runs, saved)
            steps = _saving_regularly(steps, planner.unsaved, saved)
            stack.callback(_save, planner.unsaved, saved)
        total = sum(run.goal.n_samples * run.work.steps for run in runs)
        bar = progress_bar(progress, total, unit=" steps", initial=total - planner.steps_left)
        report = stack.enter_context(bar)
        for _ in steps:
            if report:
                report(total - planner.steps_left)
    return collect_results(seed, [request], {run.cell: [run.result] for run in runs if run.result})


def _as_seed(rng: Any) -> int:
    if isinstance(rng, Sequence) or getattr(rng, "ndim", 0) > 0:
        raise TypeError(
            f"rng must be one seed, not {rng!r:.60}: it is no axis, as all cells share the seed. "
            "Make a call for each seed, each with a checkpoint of its own"
        )
    # A spreadsheet keeps 15 digits of a seed.
    return as_seed(None) % 10**15 if rng is None else as_seed(rng)


def _clear_doubts(job: Job, grid: Mapping[Cell, Work], saved: Checkpoint) -> None:
    """A cell's settings may show what its file can't: that its stale results hold after all."""
    cleared = {}
    for cell, history in saved.histories.items():
        reason, *others = {snapshot.stale for snapshot in history} or [""]
        if reason and not others and cell in grid and job.rules_out(grid[cell].settings, reason):
            cleared[cell] = [snapshot._replace(stale="") for snapshot in history]
    saved.save(cleared)
    saved.histories |= cleared


def _saving_regularly(
    steps: Iterator[None], unsaved: dict[CellRun, None], saved: Checkpoint
) -> Iterator[None]:
    started_at = saved_at = time.monotonic()
    for _ in steps:
        # Each cell under way writes a line, so many of them wait longer: up to 1% of the run.
        now, n_under_way = time.monotonic(), sum(not run.result for run in unsaved)
        wait = min(n_under_way * SAVE_SECONDS, (now - started_at) / 100)
        if now - saved_at >= max(SAVE_SECONDS, wait):
            saved_at = now
            _save(unsaved, saved)
        yield


def _save(unsaved: dict[CellRun, None], saved: Checkpoint) -> None:
    saved.save({run.cell: run.unsaved() for run in unsaved})
    for run in unsaved:
        run.mark_saved()
    unsaved.clear()


def _warn_of_restarts(runs: Sequence[CellRun], saved: Checkpoint) -> None:
    """Says why cells that have results in the checkpoint are computed from their start."""
    by_key = {cell.key: history for cell, history in saved.histories.items() if history}
    causes: Counter[str] = Counter()
    for run in runs:
        if run.result or run.joined or run.cell.key not in by_key:
            continue
        own = saved.histories.get(run.cell)
        last = (own or by_key[run.cell.key])[-1]
        if last.stale:
            causes[f"Their results are stale. {last.stale}"] += 1
        elif not own:
            causes["A function of yours has changed under the same key."] += 1
        elif not last.adds_to(run.numerics_version):
            causes["They have another numerics version, and can't be added to."] += 1
    for cause, count in causes.items():
        warnings.warn(
            f"{saved.path} has cells that are computed again from the start ({count:,} of "
            f"{len(runs):,}). {cause}",
            stacklevel=4,
        )
