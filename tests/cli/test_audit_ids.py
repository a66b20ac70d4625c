"""Tables whose rows and columns are in different orders, and tables from every common writer."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

import itvcore as itv
from itvcore._cli import main
from support.audit import validation_set

N_ROWS = 30
SCORES, LABELS, ALLOWED = validation_set(N_ROWS, 3)
NAMES = ["cat", "dog", "emu"]
FRAMES = {
    "scores": pd.DataFrame(SCORES, columns=NAMES),
    "labels": pd.DataFrame({"y": np.array(NAMES)[LABELS]}),
    "allowed": pd.DataFrame(ALLOWED, columns=NAMES),
}
EXPECTED = itv.audit(SCORES, LABELS, ALLOWED, class_names=NAMES).to_dict()
FLAGS = ["--scores", "scores", "--labels", "labels", "--allowed", "allowed"]
ORDER = np.random.default_rng(0).permutation(N_ROWS)
IDS = [[f"img {i}.jpg" for i in ORDER], 1000 + 7 * ORDER, ORDER, np.arange(1, N_ROWS + 1)]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("seed", range(16))
def test_shuffling_named_rows_and_columns_changes_nothing(figures, seed):
    rng = np.random.default_rng(seed)
    for role, frame in FRAMES.items():
        name = str(rng.choice(["image_id", "File", "key"]))
        table = frame.assign(**{name: IDS[seed % 4]})
        if role == "scores":
            table = table[[*NAMES[: seed % 3], name, *NAMES[seed % 3 :]]]
        else:
            table = table.sample(frac=1, random_state=rng).sample(frac=1, axis=1, random_state=rng)
        table = table.reset_index(drop=True) if rng.random() < 0.5 else table
        write = table.to_csv if rng.random() < 0.5 else table.to_parquet
        write(role, index=bool(rng.integers(2)) and seed < 8)
    assert figures(*FLAGS) == EXPECTED


@pytest.mark.parametrize("write", [pd.DataFrame.to_csv, pd.DataFrame.to_parquet])
def test_an_index_of_two_levels(figures, write):
    index = pd.MultiIndex.from_product([range(15), ["a", "b"]])
    for role, frame in FRAMES.items():
        write(frame.set_axis(index).iloc[ORDER if role == "labels" else slice(None)], role)
    assert figures(*FLAGS) == EXPECTED


@pytest.mark.parametrize("write", [pd.DataFrame.to_csv, pd.DataFrame.to_parquet])
def test_a_plain_index_beside_a_shuffled_one_needs_the_flag(figures, refusal, write):
    for role, frame in FRAMES.items():
        write(frame, role)
    write(FRAMES["labels"].iloc[ORDER], "labels")
    assert "--match-rows" in refusal(*FLAGS)
    assert figures(*FLAGS, "--match-rows", "index") == EXPECTED
    write(FRAMES["labels"].set_axis(ORDER), "labels")
    assert figures(*FLAGS, "--match-rows", "position") == EXPECTED
    # A test split keeps the index of the whole data.
    write(FRAMES["labels"].set_axis(3 * ORDER), "labels")
    assert figures(*FLAGS) == EXPECTED


def test_the_index_of_r_only_counts(figures, refusal):
    for role, frame in FRAMES.items():
        frame.set_axis(range(1, N_ROWS + 1)).to_csv(role)
    FRAMES["labels"].set_axis(3 * ORDER).to_csv("labels")
    assert figures(*FLAGS) == EXPECTED
    FRAMES["labels"].set_axis(ORDER + 1).to_csv("labels")
    assert "--match-rows" in refusal(*FLAGS)


def test_other_columns_beside_the_ids_do_no_harm(figures):
    others = {"site": ORDER % 2, "split": "test", "notes": None}
    FRAMES["scores"].assign(id=IDS[0], split="test", notes=None, weight=ORDER / 7).to_csv("scores")
    FRAMES["labels"].assign(id=IDS[0], weight=ORDER / 7, **others).to_csv("labels")
    FRAMES["allowed"].assign(id=IDS[0]).iloc[ORDER].to_csv("allowed")
    assert figures("--scores", "scores:cat,dog,emu", "--labels", "labels:y", *FLAGS[4:]) == EXPECTED
    FRAMES["scores"].assign(id=IDS[0], split="test", notes=None).to_csv("scores")
    assert figures(*FLAGS[:3], "labels:y", *FLAGS[4:]) == EXPECTED


def test_dates_are_the_same_ids_in_csv_and_parquet(figures):
    for role, frame in FRAMES.items():
        frame.assign(day=pd.date_range("2020", periods=N_ROWS)).to_csv(role, index=False)
    pd.read_csv("labels", parse_dates=["day"]).iloc[ORDER].to_parquet("labels", index=False)
    assert figures(*FLAGS) == EXPECTED


def test_scores_without_ids_cannot_follow_two_orders(refusal):
    FRAMES["scores"].to_csv("scores", index=False)
    FRAMES["labels"].assign(id=IDS[0]).to_csv("labels", index=False)
    FRAMES["allowed"].assign(id=IDS[0]).iloc[ORDER].to_csv("allowed", index=False)
    assert "Name the rows of scores" in refusal(*FLAGS)


def test_a_table_without_ids_goes_by_position(figures):
    for role, frame in FRAMES.items():
        frame.to_parquet(role, index=False)
    FRAMES["labels"].set_axis(ORDER).to_parquet("labels")
    assert figures(*FLAGS) == EXPECTED


@pytest.mark.parametrize(
    ("own", "other"),
    [
        ({"id": IDS[0]}, {"id": ["new", *IDS[0][1:]]}),
        ({"id": IDS[0]}, {"file": [x.removesuffix(".jpg") for x in IDS[0]]}),
        ({"id": IDS[1]}, {"id": [None, None, *IDS[1][:1:-1]]}),
        ({"time": ORDER // 2 / 3}, {"time": ORDER[::-1] // 2 / 3}),
        (
            {"id": range(N_ROWS), "half": np.arange(N_ROWS) // 2},
            {"id": np.arange(N_ROWS) ^ 1, "half": np.arange(N_ROWS) // 2},
        ),
        ({"text": ORDER // 2}, {"text": ORDER[::-1] // 2}),
        ({"id": IDS[0], "rank": IDS[1]}, {"id": IDS[0], "rank": IDS[1][::-1]}),
    ],
)
def test_ids_that_do_not_fit_are_refused(figures, refusal, own, other):
    FRAMES["scores"].assign(**own).to_csv("scores", index=False)
    FRAMES["labels"].assign(**other).to_csv("labels", index=False)
    FRAMES["allowed"].to_csv("allowed", index=False)
    flags = ["--scores", "scores:cat,dog,emu", "--labels", "labels:y", *FLAGS[4:]]
    assert "--match-rows" in refusal(*flags)
    assert figures(*flags, "--match-rows", "position") == EXPECTED


def write_somehow(array, names, path, rng):
    def pick(*options):
        return options[rng.integers(len(options))]

    frame = pd.DataFrame(array, columns=names)
    separator, header = pick(",", ";", "\t", "|", " "), pick(True, True, False)
    match pick("pandas", "pandas", "polars", "numpy", "parquet"):
        case "pandas":
            frame.index = pick(frame.index, frame.index * 3 + 5, "r" + frame.index.astype(str))
            options = {"index": pick(True, False), "index_label": pick(None, "id", False)}
            decimal = pick(".", ",") if separator == ";" else "."
            frame.to_csv(path, sep=separator, header=header, decimal=decimal, **options)
        case "polars":
            table = pl.DataFrame(array, schema=names, orient="row")
            table.write_csv(path, separator=separator, include_header=header)
        case "numpy":
            comment = separator.join(names) if names and header else ""
            style = "%s" if array.dtype.kind == "U" else "%.18e"
            np.savetxt(path, array, style, separator, header=comment)
        case "parquet":
            pick(frame.to_parquet, pl.DataFrame(array, schema=names, orient="row").write_parquet)(
                path
            )


def test_every_written_table_is_read_right_or_refused(capsys):
    n_read, n_tables = 0, 80
    for seed in range(n_tables):
        rng = np.random.default_rng(seed)
        n_rows, n_classes = rng.choice([3, 4, 7, 30]), rng.choice([2, 3, 5])
        scores, labels, allowed = validation_set(n_rows, n_classes, seed)
        scores = scores.round().astype(int) if seed % 5 == 0 else scores
        allowed = allowed.astype(int) if seed % 2 else allowed
        names = [None, ["cat", "dog", "emu", "fox", "gnu"][:n_classes]][seed % 3 > 0]
        write_somehow(scores, names, "scores", rng)
        write_somehow(allowed, names, "allowed", rng)
        written = np.array(names)[labels] if seed % 3 == 2 else labels
        write_somehow(written[:, None], names and ["y"], "labels", rng)
        status = main(["audit", *FLAGS, "--json"])
        out, err = capsys.readouterr()
        if status:
            assert (status, out, err.count("\n")) == (2, "", 1), seed
            continue
        n_read += 1
        with pytest.warns() if "inverted" in err else np.errstate():
            expected = itv.audit(scores, labels, allowed).to_dict()
        for name in ("n_rows", "n_classes", "accuracy_after", "log_loss_before", "allowed_mass"):
            assert json.loads(out)[name] == expected[name], seed
    assert n_read > 0.6 * n_tables
