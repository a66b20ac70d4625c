"""`sweep(cells=...)`: a list in place of a grid."""

import pytest

import itvcore as itv
from itvcore._cli import main

CELLS = [
    {"loss": "brier", "n_classes": 3},
    {"loss": "focal(2)", "n_classes": 50, "judge": "top_k_error(5)"},
    {"loss": "brier", "allowed": [True, False, True], "class_weights": [1, 2, 3], "fill": -9},
    {"loss": "brier", "n_classes": 3},
]
SHARED = {"allowed": itv.RandomSubset(2), "n_samples": 1000, "rng": 0}
STUDY = """
allowed = "RandomSubset(2)"
n_samples = 1e3
seed = 0

[[cells]]
loss = "brier"
n_classes = 3

[[cells]]
Loss = "focal(2)"
n_classes = 50
judge = "top_k_error(5)"

[[cells]]
loss = "brier"
allowed = [true, false, true]
class_weights = [1, 2, 3]
fill = -9
"""


def test_each_cell_is_its_estimate_in_the_order_given(tmp_path):
    s = itv.sweep(cells=CELLS, **SHARED, checkpoint=tmp_path / "run")
    assert [e.to_dict() for e in s] == [itv.estimate(**SHARED | own).to_dict() for own in CELLS]
    assert itv.load_sweep(tmp_path / "run").to_records() == s.to_records()
    assert itv.sweep(cells=[e.settings for e in s], n_samples=1000, rng=0).to_dict() == s.to_dict()
    assert itv.sweep("brier", cells=[{"n_classes": 3}], **SHARED)[0].gap == s[0].gap


def test_a_dataset_has_one_dimension():
    pytest.importorskip("xarray")
    s = itv.sweep(cells=CELLS, **SHARED)
    dataset = s.to_xarray()
    assert dict(dataset.sizes) == {"cell": 4}
    assert dataset.coords["n_classes"].values.tolist() == [3, 50, 3, 3]
    assert dataset["gap_mean"].values.tolist() == [e.gap.mean for e in s]


def test_a_study_file_lists_cells_and_has_a_report(tmp_path):
    pytest.importorskip("matplotlib")
    study, run, page = (str(tmp_path / name) for name in ("study.toml", "run.jsonl", "page.html"))
    (tmp_path / "study.toml").write_text(STUDY)
    assert main(["sweep", study, "--checkpoint", run, "--out", page]) == 0
    assert itv.load_sweep(run).to_dict() == itv.sweep(cells=CELLS[:3], **SHARED).to_dict()
    assert main(["sweep", study, "--checkpoint", run + "2", "--judge", "zero_one"]) == 0
    assert {e.settings["judge"] for e in itv.load_sweep(run + "2")} == {"margin:zero_one"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"cells": []}, "empty"),
        ({"cells": CELLS[0]}, "list of dicts"),
        ({"cells": [CELLS[0], {"n_class": 3}]}, "'n_class' in cell 1. Did you mean 'n_classes'"),
        ({"cells": [{"loss": "brier", "n_samples": 5}]}, "All cells share it"),
        ({"cells": [{"n_classes": 3}]}, "cell 0 has no loss"),
        ({"cells": [{"loss": ["brier"]}]}, "loss in cell 0 is a list"),
        ({"cells": CELLS, "n_classes": [3, 4]}, "n_classes beside cells is a list"),
        ({"cells": [CELLS[0], {"loss": "brier", "n_classes": 1}]}, "n_classes.*in cell 1"),
        ({}, "loss must be a name"),
    ],
)
def test_bad_lists_are_refused(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        itv.sweep(**arguments)
