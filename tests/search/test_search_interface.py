"""Arguments, seeds, interrupts and `itvcore check`."""

import json
import sys

import numpy as np
import pytest

import itvcore as itv
from itvcore._cli import main
from support.processes import output_of


@pytest.mark.parametrize(
    ("loss", "options", "error", "message"),
    [
        ("pairwise:hing", {}, ValueError, "Did you mean 'pairwise:hinge'"),
        (np.exp, {}, TypeError, "CustomLoss"),
        ("zero_one", {"n_classes": 1}, ValueError, "n_classes must be from 2 to 1,024"),
        ("zero_one", {"n_classes": 1025}, ValueError, "n_classes must be from 2 to 1,024"),
        ("zero_one", {"n_classes": 2.5}, ValueError, "n_classes must be a whole number"),
        ("binary:hinge", {"n_classes": 5}, ValueError, "a binary loss has 2 labels"),
        ("zero_one", {"fill": np.nan}, ValueError, "fill"),
        ("zero_one", {"fill": 1e7}, ValueError, "fill must be at most"),
        ("zero_one", {"rng": -1}, ValueError, "rng"),
    ],
)
def test_bad_arguments_are_named(loss, options, error, message):
    with pytest.raises(error, match=message):
        itv.find_counterexample(loss, **options)


def test_the_seed_of_a_result_repeats_it():
    first = itv.find_counterexample("margin:exponential", rng=np.random.default_rng(5))
    assert itv.find_counterexample(first.loss, rng=first.seed).to_dict() == first.to_dict()


def test_threads_and_simd_levels_give_the_same_bits():
    code = """
        from itvcore._core.search import Plan
        from itvcore._losses.parsing import as_loss
        for loss, k, fill in [
            ("margin:logistic", 7, float("-inf")), ("pairwise:hinge", 12, float("-inf")),
            ("pairwise:sigmoid", 5, -3.0), ("cross_entropy", 4, float("-inf")),
        ]:
            best = Plan(as_loss(loss), k, fill, 10_000).run(3)
            print(best.scores, best.probs, best.allowed)
    """
    outputs = {
        output_of(code, ITVCORE_NUM_THREADS=threads, ITVCORE_SIMD=level)
        for threads, level in [("1", "avx512"), ("3", "avx2"), ("2", "baseline")]
    }
    assert len(outputs) == 1


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_stops_a_search():
    """Signals that arrive during a call count as one, so only a search that looks gets a third."""
    code = """
        import itertools, signal
        from itvcore._core.search import Plan
        from itvcore._losses.parsing import as_loss
        plan, count = Plan(as_loss("pairwise:logistic"), 300, -10.0, None), itertools.count(1)
        def on_signal(*_):
            if next(count) == 3:
                raise KeyboardInterrupt
        signal.signal(signal.SIGALRM, on_signal)
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.05, 0.05)
            plan.run(0)
        except KeyboardInterrupt:
            print("stopped")
        signal.setitimer(signal.ITIMER_REAL, 0)
    """
    assert output_of(code) == "stopped"


def test_check_prints_the_counterexample_and_the_box(capsys):
    assert main(["check", "zero_one", "--n-classes", "8", "--seed", "0"]) == 0
    text = " ".join(capsys.readouterr().out.split())
    assert "does not preserve" in text
    assert "gap (c - u) 0.5" in text
    assert "from -50 to 50" in text


def test_check_says_that_finding_nothing_is_no_proof(capsys):
    assert main(["check", "binary:hinge"]) == 0
    text = " ".join(capsys.readouterr().out.split())
    assert "No counterexample" in text
    assert "no proof" in text


def test_the_json_of_check_goes_back_into_relative_error(capsys):
    assert main(["check", "pairwise:exponential", "--fill", "-1e9", "--json"]) == 0
    report = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)
    found = report["counterexample"]
    rows = (found[key] for key in ("scores", "probs", "allowed"))
    again = itv.relative_error(*rows, loss=report["loss"], fill=report["fill"])
    assert report["found"]
    assert found["gap"] == "inf"
    assert again.gap == np.inf
