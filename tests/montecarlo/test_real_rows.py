"""An estimate on a real model's rows says how little it knows of other rows."""

import math

import pytest
from scipy import stats

import itvcore as itv

ROWS = itv.draw("zero_one", n_samples=200, rng=0)
MODEL = {"probs": ROWS.probs, "scores": ROWS.scores, "n_samples": 100_000, "rng": 0}


def test_with_a_mask_for_each_row_it_is_the_error_of_the_rows():
    e = itv.estimate("zero_one", **MODEL, allowed=ROWS.allowed)
    r = itv.relative_error(ROWS.scores, ROWS.probs, ROWS.allowed, loss="zero_one")
    assert e.across_rows.gap.stderr == pytest.approx(stats.sem(r.gap), rel=0.02)
    expected = stats.binomtest(int(r.violated.sum()), 200).proportion_ci(method="wilson")
    assert e.across_rows.violation_interval == pytest.approx(tuple(expected), rel=0.02)
    assert "at most" not in str(e)


def test_with_random_masks_it_is_an_upper_bound():
    e = itv.estimate("cross_entropy", **MODEL)
    masks = itv.draw("cross_entropy", n_samples=500, rng=1).allowed[:, None]
    expected = stats.sem(itv.relative_error(ROWS.scores, ROWS.probs, masks).gap.mean(axis=0))
    assert expected < e.across_rows.gap.stderr < 2 * expected
    assert f"at most {e.across_rows.gap.stderr:.2g}" in str(e)


def test_it_is_in_the_table_the_dict_and_the_records():
    s = itv.sweep("zero_one", **MODEL, judge="misclassification")
    across, shown, (record,) = s[0].across_rows, s[0].to_dict()["across_rows"], s.to_records()
    assert shown["gap"]["stderr"] == record["gap_stderr_across_rows"] == across.gap.stderr
    assert record["judged_gap_stderr_across_rows"] == s[0].judged.across_rows.gap.stderr
    assert shown["n_rows"] == record["n_rows"] == 200
    assert record["violation_high_across_rows"] == across.violation_interval[1]
    assert f"{100 * across.violation_interval[1]:.4g}%" in str(s[0])


def test_a_few_rows_say_nothing_of_others_and_samplers_have_no_rows():
    few = itv.estimate("zero_one", probs=ROWS.probs[:5], scores=ROWS.scores[:5], n_samples=999)
    assert few.gap.stderr < few.across_rows.gap.stderr == math.inf
    assert itv.estimate("zero_one", n_samples=99).across_rows is None
