"""Ties, infinities, rejection and shapes, on rows small enough to work out by hand."""

import numpy as np
import pytest

import itvcore as itv
from support.arrays import assert_same_bits
from support.losses import MULTICLASS_LOSSES, Rows, is_binary, random_rows, results

pytestmark = pytest.mark.numerics

T, F, INF, LN2 = True, False, np.inf, np.log(2)


def test_a_huge_forbidden_score_leaves_the_loss_alone(library):
    loss = library.loss_values(np.float32([0, 0, 200]), 0, [T, T, F])
    assert loss == pytest.approx(LN2, abs=1e-15)


def test_zero_probability_times_infinite_loss_is_zero(library):
    assert library.risk([-INF, 0, 0], [0, 1, 0]) == pytest.approx(LN2, abs=1e-15)


@pytest.mark.parametrize("k", [100, 70_000])
def test_a_long_row_with_one_late_finite_score(library, k):
    scores = np.full(k, -INF)
    scores[-2] = -7
    assert library.loss_values(scores, [k - 2, 0]).tolist() == [0, INF]


def test_70000_half_precision_zeros(library):
    assert library.loss_values(np.zeros(70_000, np.float16), 5) == pytest.approx(np.log(70_000))


def test_padding_past_a_bitmask_is_forbidden(library):
    scores = np.zeros(40)
    scores[35] = 9
    allowed = itv.Bitmask(np.int32([-1]), 32)
    assert library.loss_values(scores, [0, 35], allowed).tolist() == pytest.approx([5 * LN2, INF])


@pytest.mark.parametrize(
    ("loss", "scores", "allowed", "expected"),
    [
        ("zero_one", [1, 1, 0], None, [1, 1, 1]),
        ("zero_one", [0.0, -0.0, -1], None, [1, 1, 1]),
        ("zero_one", [5, -1e308, 7], [F, T, F], [1, 0, 1]),
        ("margin:hinge", [5, -INF, 0], [F, T, T], [INF, INF, 0]),
        ("pairwise:sigmoid", [5, 6, -INF, 0], [F, F, T, T], [2.5, 2.5, 1, 0]),
        ("pairwise:zero_one", [-INF, -INF, 0], None, [2, 2, 0]),
        ("one_vs_rest:hinge", [9, 0.5, -INF], [F, T, T], [INF, 0.5, INF]),
        ("one_vs_rest:exponential", [800, -800], None, [0, INF]),
    ],
)
def test_ties_and_infinities(library, loss, scores, allowed, expected):
    values = library.loss_values(scores, np.arange(len(scores)), allowed, loss=loss)
    assert values.tolist() == pytest.approx(expected, abs=1e-15)


@pytest.mark.parametrize("fill", [-INF, -10.0])
@pytest.mark.parametrize("k", [3, 129])
@pytest.mark.parametrize("loss", ["cross_entropy", "zero_one", "one_vs_rest:logistic", "focal"])
def test_a_row_whose_allowed_scores_are_all_minus_infinity_is_infeasible(library, loss, k, fill):
    scores, probs, allowed = np.zeros((3, k)), np.eye(k)[0], np.arange(k) > 0
    scores[1, 1:] = scores[2] = -INF
    settings = {"loss": loss, "fill": fill}
    for function, given in ((library.loss_values, 1), (library.risk, probs)):
        with pytest.raises(itv.InfeasibleError, match="row 1"):
            function(scores, given, allowed, **settings)
        values = function(scores, given, allowed, infeasible="reject", **settings)
        assert values.tolist() == [function(scores[0], given, allowed, **settings), 0, 0]
    for mask, row in ((allowed, 1), (None, 2)):
        with pytest.raises(itv.InfeasibleError, match=f"row {row}"):
            library.relative_error(scores, probs, mask, **settings)
    r = library.relative_error(scores, probs, allowed, infeasible="reject", **settings)
    assert r.rejected.tolist() == [F, T, T]
    assert r.constrained[1:].tolist() == [0, 0]
    unmasked = library.relative_error(scores[:2], probs, None, loss=loss).unconstrained
    assert r.unconstrained.tolist() == [*unmasked, 0]


def test_the_price_of_a_forbidden_label_is_in_the_risks_but_cancels_in_the_error(library):
    scores, probs, allowed = [2, -1, 0.5], [0.5, 0.3, 0.2], [F, T, T]
    assert library.risk(scores, probs, allowed) == library.best_risk(probs, allowed) == INF
    assert np.isfinite(library.relative_error(scores, probs, allowed).constrained)


def test_gaps_of_infinite_errors(library):
    r = library.relative_error([-INF, 0, 0], [0.5, 0.25, 0.25], [[T, T, F], [F, T, T]])
    assert r.unconstrained.tolist() == [INF, INF]
    assert r.gap.tolist() == [0, -INF]
    assert not r.violated.any()


@pytest.mark.parametrize("fill", [-INF, -10.0, 5.0])
@pytest.mark.parametrize("k", [3, 129])
@pytest.mark.parametrize("loss", itv.LOSSES)
def test_a_row_with_nothing_forbidden_has_no_gap_whatever_the_fill(library, loss, k, fill):
    rows = random_rows(9, 2 if is_binary(loss) else k)
    scores, probs, _ = rows.arguments(loss)
    r = library.relative_error(scores - 20, probs, rows.allowed | T, loss=loss, fill=fill)
    assert_same_bits(r.constrained, r.unconstrained)
    assert not r.gap.any()


