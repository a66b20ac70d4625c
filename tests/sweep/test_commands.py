import csv
import errno
import html
import io
import json
import re
import tomllib
from pathlib import Path

import numpy as np
import pytest

import itvcore as itv
from itvcore._cli import main
from support.sweeps import read_records, write_records

EXAMPLES = Path(__file__).parents[2] / "examples"
STUDY = """\
# Ünïcode in a comment
loss = ["cross_entropy", "zero_one"]
scores = "NoisyLogProbs(0.5)"
allowed = [true, false, true]
fill = [-inf, -5]
n_samples = 1000
seed = 12
"""


@pytest.fixture(scope="module")
def expected():
    return itv.sweep(
        ["cross_entropy", "zero_one"],
        scores=itv.NoisyLogProbs(0.5),
        allowed=[True, False, True],
        fill=[-float("inf"), -5],
        n_samples=1000,
        rng=12,
    )


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Runs in a folder with study.toml, and returns standard output, or the error's one line."""
    monkeypatch.chdir(tmp_path)
    Path("study.toml").write_bytes(STUDY.encode())

    def run(*arguments, status=0):
        assert main(list(map(str, arguments))) == status
        out, err = capsys.readouterr()
        if status:
            assert (out, err.count("\n")) == ("", 1)
        return err if status else out

    return run


def test_tables_json_and_csv_from_both_commands(command, expected):
    for start in (["sweep", "study.toml", "--checkpoint", "run"], ["report", "run"]):
        assert command(*start) == f"{expected}\n"
        assert json.loads(command(*start, "--json")) == expected.to_dict()
        text = command(*start, "--csv")
        rates = [float(row["violation_rate"]) for row in csv.DictReader(io.StringIO(text))]
        assert rates == [e.violation_rate for e in expected]
        assert command(*start, "--csv", "cells.csv") == f"{expected}\n"
        assert Path("cells.csv").read_text() == text


def test_a_stored_study_keeps_the_meaning_of_a_comma_between_whole_numbers(command, capsys):
    Path("study.toml").write_text('loss = "zero_one"\nprobs = ["Zipf(1,2)"]\nn_samples = 10')
    assert main(["sweep", "study.toml", "--json"]) == 0
    out, err = capsys.readouterr()
    assert json.loads(out)["cells"][0]["probs"] == repr(itv.Zipf(1, 2))
    assert "read as 'Zipf(1, 2)'" in err


def test_flags_override_the_study(command):
    flags = ("--seed", 0, "--n-samples", "1e5", "--stop-after-violations", 1, "--json")
    cells = json.loads(command("sweep", "study.toml", *flags))["cells"]
    assert (cells[0]["seed"], cells[0]["n_samples"], cells[2]["stopped_early"]) == (0, 10**5, True)


@pytest.mark.parametrize(
    "saved",
    [
        STUDY.encode("utf-8-sig"),
        STUDY.replace("\n", "\r\n").encode("utf-16"),
        STUDY.encode("cp1252"),
        STUDY.upper().encode(),
        STUDY.title().encode(),
        STUDY.replace("1000", "1e3").replace("12", "1.2e1").encode(),
        STUDY.replace("1000", '"1e3"').replace("-inf", '"-inf"').encode(),
        STUDY.replace("n_samples", "n-samples").replace("seed", "rng").encode(),
        STUDY.replace("[true, false, true]", '"[1, 0, 1]"').encode(),
        re.sub('"(.*?)"', r"“\1”", STUDY).replace("-", "−").encode(),
        re.sub('"(.*?)"', r"‘\1’", STUDY).replace(" = ", "\xa0=\xa0").encode("cp1252"),
    ],
    ids=range(11),
)
def test_a_study_as_people_save_it(command, expected, saved):
    Path("study.toml").write_bytes(saved)
    assert json.loads(command("sweep", "study.toml", "--json")) == expected.to_dict()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("n_samples", "n_smaples", "unknown key 'n_smaples'. Did you mean 'n_samples'?"),
        ("seed = 12", "checkpoint = 'run'", "as --checkpoint"),
        ("# Ü", "[study]\n#", "no sections"),
        ("seed = 12", "LOSS = 'zero_one'", "loss is given twice"),
        ("loss =", "# loss =", "loss is missing"),
        ('"NoisyLogProbs(0.5)"', "NoisyLogProbs(0.5)", "line 3"),
        ('"NoisyLogProbs(0.5)"', "{noise = 1}", "not a table"),
        ("NoisyLogProbs(0.5)", "NoisyLogProbs(open('made', 'w'))", "must be written like"),
        ("1000", "[10, 20]", "can't be an axis"),
        ("1000", "'1,000'", "n_samples must be a number"),
        ("1000", "10.5", "whole number"),
        ("12", "-1", "seed must be"),
        ("12", "true", "seed must be"),
        pytest.param("12", '"' + '\\"' * 10**6, "isn't valid TOML", id="escapes"),
        pytest.param("NoisyLogProbs(0.5)", "Rows(" + "a.npy," * 10**5, "written like", id="paths"),
        pytest.param("seed", "a." * 10**5 + "b", "a key has dots", id="dots"),
    ],
)
def test_a_bad_study(command, old, new, message):
    Path("study.toml").write_bytes(STUDY.replace(old, new).encode())
    assert message in command("sweep", "study.toml", "--checkpoint", "run", status=2)
    assert [path.name for path in Path().iterdir()] == ["study.toml"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--csv", "study.toml"), "would overwrite"),
        (("--checkpoint", "run", "--out", "./run"), "would overwrite"),
        (("--csv", "absent/cells.csv"), "doesn't exist"),
        (("--out", "."), "is a folder"),
        (("--json", "--csv"), "can't both"),
        (("--checkpoint", "study.toml"), "not an itvcore checkpoint"),
    ],
)
def test_bad_outputs_are_found_before_the_run(command, flags, message, computed):
    assert message in command("sweep", "study.toml", *flags, status=2)
    assert (computed, Path("study.toml").read_bytes()) == ([], STUDY.encode())


