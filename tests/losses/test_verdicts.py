"""The catalogue's verdicts, and the relative errors behind them, against brute force."""

import numpy as np
import pytest

import itvcore as itv
from support import brute_force

pytestmark = pytest.mark.numerics

FILLS = (-np.inf, -10.0)
THREE_LABELS = brute_force.distributions((0.55, 0.4, 0.05), (0.7, 0.2, 0.1), (0.8, 0.19, 0.01))
TWO_LABELS = brute_force.distributions((0.7, 0.3))


def assert_as_brute_force_finds(loss, probs, class_weights=None):
    name, is_binary = loss.partition("(")[0], loss.startswith("binary")
    weights = 1 if class_weights is None else np.array(class_weights)
    found = brute_force.errors(name, itv.loss_info(loss).parameters, probs, FILLS, weights)
    for fill, results in found.items():
        settings = {"loss": loss, "fill": fill, "class_weights": class_weights}
        for h, allowed, u, c, _ in results:
            rows = (h[:, 1:], probs[:, 1]) if is_binary else (h[:, None], probs)
            r = itv.relative_error(*rows, allowed, **settings)
            np.testing.assert_allclose(r.unconstrained, u, rtol=1e-6, atol=1e-6)
            np.testing.assert_allclose(r.constrained, c, rtol=1e-6, atol=1e-6)
        info = itv.loss_info(**settings)
        preserves, stays_optimal, keeps_accuracy = brute_force.verdicts(results)
        assert (info.preserves, info.stays_optimal) == (preserves, stays_optimal), fill
        # The fill changes no prediction, but rules out the perfect models that score below it.
        assert fill > -np.inf or info.keeps_accuracy == keeps_accuracy


@pytest.mark.parametrize("loss", itv.LOSSES)
def test_every_verdict_follows_from_the_papers_definition(loss):
    assert_as_brute_force_finds(loss, TWO_LABELS if loss.startswith("binary") else THREE_LABELS)


@pytest.mark.parametrize("loss", ["brier", "label_smoothing", "masked_label_smoothing"])
def test_with_class_weights(loss):
    assert_as_brute_force_finds(loss, THREE_LABELS, [1, 4, 0.5])


def test_top_k_error_with_two_more_labels_than_places():
    assert_as_brute_force_finds("top_k_error(2)", np.array([[0.4, 0.3, 0.1, 0.2]]))
