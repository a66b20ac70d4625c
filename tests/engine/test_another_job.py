"""The engine with a job that is no Monte Carlo: it adds up powers of the samples' numbers."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest

import itvcore as itv
from itvcore._engine.cell import Cell, Setting
from itvcore._engine.goal import Goal
from itvcore._engine.job import Job, Work
from itvcore._engine.request import Request
from itvcore._engine.results import Results
from itvcore._engine.run.grid import run_grid
from itvcore._engine.store.loading import load_results, merge_files


@dataclass(frozen=True)
class Total:
    n_samples: int
    value: int

    def __add__(self, other):
        return Total(self.n_samples + other.n_samples, self.value + other.value)

    def to_state(self):
        return vars(self)


@dataclass(frozen=True)
class Series:
    power: int
    factors: list
    numerics_version: int = 1


class Powers:
    def __init__(self):
        self.n_computed = 0
        self.job = Job("powers", self.compute, Goal, lambda state: Total(**state))

    def compute(self, spans, n_threads):
        return [[self._total(series, span) for series in span.cells] for span in spans]

    def _total(self, series, span):
        numbers = range(span.start, span.stop)
        self.n_computed += len(numbers)
        return Total(
            len(numbers), series.factors[span.seed] * sum(i**series.power for i in numbers)
        )


def run(powers, n_samples, **options):
    grid = {
        Cell({"series": Setting("power", {"exponent": power}, f"i^{power}")}): Work(
            Series(power, [1, 5]), 10, 10**6, draws="all", arrays={"factors": "one and five"}
        )
        for power in (1, 3)
    }
    return run_grid(powers.job, Request(list(grid), Goal(n_samples)), grid, rng=1, **options)


def values(results):
    return [result.snapshot.summary.value for result in results.cells]


def closed_forms(n):
    return [5 * n * (n - 1) // 2, 5 * (n * (n - 1) // 2) ** 2]


def test_it_resumes_extends_and_runs_on_an_executor(tmp_path):
    powers, path = Powers(), tmp_path / "run"
    with ThreadPoolExecutor(1) as pool:
        assert values(run(powers, 995, checkpoint=path, executor=pool)) == closed_forms(995)
    assert values(run(powers, 2000, checkpoint=path)) == closed_forms(2000)
    assert powers.n_computed == 2 * (2000 + 5)
    _, loaded = load_results([powers.job], path)
    assert (values(loaded), loaded.is_partial) == (closed_forms(2000), False)
    assert Results.from_state(loaded.to_state(), powers.job) == loaded


def test_its_shards_merge(tmp_path):
    powers, parts = Powers(), [tmp_path / f"part{i}" for i in range(3)]
    for i, part in enumerate(parts):
        assert run(powers, 995, checkpoint=part, shard=(i, 3)).is_partial
    with pytest.warns(UserWarning, match="shards: 1"):
        assert merge_files([powers.job], parts[::2], tmp_path / "run")[1].missing_shards == (1,)
    assert values(merge_files([powers.job], parts, tmp_path / "run")[1]) == closed_forms(995)
    assert powers.n_computed == 2 * 995


def test_its_checkpoint_is_not_taken_for_a_sweeps(tmp_path):
    run(Powers(), 10, checkpoint=(path := tmp_path / "run"))
    before = path.read_bytes()
    for call in (itv.load_sweep, lambda path: itv.sweep("zero_one", checkpoint=path)):
        with pytest.raises(ValueError, match="checkpoint of 'powers', not of 'sweep'"):
            call(path)
    assert path.read_bytes() == before
