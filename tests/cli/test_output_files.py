"""No command replaces anything but its own earlier output."""

import errno
import os
from pathlib import Path

import numpy as np
import pytest

import itvcore as itv
from itvcore._cli import main
from support.audit import validation_set

ARRAYS = dict(zip(("scores", "labels", "allowed"), validation_set(20, 3), strict=True))
PARTS = ["part0.jsonl", "part1.jsonl"]
WRITERS = {
    "sweep --csv": ["sweep", "study.toml", "--csv"],
    "sweep --out": ["sweep", "study.toml", "--out"],
    "report --csv": ["report", *PARTS, "--csv"],
    "report --out": ["report", *PARTS, "--out"],
    "merge --out": ["merge", *PARTS, "--out"],
    "audit --out": ["audit", "a.npz", "--out"],
    "verify --out": ["verify", "--n-samples", "100", "--out"],
}
USERS_FILES = {
    "predictions.csv": "cat,dog\n0.5,1.5\n",
    "index.html": "<!DOCTYPE html>\n<html><body>My page</body></html>\n",
    "notes": "Some notes\n",
    "log.jsonl": '{"epoch": 1}\n',
}


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("study.toml").write_text('loss = "brier"\nn_samples = 100\nseed = 0\n')
    for i, part in enumerate(PARTS):
        itv.sweep("brier", n_samples=100_000, n_classes=2, rng=0, shard=(i, 2), checkpoint=part)
    np.savez("a.npz", **ARRAYS)
    np.savez("b.npz", **ARRAYS)
    for name, text in USERS_FILES.items():
        Path(name).write_text(text)


@pytest.fixture
def refusal(capsys):
    """The message of a command that must fail, print nothing and change no file."""

    def contents():
        return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    def run(*arguments):
        before = contents()
        capsys.readouterr()
        assert main(arguments) == 2
        out, err = capsys.readouterr()
        assert (out, err.count("\n"), contents()) == ("", 1, before)
        return err

    return run


def test_a_pattern_after_an_output_flag_loses_nothing(refusal):
    assert "would overwrite part0.jsonl" in refusal("report", "--csv", *PARTS)
    assert "would overwrite part0.jsonl" in refusal("report", "--out", *PARTS)
    assert "would overwrite a.npz" in refusal("audit", "--out", "a.npz", "b.npz")
    assert "part0.jsonl" in refusal("merge", "--out", *PARTS)


@pytest.mark.parametrize("writer", WRITERS)
def test_other_files_and_other_formats_are_refused(refusal, writer):
    # Only some Windows users may make symbolic links.
    (os.link if os.name == "nt" else os.symlink)("b.npz", "link.html")
    for path in [*USERS_FILES, *PARTS, "a.npz", "study.toml", "link.html"]:
        assert path in refusal(*WRITERS[writer], path)
    for path in ["x.pdf", "x.TEX", "x.npz", "x.md"]:
        assert "give a path that ends in" in refusal(*WRITERS[writer], path)
    assert "is a folder" in refusal(*WRITERS[writer], "absent/")
    assert "doesn't exist" in refusal(*WRITERS[writer], "absent/output")


def test_an_output_replaces_its_own_kind_and_no_other(refusal):
    writers = ["report --csv", "report --out", "merge --out"]
    for i, writer in enumerate(writers):
        Path(path := f"tmp.Xk3bQ9aZp{i}").touch()
        assert main([*WRITERS[writer], path]) == 0
        assert main([*WRITERS[writer], path]) == 0
        for other in {*writers} - {writer}:
            assert "would overwrite" in refusal(*WRITERS[other], path)


def test_two_outputs_differ_by_more_than_letter_case(refusal):
    assert "in use" in refusal("sweep", "study.toml", "--checkpoint", "Run", "--csv", "run")


def test_an_output_that_is_open_elsewhere_is_replaced_or_refused_before_the_work(refusal):
    command = [*WRITERS["sweep --csv"], "cells.csv"]
    assert main(command) == 0
    with open("cells.csv"):
        if os.name == "nt":
            assert "close it" in refusal(*command, "--checkpoint", "work.jsonl")
        else:
            assert main(command) == 0


def test_a_device_is_written_to():
    assert main([*WRITERS["report --csv"], os.devnull]) == 0
    assert not os.path.isfile(os.devnull)


def test_a_failed_write_keeps_the_old_file(refusal, monkeypatch):
    def full_disk(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    assert main([*WRITERS["report --csv"], "cells.csv"]) == 0
    monkeypatch.setattr(os, "fsync", full_disk)
    assert "No space left on device: 'cells.csv'" in refusal(
        "report", PARTS[0], "--csv", "cells.csv"
    )


@pytest.mark.parametrize("name", ["report.json", "report.html", "tables.md", "headline.svg"])
def test_the_benchmark_keeps_other_files_in_its_folder(refusal, name):
    Path(name).write_text("### My table\n\n| a |\n")
    assert f"would overwrite {name}" in refusal("bench", "--quick", "--out", ".")


def test_merge_from_python_keeps_other_files():
    with pytest.raises(ValueError, match="not an itvcore checkpoint"):
        itv.merge(PARTS, "log.jsonl")
    assert Path("log.jsonl").read_text() == USERS_FILES["log.jsonl"]
