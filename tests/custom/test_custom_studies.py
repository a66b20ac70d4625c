"""Custom losses in Monte Carlo and in the search."""

import inspect

import numpy as np
import pytest
from scipy import special

import itvcore as itv
from support import custom_losses

CROSS_ENTROPY = itv.CustomLoss(custom_losses.cross_entropy, name="mine")
HINGE = itv.CustomLoss(custom_losses.pairwise_hinge)


@pytest.mark.parametrize(
    ("custom", "name", "settings"),
    [
        (HINGE, "pairwise:hinge", {}),
        (CROSS_ENTROPY, "cross_entropy", {"fill": -5}),
        (HINGE, "pairwise:hinge", {"probs": [[0.7, 0.2, 0.1]] * 2, "scores": np.eye(2, 3)}),
        (CROSS_ENTROPY, "cross_entropy", {"scores": "NoisyOptimum(0)"}),
        (CROSS_ENTROPY, "cross_entropy", {"scores": "NoisyOptimum(1)", "allowed": "ForbidTop(1)"}),
    ],
)
def test_an_estimate_is_that_of_the_built_in_loss(custom, name, settings):
    found, expected = (
        itv.estimate(loss, n_classes=3, n_samples=600, rng=0, **settings) for loss in (custom, name)
    )
    assert (found.n_samples, found.n_violations) == (600, expected.n_violations)
    assert found.constrained.mean == pytest.approx(expected.constrained.mean, abs=1e-6)
    assert found.gap.mean == pytest.approx(expected.gap.mean, abs=1e-6)
    assert found.max_gap == pytest.approx(expected.max_gap, abs=1e-6)


def test_the_default_count_is_small_for_a_custom_loss_alone():
    assert inspect.signature(itv.estimate).parameters["n_samples"].default == 1_000_000
    assert itv.estimate("zero_one", n_classes=2).n_samples == 1_000_000
    figures = itv.estimate(CROSS_ENTROPY, n_classes=3).to_dict()
    keys = ("loss", "n_samples", "numerical", "tolerance")
    assert [figures[key] for key in keys] == ["mine", 1000, True, 1e-6]


def test_draw_gives_the_instances_of_an_estimate():
    focal = itv.CustomLoss(custom_losses.focal)
    settings = {"n_classes": 3, "scores": itv.NoisyOptimum(0.1), "rng": 4}
    e = itv.estimate(focal, n_samples=700, **settings)
    d = itv.draw(focal, start=e.worst.index, n_samples=1, **settings)
    assert np.array_equal(d.scores[0], e.worst.scores)
    assert itv.relative_error(d.scores, d.probs, d.allowed, loss=focal).gap[0] == e.max_gap > 0


def test_the_search_gives_the_verdicts_of_the_built_in_losses():
    assert itv.find_counterexample(CROSS_ENTROPY, rng=0) is None
    assert itv.find_counterexample(CROSS_ENTROPY, fill=-10, rng=0).growing_at_edge
    found = itv.find_counterexample(HINGE, rng=0)
    exact = itv.relative_error(found.scores, found.probs, found.allowed, loss="pairwise:hinge")
    assert found.gap == pytest.approx(exact.gap, abs=1e-6)
    assert found.gap == pytest.approx(1 / 6, abs=1e-3)
    assert (found.numerical, found.tolerance) == (True, 1e-6)
    assert "numerical" in str(found)


def test_masked_label_smoothing_fails_by_what_its_closed_form_says():
    def excess(scores, probs):
        """The loss is cross-entropy against smoothed probabilities."""
        smoothed = 0.9 * probs / probs.sum() + 0.1 / len(probs)
        return probs.sum() * itv.relative_error(scores, smoothed, None).unconstrained

    def smoothed_over_the_mask(scores, allowed):
        losses = custom_losses.cross_entropy(scores)
        return allowed * (0.9 * losses + 0.1 * losses.mean(axis=1, keepdims=True, where=allowed))

    c = itv.find_counterexample(itv.CustomLoss(smoothed_over_the_mask, takes_mask=True), rng=0)
    gap = excess(c.scores[c.allowed], c.probs[c.allowed]) - excess(c.scores, c.probs)
    assert c.gap == pytest.approx(gap, abs=1e-6)
    assert c.gap > 1
    assert c.growing_at_edge


def masked(scores, allowed, forbidden_loss=0.0):
    return np.where(allowed, custom_losses.cross_entropy(scores), forbidden_loss)


def entropy(probs, allowed):
    mass = (probs * allowed).sum(axis=1, keepdims=True)
    return special.entr(probs * allowed).sum(axis=1) - special.entr(mass[:, 0])


@pytest.mark.parametrize(
    "change",
    [
        {"function": lambda h, allowed: masked(h, allowed, forbidden_loss=1.0)},
        {"function": lambda h, allowed: np.minimum(masked(h, allowed), 15)},
        {"function": lambda h, allowed: masked(h, allowed) * [1, 1, 1.001]},
        {"best_risk": lambda p, allowed: entropy(p, allowed) - 1e-3 * ~allowed.all(axis=1)},
    ],
)
@pytest.mark.filterwarnings("error")
def test_a_sweep_notices_a_small_change_under_one_key(change, tmp_path):
    def sweep(**options):
        given = {"function": masked, "best_risk": entropy, "takes_mask": True} | options
        loss = itv.CustomLoss(**given, name="mine", key="1")
        allowed = itv.RandomMask(0.01)
        itv.sweep(loss, n_classes=3, allowed=allowed, n_samples=1, rng=0, checkpoint=tmp_path / "a")

    sweep()
    sweep(function=lambda h, allowed: masked(h, allowed) * (1 + 1e-8))
    with pytest.warns(UserWarning, match="has changed"):
        sweep(**change)
