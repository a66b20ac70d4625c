"""A common factor on a loss scales its errors, and changes no count and no verdict."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import itvcore as itv
from support import custom_losses

pytestmark = pytest.mark.numerics

FACTORS = [1e-100, 1e-8, 1e7, 1e100]
PERFECT = {"n_classes": 5, "scores": itv.NoisyOptimum(0), "rng": 0}
KINKED = "sqrt((q - 0.3)**2) - 2 * q"


def perfect_rows(loss, n, **settings):
    drawn = itv.draw(loss, n_samples=n, **PERFECT | settings)
    return drawn.scores, drawn.probs, drawn.allowed


@pytest.mark.parametrize("weights", [[1, 1, 1, 1, 1], [1, 30, 0, 1e4, 2]])
@pytest.mark.parametrize("loss", ["cross_entropy", "focal"])
def test_class_weights(loss, weights):
    def count(factor):
        settings = {"class_weights": np.multiply(weights, factor / max(weights)), **PERFECT}
        return itv.estimate(loss, n_samples=5000, **settings).n_violations

    expected = count(1)
    assert (expected > 1000) if loss == "focal" else (expected == 0)
    assert [count(factor) for factor in FACTORS] == [expected] * len(FACTORS)


@pytest.mark.parametrize("factor", [1e-8, 1e7])
@pytest.mark.parametrize("loss", ["cross_entropy", "focal"])
def test_the_flags_of_each_row(library, loss, factor):
    rows = perfect_rows(loss, 300)
    expected = itv.relative_error(*rows, loss=loss).violated
    weighted = library.relative_error(*rows, loss=loss, class_weights=[factor] * 5)
    assert_array_equal(weighted.violated, expected)
    formula = f"softmax:{factor} * -log(q)" + " * (1 - q)**2" * (loss == "focal")
    assert_array_equal(library.relative_error(*rows, loss=formula).violated, expected)


def test_a_heavy_label_neither_hides_a_violation_nor_invents_one(library):
    weights = [1e12, 1, 1, 1, 1]
    row = [-9, 3, 1, 2, -9], [0, 0.5, 0.5, 0, 0], [1, 0, 1, 1, 1]
    r = library.relative_error(*row, loss="zero_one", class_weights=weights)
    assert (r.gap, r.violated) == (0.5, True)
    weights = [1e12, 1e12, 1e12, 1, 1]
    rows = perfect_rows("softmax:-log(q)", 300, class_weights=weights)
    r = library.relative_error(*rows, loss="softmax:-log(q)", class_weights=weights)
    assert not r.violated.any()


@pytest.mark.parametrize(
    ("text", "preserves"),
    [
        ("-log(q)", True),
        ("q**-10", True),
        ("1e9 - log(q)", True),
        ("1 - q", False),
        ("q - 1 - log(q)", False),
        ("(1 - q)**2", False),
        (KINKED, False),
        ("sqrt((q - 0.3)**2) - q + 0.3", False),
    ],
)
def test_a_formula(text, preserves):
    scores = itv.NoisyOptimum(0 if preserves else 0.3)
    rows = perfect_rows(f"softmax:{text}", 1000, scores=scores)
    plain = itv.relative_error(*rows, loss=f"softmax:{text}")
    assert plain.violated.any() != preserves
    best = itv.best_risk(rows[1], loss=f"softmax:{text}")
    for factor in FACTORS:
        loss = f"softmax:{factor} * ({text})"
        assert_array_equal(itv.relative_error(*rows, loss=loss).violated, plain.violated)
        assert_allclose(itv.best_risk(rows[1], loss=loss) / factor, best, 1e-11, 1e-11)


@pytest.mark.parametrize("factor", [1e-20, 1e20])
def test_what_else_is_derived_from_a_formula(factor):
    plain, scaled = "softmax:(1 - q)**2", f"softmax:{factor} * (1 - q)**2"
    row = np.float32([2, -1, 0.5])
    assert_allclose(itv.implied_probs(row, loss=scaled), itv.implied_probs(row, loss=plain), 1e-5)
    bound = itv.accuracy_bound(0.01 * factor, loss=scaled, n_classes=3)
    assert bound == pytest.approx(itv.accuracy_bound(0.01, loss=plain, n_classes=3), rel=1e-4)
    assert itv.loss_values([0, 0], 0, [0, 1], loss=f"softmax:{factor} * -log(q)") == np.inf
    with pytest.raises(ValueError, match="is concave"):
        itv.loss_info(f"softmax:{factor} * (1 - q**2)")


@pytest.mark.parametrize("factor", [1e-300, 1e306])
def test_a_factor_beyond_the_limits_is_refused(factor):
    custom = itv.CustomLoss(lambda h: factor * custom_losses.cross_entropy(h))
    for loss in (f"softmax:{factor} * (1 - q)", f"softmax:{factor} * -log(q)", custom):
        with pytest.raises(ValueError, match="outside the limits of 1e-150 and 1e150"):
            itv.best_risk([0.7, 0.3], loss=loss)


@pytest.mark.parametrize("factor", [1e-100, 1e-8, 1e20])
@pytest.mark.parametrize("name", ["cross_entropy", "focal", "pairwise:hinge"])
def test_a_custom_loss(name, factor):
    function = getattr(custom_losses, name.replace(":", "_"))
    rows = perfect_rows(name, 30, n_classes=3)
    expected = itv.relative_error(*rows, loss=name)
    found = itv.relative_error(*rows, loss=itv.CustomLoss(lambda h: factor * function(h)))
    assert_allclose(found.gap / factor, expected.gap, atol=1e-6)
    assert_array_equal(
        found.violated, itv.relative_error(*rows, loss=itv.CustomLoss(function)).violated
    )
    assert found.violated.any() == expected.violated.any()
