"""Dtypes, layouts, shapes and bad input, and that no bit depends on the batch or the machine."""

import hashlib

import numpy as np
import pytest

import itvcore as itv
from support.arrays import (
    FLOAT_DTYPES,
    LAYOUTS,
    assert_all_same_bits,
    assert_same_bits,
    result_dtype,
    threads,
)
from support.processes import output_of
from support.rules import answers, chain_answers, tag_names

CONSTRAINTS = {
    "rules": (itv.Rules.from_hierarchy([-1, 0, 0, 1, [1, 2], -1, 5]), (7,)),
    "sum": (itv.SumRule(4), (3, 4)),
}
each_constraint = pytest.mark.parametrize(
    ("rule", "row_shape"), CONSTRAINTS.values(), ids=CONSTRAINTS
)


def random_scores(shape, row_shape):
    rng = np.random.default_rng(0)
    scales = rng.choice([1, 10, 1000], shape + (1,) * len(row_shape))
    return scales * rng.standard_normal(shape + row_shape)


@each_constraint
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_bits(rule, row_shape, layout):
    scores = random_scores((3, 7), row_shape)
    assert_all_same_bits(answers(rule, LAYOUTS[layout](scores)), answers(rule, scores))


@each_constraint
@pytest.mark.parametrize("dtype", [*FLOAT_DTYPES.values(), np.dtype(np.int16)], ids=str)
def test_results_are_float64_rounded_once(rule, row_shape, dtype):
    scores = random_scores((21,), row_shape).astype(dtype)
    exact = answers(rule, scores.astype(np.float64))
    rounded = {
        name: getattr(exact, name).astype(result_dtype(dtype))
        for name in ("log_prob", "marginals", "nll_grads", "libra_grads")
    }
    assert_all_same_bits(answers(rule, scores), exact._replace(**rounded))


@each_constraint
@pytest.mark.parametrize("shape", [(), (0,), (2, 0), (1,), (2, 3)])
def test_leading_shapes(rule, row_shape, shape):
    result = answers(rule, np.zeros(shape + row_shape))
    assert result.log_prob.shape == result.nll.shape == shape
    assert result.marginals.shape == result.libra_grads.shape == shape + row_shape
    assert result.prediction.shape == result.sample.shape == shape + row_shape[:1]


def test_totals_broadcast_and_are_copied():
    totals, scores = np.array([[1], [5]]), random_scores((3,), (3, 4))
    rule = itv.SumRule(totals)
    spelled_out = itv.SumRule([[1.0] * 3, [5.0] * 3])
    totals[:] = 0
    assert_all_same_bits(answers(rule, scores), answers(spelled_out, np.stack([scores] * 2)))


@each_constraint
def test_a_row_does_not_depend_on_its_neighbours(rule, row_shape):
    scores = random_scores((50,), row_shape)
    together = answers(rule, scores)
    for row, alone in enumerate(answers(rule, row) for row in scores):
        expected = together._make(values[row] for values in together)
        assert_all_same_bits(alone, expected._replace(sample=alone.sample))
    # A sample depends on the row's position, so the neighbours are replaced instead.
    scores[::2] = 0
    assert_same_bits(answers(rule, scores).sample[1::2], together.sample[1::2])


@each_constraint
def test_threads_change_nothing(rule, row_shape):
    scores = random_scores((20_001,), row_shape)
    with threads(1):
        expected = answers(rule, scores)
    with threads(3):
        assert_all_same_bits(answers(rule, scores), expected)


def digest():
    results = [answers(rule, random_scores((99,), shape)) for rule, shape in CONSTRAINTS.values()]
    chain, scores = itv.Chain.from_tags(tag_names(2), "BIO"), random_scores((19,), (40, 5))
    scores[::4, :, 0] += 30
    results.append(chain_answers(chain, scores, [1, 1, 1, 1, 0], lengths=range(0, 38, 2)))
    return hashlib.sha256(b"".join(a.tobytes() for arrays in results for a in arrays)).hexdigest()


@pytest.mark.parametrize("wanted", ["baseline", "avx2"])
def test_a_lower_simd_level_changes_nothing(wanted):
    if wanted == itv.simd_level():
        pytest.skip(f"this process already runs at {wanted}")
    code = f"""
        import runpy
        import itvcore as itv
        print(itv.simd_level(), runpy.run_path({__file__!r})["digest"]())
    """
    level, theirs = output_of(code, ITVCORE_SIMD=wanted).split()
    if level == itv.simd_level():
        pytest.skip(f"this CPU or build has no {wanted} below {level}")
    assert (level, theirs) == (wanted, digest())


