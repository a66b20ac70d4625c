"""The harness survives its contenders, and measures and judges what it says."""

import sys

import numpy as np
import pytest

from benches.harness import OURS, PEERS, Case, Neighbours, Target, extra_memory
from benches.harness.discovery import case_modules, load
from benches.harness.run import run
from benches.harness.verdicts import judge_case
from benches.report import page, tables

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="memory is read from /proc")


@pytest.fixture(scope="module")
def calls_file(tmp_path_factory):
    return tmp_path_factory.mktemp("benches") / "calls"


@pytest.fixture(scope="module")
def report(calls_file):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CALLS_FILE", str(calls_file))
        return run(["support.no_such_cases", "support.bench_cases"], quick=True)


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
    ],
)
def test_a_bad_peer_is_reported_and_not_timed(report, name, status, reason):
    record = named(named(report["cases"], "peers")["contenders"], name)
    assert record["status"] == status
    assert "seconds" not in record
    assert reason in page.as_page(report).render()


def test_the_run_goes_on(report):
    peers = named(report["cases"], "peers")
    assert list(tables.timed(peers)) == [OURS, "prints"]
    assert peers["targets"][0]["verdict"] == "not measured"
    assert list(tables.timed(named(report["cases"], "after a crash"))) == ["fine"]
    assert "no_such_cases could not be loaded" in report["problems"][0]
    assert len(tables.failures(report)) == 4


def test_contenders_get_their_threads_and_simd_level(report):
    assert {c["status"] for c in named(report["cases"], "settings")["contenders"]} == {"ok"}


def test_a_long_case_runs_just_so_often_and_is_cleaned_up(report, calls_file):
    (record,) = named(report["cases"], "long")["contenders"]
    assert len(record["seconds"]) == 2
    assert min(record["seconds"]) >= 0.001
    assert calls_file.read_text() == "2"


@on_linux
def test_sizes_are_held_to_their_bounds(report):
    peak = named(report["sizes"], "brief peak")
    assert peak["value"] == pytest.approx(80, abs=5)
    assert peak["verdict"] == "missed"
    assert named(report["sizes"], "excess")["verdict"] == "met"


@on_linux
def test_a_mapped_file_is_not_counted(tmp_path):
    np.lib.format.open_memmap(tmp_path / "a.npy", "w+", np.float64, (10**7,)).flush()
    assert extra_memory(np.load(tmp_path / "a.npy", mmap_mode="r").sum) < 10


def judged(costs, *targets, simd="avx512", cores=2, **options):
    roles = {OURS: "ours", "numpy": "baseline", "floor": "floor"}
    contenders = [
        {"name": name, "role": roles.get(name, "peer"), "status": "ok", "seconds_per_item": cost}
        for name, cost in costs.items()
    ]
    machine = {"simd": simd, "physical_cores": cores}
    return judge_case(Case("", "", [], targets, **options), {"contenders": contenders}, machine)


@pytest.mark.parametrize(
    ("costs", "target", "machine", "verdict"),
    [
        ({"numpy": 7}, Target("numpy", 12, 20, halved=True), {}, "missed"),
        ({"numpy": 7}, Target("numpy", 12, 20, halved=True), {"simd": "avx2"}, "met"),
        ({"numpy": 10}, Target("numpy", 12, 20, halved=True), {"simd": "avx2"}, "aim met"),
        ({"numpy": 7}, Target("numpy", 12, 20), {"simd": "avx2"}, "missed"),
        ({"floor": 0.7}, Target("floor", 1.25, 1.1, within=True), {}, "missed"),
        ({"floor": 0.85}, Target("floor", 1.25, 1.1, within=True), {}, "met"),
        ({"floor": 0.95}, Target("floor", 1.25, 1.1, within=True), {}, "aim met"),
        ({"a": 5, "b": 0.9, "numpy": 9}, Target(PEERS, 1, 3), {}, "missed"),
        ({"a": 5, "numpy": 0.5}, Target(PEERS, 1, 3), {}, "aim met"),
        ({"numpy": 9}, Target(PEERS, 1, 3), {}, "not measured"),
        ({"a": 1.2}, Target("a", 1.7, two_cores=True), {"cores": 1}, "not measured"),
    ],
)
def test_verdicts(costs, target, machine, verdict):
    assert judged({OURS: 1, **costs}, target, **machine)["targets"][0]["verdict"] == verdict


def test_the_aim_lapses_only_where_memory_is_the_limit():
    for floor, aim in ((0.9, None), (0.5, 3)):
        record = judged({OURS: 1, "a": 2, "floor": floor}, Target(PEERS, 1, 3))
        assert record["targets"][0]["aim"] == aim


def test_a_case_is_lost_to_a_rival_but_not_to_a_floor():
    record = judged({OURS: 2, "a": 1, "b": 3, "floor": 0.5})
    assert record["lost_to"] == [{"name": "a", "ratio": 2}]


@pytest.mark.parametrize(("adjacent", "slow"), [(False, ["d", "e"]), (True, ["d"])])
def test_slow_paths_are_flagged(adjacent, slow):
    rule = Neighbours(adjacent=adjacent, explained={"^d$": "it sorts"})
    compared = judged({"a": 1, "b": 1, "c": 1, "d": 4, "e": 5}, neighbours=rule)["neighbours"]
    assert [n["name"] for n in compared if n["flagged"]] == slow
    assert named(compared, "d")["explanation"] == "it sorts"


@pytest.mark.parametrize("quick", [False, True])
def test_every_target_names_contenders_of_its_case(quick):
    found = [case for module in case_modules() for case in load(module, quick).values()]
    assert len({case.name for case in found}) == len(found)
    for case in (case for case in found if isinstance(case, Case)):
        names = {PEERS, *(contender.name for contender in case.contenders)}
        for target in case.targets:
            assert {target.subject, *np.atleast_1d(target.against)} <= names, case.name
