"""`accuracy_bound` and `worst_mask`, against their definitions."""

import itertools

import numpy as np
import pytest
from scipy import optimize, special

import itvcore as itv
from itvcore import reference
from support.losses import LOSSES, MULTICLASS_LOSSES, is_binary, random_rows

pytestmark = pytest.mark.numerics

R = np.array([1e-6, 0.01, 0.4, 0.9, 0.999999])


def phi(r):
    return (special.xlog1py(1 + r, r) + special.xlog1py(1 - r, -r)) / 2


def regret(scores, probs, allowed):
    """Of the first label with the highest allowed score, and 0 if that is −∞."""
    top = np.where(allowed, scores, -np.inf).max(axis=-1, keepdims=True)
    chosen = (allowed & (scores == top)).argmax(axis=-1)[..., None]
    kept = probs * allowed * (top > -np.inf)
    return kept.max(axis=-1) - np.take_along_axis(kept, chosen, -1)[..., 0]


@pytest.mark.parametrize("k", [2, 3, 6])
def test_the_worst_mask_is_the_worst_of_all_masks(k):
    rows = random_rows(300, k)
    masks = np.array(list(itertools.product([False, True], repeat=k))[1:])
    largest = regret(rows.scores[:, None], rows.probs[:, None], masks).max(axis=1)
    worst = itv.worst_mask(rows.scores, rows.probs)
    np.testing.assert_array_equal(regret(rows.scores, rows.probs, worst), largest)
    np.testing.assert_array_equal(worst.sum(axis=1), np.where(largest > 0, 2, k))


@pytest.mark.parametrize("k", [64, 65, 128, 129, 1001])
def test_long_rows_take_the_first_of_the_worst_pairs(k):
    rows = random_rows(21, k)
    rows.scores[0] = rows.probs[0]
    for scores, probs, found in zip(
        rows.scores, rows.probs, itv.worst_mask(rows.scores, rows.probs), strict=True
    ):
        beats = (scores > scores[:, None]) | ((scores == scores[:, None]) & np.tri(k, k, -1, bool))
        regrets = beats * (scores > -np.inf) * (probs[:, None] - probs)
        pair = np.unravel_index(regrets.argmax(), regrets.shape)
        assert np.flatnonzero(found).tolist() == (
            sorted(pair) if regrets.max() > 0 else list(range(k))
        )


def test_the_worst_mask_broadcasts_and_checks_its_rows():
    assert itv.worst_mask(np.zeros((2, 1, 3), np.float32), np.eye(3)).shape == (2, 3, 3)
    assert itv.worst_mask(np.zeros((0, 3)), [1, 0, 0]).shape == (0, 3)
    with pytest.raises(ValueError, match="scores holds NaN in row 1"):
        itv.worst_mask([[0, 0], [np.nan, 0]], [0.5, 0.5])
    with pytest.raises(ValueError, match="probs sums to"):
        itv.worst_mask([0, 0], [1, 1])


@pytest.mark.parametrize(
    ("loss", "psi"),
    [
        ("cross_entropy", phi(R)),
        ("focal(0)", phi(R)),
        ("pairwise:logistic", phi(R)),
        ("binary:logistic", phi(R)),
        ("brier", R**2 / 2),
        ("sparsemax", R**2 / 4),
        ("entmax", (((1 + R) / 2) ** 1.5 + ((1 - R) / 2) ** 1.5 - 2**-0.5) / 0.75),
        ("one_hot:logistic", 2 * phi(R)),
        ("one_hot:squared_hinge", 2 * R**2),
        ("pairwise:exponential", R**2 / (1 + np.sqrt(1 - R**2))),
        ("pairwise:zero_one", R / 2),
        ("pairwise:sigmoid", R / 2),
        ("binary:hinge", R),
    ],
)
def test_the_closed_forms(loss, psi):
    np.testing.assert_allclose(itv.accuracy_bound(psi, loss=loss), R, rtol=1e-12, atol=2e-9)
    assert itv.accuracy_bound([0, 10, np.inf], loss=loss).tolist() == [0, 1, 1]


def test_the_closed_form_of_label_smoothing():
    m = 0.9 + 0.2 / 7
    found = itv.accuracy_bound(m * phi(0.9 * R / m), loss="label_smoothing", n_classes=7)
    np.testing.assert_allclose(found, R, atol=1e-9)


@pytest.mark.parametrize(
    ("loss", "k", "u", "expected"),
    [
        ("focal(2)", 3, 0.01848, 0.4),
        ("zero_one", None, 0, 0.5),
        ("misclassification", None, 0, 0.5),
        ("one_vs_rest:hinge", 10, 0, 0.8),
        ("one_vs_rest:hinge", 100_000, 0, 1 - 2e-5),
        ("one_vs_rest:hinge", 3, 0, 1 / 3),
        ("softmax:-log(q)", 1000, phi(0.3), 0.3),
        ("softmax:-log(q)", 2, phi(0.001), 0.001),
    ],
)
def test_numerical_bounds_are_high_by_under_1_percent(loss, k, u, expected):
    assert 0.9999 * expected <= itv.accuracy_bound(u, loss=loss, n_classes=k) <= 1.01 * expected


