"""Scores that aren't above a finite fill."""

import numpy as np
import pytest

import itvcore as itv

MODEL = {"probs": [[0.5, 0.3, 0.2]] * 2, "scores": [[2.0, -1.0, 0.5], [0.0, -7.0, -4.5]]}


def in_a_sweep(loss, fill, **settings):
    return itv.sweep(loss, fill=[-np.inf, fill], **settings)


@pytest.mark.parametrize("function", [itv.estimate, itv.draw, in_a_sweep, itv.reference.estimate])
@pytest.mark.parametrize("allowed", [itv.RandomMask(0.5), itv.Rows([[1, 1, 0]]), [0, 1, 1]])
def test_a_real_models_scores_below_the_fill_are_refused(function, allowed):
    with pytest.raises(ValueError, match="lower the fill"):
        function("cross_entropy", **MODEL, allowed=allowed, fill=-5, n_samples=99, rng=0)


@pytest.mark.parametrize("allowed", [None, [1, 0, 1], itv.Rows([[1, 0, 1], [1, 1, 1]])])
def test_scores_that_never_meet_the_fill_stay_as_they_are(allowed):
    d = itv.draw("cross_entropy", **MODEL, allowed=allowed, fill=-5, n_samples=99, rng=0)
    np.testing.assert_array_equal(np.unique(d.scores, axis=0), MODEL["scores"][::-1])


@pytest.mark.parametrize("loss", itv.LOSSES)
def test_a_drawn_row_keeps_its_error_or_is_counted(loss):
    call = {"n_samples": 1003, "rng": 0}
    plain, filled = (itv.draw(loss, fill=fill, **call) for fill in (-np.inf, -4))
    is_low = (plain.scores < -3).reshape(1003, -1).any(axis=1)
    assert is_low.any()
    assert filled.scores.min() == -3
    np.testing.assert_array_equal(filled.scores[~is_low], plain.scores[~is_low])
    e = itv.estimate(loss, fill=-4, **call)
    if loss.startswith(("one_vs_rest", "one_hot", "binary")):
        np.testing.assert_array_equal(filled.scores, np.maximum(plain.scores, -3))
        assert e.n_raised == e.to_dict()["n_raised"] == is_low.sum()
        assert f"{e.n_raised:,} instances had their scores raised" in str(e)
    else:
        assert e.n_raised == 0
        assert e.unconstrained == pytest.approx(itv.estimate(loss, **call).unconstrained)


def test_a_custom_loss_that_notices_a_shift_is_counted():
    call = {"n_classes": 3, "n_samples": 16, "fill": -2, "rng": 0}
    squares = itv.CustomLoss(lambda h: (h - 1) ** 2)
    expected = itv.estimate("one_vs_rest:hinge", **call).n_raised
    assert itv.estimate(squares, **call).n_raised == expected > 0


def test_a_perfect_model_with_many_labels_stays_perfect():
    call = {"n_classes": 50_000, "scores": itv.NoisyOptimum(0), "fill": -10, "n_samples": 8}
    assert itv.estimate("cross_entropy", **call, rng=0).unconstrained.mean < 1e-12


@pytest.mark.parametrize("n_classes", [4, 140])
def test_cross_entropy_under_a_fill_however_far_a_forbidden_label_leads(n_classes):
    rng = np.random.default_rng(0)
    probs = rng.dirichlet(np.full(n_classes, 0.3), 400)
    scores, allowed = rng.normal(size=probs.shape), rng.random(probs.shape) < 0.5
    allowed[:, :2] = False, True
    scores[:, 0] += rng.permutation(np.geomspace(0.1, 2000, 400))
    errors = itv.relative_error(scores, probs, allowed, fill=-6.0).constrained
    expected = itv.reference.relative_error(scores, probs, allowed, fill=-6.0).constrained
    np.testing.assert_allclose(errors, expected, rtol=0, atol=2e-14)
    alone = [
        itv.relative_error(*row, fill=-6.0).constrained
        for row in zip(scores, probs, allowed, strict=True)
    ]
    np.testing.assert_array_equal(errors, alone)


def test_a_judge_that_notices_the_shift_counts_it_and_a_sweep_keeps_the_draws_apart():
    call, losses = {"fill": -4, "n_samples": 500, "rng": 0}, ["cross_entropy", "one_vs_rest:hinge"]
    alone = [itv.estimate(loss, **call) for loss in losses]
    assert [e.to_dict() for e in itv.sweep(losses, **call)] == [e.to_dict() for e in alone]
    judged = itv.estimate(losses[0], judge=losses[1], **call).judged
    assert (judged.n_raised, judged.settings["drawn_for"]) == (alone[1].n_raised, losses[0])


def test_a_fill_copied_from_masked_fill_is_explained():
    text = " ".join(str(itv.estimate("cross_entropy", fill=-1e9, n_samples=99, rng=0)).split())
    assert "does not survive" not in text
    assert "the baseline" in text
    assert "is the exact mask" in text
