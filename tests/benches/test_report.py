"""`itvcore bench` and `python -m benches.report`."""

import json
import subprocess
import sys
import time
from argparse import Namespace
from pathlib import Path

import pytest

import benches.report

ROOT = Path(__file__).parents[2]
OURS_AND_NUMPY = "^itvcore(.reference)?$|numpy|scipy"


def command(*arguments, entry=("itvcore", "bench"), cwd=ROOT):
    return subprocess.run(
        [sys.executable, "-m", *entry, *map(str, arguments)],
        cwd=cwd,
        capture_output=True,
        encoding="utf-8",
        check=False,
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("report")
    done = command("--quick", "--contenders", OURS_AND_NUMPY, cwd=out)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "tuned numpy" in done.stdout
    return out / "benchmark-report"


def test_every_contender_agrees_and_is_timed(folder):
    report = json.loads((folder / "report.json").read_bytes())
    assert [case["name"] for case in report["cases"]] == command("--list").stdout.splitlines()
    assert report["machine"]["cpu"]
    for case in report["cases"]:
        assert len(case["contenders"]) > 1
        assert all(min(contender["seconds"]) > 0 for contender in case["contenders"])
        for name in ("report.html", "tables.md"):
            assert case["name"] in (folder / name).read_text(encoding="utf-8")


def test_a_clone_adds_cases_and_sizes(tmp_path):
    only = "predict/1x10|masks/K=10$|memory/predict"
    done = command("--quick", "--only", only, "--out", tmp_path, entry=["benches.report"])
    assert done.returncode == 0, done.stdout + done.stderr
    report = json.loads((tmp_path / "report.json").read_bytes())
    assert (len(report["cases"]), len(report["sizes"])) == (2, 1)


def test_the_duration_of_a_run_includes_its_sizes(monkeypatch):
    clock = [0.0]

    def take_a_minute(module, quick, size):
        clock[0] += 60

    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    monkeypatch.setattr(benches.report, "measure_size", take_a_minute)
    options = Namespace(quick=True, only="^memory/predict", contenders="", against=None)
    assert benches.report.measure_all(options)["seconds"] == 60


def test_a_report_is_redrawn_from_its_json(folder, tmp_path):
    assert command("--from", folder / "report.json", "--out", tmp_path).returncode == 0
    for name in ("report.html", "tables.md", "headline.svg"):
        assert (tmp_path / name).read_bytes() == (folder / name).read_bytes()


@pytest.mark.parametrize("taken", [0.03, 0.4])
def test_a_busy_machine_is_named_at_the_top(folder, tmp_path, taken):
    report = json.loads((folder / "report.json").read_bytes())
    report["cases"] = [{**report["cases"][0], "cpu_taken": taken}]
    (tmp_path / "report.json").write_text(json.dumps(report))
    text = command("--from", tmp_path / "report.json", "--out", tmp_path).stdout
    page = (tmp_path / "report.html").read_text("utf-8").partition("</h1>")[2]
    for start in (text, page, (tmp_path / "tables.md").read_text("utf-8")):
        assert ("The machine was busy" in start[:80]) == (taken == 0.4)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("--only", "no such case"), "no case matches"),
        (("--only", "("), "not a regular expression"),
        (("--from", "pyproject.toml"), "is not the report.json"),
        (("--from", "absent.json"), "absent.json"),
        (("--against", "docs"), "holds no installed package"),
    ],
)
def test_bad_arguments(tmp_path, arguments, cause):
    done = command(*arguments, "--out", tmp_path)
    assert done.returncode == 2
    assert cause in done.stderr
    assert not list(tmp_path.iterdir())
