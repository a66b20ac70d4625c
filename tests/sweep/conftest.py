import pytest

from itvcore._engine.run import execution, grid
from itvcore._sweep import job


@pytest.fixture
def short_batches(monkeypatch):
    """Cuts and saves after milliseconds, as a long sweep does after seconds."""
    monkeypatch.setattr(execution, "BATCH_SECONDS", 0.002)
    monkeypatch.setattr(execution, "_TASKS_PER_SECOND", 1000)
    monkeypatch.setattr(grid, "SAVE_SECONDS", 0.0)


@pytest.fixture
def computed(monkeypatch):
    """The length of every range of instances that this process computes for a sweep."""
    lengths = []
    summarise = job.summarise

    def counting(spans, **options):
        lengths.extend(span.stop - span.start for span in spans for _ in span.cells)
        return summarise(spans, **options)

    monkeypatch.setattr(job, "summarise", counting)
    return lengths


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.jsonl"
