"""Tuned numpy does the same work as itvcore, or a ratio to it would mean nothing."""

import numpy as np
import pytest

import itvcore as itv
from benches import tuned_losses
from itvcore._bench import totals
from itvcore._bench.cases import data
from itvcore._bench.tuned import learning, losses, masking, montecarlo

LOSSES = montecarlo.LOSSES | tuned_losses.LOSSES


@pytest.mark.parametrize("n_classes", [3, 10, 100])
@pytest.mark.parametrize("loss", LOSSES)
def test_relative_errors_of_the_same_instances(loss, n_classes):
    chunk = montecarlo.Chunk(n_classes, 200)
    chunk.draw(np.random.default_rng(0))
    expected = itv.relative_error(chunk.h.T, chunk.p.T, chunk.allowed.T, loss=loss)
    LOSSES[loss](chunk)
    atol = 1e-10 if loss == "focal" else 1e-12  # Both solve for its best risk.
    np.testing.assert_allclose(chunk.u, expected.unconstrained, atol=atol)
    np.testing.assert_allclose(chunk.c, expected.constrained, atol=atol)


def test_the_check_of_a_run_tells_samplers_apart():
    def ours(**settings):
        return totals.figures(itv.estimate("zero_one", n_samples=100_000, rng=0, **settings))

    tuned = totals.figures(montecarlo.estimate(LOSSES["zero_one"], 10, 100_000))
    totals.agree(ours(), tuned)
    for other in ({"scores": itv.NoisyLogProbs(1.1)}, {"allowed": itv.RandomMask(0.6)}):
        with pytest.raises(AssertionError):
            totals.agree(ours(**other), tuned)


@pytest.mark.parametrize("shape", [(50_001, 3), (131, 1_000)])
def test_log_softmax_and_libra_past_one_chunk(shape):
    scores, allowed = data.batch(*shape)
    allowed[0] = True
    out = np.empty_like(scores)
    expected = itv.log_softmax(scores, allowed)
    np.testing.assert_allclose(masking.log_softmax(scores, allowed, out), expected, atol=1e-5)
    expected = itv.learn.loss_and_grad(scores, allowed, loss="libra")
    for pair in zip(learning.libra(scores, allowed, out), expected, strict=True):
        np.testing.assert_allclose(*pair, atol=1e-5)


@pytest.mark.parametrize("shape", [(50_001, 3), (131, 1_000)])
def test_cross_entropy_past_one_chunk(shape):
    arrays = data.labelled(*shape)
    found = learning.cross_entropy(*arrays, np.empty(shape, np.float32))
    for pair in zip(found, itv.loss_and_grad(*arrays), strict=True):
        np.testing.assert_allclose(*pair, atol=1e-5)


@pytest.mark.parametrize("shape", [(50_001, 3), (131, 1_000)])
def test_relative_errors_past_one_chunk(shape):
    arrays = data.with_probs(*shape)
    found, expected = losses.relative_error(*arrays), itv.relative_error(*arrays)
    # itvcore renormalises the float32 probabilities.
    np.testing.assert_allclose(found.unconstrained, expected.unconstrained, rtol=1e-6, atol=1e-12)
    np.testing.assert_allclose(found.constrained, expected.constrained, rtol=1e-6, atol=1e-12)


@pytest.mark.parametrize("n_classes", [4, 100])
def test_top_p_keeps_the_same_labels(n_classes):
    scores = np.tile(data.scores(1, n_classes, spread=1), (5000, 1))
    allowed = np.tile(np.arange(n_classes) > 0, (5000, 1))
    expected = set(itv.sample(scores, allowed, top_p=0.7, rng=0))
    assert set(masking.sample(scores, allowed, top_p=0.7, rng=0)) == expected


@pytest.mark.parametrize("function", [masking.log_softmax, learning.libra])
@pytest.mark.parametrize("fault", ["NaN", "nothing allowed"])
def test_input_is_checked(function, fault):
    scores, allowed = data.batch(4, 10)
    if fault == "NaN":
        scores[2, 2] = np.nan
    else:
        allowed[2] = False
    with pytest.raises(ValueError, match="a row has"):
        function(scores, allowed, np.empty_like(scores))
