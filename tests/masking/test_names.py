"""Columns that carry the same names are matched by name."""

import functools

import numpy as np
import pandas as pd
import pytest

import itvcore as itv
from support.processes import output_of

NAMES = ["cat", "dog", "émeu", "fox"]
# Not its own inverse.
ORDER = [2, 0, 3, 1]
RNG = np.random.default_rng(0)
SCORES = RNG.standard_normal((30, 4))
ALLOWED = (RNG.random((30, 4)) < 0.4) | np.eye(4, dtype=bool)[np.arange(30) % 4]


@pytest.fixture(params=["pandas", "polars"])
def frame(request):
    library = pytest.importorskip(request.param)

    def make(array, order=range(4), names=NAMES):
        return library.DataFrame({names[j]: array[:, j] for j in order})

    return make


@pytest.mark.parametrize(
    "function",
    [
        itv.mask,
        itv.softmax,
        itv.log_softmax,
        itv.entropy,
        itv.log_prob_allowed,
        itv.predict,
        functools.partial(itv.top_k, k=2),
        functools.partial(itv.sample, rng=0),
        lambda *batch: itv.learn.loss_and_grad(*batch)[1],
        functools.partial(itv.learn.descend, steps=2),
    ],
)
def test_a_mask_in_another_order(frame, function):
    found = function(frame(SCORES), frame(ALLOWED, ORDER))
    np.testing.assert_array_equal(found, function(SCORES, ALLOWED))


PROBS = RNG.dirichlet(np.ones(4), 30)
WEIGHTS = pd.Series([1.0, 2.0, 3.0, 5.0], NAMES)


@pytest.mark.parametrize(
    "function",
    [
        lambda h, p, a, **weights: itv.loss_values(h, np.arange(30) % 4, a, **weights),
        itv.risk,
        lambda *arrays, **weights: itv.relative_error(*arrays, **weights).gap,
        lambda h, p, a, **weights: (
            itv.estimate(
                "cross_entropy", scores=h, probs=p, allowed=a, n_samples=99, rng=0, **weights
            ).gap.mean
        ),
    ],
)
def test_probabilities_and_class_weights_in_other_orders(frame, function):
    arrays = frame(SCORES), frame(PROBS, ORDER[::-1]), frame(ALLOWED, ORDER)
    expected = function(SCORES, PROBS, ALLOWED, class_weights=WEIGHTS.to_numpy())
    np.testing.assert_array_equal(function(*arrays, class_weights=WEIGHTS[::-1]), expected)


def test_without_scores_the_probabilities_set_the_order(frame):
    found = itv.best_risk(frame(PROBS), frame(ALLOWED, ORDER), fill=-3, class_weights=WEIGHTS[::-1])
    np.testing.assert_array_equal(
        found, itv.best_risk(PROBS, ALLOWED, fill=-3, class_weights=WEIGHTS)
    )


def test_a_sweep_matches_each_cell(frame):
    def run(scores, probs, allowed):
        options = {"n_samples": 99, "rng": 0, "progress": False}
        return itv.sweep(
            "zero_one", scores=scores, probs=probs, allowed=allowed, **options
        ).to_dict()

    found = run([frame(SCORES), frame(-SCORES)], frame(PROBS, ORDER), frame(ALLOWED, ORDER[::-1]))
    assert found == run([SCORES, -SCORES], PROBS, ALLOWED)


def test_a_series_is_one_row(frame):
    allowed = pd.Series({"fox": False, "cat": False, "dog": True, "émeu": False})
    assert set(itv.predict(frame(SCORES), allowed)) == {1}
    assert itv.predict(pd.Series(SCORES[0], NAMES), allowed) == 1


@pytest.mark.parametrize(
    ("names", "spelt"),
    [
        (NAMES, ["Cat", " dog ", "e\u0301meu", "FOX"]),
        (["a", "A", "b", "B"], ["a", "A", "b", "B"]),
        (None, ["0", "1", "2", "3"]),
    ],
)
def test_spellings_of_the_same_names(frame, names, spelt):
    found = itv.mask(pd.DataFrame(SCORES, columns=names), frame(ALLOWED, ORDER, spelt))
    np.testing.assert_array_equal(found, itv.mask(SCORES, ALLOWED))


def test_a_missing_column_is_named(frame):
    with pytest.raises(ValueError, match="only in scores: 'dog'"):
        itv.predict(frame(SCORES), frame(ALLOWED, [0, 2, 3]))


def test_repeated_names_in_another_order_are_refused():
    with pytest.raises(ValueError, match="'a' is repeated"):
        itv.predict(pd.Series([1, 2, 3], list("aab")), pd.Series([1, 0, 1], list("aba")))


def test_no_library_of_data_frames_is_imported():
    code = "import sys, itvcore as i; i.audit([[1, 2]], [1], [0, 1]); i.predict([1, 2], [0, 1]); "
    assert output_of(code + "print({'pandas', 'polars'} & set(sys.modules))").strip() == "set()"
