import csv
import errno
import json
import os
import pickle
import shutil

import numpy as np
import pytest

import itvcore as itv
from itvcore._cli import main
from support.sweeps import figures, read_records, write_records

STUDY = {
    "loss": ["zero_one", "pairwise:hinge"],
    "n_classes": [3, 40],
    "judge": "cross_entropy",
    "n_samples": 30_001,
    "rng": 3,
}


def run_shards(folder, count, **changes):
    paths = [folder / f"part{i}.jsonl" for i in range(count)]
    for i, part in enumerate(paths):
        s = itv.sweep(**STUDY | changes, shard=(i, count), checkpoint=part)
        assert itv.load_sweep(part).to_records() == s.to_records()
    return paths


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    return run_shards(tmp_path_factory.mktemp("parts"), 5)


@pytest.fixture(scope="module")
def whole():
    return itv.sweep(**STUDY)


def test_a_merge_is_the_unsplit_sweep_in_any_order_and_extends(parts, whole, path, computed):
    before = [part.read_bytes() for part in parts]
    for given in (parts, [*parts[::-1], parts[2]]):
        for s in (itv.merge(given, path), itv.load_sweep(path), itv.load_sweep(given)):
            assert (s.to_dict(), s.to_records()) == (whole.to_dict(), whole.to_records())
    assert [part.read_bytes() for part in parts] == before
    computed.clear()
    call = {**STUDY, "n_classes": 40, "n_samples": 31_000}
    extended = itv.sweep(**call, checkpoint=path)
    assert sum(computed) == 2 * (31_000 - 30_001 // 512 * 512)
    assert figures(extended) == figures(itv.sweep(**call))


def test_the_shares_are_balanced(parts):
    for loss_cost in (lambda k: k, lambda k: k * k):
        loads = [
            sum(e.n_samples * loss_cost(e.settings["n_classes"]) for e in itv.load_sweep(part))
            for part in parts
        ]
        assert max(loads) < 1.2 * min(loads)
    assert "shard 1/5 alone" in str(itv.load_sweep(parts[1]))


@pytest.mark.parametrize(
    "changes",
    [
        {"n_samples": 5},
        {"stop_after_violations": 900},
        {"target_stderr": 0.002, "loss": "zero_one"},
    ],
)
def test_empty_shares_and_early_stops(tmp_path, changes):
    merged = itv.load_sweep(run_shards(tmp_path, 6, **changes))
    assert merged.to_dict() == itv.sweep(**STUDY | changes).to_dict()


def test_shards_run_again_with_more_samples_merge(tmp_path):
    run_shards(tmp_path, 3, n_classes=10)
    longer = {"n_classes": 10, "n_samples": 50_000}
    merged = itv.load_sweep(run_shards(tmp_path, 3, **longer))
    assert figures(merged) == figures(itv.sweep(**STUDY | longer))


def test_missing_shards_are_named_and_the_rest_is_right(parts, whole, path, tmp_path):
    (empty := tmp_path / "empty").touch()
    with pytest.warns(UserWarning, match="shards: 2, 4"):
        s = itv.merge([parts[0], parts[1], parts[3], empty], path)
    assert (s.missing_shards, s.n_unfinished, "shards: 2, 4" in str(s)) == ([2, 4], 4, True)
    assert itv.load_sweep(path).to_dict() == s.to_dict()
    with pytest.warns(UserWarning, match="shards: 2, 4"):
        assert itv.merge([path], tmp_path / "again").to_dict() == s.to_dict()
    assert figures(s) == figures(
        itv.estimate(**e.settings, n_samples=e.n_samples, rng=3) for e in s
    )
    assert len(s) > 0
    assert itv.sweep(**STUDY, checkpoint=path).to_dict() == whole.to_dict()
    assert itv.load_sweep(path).to_dict() == whole.to_dict()


@pytest.mark.parametrize("n_samples", [100, 30_001], ids=["whole cells", "pieces"])
def test_one_shard_is_partial_in_every_export(tmp_path, capsys, n_samples):
    part = run_shards(tmp_path, 3, n_samples=n_samples, n_classes=[3, 4, 5])[1]
    s, page = itv.load_sweep(part), tmp_path / "page.html"
    assert main(["report", str(part), "--json", "--csv", str(tmp_path / "cells.csv")]) == 0
    shown = json.loads(capsys.readouterr().out)
    assert (shown["partial"], shown["shard"], shown["missing_shards"]) == (True, [1, 3], [0, 2])
    assert shown["finished"] == [e.n_samples == n_samples for e in s]
    assert shown["n_unfinished"] == 6 - sum(shown["finished"]) > 0
    rows = list(csv.DictReader((tmp_path / "cells.csv").read_text().splitlines()))
    found = {(row["partial"], row["shard"], row["missing_shards"]) for row in rows}
    assert found == {("True", "1 of 3", "0, 2")}
    assert s.to_pandas()["partial"].all()
    assert s.to_xarray()["partial"].item() is True
    assert pickle.loads(pickle.dumps(s)).to_dict() == shown
    assert (
        "Partial"
        in s.plot(ax=pytest.importorskip("matplotlib.figure").Figure().subplots())
        .axes[0]
        .get_title()
    )
    if n_samples == 100:
        assert main(["report", str(part), "--out", str(page)]) == 0
        assert "Partial: these figures are of shard 1/3" in page.read_text("utf-8")


def test_a_part_that_does_not_exist_is_a_missing_shard(parts, whole, path, tmp_path):
    absent = tmp_path / "never-started"
    for join in (lambda given: itv.merge(given, path), itv.load_sweep):
        with pytest.raises(FileNotFoundError, match=r"nothing to merge.*never-started"):
            join([absent])
        with pytest.warns(UserWarning, match=r"shards: 4\..*never-started"):
            s = join([*parts[:4], absent])
        assert (s.missing_shards, len(s) > 0) == ([4], True)
        assert figures(s) == figures(
            itv.estimate(**e.settings, n_samples=e.n_samples, rng=3) for e in s
        )
        with pytest.warns(UserWarning, match="^Parts that don't exist"):
            assert join([*parts, absent]).to_dict() == whole.to_dict()


@pytest.mark.parametrize("n_shards", [None, 2])
def test_earlier_grids_and_longer_runs_are_kept(tmp_path, path, n_shards, computed):
    calls = [("zero_one", 30_001), ("brier", 40_001), ("brier", 20_001)]
    shards = [(i, n_shards) for i in range(n_shards)] if n_shards else [None]
    paths = [tmp_path / f"part{i}" for i in range(len(shards))]
    for shard, part in zip(shards, paths, strict=True):
        for loss, n_samples in calls:
            itv.sweep(loss, n_samples=n_samples, rng=3, shard=shard, checkpoint=part)
        assert {e.settings["loss"] for e in itv.load_sweep(part)} == {"margin:zero_one", "brier"}
    expected = figures(itv.estimate(loss, n_samples=n, rng=3) for loss, n in calls)
    for s in (itv.load_sweep(paths), itv.merge(paths, path), itv.load_sweep(path)):
        assert (figures(s), s.n_unfinished) == ([expected[1], expected[0]], 0)
    computed.clear()
    found = (itv.sweep(loss, n_samples=n, checkpoint=path)[0] for loss, n in calls)
    assert (figures(found), computed) == (expected, [])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rng": 4}, "different seeds, 3 and 4"),
        ({"n_classes": 3}, "different grids"),
        ({"n_samples": 99}, "n_samples 30001 and 99"),
        ({"shard": (0, 50)}, "number of shards"),
    ],
)
def test_parts_of_another_sweep_are_refused(parts, path, tmp_path, changes, message):
    itv.sweep(**{**STUDY, "shard": (0, 5), **changes}, checkpoint=tmp_path / "other")
    with pytest.raises(ValueError, match=message):
        itv.merge([*parts, tmp_path / "other"], path)
    assert not path.exists()


