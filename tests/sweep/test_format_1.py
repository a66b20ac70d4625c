"""Every release must open this checkpoint of the first format. Neither fixture may be rewritten.

It holds `GRID` with `stop_after_violations`, then a real model, and its last line is cut short
inside a third sweep. The JSON file has what `estimate` gave for each cell at the time.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import itvcore as itv
from support.sweeps import figures, read_records, write_records

CHECKPOINT = Path(__file__).parents[1] / "fixtures" / "checkpoint-v1.jsonl"
GRID = {
    "loss": ["cross_entropy", "binary:hinge", "zero_one"],
    "n_samples": 5000,
    "stop_after_violations": 10,
}
MODEL = {
    "loss": "margin:logistic",
    "probs": np.array([[0.5, 0.25, 0.25], [0.125, 0.125, 0.75]]),
    "scores": np.array([[2.0, -1.0, 0.5], [0.0, 1.0, 3.0]]),
    "allowed": [False, True, True],
    "fill": -20,
    "n_samples": 100,
}
CUT = {"loss": "pairwise:ramp(0.5)", "n_classes": 4, "n_samples": 100_001}


@pytest.fixture
def expected():
    return json.loads(CHECKPOINT.with_suffix(".json").read_text())


def known_then(estimates, expected):
    """Later releases may add keys."""
    return [{key: e.to_dict()[key] for key in expected[0]} for e in estimates]


def test_it_opens_whole(expected):
    s = itv.load_sweep(CHECKPOINT)
    assert known_then(s, expected) == expected
    assert [record["finished"] for record in s.to_records()] == [True] * 4 + [False]


def without_quantiles(estimates):
    return [e.to_dict() | {"gap_quantiles": None} for e in estimates]


def test_finished_cells_are_kept_and_the_cut_one_is_continued(expected, path, computed):
    shutil.copyfile(CHECKPOINT, path)
    kept = [*itv.sweep(**GRID, checkpoint=path), *itv.sweep(**MODEL, checkpoint=path)]
    assert (known_then(kept, expected), computed) == (expected[:4], [])
    completed = itv.sweep(**CUT, checkpoint=path)
    assert sum(computed) == CUT["n_samples"] - expected[4]["n_samples"]
    assert [completed[0].to_dict()] == without_quantiles([itv.estimate(**CUT, rng=completed.seed)])
    assert figures(itv.load_sweep(path)) == figures([*kept, *completed])


def test_a_cell_on_arrays_under_a_finite_fill_is_stale_until_its_arrays_clear_it(path, computed):
    shutil.copyfile(CHECKPOINT, path)
    assert "whether any of yours were" in itv.load_sweep(path)[3].stale
    assert itv.sweep(**MODEL, checkpoint=path).n_stale == itv.load_sweep(path).n_stale == 0
    before = path.read_bytes()
    itv.sweep(**MODEL, checkpoint=path)
    assert (path.read_bytes(), computed) == (before, [])


def test_such_a_cell_is_computed_again_if_a_score_was_raised(path, computed):
    """The score -1 lies less than 1 above this fill."""
    records = list(map(json.loads, CHECKPOINT.read_bytes().split(b"\n")[:-1]))
    for cell in (cell for record in records for cell in record.get("new_cells", ())):
        cell[5] = cell[5].replace("-20.0", "-1.5")
    write_records(path, records)
    with pytest.warns(UserWarning, match="stale.*raised silently"):
        s = itv.sweep(**MODEL | {"fill": -1.5}, checkpoint=path)
    assert (s.n_stale, computed) == (0, [100])


def test_an_old_cell_says_how_to_get_its_quantiles():
    e = itv.load_sweep(CHECKPOINT)[0]
    assert e.to_dict()["gap_quantiles"] is None
    with pytest.raises(ValueError, match=r"estimate\(\*\*e.settings, n_samples=e.n_samples"):
        e.gap.quantile(0.5)
    again = itv.estimate(**e.settings, n_samples=e.n_samples, rng=e.seed)
    assert (again.gap, again.gap.quantile(0.5) < 0) == (e.gap, True)


def test_it_is_extended_in_place_and_gains_new_kinds_of_cell(path):
    shutil.copyfile(CHECKPOINT, path)
    call = {"loss": "cross_entropy", "n_samples": 9000, "rng": 7}
    s = itv.sweep(**call, judge=[None, "zero_one"], checkpoint=path)
    fresh = (itv.estimate(**call, judge=judge) for judge in (None, "zero_one"))
    assert without_quantiles(s) == without_quantiles(fresh)
    assert path.read_bytes().startswith(CHECKPOINT.read_bytes().rpartition(b"\n")[0])
    assert [r["format_version"] for r in read_records(path) if "format_version" in r] == [1, 3]
    assert set(figures(s)) < set(figures(itv.load_sweep(path)))
