"""Loading checkpoints, and merging them into a file."""

import contextlib
import io
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence

from itvcore._engine.cell import Cell
from itvcore._engine.job import Job
from itvcore._engine.results import Results, collect_results
from itvcore._engine.snapshot import Snapshot
from itvcore._engine.store.checkpoint import Checkpoint, Encoder
from itvcore._engine.store.lines import LineFile, encode_lines, header
from itvcore._engine.store.lock import as_path, lease, open_locked
from itvcore._engine.store.merging import MergedParts, join_parts
from itvcore._output.files import CHECKPOINT, AnyPath, same_file, write_atomically


def load_results(jobs: Sequence[Job], path: AnyPath | Iterable[AnyPath]) -> tuple[Job, Results]:
    """With the one of `jobs` that wrote them."""
    if isinstance(path, Iterable) and not isinstance(path, str | bytes):
        paths = list(path)
        job = _job_of(jobs, paths)
        return job, _results_of(join_parts(job, paths))
    job = _job_of(jobs, [path])
    saved = Checkpoint.read(job, path)
    if saved.seed is None:
        raise ValueError(f"the checkpoint {saved.path} is empty: start its run first")
    return job, collect_results(saved.seed, saved.requests, saved.histories)


def merge_files(jobs: Sequence[Job], parts: Iterable[AnyPath], out: AnyPath) -> tuple[Job, Results]:
    if isinstance(parts, str | bytes) or not isinstance(parts, Iterable):
        raise TypeError(f"parts must be a list of paths, not {parts!r:.60}")
    if not isinstance(out, str | os.PathLike):
        raise TypeError(f"out must be a path, not {out!r:.60}")
    paths = list(map(as_path, parts))
    if any(same_file(out, path) for path in paths):
        raise ValueError(f"{os.fspath(out)} is one of the parts: merge into another file")
    CHECKPOINT.check(out)
    job = _job_of(jobs, paths)
    # A pipe or a device holds nothing to lose.
    is_stream = os.path.exists(out) and not os.path.isfile(out)
    with contextlib.nullcontext(False) if is_stream else lease(os.fspath(out)) as is_held:
        merged = join_parts(job, paths)
        if os.path.isfile(out):
            with open_locked(os.fspath(out), is_held) as file:
                _check_replaceable(Checkpoint(job, LineFile(file)), merged)
        encoder = Encoder()
        records = [header(job.name, merged.seed), *map(encoder.request, merged.requests)]
        for cell, history in merged.histories.items():
            records += encoder.results(cell, history)
        write_atomically(out, encode_lines(records, 0)[0].decode())
    return job, _results_of(merged)


def _job_of(jobs: Sequence[Job], paths: Iterable[AnyPath]) -> Job:
    """That of the first header. Otherwise any will do to report what is wrong with the files."""
    for path in paths:
        with contextlib.suppress(FileNotFoundError), io.FileIO(as_path(path)) as file:
            for record in LineFile(file).read():
                return next((job for job in jobs if job.name == record.get("job")), jobs[0])
    return jobs[0]


def _results_of(merged: MergedParts) -> Results:
    if merged.warning:
        warnings.warn(merged.warning, stacklevel=4)
    return collect_results(merged.seed, merged.requests, merged.histories)


def _check_replaceable(old: Checkpoint, merged: MergedParts) -> None:
    kept = _most_samples(merged.histories)
    has_more = any(n > kept.get(key, 0) for key, n in _most_samples(old.histories).items())
    if has_more or old.seed not in (None, merged.seed) or any(r.shard for r in old.requests):
        raise ValueError(
            f"{old.path} is a checkpoint with results that the merged one would lack: merge into "
            "another file, or remove it"
        )


def _most_samples(histories: Mapping[Cell, Sequence[Snapshot]]) -> dict[tuple[Cell, int], int]:
    """For each cell and numerics version."""
    return {
        (cell, snapshot.numerics_version): snapshot.n_samples
        for cell, history in histories.items()
        for snapshot in sorted(history, key=lambda snapshot: snapshot.n_samples)
    }