@each_constraint
@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize(
    "method", ["log_prob_allowed", "marginals", "predict", "sample", "loss_and_grad"]
)
def test_the_first_bad_score_is_named(rule, row_shape, bad, method):
    scores = np.zeros((20_000, *row_shape))
    scores[[9_001, 19_999], 2] = bad
    with pytest.raises(ValueError, match=r"scores holds (NaN|inf) in row 9001"):
        getattr(rule, method)(scores)


@pytest.mark.parametrize(
    ("totals", "row"), [([0, 9, 10, 11], 2), (-1, 0), ([1, 2.5], 1), ([np.nan], 0), (2**63, 0)]
)
@pytest.mark.parametrize("method", ["log_prob_allowed", "predict", "loss_and_grad"])
def test_an_impossible_total_is_named(totals, row, method):
    with pytest.raises(itv.InfeasibleError, match=f"total .* of row {row} is impossible") as caught:
        getattr(itv.SumRule(totals), method)(np.zeros((3, 4)))
    assert caught.value.row == row


@pytest.mark.parametrize("library", ["pandas", "polars"])
@pytest.mark.parametrize("max_nodes", [1, 100])
def test_columns_are_matched_to_the_labels_by_name(library, max_nodes):
    frame = pytest.importorskip(library).DataFrame
    rules = itv.Rules.from_hierarchy([-1, 0, 0], labels=["pet", "dog", "cat"], max_nodes=max_nodes)
    scores = frame({"dog": [3.0], "cat": [-2.0], "pet": [-1.0]})
    outcomes = frame({"cat": [0, 1], "pet": [1, 0], "dog": [1, 0]})
    assert rules.predict(scores).tolist() == [[True, True, False]]
    assert rules.check(outcomes).tolist() == [True, False]
    with pytest.raises(ValueError, match=r"different names.*'kitten'"):
        rules.predict(frame({"dog": [3.0], "kitten": [-2.0], "pet": [-1.0]}))
    if max_nodes > 1:
        assert_all_same_bits(answers(rules, scores), answers(rules, [[-1.0, 3.0, -2.0]]))
        expected = rules.relative_error([[-1, 3, -2]], [[1, 1, 0], [0, 0, 1]], [0.7, 0.3])
        assert rules.relative_error(scores, outcomes, [0.7, 0.3]).gap == expected.gap


EITHER = itv.Rules.from_clauses([[1, 2]])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: EITHER.predict([0, 0, 0]), "scores must have the rules' 2 labels"),
        (lambda: EITHER.predict(0), "scores must have the rules' 2 labels"),
        (lambda: EITHER.check([[0, 1], [0.5, 1]]), "y holds 0.5 in row 1, at label 0"),
        (lambda: EITHER.check([0, np.nan]), "y holds NaN in row 0, at label 1"),
        (lambda: EITHER.loss_and_grad([0, 0], "libra_damped"), "must be 'nll' or 'libra'"),
        (lambda: EITHER.relative_error([0, 0], [[1, 2]], [1]), "outcomes holds 2 in row 0"),
        (lambda: EITHER.relative_error([0, 0], [1, 1], [1]), r"outcomes must have the shape"),
        (lambda: EITHER.relative_error([0, 0], np.eye(2), [1]), r"probs \(\.\.\., m\)"),
        (lambda: EITHER.relative_error([0, 0], np.eye(2), [1, 1]), "probs sums to 2"),
        (lambda: EITHER.relative_error([0, 0], np.eye(2), [2, -1]), "probs holds -1"),
        (lambda: itv.SumRule(1).predict([0, 0]), "n_variables, n_values"),
        (lambda: itv.SumRule(0).predict(np.zeros((0, 5))), "at least 1 variable"),
        (lambda: itv.SumRule(0).predict(np.zeros((5, 1))), "2 values"),
        (lambda: itv.SumRule([1, 2]).predict(np.zeros((3, 2, 2))), r"totals has \(2,\)"),
        (lambda: itv.SumRule(1).predict(np.zeros((2000, 10))), "past the limit"),
        (lambda: itv.SumRule(1).predict(np.zeros((2, 10_000))), "past the limit"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
