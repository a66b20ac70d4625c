"""`takes_mask`, `best_risk` and `key`, and the errors that they prevent."""

import numpy as np
import pytest
from scipy import special

import itvcore as itv
from support.custom_losses import cross_entropy

ROW = [1.0, 0.0, 2.0], [0.5, 0.3, 0.2], [False, True, True]


def sigmoid_cross_entropy(scores, allowed=True):
    return (np.logaddexp(0, scores) * allowed).sum(axis=1, keepdims=True) - scores * allowed


def squared_error(scores, allowed=True):
    return (
        ((scores[:, None] - np.eye(scores.shape[1])) * np.atleast_2d(allowed)[:, None]) ** 2
    ).sum(axis=2)


def in_one_line(result):
    return " ".join(str(result).split())


def test_a_loss_that_scores_each_label_alone_preserves_if_it_takes_the_mask():
    loss = itv.CustomLoss(sigmoid_cross_entropy, takes_mask=True)
    e = itv.estimate(loss, n_classes=3, rng=0)
    assert e.n_violations == 0
    d = itv.draw(loss, n_classes=3, n_samples=100, rng=0)
    terms = special.rel_entr(d.probs, special.expit(d.scores))
    terms += special.rel_entr(1 - d.probs, special.expit(-d.scores))
    r = itv.relative_error(d.scores, d.probs, d.allowed, loss=loss)
    np.testing.assert_allclose(r.unconstrained, terms.sum(axis=1), atol=1e-6)
    np.testing.assert_allclose(r.constrained, (terms * d.allowed).sum(axis=1), atol=1e-6)


def test_a_custom_loss_inherits_no_verdict_from_its_name():
    loss = itv.CustomLoss(cross_entropy, best_risk=lambda p: special.entr(p).sum(axis=1))
    info = itv.loss_info(loss)
    assert (info.name, info.preserves, info.keeps_accuracy) == ("cross_entropy", None, None)
    assert "Theory says nothing" in in_one_line(itv.estimate(loss, n_samples=10, rng=0))


@pytest.mark.parametrize(
    "function",
    [
        lambda h: cross_entropy(h) * [1, 2, 4],
        lambda h: cross_entropy(h) * h[:, [2]] ** 0,
        lambda h: np.ones((len(h), 3)),
    ],
)
def test_a_function_that_needs_all_columns_is_told_of_takes_mask(function):
    with pytest.raises(ValueError, match=r"2 of 3.*takes_mask"):
        itv.relative_error(*ROW, loss=itv.CustomLoss(function))


def test_an_infinite_loss_for_a_forbidden_label_is_refused():
    loss = itv.CustomLoss(lambda h, a: np.where(a, cross_entropy(h), np.inf), takes_mask=True)
    with pytest.raises(ValueError, match="inf for a forbidden true label"):
        itv.relative_error(*ROW, loss=loss)


def test_a_fill_that_drowns_the_answer_is_refused():
    row = [3, 0, 0.3], [0, 0.5, 0.5], [True, True, False]
    plain, masked = itv.CustomLoss(squared_error), itv.CustomLoss(squared_error, takes_mask=True)
    for loss, fill in [(plain, -10), (masked, -1e9), (masked, -np.inf)]:
        c = itv.relative_error(*row, loss=loss, fill=fill).constrained
        assert c == pytest.approx(9.25, abs=1e-6)
    with pytest.raises(ValueError, match=r"drowned.*fill"):
        itv.relative_error(*row, loss=plain, fill=-1e9)
    with pytest.raises(ValueError, match=r"drowned.*fill"):
        itv.estimate(plain, n_classes=3, n_samples=50, fill=-1e9, rng=0)


def test_best_risk_replaces_the_optimiser():
    calls = []
    loss = itv.CustomLoss(
        lambda h: (calls.append(len(h)), cross_entropy(h))[1],
        best_risk=lambda p: special.entr(p).sum(axis=1),
    )
    d = itv.draw("zero_one", n_classes=2000, n_samples=5, rng=0)
    found, expected = (
        itv.relative_error(d.scores, d.probs, d.allowed, loss=x) for x in (loss, "cross_entropy")
    )
    np.testing.assert_allclose(found.gap, expected.gap, atol=1e-12)
    # Beside a few fixed rows, each row is evaluated once with its mask and once without.
    assert sum(calls) < 50
    assert not found.numerical
    # It knows no fill, so there the optimiser still runs.
    filled = itv.relative_error(*ROW, loss=loss, fill=-10)
    assert filled.numerical
    assert filled.gap == pytest.approx(itv.relative_error(*ROW, fill=-10).gap, abs=1e-6)


def test_best_risk_gets_the_mask_if_the_function_does():
    def best(probs, allowed):
        return ((special.entr(probs) + special.entr(1 - probs)) * allowed).sum(axis=1)

    given = itv.CustomLoss(sigmoid_cross_entropy, takes_mask=True, best_risk=best)
    found = itv.CustomLoss(sigmoid_cross_entropy, takes_mask=True)
    gaps = [itv.relative_error(*ROW, loss=loss).gap for loss in (given, found)]
    assert gaps[0] == pytest.approx(gaps[1], abs=1e-6)


@pytest.mark.parametrize(
    ("best_risk", "message"),
    [
        (lambda p: p, "returned the shape"),
        (lambda p: p.sum(axis=1) * np.nan, "returned NaN"),
        (lambda p: p.sum(axis=1) * 100, "the scores have the lower risk"),
    ],
)
def test_a_faulty_best_risk_is_named(best_risk, message):
    with pytest.raises(ValueError, match=f"best_risk.*{message}"):
        itv.relative_error(*ROW, loss=itv.CustomLoss(cross_entropy, best_risk=best_risk))


def test_class_weights_apply_to_a_custom_loss():
    found, expected = (
        itv.relative_error(*ROW, loss=loss, class_weights=[1, 2, 4])
        for loss in (itv.CustomLoss(cross_entropy), "cross_entropy")
    )
    assert found.gap == pytest.approx(expected.gap, abs=1e-6)


@pytest.mark.parametrize(
    "option", [{"takes_mask": "yes"}, {"best_risk": 3}, {"key": 3}, {"key": ""}]
)
def test_bad_options(option):
    with pytest.raises((TypeError, ValueError), match=next(iter(option))):
        itv.CustomLoss(cross_entropy, **option)