def least_error(loss, k, r, rng):
    """B(p̄) − B(p), minimised over all p with p_0 − p_1 = r, whatever the shape of the rest."""

    def difference(weights):
        free = np.abs(np.atleast_2d(weights)) + 1e-300
        free *= (1 - r) / free.sum(axis=1, keepdims=True)
        even = np.column_stack([free[:, [0, 0]] / 2 + r / 2, free[:, 1:]])
        uneven = even + np.pad([r / 2, -r / 2], (0, k - 2))
        return itv.best_risk(even, loss=loss) - itv.best_risk(uneven, loss=loss)

    starts = np.concatenate([rng.dirichlet([alpha] * (k - 1), 1000) for alpha in (0.1, 1, 10)])
    start = starts[difference(starts).argmin()]
    options = {"maxfev": 150}
    return optimize.minimize(
        lambda x: difference(x)[0], start, method="Nelder-Mead", options=options
    ).fun


@pytest.mark.parametrize("k", [3, 6])
@pytest.mark.parametrize(
    "loss", [*MULTICLASS_LOSSES, "focal(10)", "poly1(-1)", "poly1(30)", "softmax:(1 - q)**2"]
)
def test_no_shape_of_the_other_labels_breaks_the_bound(loss, k):
    rng = np.random.default_rng(0)
    for r in (0.05, 0.3, 0.7):
        u = max(least_error(loss, k, r, rng), 0)
        assert itv.accuracy_bound(u + 1e-13, loss=loss, n_classes=k) >= r - 1e-9


@pytest.mark.parametrize("loss", LOSSES)
def test_the_bound_holds_for_each_row_and_for_the_means(loss):
    k = 2 if is_binary(loss) else 4
    d = itv.draw(
        loss,
        n_classes=k,
        n_samples=2000,
        scores=itv.NoisyOptimum(0.3),
        probs=itv.Dirichlet(0.5),
        rng=0,
    )
    u = reference.relative_error(d.scores, d.probs, None, loss=loss).unconstrained
    rows = d.scores, d.probs
    if is_binary(loss):
        rows = np.column_stack([0 * d.scores, d.scores]), np.column_stack([1 - d.probs, d.probs])
    regrets = regret(*rows, itv.worst_mask(*rows))
    assert (regrets <= itv.accuracy_bound(u + 1e-12, loss=loss, n_classes=k)).all()
    assert regrets.mean() <= itv.accuracy_bound(u.mean(), loss=loss, n_classes=k)
    bounds = itv.accuracy_bound(np.linspace(0, 1, 200), loss=loss, n_classes=k)
    assert (np.diff(bounds) >= 0).all()
    assert (np.diff(bounds, 2) <= 1e-12).all()
    if (keeps_accuracy := itv.loss_info(loss).keeps_accuracy) is not None:
        assert (bounds[0] == 0) == keeps_accuracy


@pytest.mark.parametrize(("power", "k"), [(15, 20), (28, 64), (28, 1000)])
def test_a_steep_formula_whose_worst_case_has_many_equal_labels(power, k):
    """A perfect model ties a label of probability 0 with any other that it gives q = 0."""
    loss, n = f"softmax:(1 - q)**{power}", np.arange(2, k - 1)
    ratio = ((1 - 1 / n) ** (power - 1) / n).max()
    tied = ratio / (1 + ratio)
    assert tied <= itv.accuracy_bound(0, loss=loss, n_classes=k) <= 1.01 * tied


def test_an_error_lost_in_rounding_keeps_its_bound():
    """The exact u is about 1e-21, though the mask of the first two labels costs 0.2."""
    loss, probs = "generalized_cross_entropy(0.97)", np.array([0.2, 0, 0.8])
    scores = np.array([-900.0, -800, 0])
    u = itv.relative_error(scores, probs, None, loss=loss).unconstrained
    assert u < 1e-15
    lost = regret(scores, probs, np.array([True, True, False]))
    assert itv.accuracy_bound([0, u], loss=loss, n_classes=3).min() >= lost


def test_shapes():
    assert type(itv.accuracy_bound(0.1)) is np.float64
    assert itv.accuracy_bound(np.ones((2, 0, 3))).shape == (2, 0, 3)
    u = np.arange(24, dtype=np.float32).reshape(4, 6).T / 100
    np.testing.assert_array_equal(
        itv.accuracy_bound(u).ravel(), list(map(itv.accuracy_bound, u.ravel()))
    )


@pytest.mark.parametrize(
    ("u", "settings", "message"),
    [
        ([0, -1e-9], {}, "-1e-9 at position 1.*negative"),
        (np.nan, {"loss": "zero_one"}, "NaN"),
        *(
            (0.1, {"loss": x}, "pass n_classes")
            for x in ("focal", "label_smoothing", "one_vs_rest:hinge")
        ),
        (0.1, {"n_classes": 1}, "n_classes must be from 2"),
        (0.1, {"loss": "binary:hinge", "n_classes": 3}, "2 labels"),
        (0.1, {"loss": itv.CustomLoss(np.square)}, "no accuracy bound is known"),
    ],
)
def test_bad_input(u, settings, message):
    with pytest.raises(ValueError, match=message):
        itv.accuracy_bound(u, **settings)
