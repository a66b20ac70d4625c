"""Stored cells whose definition has been corrected. The fixtures are never rewritten."""

import csv
import json
import pickle
import shutil
import warnings
from pathlib import Path

import pytest

import itvcore as itv
from itvcore._cli import main
from support.corrected_cells import CALLS, SHARDED
from support.sweeps import figures, read_records, stored_part, write_records

FOLDER = Path(__file__).parents[1] / "fixtures" / "checkpoint-v2-corrected"
STORED = json.loads((FOLDER / "estimates.json").read_text())
STALE = {
    "exact-mask": [True, False, True, False, False, False],
    "judge": [True, False],
    "keeps-label": [True, False],
    "stopped": [True],
    "heavy-tails": [True],
    "small-weights": [True],
    "small-formula": [True, True],
    "raised-scores": [True],
    "custom": [True],
    "rows": [False],
}


def flags(s):
    return [bool(e.stale) for e in s]


@pytest.fixture
def parts(tmp_path):
    return [shutil.copy(FOLDER / f"part{i}.jsonl", tmp_path) for i in range(2)]


@pytest.mark.parametrize("name", CALLS)
def test_they_open_whole_and_stay_marked_when_stored_again(name, path):
    loaded = itv.load_sweep(FOLDER / f"{name}.jsonl")
    assert stored_part([e.to_dict() for e in loaded], STORED[name]) == STORED[name]
    assert (flags(loaded), loaded.n_stale, loaded.partial) == (STALE[name], sum(STALE[name]), False)
    itv.merge([FOLDER / f"{name}.jsonl"], path)
    old_pickle, new_pickle = (FOLDER / f"{name}.pickle").read_bytes(), pickle.dumps(loaded)
    for again in (itv.load_sweep(path), pickle.loads(old_pickle), pickle.loads(new_pickle)):
        assert (again.to_dict(), str(again)) == (loaded.to_dict(), str(loaded))


@pytest.mark.parametrize("name", CALLS)
def test_a_sweep_computes_them_again_and_keeps_the_rest(name, path, computed):
    shutil.copyfile(FOLDER / f"{name}.jsonl", path)
    old = itv.load_sweep(path)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        s = itv.sweep(**CALLS[name], checkpoint=path)
    assert sum(computed) == sum(e.n_samples for e, was in zip(s, old, strict=True) if was.stale)
    assert all(any(e.stale in str(w.message) for w in caught) for e in old if e.stale)
    fresh = itv.sweep(**CALLS[name])
    expected = [new if was.stale else was for was, new in zip(old, fresh, strict=True)]
    assert figures(s) == figures(expected) == figures(itv.load_sweep(path))
    assert path.read_bytes().startswith((FOLDER / f"{name}.jsonl").read_bytes())


def test_the_mark_is_in_every_export(tmp_path, capsys):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    file, stale = FOLDER / "exact-mask.jsonl", STALE["exact-mask"]
    table, page, s = tmp_path / "cells.csv", tmp_path / "page.html", itv.load_sweep(file)
    assert main(["report", str(file), "--json", "--csv", str(table), "--out", str(page)]) == 0
    for rows in (
        json.loads(capsys.readouterr().out)["cells"],
        csv.DictReader(table.read_text().splitlines()),
        s.to_records(),
    ):
        assert [bool(row["stale"]) for row in rows] == stale
    assert (s.to_pandas()["stale"].fillna("") != "").tolist() == stale
    assert (s.to_xarray()["stale"] != "").values.ravel().tolist() == stale
    lines = [line for line in str(s).splitlines() if line[:1].isdigit()]
    assert [line.endswith("stale") for line in lines[:6]] == stale
    assert "2 stale" in repr(s)
    assert page.read_text("utf-8").count(">stale</td>") == 2
    for figure in (s.plot(), s.plot("fill", "loss")):
        crosses = [line for ax in figure.axes for line in ax.lines if line.get_marker() == "x"]
        assert sum(len(line.get_xdata()) for line in crosses) == 2
        assert "Stale" in figure.get_suptitle()
    assert not s.plot(loss="cross_entropy").get_suptitle()
    pyplot.close("all")


@pytest.mark.parametrize("first", [0, 1])
def test_stale_and_fresh_shards_are_never_added(parts, path, first, computed):
    old = itv.merge(parts, path)
    assert stored_part([e.to_dict() for e in old], STORED["parts"]) == STORED["parts"]
    assert (flags(old), old.partial) == ([True, False], False)

    with pytest.warns(UserWarning, match="stale"):
        itv.sweep(**SHARDED, shard=(first, 2), checkpoint=parts[first])
    with pytest.warns(UserWarning, match=f"unfinished shards: {1 - first}"):
        mixed = itv.merge(parts, path)
    assert (mixed.partial, figures(mixed[1:])) == (True, figures(old[1:]))
    start = itv.estimate("brier", n_classes=3, n_samples=mixed[0].n_samples, rng=7)
    assert figures(mixed[:1]) == figures([old[0] if mixed[0].stale else start])

    with pytest.warns(UserWarning, match="stale"):
        itv.sweep(**SHARDED, shard=(1 - first, 2), checkpoint=parts[1 - first])
    assert sum(computed) == SHARDED["n_samples"]
    expected = figures([itv.sweep(**SHARDED)[0], old[1]])
    assert figures(itv.merge(parts, path)) == expected == figures(itv.load_sweep(path))