def test_parts_of_two_numerics_versions_are_not_joined(parts, path):
    records = read_records(parts[1])
    for record in records[2:]:
        record["numerics_version"] += 1
    write_records(path, records)
    with pytest.raises(ValueError, match="different versions"):
        itv.load_sweep([parts[0], path, *parts[2:]])


def test_a_merge_destroys_nothing(parts, path, tmp_path, monkeypatch):
    def assert_refused(given, error, message):
        before = path.read_bytes()
        with pytest.raises(error, match=message):
            itv.merge(given, path)
        assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])

    def full_disk(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    shutil.copyfile(parts[0], path)
    assert_refused([path, *parts], ValueError, "is one of the parts")
    assert_refused(parts[1:], ValueError, "would lack")
    path.unlink()
    itv.sweep("margin:hinge", n_samples=1, rng=3, checkpoint=path)
    assert_refused(parts, ValueError, "would lack")
    path.write_bytes(path.read_bytes().replace(b"hinge", b"hange"))
    assert_refused(parts, ValueError, "is damaged")
    path.write_text("an old table")
    assert_refused(parts, ValueError, "not an itvcore checkpoint")
    path.write_text("")
    itv.merge(parts, path)
    assert_refused([*parts[1:], tmp_path / "absent"], ValueError, "would lack")
    with pytest.raises(ValueError, match="is one of the parts"):
        itv.merge([*parts, tmp_path / "absent"], tmp_path / "absent")
    monkeypatch.setattr(os, "fsync", full_disk)
    assert_refused(parts, OSError, "No space")


def test_bad_shards(parts, path):
    for shard, message in (((5, 5), "from 0 to 4"), ((0, 0), "number of shards"), (3, "a pair")):
        with pytest.raises((ValueError, TypeError), match=message):
            itv.sweep(**STUDY, shard=shard, checkpoint=path)
    with pytest.raises(ValueError, match="needs a seed"):
        itv.sweep("zero_one", shard=(0, 2), checkpoint=path)
    assert not path.exists()
    for shard in ((1, 5), None):
        with pytest.raises(ValueError, match="holds shard 0/5"):
            itv.sweep(**STUDY, shard=shard, checkpoint=parts[0])


def test_a_formula_survives_the_study_file_the_checkpoint_and_the_csv(tmp_path, path, capsys):
    formula = "softmax:-(1 - q)**2 * log(q)" + " + 0 * q" * 60
    (study := tmp_path / "study.toml").write_text(f'loss = "{formula}"\nn_samples = 9\nseed = 0')
    flags = ["--judge", "misclassification", "--checkpoint", str(path), "--csv"]
    assert main(["sweep", str(study), *flags]) == 0
    assert capsys.readouterr().out.splitlines()[1].startswith(f"{formula},10,")
    expected = itv.estimate(formula, judge="misclassification", n_samples=9, rng=0)
    assert figures(itv.load_sweep(path)) == figures([expected])


def test_the_commands_with_arrays_in_files(tmp_path, capsys):
    probs, masks = np.array([0.5, 0.3, 0.2]), np.array([[1, 1, 0], [0, 1, 1]], bool)
    for name, array in {"True.npy": probs, "b (1).npy": probs[::-1], "m.npy": masks}.items():
        np.save(tmp_path / name, array)
    (study := tmp_path / "study.toml").write_text(
        """loss = "zero_one"
        probs = ["True.npy", "b (1).npy"]
        allowed = ["Rows(m.npy)", "RandomMask(p_allow='True.npy')"]
        class_weights = "True.npy"
        judge = ["none", "cross_entropy"]
        n_samples = 9000
        seed = 1"""
    )
    paths = [str(tmp_path / f"part{i}") for i in range(2)]
    for i, part in enumerate(paths):
        assert main(["sweep", str(study), "--shard", f"{i}/2", "--checkpoint", part]) == 0
    out = str(tmp_path / "run")
    assert main(["merge", paths[0], "--out", out]) == 1
    assert "note: Missing or unfinished shards: 1." in capsys.readouterr().err
    assert main(["merge", *paths, "--out", out]) == 0
    call = {"class_weights": probs, "n_samples": 9000, "rng": 1}
    expected = [
        itv.estimate("zero_one", probs=p, allowed=allowed, judge=judge, **call)
        for p in (probs, probs[::-1])
        for allowed in (itv.Rows(masks), itv.RandomMask(probs))
        for judge in (None, "cross_entropy")
    ]
    assert figures(itv.load_sweep(out)) == figures(expected)
    whole = (tmp_path / "m.npy").read_bytes()
    for damaged in (whole[:-1], whole[:30], b"", b"1,0,1"):
        (tmp_path / "m.npy").write_bytes(damaged)
        assert main(["sweep", str(study)]) == 2
        assert "m.npy, which isn't a complete array" in capsys.readouterr().err
