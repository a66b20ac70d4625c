"""`python -m benches.report`, on a small part of the cases."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PART = "estimate/zero_one/K=10$|log_softmax/4096|libra/4096|1% allowed|scaling/libra/K|masks/K=10$"


def command(*arguments):
    return subprocess.run(
        [sys.executable, "-m", "benches.report", *map(str, arguments)],
        cwd=ROOT,
        capture_output=True,
        encoding="utf-8",
        check=False,
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("report")
    no_peers = "^(?!.*(torch|numba|JAX|xgrammar|llguidance))"
    done = command("--quick", "--only", PART, "--contenders", no_peers, "--out", out)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "speed over tuned numpy" in done.stdout
    return out


def test_every_contender_agrees_and_is_timed(folder):
    report = json.loads((folder / "report.json").read_bytes())
    assert len(report["cases"]) == 6
    assert report["machine"]["cpu"]
    for case in report["cases"]:
        assert len(case["contenders"]) > 1
        assert all(min(contender["seconds"]) > 0 for contender in case["contenders"])
        for name in ("report.html", "tables.md"):
            assert case["name"] in (folder / name).read_text(encoding="utf-8")


def test_a_report_is_redrawn_from_its_json(folder, tmp_path):
    assert command("--from", folder / "report.json", "--out", tmp_path).returncode == 0
    for name in ("report.html", "tables.md", "headline.svg"):
        assert (tmp_path / name).read_bytes() == (folder / name).read_bytes()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("--only", "no such case"), "no case matches"),
        (("--only", "("), "not a regular expression"),
        (("--from", "pyproject.toml"), "is not the report.json"),
        (("--from", "absent.json"), "absent.json"),
    ],
)
def test_bad_arguments(tmp_path, arguments, cause):
    done = command(*arguments, "--out", tmp_path)
    assert done.returncode == 2
    assert cause in done.stderr
    assert not list(tmp_path.iterdir())
