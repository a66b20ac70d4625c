"""Every loss under every convention, held against its definition."""

from functools import cache

import numpy as np
import pytest

import itvcore as itv
from itvcore import reference
from support.losses import (
    FILLS,
    LOSSES,
    MULTICLASS_LOSSES,
    error_bound,
    errors_in_eps,
    extreme_rows,
    is_binary,
    random_rows,
    results,
    towering_rows,
)
from support.softmax_definition import definition_of

pytestmark = pytest.mark.numerics

ROWS = {
    "two labels": random_rows(19, 2),
    "five labels": random_rows(21, 5),
    "towering": towering_rows(24, 4),
    "two labels, extreme": extreme_rows(2),
    "three labels, extreme": extreme_rows(3),
}


@cache
def defined(kind, loss, fill):
    """The rows, and for each result the arrays of values, sizes and leave to overflow."""
    rows, definition = ROWS[kind].above(fill), definition_of(loss)
    each_row = zip(rows.scores, rows.probs, rows.allowed, rows.probs.argmin(axis=1), strict=True)
    truths = [definition.row(*row, fill) for row in each_row]
    return rows, {name: np.array([truth[name] for truth in truths]).T for name in truths[0]}


def assert_as_defined(library, kind, loss, fill):
    rows, truths = defined(kind, loss, fill)
    for name, actual in results(library, rows, loss, fill).items():
        expected, size, may_overflow = truths[name]
        if name == "constrained":  # It may share its exponentials with the unmasked row.
            size = np.maximum(size, np.nan_to_num(truths["unconstrained"][1], posinf=0))
        errors = errors_in_eps(actual, expected, size)
        errors[(may_overflow == 1) & (actual == np.inf)] = 0
        i = errors.argmax()
        assert errors[i] <= error_bound(loss), f"{name}: {actual[i]} != {expected[i]} at {rows[i]}"
        assert (actual >= 0).all(), name


@pytest.mark.parametrize("fill", FILLS)
@pytest.mark.parametrize("loss", LOSSES)
def test_rows_with_ties_zeros_and_infinite_scores(library, loss, fill):
    assert_as_defined(library, "two labels", loss, fill)
    if not is_binary(loss):
        assert_as_defined(library, "five labels", loss, fill)


@pytest.mark.parametrize("fill", [-np.inf, -30.0, -1e300])
@pytest.mark.parametrize("loss", itv.LOSSES)
def test_extreme_rows(library, loss, fill):
    kind = "two labels, extreme" if is_binary(loss) else "three labels, extreme"
    assert_as_defined(library, kind, loss, fill)


@pytest.mark.parametrize("loss", MULTICLASS_LOSSES)
def test_a_forbidden_score_far_above_the_rest(library, loss):
    assert_as_defined(library, "towering", loss, -np.inf)


def assert_core_matches_reference(rows, loss, fill):
    rows = rows.above(fill)
    actual, expected = (results(library, rows, loss, fill) for library in (itv, reference))
    # What a relative error subtracts is at most the risk of tied scores, 2 K.
    k = rows.probs.shape[1]
    subtracted = 2 * k if loss.startswith("pairwise") else 2 + np.log(k)
    for name in expected:
        errors = errors_in_eps(actual[name], expected[name], expected[name] + subtracted)
        i = errors.argmax()
        assert errors[i] <= error_bound(loss) + k, f"{name} in row {i}"


# Up to 128 labels, rows lie across the 8 lanes of a vector; longer rows lie along them.
@pytest.mark.parametrize(
    ("k", "n_rows"), [(3, 1003), (8, 77), (9, 77), (33, 27), (128, 19), (129, 19), (136, 11)]
)
@pytest.mark.parametrize("loss", MULTICLASS_LOSSES)
def test_both_layouts_match_the_reference(loss, k, n_rows):
    for fill in (-np.inf, -10.0, 0.5):
        assert_core_matches_reference(random_rows(n_rows, k), loss, fill)


@pytest.mark.parametrize("loss", [x for x in MULTICLASS_LOSSES if not x.startswith("pairwise")])
def test_long_rows_match_the_reference(loss):
    for fill in (-np.inf, -10.0):
        assert_core_matches_reference(random_rows(9, 5003), loss, fill)


@pytest.mark.parametrize("k", [3, 129])
@pytest.mark.parametrize("loss", MULTICLASS_LOSSES)
def test_extreme_rows_give_no_nan_in_either_layout(loss, k):
    rows = extreme_rows(3)
    columns = np.arange(k) % 3
    wide = type(rows)(rows.scores[:, columns], rows.probs[:, columns], rows.allowed[:, columns])
    wide.probs[:] /= wide.probs.sum(axis=1, keepdims=True)
    for fill in (-np.inf, -1.79e308):
        for name, values in results(itv, wide.above(fill), loss, fill).items():
            assert (values >= 0).all(), name


@pytest.mark.parametrize("k", [3, 131])
@pytest.mark.parametrize("loss", ["cross_entropy", "focal", "generalized_cross_entropy(0.001)"])
def test_the_true_label_far_below_or_above_the_rest(loss, k):
    scores = np.random.default_rng(0).normal(size=(17, k))
    scores[:, 1] = [*np.arange(-604, -596), -1e30, -750, -709, -300, -40, 20, 40, 100, 200]
    expected = reference.loss_values(scores, 1, loss=loss)
    assert errors_in_eps(itv.loss_values(scores, 1, loss=loss), expected, expected).max() <= 16
    # A confident row keeps the digits of its tiny loss.
    odds = np.exp(np.delete(scores, 1, axis=1) - scores[:, [1]].clip(0)).sum(axis=1)
    np.testing.assert_allclose(itv.loss_values(scores, 1)[-4:], np.log1p(odds[-4:]), rtol=1e-13)


def test_rounding_stays_bounded_in_a_long_row_of_equal_terms():
    k = 100_000
    r = itv.relative_error(np.full(k, -0.3), np.full(k, 1 / k), np.arange(k) % 3 > 0)
    best = itv.best_risk(np.full(k, 1 / k))
    actual, expected = np.array([r.unconstrained, r.constrained, best]), [0, 0, np.log(k)]
    assert errors_in_eps(actual, expected, np.log(k)).max() <= error_bound("cross_entropy") + k / 8


@pytest.mark.parametrize("fill", [-np.inf, -10.0])
@pytest.mark.parametrize("loss", LOSSES)
def test_c_is_the_masked_risk_less_the_best_masked_risk(library, loss, fill):
    k = 2 if is_binary(loss) else 5
    rows = random_rows(200, k).above(fill)
    scores, probs, allowed = rows.arguments(loss)
    for class_weights in (None, [3, 0.5, 1, 0, 2][:k]):
        settings = {"loss": loss, "fill": fill, "class_weights": class_weights}
        risk = library.risk(scores, probs, allowed, **settings)
        best = library.best_risk(probs, allowed, **settings)
        c = library.relative_error(scores, probs, allowed, **settings).constrained
        finite = np.isfinite(risk)
        assert (finite & ~allowed.all(axis=1)).sum() > 10
        errors = errors_in_eps(c[finite], risk[finite] - best[finite], risk[finite])
        assert errors.max() <= 2 * error_bound(loss)
