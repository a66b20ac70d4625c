"""The loss functions take a `Bitmask` wherever they take booleans."""

import numpy as np
import pytest

import itvcore as itv
from masking.oracle import random_case
from support.arrays import MASK_FORMATS, assert_same_bits, every_second_row


@pytest.mark.parametrize("loss", ["cross_entropy", "pairwise:hinge", "binary:logistic"])
@pytest.mark.parametrize(("n_labels", "n_classes"), [(2, 2), (40, 32), (150, 140)])
def test_a_bitmask_gives_what_booleans_give(n_labels, n_classes, loss):
    rng = np.random.default_rng(0)
    if loss.startswith("binary"):
        n_labels = n_classes = 2
        scores, probs = rng.normal(size=19), rng.random(19)
    else:
        scores, probs = rng.normal(size=(19, n_labels)), rng.dirichlet(np.ones(n_labels), 19)
    _, kept = random_case(1, (19, n_classes))
    booleans = np.pad(kept, [(0, 0), (0, n_labels - n_classes)])
    bitmask = MASK_FORMATS["bitmask_spare_words"](kept, every_second_row)
    labels = booleans.argmax(axis=-1)

    def results(allowed):
        return [
            itv.loss_values(scores, labels, allowed, loss=loss),
            itv.risk(scores, probs, allowed, loss=loss, fill=-30),
            itv.best_risk(probs, allowed, loss=loss, fill=-30),
            itv.relative_error(scores, probs, allowed, loss=loss).constrained,
        ]

    assert_same_bits(results(bitmask), results(booleans))