@pytest.mark.parametrize("fill", [-INF, -10.0])
@pytest.mark.parametrize("k", [3, 129])
@pytest.mark.parametrize("loss", itv.LOSSES)
def test_rows_with_no_allowed_label(library, loss, k, fill):
    rows = random_rows(11, 2 if is_binary(loss) else k).above(fill)
    scores, probs, allowed = rows.arguments(loss)
    empty = np.isin(np.arange(11), [4, 10])
    emptied = allowed & ~empty[:, None]
    settings = {"loss": loss, "fill": fill}
    for function, arguments in (
        (library.loss_values, (scores, 1)),
        (library.risk, (scores, probs)),
        (library.best_risk, (probs,)),
    ):
        with pytest.raises(itv.InfeasibleError, match="row 4") as raised:
            function(*arguments, emptied, **settings)
        assert raised.value.row == 4
        rejected = function(*arguments, emptied, infeasible="reject", **settings)
        expected = np.where(empty, 0, function(*arguments, allowed, **settings))
        np.testing.assert_array_equal(rejected, expected)

    with pytest.raises(itv.InfeasibleError, match="row 4"):
        library.relative_error(scores, probs, emptied, **settings)
    r = library.relative_error(scores, probs, emptied, infeasible="reject", **settings)
    usual = library.relative_error(scores, probs, allowed, **settings)
    np.testing.assert_array_equal(r.rejected, empty)
    np.testing.assert_array_equal(r.unconstrained, usual.unconstrained)
    np.testing.assert_array_equal(r.constrained, np.where(empty, 0, usual.constrained))
    np.testing.assert_array_equal(r.violated, usual.violated & ~empty)


@pytest.mark.parametrize("junk", [np.nan, INF])
@pytest.mark.parametrize("k", [3, 129])
@pytest.mark.parametrize("loss", [loss for loss in itv.LOSSES if loss in MULTICLASS_LOSSES])
def test_forbidden_scores_are_ignored(library, loss, k, junk):
    for fill in (-INF, -10.0):
        rows = random_rows(9, k).above(fill)
        clean, spoilt = (
            library.risk(scores, rows.probs, rows.allowed, loss=loss, fill=fill)
            for scores in (rows.scores, np.where(rows.allowed, rows.scores, junk))
        )
        assert_same_bits(spoilt, clean)


def test_a_mask_that_leaves_one_of_two_labels_fixes_the_score(library):
    allowed = [[T, T], [T, F], [F, T]]
    for negative in (0, -1):
        values = library.loss_values(-20, negative, allowed, loss="binary:hinge", fill=-10)
        assert values.tolist() == [0, 0, 11]
    values = library.loss_values([-20, np.nan, np.nan], 1, allowed, loss="binary:hinge", fill=-10)
    assert values.tolist() == [21, 11, 0]


@pytest.mark.parametrize("shape", [(), (0,), (2, 3), (2, 0, 3)])
@pytest.mark.parametrize("loss", ["cross_entropy", "pairwise:hinge", "binary:logistic"])
def test_results_are_float64_in_the_shape_of_the_rows(library, loss, shape):
    flat = random_rows(int(np.prod(shape)), 2)
    arrays = flat.scores.astype(np.float32), flat.probs, flat.allowed
    rows = Rows(*(array.reshape(*shape, 2) for array in arrays))
    expected = results(library, Rows(*arrays), loss, -INF)
    for name, values in results(library, rows, loss, -INF).items():
        assert type(values) is (np.ndarray if shape else np.float64)
        assert_same_bits(values, expected[name].reshape(shape))
    probs = rows.arguments(loss)[1]
    assert library.best_scores(probs, loss=loss).shape == probs.shape


def test_arguments_broadcast(library):
    rows = random_rows(4, 3)
    scores, probs, allowed = rows.scores[:2, None, None], rows.probs[:3, None], rows.allowed
    expanded = [array.copy() for array in np.broadcast_arrays(scores, probs, allowed)]
    gap = library.relative_error(scores, probs, allowed).gap
    assert gap.shape == (2, 3, 4)
    np.testing.assert_array_equal(gap, library.relative_error(*expanded).gap)


def test_probabilities_are_renormalised(library):
    assert library.best_risk([0.5004, 0.5004]) == pytest.approx(LN2, abs=1e-15)
    assert library.best_risk(np.float16([0.504, 0.504])) == pytest.approx(LN2, abs=1e-15)


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        ("Cross-Entropy", "cross_entropy"),
        ("cross entropy", "cross_entropy"),
        (" ZERO-ONE", "margin:zero_one"),
        ("one-vs-rest : Hinge", "one_vs_rest:hinge"),
        ("margin:ramp(0)", "margin:ramp"),
        ("pairwise:Ramp( 5e-1 )", "pairwise:ramp(0.5)"),
    ],
)
def test_spellings_of_a_loss(library, spelling, name):
    row = [0.5, 0.1, 0.3], [0.5, 0.3, 0.2]
    assert library.risk(*row, loss=spelling) == library.risk(*row, loss=name)


def test_each_name_is_listed_once():
    names = (*itv.LOSSES, *itv.learn.LOSSES)
    assert len(set(names)) == len(names)


def test_a_loss_of_the_other_kind_is_refused_with_the_reason(library):
    with pytest.raises(ValueError, match=r"merit is a loss for partial labels.*itvcore\.learn"):
        library.loss_values([1, 0], 0, loss="merit(0.3)")
    loss_and_grad = getattr(library, "learn", library).loss_and_grad
    with pytest.raises(ValueError, match=r"margin:zero_one needs the true label.*'nll'"):
        loss_and_grad([1.0, 0.0], [T, F], loss="zero_one")