@pytest.mark.parametrize("flag", ["--out", "--csv", "--checkpoint"])
@pytest.mark.parametrize(
    "line",
    ['probs = "a.npy"', 'allowed = ["none", "RandomMask(a.npy)"]', 'class_weights = "a.npy"'],
)
def test_no_output_overwrites_an_array_of_the_study(command, flag, line, computed):
    Path("folder").mkdir()
    np.save("folder/a.npy", [0.5, 0.3, 0.2])
    Path("folder/study.toml").write_text(f'loss = "brier"\n{line}')
    message = "not an itvcore checkpoint" if flag == "--checkpoint" else "would overwrite"
    assert message in command("sweep", "folder/study.toml", flag, "./folder/a.npy", status=2)
    assert (computed, np.load("folder/a.npy").tolist()) == ([], [0.5, 0.3, 0.2])


def test_the_report_is_one_file_in_which_names_stay_text(command, expected):
    pytest.importorskip("matplotlib")
    name, path = "<script>$\\frac$</script>", Path("R&D.jsonl")
    command("sweep", "study.toml", "--checkpoint", path)
    records = read_records(path)
    for cell in records[1]["new_cells"][2:]:
        cell["loss"] |= {"name": name, "text": name}
    write_records(path, records)
    command("report", path, "--out", "report.html")
    page = Path("report.html").read_text("utf-8")
    assert "<script" not in page
    assert html.escape(name) in page
    start = re.findall("<(h1|h2|p|table|img)[ >]", page)[:4]
    assert (start, "R&amp;D.jsonl</h1>" in page) == (["h1", "p", "table", "img"], True)
    assert set(re.findall('(?:src|href)="(.{5})', page)) == {"data:"}
    assert f"Instance {expected[2].worst.index:,} has a gap of {expected[2].max_gap:.6g}" in page


def test_the_study_of_training_losses_writes_its_report(command, tmp_path):
    study, page = EXAMPLES / "training_losses.toml", tmp_path / "report.html"
    cells = json.loads(command("sweep", study, "--n-samples", "500", "--out", page, "--json"))[
        "cells"
    ]
    assert {cell["n_classes"] for cell in cells} >= {3, 1000}
    violating = {cell["loss"] for cell in cells if cell["n_violations"]}
    assert violating == {
        cell["loss"] for cell in cells if not itv.loss_info(cell["loss"]).preserves
    }
    assert "softmax:(1 - q)**2 - log(q)" in page.read_text("utf-8")
    worst = re.findall("<h3>Cell [0-9]+: (.*?), [0-9]+ labels", page.read_text("utf-8"))
    assert len(set(worst)) == 5


def test_the_example_gives_the_yes_and_no_of_the_theory(command):
    study = EXAMPLES / "which_losses_survive.toml"
    # Theory's "yes" is tested with few samples, and its "no" until the first violation.
    few = json.loads(command("sweep", study, "--n-samples", "1e4", "--json"))["cells"]
    assert {cell["loss"] for cell in few} == set(tomllib.loads(study.read_text("utf-8"))["loss"])
    for cell in few:
        loss, fill = cell["loss"], float(cell["fill"])
        always = loss.startswith(("binary", "one_vs_rest", "pairwise:zero_one"))
        never = loss.startswith(("margin", "pairwise:hinge"))
        if always or (cell["fill"] == "-inf" and not never):
            assert cell["n_violations"] == 0
        else:
            (e,) = itv.sweep(loss, scores=cell["scores"], fill=fill, rng=0, stop_after_violations=1)
            assert e.n_violations > 0


def test_the_example_on_labels_and_noise(command):
    out = command("sweep", EXAMPLES / "labels_and_noise.toml", "--n-samples", 100, "--csv")
    rows = list(csv.DictReader(io.StringIO(out)))
    assert len({(row["loss"], row["n_classes"], row["scores"]) for row in rows}) == 3 * 6 * 4


@pytest.mark.parametrize(
    "arguments",
    [
        ("sweep", "study.toml", "--checkpoint", "run.jsonl", "--csv"),
        ("sweep", "study.toml", "--checkpoint", "run.jsonl", "--out"),
        ("verify", "--out"),
    ],
)
def test_a_folder_that_takes_no_files_is_found_before_any_work(command, monkeypatch, arguments):
    def refuse(*_, **__):
        raise PermissionError(errno.EACCES, "Permission denied")

    # Permissions don't bind root, nor folders on Windows.
    monkeypatch.setattr("pathlib.Path.touch", refuse)
    line = command(*arguments, "figures", status=2)
    assert "Permission denied" in line
    assert "figures" in line
    assert [path.name for path in Path().iterdir()] == ["study.toml"]


@pytest.mark.parametrize("spelt", ["nan", '"sNaN"'])
def test_nan_in_a_study_is_refused_by_its_key(command, spelt):
    Path("study.toml").write_text(f'loss = "zero_one"\nfill = {spelt}')
    assert "fill must be a number" in command("sweep", "study.toml", status=2)
