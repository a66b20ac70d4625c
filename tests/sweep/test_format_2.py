"""Every release must open these files of the second format. None of them may be rewritten.

The first has `WHOLE` with its last line cut short, and the others the two shards of `SPLIT`. The
JSON file has what `estimate` gave for each cell at the time, without the bins' edges.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import itvcore as itv
from itvcore._stored.checkpoints import upgrade_cell
from support.sweeps import figures, read_records, stored_part

FOLDER = Path(__file__).parents[1] / "fixtures" / "checkpoint-v2"
FIELDS = ("loss", "n_classes", "probs", "scores", "allowed", "fill", "class_weights", "judge")
PARTS = [FOLDER / f"part{i}.jsonl" for i in range(2)]
WHOLE = {
    "loss": [itv.CustomLoss(np.square, "cross_entropy", key="1"), "cross_entropy"],
    "allowed": itv.Rows([[1, 1, 0], [0, 1, 1]]),
    "class_weights": [1, 2, 4],
    "judge": "zero_one",
    "n_samples": 20,
    "target_stderr": 1e-3,
    "rng": 7,
}
SPLIT = {"loss": "zero_one", "judge": "margin:zero_one", "n_samples": 3000, "rng": 7}


@pytest.fixture
def expected():
    return json.loads((FOLDER / "estimates.json").read_text())


def test_they_open_whole(expected):
    whole, split = itv.load_sweep(FOLDER / "whole.jsonl"), itv.load_sweep(PARTS)
    assert (whole.n_unfinished, split.n_unfinished) == (1, 0)
    for e, stored in ((whole[0], expected[0]), (split[0], expected[1])):
        assert stored_part(e.to_dict(), stored) == stored


def test_it_resumes_and_a_custom_loss_without_a_fingerprint_is_computed_again(path):
    shutil.copyfile(FOLDER / "whole.jsonl", path)
    with pytest.warns(UserWarning, match=r"from the start \(1 of 2\)"):
        s = itv.sweep(**WHOLE, checkpoint=path)
    assert figures(s) == figures(itv.sweep(**WHOLE)) == figures(itv.load_sweep(path))


def test_every_kind_of_setting_is_found_again(path):
    """Format 2 had a cell's text alone, from which the upgrade must arrive at the same cell."""
    losses = ["one_hot:ramp", "label_smoothing", "generalized_cross_entropy", "entmax", "sparsemax"]
    others = {"n_samples": 1, "rng": 7, "checkpoint": path}
    for call in (
        {"loss": [*losses, "margin:ramp(1e-05)", "focal(0.5)", "softmax:-(1 - q)*log(q)"]},
        {
            "loss": "zero_one",
            "probs": ["Dirichlet([1, 2, 3])", "Zipf(1)", "Zipf(2, 3)", np.array([0.5, 0.5, 0])],
            "scores": ["NoisyLogProbs(0, -2)", "NoisyOptimum(1e20)"],
            "allowed": ["KeepsLabel(1)", "RandomSubset(2)", "ForbidTop", "WorstMask", [1, 0, 1]],
        },
        {"loss": "brier", "probs": "NoisySoftmax(1)", "scores": np.eye(3), "judge": "poly1"},
        {"loss": "brier", "allowed": WHOLE["allowed"], "class_weights": [1, 2, 4], "fill": -9},
    ):
        path.unlink(missing_ok=True)
        records = itv.sweep(**call, **others).to_records()
        cells = [[r.get(name) for name in FIELDS] for r in records]
        new_cells = read_records(path)[1]["new_cells"]
        assert [upgrade_cell(cell).record for cell in cells] == new_cells
