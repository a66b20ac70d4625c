"""The cases under pytest-benchmark. Set ITVCORE_BENCH_QUICK=1 for a smoke test.

`test_speed` times one contender in this process, at its SIMD level, which ITVCORE_SIMD lowers.
`test_targets` and `test_size` measure as the report does; --benchmark-only leaves them out.
"""

import contextlib
import functools
import os

import pytest
from threadpoolctl import threadpool_limits

import itvcore as itv
from benches.harness import Case, Size, Skip, machine
from benches.harness.discovery import case_modules, load
from benches.harness.measure import applicable, measure_case, measure_size
from benches.harness.processes import Workers
from benches.harness.verdicts import judge_case, judge_size, rivals
from benches.harness.worker import prepared

QUICK = os.environ.get("ITVCORE_BENCH_QUICK") == "1"
ALL = [(module, case) for module in case_modules() for case in load(module, QUICK).values()]
CASES = {case.name: (module, case) for module, case in ALL if isinstance(case, Case)}
SIZES = {size.name: (module, size) for module, size in ALL if isinstance(size, Size)}


@pytest.fixture(scope="module")
def workers():
    with contextlib.closing(Workers()) as started:
        yield started


@pytest.fixture(autouse=True)
def _threads():
    before = itv.get_num_threads()
    with threadpool_limits(1, "blas"):
        yield
    itv.set_num_threads(before)


@contextlib.contextmanager
def prepared_or_skipped(contender):
    try:
        with prepared(contender) as call:
            yield call
    except Skip as reason:
        pytest.skip(str(reason))


@functools.lru_cache(maxsize=1)
def expected_answer(name):
    first = CASES[name][1].contenders[0]
    with prepared_or_skipped(first) as call:
        return first.answer(call())


@pytest.mark.parametrize(
    ("name", "contender"),
    [
        pytest.param(name, contender, id=f"{name}-{contender.name}")
        for name, (_, case) in CASES.items()
        for contender in case.contenders
        if contender.simd is None
    ],
)
def test_speed(benchmark, name, contender):
    case = CASES[name][1]
    checked = case.agree and contender.role != "floor"
    expected = expected_answer(name) if checked else None
    benchmark.group = name
    benchmark.extra_info.update(items=contender.items or case.items, unit=case.unit)
    with prepared_or_skipped(contender) as call:
        first = benchmark.pedantic(call, rounds=case.long_runs) if case.long_runs else call()
        if checked:
            case.agree(expected, contender.answer(first))
        if not case.long_runs:
            benchmark.pedantic(call) if QUICK else benchmark(call)


@pytest.mark.parametrize("name", [name for name, (_, case) in CASES.items() if case.targets])
def test_targets(workers, name):
    module, case = CASES[name]
    roles = {contender.name: contender.role for contender in case.contenders}
    wanted = {who for target in case.targets for who in (target.subject, *rivals(target, roles))}
    contenders = [
        contender for contender in applicable(case.contenders) if contender.name in wanted
    ]
    measured = measure_case(module, QUICK, case, contenders, workers)
    record = judge_case(case, measured, machine.describe())
    assert [c for c in record["contenders"] if c["status"] == "failed"] == []
    if all(target["verdict"] == "not measured" for target in record["targets"]):
        pytest.skip("; ".join({c["reason"] for c in record["contenders"] if "reason" in c}))
    if not QUICK:
        assert [target for target in record["targets"] if target["verdict"] == "missed"] == []


@pytest.mark.parametrize("name", SIZES)
def test_size(name):
    module, size = SIZES[name]
    record = judge_size(measure_size(module, QUICK, size))
    if record["status"] == "skipped":
        pytest.skip(record["reason"])
    assert record["status"] == "ok", record["reason"]
    assert record["verdict"] != "missed", record
