"""Every release must open these files of format 3. None of them may be rewritten.

`whole` has the two `CALLS`. `part0` and `part1` are the shards of `SPLIT`, and `merged` is
the first of them merged alone. `stale` is checkpoint-v2-corrected/judge.jsonl, merged. The JSON
file has what `shown` gave for each at the time.
"""

import json
import pickle
import shutil
from pathlib import Path

import pytest

import itvcore as itv

FOLDER = Path(__file__).parents[1] / "fixtures" / "checkpoint-v3"


def log_loss(scores):
    return -itv.log_softmax(scores)


CALLS = [
    {"loss": "focal(2)", "n_classes": 3, "n_samples": 1e5, "stop_after_violations": 5, "rng": 7},
    {
        "loss": [itv.CustomLoss(log_loss, key="1"), "zero_one"],
        "allowed": itv.Rows([[1, 1, 0], [0, 1, 1]]),
        "class_weights": [1, 2, 4],
        "judge": "zero_one",
        "n_samples": 40,
        "rng": 7,
    },
]
SPLIT = {"loss": "zero_one", "n_samples": 3000, "rng": 7}
NAMES = ["whole", "part0", "part1", "merged", "stale"]
COLUMNS = [
    *("loss", "loss_given", "allowed", "class_weights", "judge", "stale", "partial", "finished"),
    *("shard", "missing_shards", "stopped_early", "n_samples", "n_violations", "gap_mean"),
    *("gap_q99", "max_gap", "worst_index", "judged_constrained_mean"),
]


def shown(s):
    return [[record.get(column) for column in COLUMNS] for record in s.to_records()]


@pytest.fixture(scope="module")
def expected():
    return json.loads((FOLDER / "shown.json").read_text())


@pytest.mark.parametrize("name", NAMES)
def test_it_opens_whole(expected, name):
    assert shown(itv.load_sweep(FOLDER / f"{name}.jsonl")) == expected[name]


def test_the_shards_join_and_the_pickle_opens(expected):
    assert shown(itv.load_sweep(FOLDER.glob("part*"))) == expected["parts"]
    assert shown(pickle.loads((FOLDER / "whole.pickle").read_bytes())) == expected["whole"]


def test_the_same_calls_find_their_cells(expected, path, computed):
    shutil.copyfile(FOLDER / "whole.jsonl", path)
    for call in CALLS:
        itv.sweep(**call, checkpoint=path)
    assert (shown(itv.load_sweep(path)), computed) == (expected["whole"], [])
