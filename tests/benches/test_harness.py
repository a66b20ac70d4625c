"""The harness survives its contenders, and measures what it says."""

import importlib
import subprocess
import sys

import numpy as np
import pytest

from benches.cases import MODULES
from benches.memory import extra_memory, measure_size
from itvcore._bench import machine
from itvcore._bench.case import OURS, Case, load
from itvcore._bench.measure import run
from itvcore._bench.report import files, tables

CASES = "support.bench_cases"

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="memory is read from /proc")


@pytest.fixture(scope="module")
def calls_file(tmp_path_factory):
    return tmp_path_factory.mktemp("benches") / "calls"


@pytest.fixture(scope="module")
def report(calls_file):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CALLS_FILE", str(calls_file))
        return run([CASES], quick=True, compile_until=0)


def named(records, name):
    return next(record for record in records if record["name"] == name)


@pytest.mark.parametrize(
    ("name", "status", "reason"),
    [
        ("crashes", "failed", "status 3"),
        ("raises", "failed", "ZeroDivisionError"),
        ("wrong", "failed", "answer differs"),
        ("absent", "skipped", "no_such_package is not installed"),
        ("lacks data", "skipped", "no data"),
        ("slow", "skipped", "no time to compile"),
    ],
)
def test_a_bad_peer_is_reported_and_not_timed(report, name, status, reason):
    record = named(named(report["cases"], "peers")["contenders"], name)
    assert record["status"] == status
    assert "seconds" not in record
    assert reason in " ".join(files.as_text(report, details=False).split())


def test_the_run_goes_on(report):
    peers = named(report["cases"], "peers")
    assert list(tables.timed(peers)) == [OURS, "prints"]
    assert list(tables.timed(named(report["cases"], "after a crash"))) == ["fine"]
    assert len(tables.failures(report)) == 3


def test_contenders_get_their_threads_and_simd_level(report):
    assert {c["status"] for c in named(report["cases"], "settings")["contenders"]} == {"ok"}


def test_a_long_case_runs_just_so_often_and_is_cleaned_up(report, calls_file):
    (record,) = named(report["cases"], "long")["contenders"]
    assert len(record["seconds"]) == 2
    assert min(record["seconds"]) >= 0.001
    assert calls_file.read_text() == "2"


def test_another_release_runs_our_contenders_too(tmp_path):
    (tmp_path / "itvcore").mkdir()
    (tmp_path / "itvcore" / "__init__.py").write_text(
        "pause = 0.05\ndef set_num_threads(n): pass\ndef simd_level(): pass"
    )
    report = run([CASES], quick=True, only="release|settings", against=str(tmp_path))
    this, other = named(report["cases"], "release")["contenders"]
    assert other["seconds_per_item"] >= 0.05
    assert this["name"] == OURS
    assert [row[:2] for row in tables.releases(report).rows] == [["release", OURS]]
    lacking = named(named(report["cases"], "settings")["contenders"], other["name"])
    assert (lacking["status"], "get_num_threads" in lacking["reason"]) == ("skipped", True)


@on_linux
def test_a_size_is_measured_or_skipped():
    peak, absent = (
        measure_size(CASES, True, load(CASES, True)[n]) for n in ("brief peak", "absent")
    )
    assert peak["value"] == pytest.approx(80, abs=5)
    assert (absent["status"], absent["reason"]) == ("skipped", "no data")


@on_linux
def test_a_mapped_file_is_not_counted(tmp_path):
    np.lib.format.open_memmap(tmp_path / "a.npy", "w+", np.float64, (10**7,)).flush()
    assert extra_memory(np.load(tmp_path / "a.npy", mmap_mode="r").sum) < 10


@on_linux
def test_other_work_on_our_cpus_is_seen():
    spin = [sys.executable, "-c", "print(flush=True)\nwhile True: pass"]
    with machine.pinned(), subprocess.Popen(spin, stdout=subprocess.PIPE) as rival:
        rival.stdout.readline()
        try:
            assert max(machine.share_taken() for _ in range(3)) > machine.BUSY
        finally:
            rival.kill()


def test_a_case_is_lost_to_a_peer_but_not_to_a_floor():
    entries = [(OURS, "ours", 2), ("a", "peer", 1), ("b", "peer", 3), ("c", "floor", 0.5)]
    contenders = [
        {"name": name, "role": role, "status": "ok", "seconds_per_item": cost}
        for name, role, cost in entries
    ]
    report = {"cases": [{"name": "case", "unit": "row", "contenders": contenders}]}
    assert tables.losses(report).rows == [["case", "a", "2×"]]
    assert tables.speeds(report).rows == [["case", "row", "2 s", "", "", "", "0.5×", "a", "2 of 2"]]


def test_no_peer_is_called_the_fastest_where_another_was_skipped(report, tmp_path):
    files.write(report, tmp_path, None)
    for name in ("tables.md", "report.html"):
        text = (tmp_path / name).read_text("utf-8")
        assert "fastest peer" not in text
        assert "1 of 7" in text


@pytest.mark.parametrize("quick", [False, True])
def test_no_name_is_used_twice(quick):
    found = [case for module in MODULES for case in importlib.import_module(module).cases(quick)]
    assert len({case.name for case in found}) == len(found)
    for case in (case for case in found if isinstance(case, Case)):
        assert len({contender.name for contender in case.contenders}) == len(case.contenders)
