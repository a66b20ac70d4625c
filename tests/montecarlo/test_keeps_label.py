"""A mask that knows the label makes the instance's probabilities the posterior."""

import numpy as np
import pytest

import itvcore as itv

PRIOR = np.array([0.4, 0.3, 0.2, 0.1])


def labels_and_masks(prior, p_allow, error_rate, rng):
    """The sampler's definition, by rejection, for a row of `prior` each."""
    labels = (rng.random((len(prior), 1)) > prior.cumsum(axis=1)[:, :-1]).sum(axis=1)
    is_true = labels[:, None] == np.arange(prior.shape[1])
    is_kept = rng.random((len(prior), 1)) >= error_rate
    masks = np.zeros(prior.shape, bool)
    while (is_empty := ~masks.any(axis=1)).any():
        masks[is_empty] = np.where(is_true, is_kept, rng.random(prior.shape) < p_allow)[is_empty]
    return labels, masks


@pytest.mark.numerics
@pytest.mark.parametrize(("p_allow", "error_rate"), [(0.3, 0.2), (0.5, 0), (1, 0.5), (0.4, 1)])
def test_the_probabilities_are_those_of_drawn_labels(p_allow, error_rate):
    prior = np.tile(PRIOR, (100_000, 1))
    labels, masks = labels_and_masks(prior, p_allow, error_rate, np.random.default_rng(0))
    sampler = itv.KeepsLabel(p_allow, error_rate)
    d = itv.draw("zero_one", probs=PRIOR, allowed=sampler, n_samples=500, rng=0)
    for mask, i in zip(*np.unique(d.allowed, axis=0, return_index=True), strict=True):
        counts = np.bincount(labels[(masks == mask).all(axis=1)], minlength=4)
        np.testing.assert_allclose(d.probs[i], counts / counts.sum(), atol=2 / counts.sum() ** 0.5)


@pytest.mark.numerics
@pytest.mark.parametrize("estimate", [itv.estimate, itv.reference.estimate])
def test_the_lost_accuracy_is_that_on_drawn_labels(estimate):
    rng, n = np.random.default_rng(0), 40_000
    prior = rng.dirichlet(np.ones(30), n)
    scores = np.log(prior) + rng.standard_normal(prior.shape)
    labels, masks = labels_and_masks(prior, 0.1, 0, rng)
    best, model = (np.where(masks, x, -np.inf).argmax(axis=1) == labels for x in (prior, scores))
    e = estimate("misclassification", n_classes=30, allowed=itv.KeepsLabel(0.1), n_samples=n, rng=0)
    assert e.constrained.mean == pytest.approx(best.mean() - model.mean(), abs=0.01)


def test_the_scores_never_saw_the_mask():
    plain, knowing = (
        itv.draw("zero_one", allowed=allowed, n_samples=99, rng=0)
        for allowed in (None, itv.KeepsLabel(0.3))
    )
    np.testing.assert_array_equal(knowing.scores, plain.scores)


@pytest.mark.parametrize("loss", ["cross_entropy", "focal(2)", "pairwise:hinge", "binary:logistic"])
@pytest.mark.parametrize("sampler", ["KeepsLabel(0.0)", "KeepsLabel(0.3, 0.2)", "KeepsLabel(0, 1)"])
def test_the_estimate_and_its_judge_use_the_probabilities_of_draw(loss, sampler):
    call, judge = (
        {"allowed": sampler, "n_samples": 999, "rng": 0},
        loss.replace("focal(2)", "brier"),
    )
    e, d = itv.estimate(loss, judge=judge, **call), itv.draw(loss, **call)
    for name, own in (loss, e), (judge, e.judged):
        r = itv.relative_error(d.scores, d.probs, d.allowed, loss=name)
        assert own.max_gap == r.gap.max()
        assert own.unconstrained.mean == pytest.approx(r.unconstrained.mean(), rel=1e-12)
