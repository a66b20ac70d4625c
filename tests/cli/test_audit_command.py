"""`itvcore audit`, its files, its report and the plots."""

import io
import json
import pickle
import subprocess
import sys
import tracemalloc
import warnings
import zipfile

import matplotlib
import ml_dtypes
import numpy as np
import pytest

import itvcore as itv
from itvcore._cli import main
from support.audit import true_probs, validation_set

SCORES, LABELS, ALLOWED = validation_set(120, 4)
ARRAYS = {"scores": SCORES, "labels": LABELS, "allowed": ALLOWED}


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(save, *arrays, **named):
    file = io.BytesIO()
    save(file, *arrays, **named)
    return file.getvalue()


def test_the_command_prints_the_summary_and_warns_on_standard_error(tmp_path):
    np.savez("p.npz", **ARRAYS | {"allowed": ~ALLOWED})
    with warnings.catch_warnings(action="ignore"):
        expected = itv.audit(SCORES, LABELS, ~ALLOWED, rng=3)
    command = [sys.executable, "-m", "itvcore", "audit", str(tmp_path / "p.npz"), "--seed", "3"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout == f"{expected}\n"
    assert done.stderr == f"itvcore: warning: {expected.warnings[0]}\n"


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize(
    "arrays",
    [
        ARRAYS,
        {"Scores": SCORES, "LABELS": LABELS, "allowed ": ALLOWED},
        ARRAYS | {"Scores": -SCORES},
        ARRAYS | {"labels": LABELS.astype(float)[:, None], "allowed": ALLOWED.astype(np.float32)},
        ARRAYS | {"scores": np.asfortranarray(SCORES), "labels": LABELS.astype(">i2")},
        {"notes": np.array([{"epoch": 3}]), "größe": np.arange(3)} | ARRAYS,
    ],
    ids=["plain", "key_case", "exact_key_wins", "floats", "layouts", "other_arrays"],
)
def test_files_as_people_save_them(figures, save, arrays):
    save("p.npz", **arrays)
    assert figures("p.npz") == itv.audit(SCORES, LABELS, ALLOWED).to_dict()


def test_probs_make_labels_optional(figures):
    probs = true_probs(SCORES)
    np.savez("p.npz", scores=SCORES, allowed=ALLOWED, probs=probs)
    assert figures("p.npz") == itv.audit(SCORES, None, ALLOWED, probs=probs).to_dict()


def peak_memory(run, *arguments):
    tracemalloc.start()
    try:
        return run(*arguments), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_uncompressed_arrays_stay_on_the_disk(figures):
    scores = np.zeros((1000, 4000))
    np.savez("p.npz", scores=scores, labels=np.arange(1000), allowed=np.ones(4000, bool))
    result, peak = peak_memory(figures, "p.npz")
    assert result["n_rows"] == 1000
    assert peak < scores.nbytes / 2


def test_a_large_array_of_the_wrong_shape_is_not_unpacked(refusal):
    scores = np.zeros((3_000_000, 4), np.int8)
    np.savez_compressed("p.npz", **ARRAYS | {"scores": scores})
    message, peak = peak_memory(refusal, "p.npz")
    assert "scores (3000000, 4)" in message
    assert peak < scores.nbytes / 2


def huge_header():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in ARRAYS:
            with archive.open(f"{name}.npy", "w") as member:
                header = {"descr": "<f8", "fortran_order": False, "shape": (10**12, 10)}
                np.lib.format.write_array_header_1_0(member, header)
    return file.getvalue()


BAD_FILES = {
    "no array 'allowed'": saved(np.savez, scores=SCORES, labels=LABELS, mask=ALLOWED),
    "no array 'scores'. Choose from arr_0, arr_1": saved(np.savez, SCORES, LABELS),
    "has 2 arrays like 'scores'": saved(np.savez, Scores=SCORES, SCORES=SCORES),
    "Python objects in 'labels'": saved(np.savez, **ARRAYS | {"labels": LABELS.astype(object)}),
    "leave out an array that is None": saved(np.savez, **ARRAYS, probs=None),
    "pass class_names": saved(np.savez, **ARRAYS | {"labels": np.array([*"abcd"])[LABELS]}),
    "bfloat16 in 'scores'": saved(
        np.savez, **ARRAYS | {"scores": SCORES.astype(ml_dtypes.bfloat16)}
    ),
    "Pass an array or a table with --scores": saved(np.save, SCORES),
    "is not an .npz file": pickle.dumps(ARRAYS),
    "p.npz is not": b"",
    "is damaged": saved(np.savez, **ARRAYS)[:-100],
    "wrong size for its shape": huge_header(),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_gets_one_line_with_the_cause(refusal, tmp_path, cause):
    (tmp_path / "p.npz").write_bytes(BAD_FILES[cause])
    assert cause in refusal("p.npz")


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_changed_byte_is_refused_or_harmless(tmp_path, capsys, save):
    arrays = {name: array[:3] for name, array in ARRAYS.items()}
    intact, expected = saved(save, **arrays), itv.audit(**arrays).to_dict()
    statuses = []
    for position in range(0, len(intact), 7):
        damaged = bytearray(intact)
        damaged[position] ^= 0x0C
        (tmp_path / f"{position}.npz").write_bytes(damaged)
        statuses.append(main(["audit", f"{position}.npz", "--json"]))
        out, err = capsys.readouterr()
        assert f"error: {position}.npz" in err if statuses[-1] else json.loads(out) == expected
    assert statuses.count(2) > len(statuses) / 2


def test_damage_deep_inside_a_mapped_array_is_found(refusal, tmp_path):
    damaged = bytearray(saved(np.savez, **dict(zip(ARRAYS, validation_set(9000, 4), strict=True))))
    damaged[200_000] ^= 1
    (tmp_path / "p.npz").write_bytes(damaged)
    assert "damaged (Bad CRC-32" in refusal("p.npz")


def test_bad_paths(refusal):
    np.savez("p.npz", **ARRAYS)
    assert "absent.npz" in refusal("absent.npz")
    assert "would overwrite" in refusal("p.npz", "--out", "./p.npz")
    assert "nowhere" in refusal("p.npz", "--out", "nowhere/report.html")


def test_several_files_are_compared(figures, refusal):
    np.savez("a.npz", **ARRAYS)
    np.savez("b.npz", scores=SCORES.round(), labels=LABELS[:, None], allowed=ALLOWED)
    np.savez("c.npz", **ARRAYS | {"labels": LABELS[::-1]})
    expected = itv.compare({"a.npz": SCORES, "b.npz": SCORES.round()}, LABELS, ALLOWED)
    assert figures("a.npz", "b.npz") == expected.to_dict()
    assert "a.npz and c.npz differ in 'labels'" in refusal("a.npz", "c.npz")
    assert "a.npz is given twice" in refusal("a.npz", "a.npz")


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        (ARRAYS | {"probs": true_probs(SCORES)}, "Broken by the mask"),
        ({"scores": SCORES, "allowed": ALLOWED, "probs": true_probs(SCORES)}, "Without labels"),
        (ARRAYS | {"scores": np.where(SCORES < 0, -np.inf, SCORES)}, "log loss is infinite"),
        ({name: array[:0] for name, array in ARRAYS.items()}, "0 rows"),
    ],
)
def test_the_report(figures, tmp_path, arrays, words):
    np.savez("p.npz", **arrays)
    figures("p.npz", "--out", "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert words in page
    assert page.count("data:image/svg+xml") == 1


def test_names_stay_text_in_the_report(figures, tmp_path):
    names = ["a&b $x^$.npz", "c.npz"]
    for name in names:
        np.savez(name, **ARRAYS)
    figures(*names, "--out", "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "a&amp;b $x^$.npz" in page
    assert "a&b" not in page


def test_the_plots_show_the_figures():
    matplotlib.use("agg")
    from matplotlib import pyplot

    audit = itv.audit(SCORES, LABELS, ALLOWED)
    shares, _, changes = audit.plot().axes
    after = audit.accuracy_after
    assert list(shares.lines[1].get_xdata()) == [after.low, after.high]
    assert changes.patches[0].get_width() == audit.labels_gaining[0].n_fixed
    comparison = itv.compare({"poor": -SCORES, "good": SCORES}, LABELS, ALLOWED)
    accuracy, _ = comparison.plot().axes
    assert [label.get_text() for label in accuracy.get_yticklabels()] == ["good", "poor"]
    assert accuracy.lines[-1].get_xdata()[0] == after.value
    pyplot.close("all")