def test_a_merge_does_not_replace_stale_results_that_its_parts_lack(parts, path, tmp_path):
    itv.merge(parts, path)
    itv.sweep(**SHARDED, checkpoint=tmp_path / "fresh")
    with pytest.raises(ValueError, match="would lack"):
        itv.merge([tmp_path / "fresh"], path)


def test_a_stored_shard_joins_a_new_one_where_its_bits_are_the_same(parts, tmp_path, computed):
    with pytest.warns(UserWarning, match="stale"):
        itv.sweep(**SHARDED, shard=(0, 2), checkpoint=parts[0])
    itv.sweep(**SHARDED, shard=(1, 2), checkpoint=tmp_path / "new1")
    assert sum(computed) < 2 * SHARDED["n_samples"]
    assert figures(itv.load_sweep([parts[0], tmp_path / "new1"])) == figures(itv.sweep(**SHARDED))


def test_merged_stored_shards_are_extended(parts, path, computed):
    itv.merge(parts, path)
    call = {**SHARDED, "loss": "zero_one", "n_samples": 40_000}
    extended = itv.sweep(**call, checkpoint=path)
    assert sum(computed) < 30_000
    assert figures(extended) == figures([itv.estimate(**call)]) == figures(itv.load_sweep(path))[1:]


@pytest.mark.parametrize(
    ("position", "text", "change"),
    [
        (2, "Dirichlet(0.3)", {"probs": "Dirichlet(0.3)"}),
        (2, "Zipf(1.0)", {"probs": "Zipf(1.0)"}),
        (6, "[1.0, 1.0, 1000.0]", {"class_weights": [1, 1, 1000]}),
    ],
)
def test_a_stored_cell_with_other_bits_or_bins_starts_over(path, position, text, change):
    records = read_records(FOLDER / "part0.jsonl")
    records[1]["new_cells"][1][position] = text
    write_records(path, records)
    call = {**SHARDED, "loss": "zero_one", "n_samples": 60_000, **change}
    with pytest.warns(UserWarning, match="another numerics version"):
        s = itv.sweep(**call, shard=(0, 2), checkpoint=path)
    assert figures(s) == figures(itv.sweep(**call, shard=(0, 2)))


def test_stored_cross_entropy_starts_over_under_a_finite_fill(path):
    records = read_records(FOLDER / "part0.jsonl")
    cell = records[1]["new_cells"][1]
    cell[0], cell[5] = "cross_entropy", "-1000.0"
    write_records(path, records)
    call = {**SHARDED, "loss": "cross_entropy", "fill": -1000, "n_samples": 60_000, "shard": (0, 2)}
    with pytest.warns(UserWarning, match="another numerics version"):
        s = itv.sweep(**call, checkpoint=path)
    assert figures(s) == figures(itv.sweep(**call))


def test_pieces_that_do_not_join_name_the_shard_that_mends_it(path, tmp_path):
    records = read_records(FOLDER / "part0.jsonl")
    for cell in records[1]["new_cells"]:
        cell[0], cell[2] = cell[0].replace("brier", "cross_entropy"), "Dirichlet(0.3)"
    write_records(path, records)
    call = {**SHARDED, "loss": ["cross_entropy", "zero_one"], "probs": "Dirichlet(0.3)"}
    itv.sweep(**call, shard=(1, 2), checkpoint=tmp_path / "new")
    with pytest.raises(ValueError, match=r"run the shards of \S*run.jsonl again"):
        itv.load_sweep([path, tmp_path / "new"])
    with pytest.warns(UserWarning, match="another numerics version"):
        itv.sweep(**call, shard=(0, 2), checkpoint=path)
    assert figures(itv.load_sweep([path, tmp_path / "new"])) == figures(itv.sweep(**call))


def test_the_fill_does_not_change_the_split_that_stored_shards_have():
    def split(fill):
        losses = ["cross_entropy", "one_vs_rest:hinge"]
        s = itv.sweep(losses, n_classes=[3, 40], n_samples=9000, fill=fill, rng=0, shard=(1, 7))
        return [(e.settings["loss"], e.settings["n_classes"], e.n_samples) for e in s]

    assert split(-50) == split(float("-inf"))
