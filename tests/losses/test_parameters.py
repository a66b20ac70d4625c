"""The losses with a parameter, over its whole range, at rare labels and at many."""

import numpy as np
import pytest
from scipy import optimize, special

import itvcore as itv
from support.losses import Rows, results
from support.softmax_definition import FORMULAS, definition_of

pytestmark = pytest.mark.numerics

RANGES = {
    "focal": [0, 1e-9, 0.1, 1, 3, 7.5, 20],
    "poly1": [-1, -0.999, 0, 1e-9, 10, 100],
    "label_smoothing": [0, 1e-12, 0.5, 1 - 1e-9],
    "masked_label_smoothing": [1e-12, 1 - 1e-9],
    "generalized_cross_entropy": [1e-14, 1e-4, 0.3, 0.99, 1 - 1e-12, 1],
    "entmax": [1 + 1e-13, 1.00001, 1.01, 1.75, 1.999, 2],
}
LOSSES = [f"{name}({value!r})" for name, values in RANGES.items() for value in values]
PROBS = [
    [0.25, 0.25, 0.25, 0.25],
    [0.4, 0.399999, 0.2, 0.000001],
    [0.97, 0.01, 0.01, 0.01],
    [1 - 1e-8, 1e-8, 1e-30, 1e-100],
    [1, 1e-100, 1e-100, 1e-100],
    [1e-100, 0.5, 0.5, 1e-17],
    [1e-40, 1e-20, 1e-60, 1],
]


@pytest.mark.parametrize("loss", [*LOSSES, *(f"softmax:{text}" for text in FORMULAS)])
def test_every_result_is_within_1e_10_of_the_definition(loss):
    rng, n = np.random.default_rng(0), len(PROBS)
    rows = Rows(
        rng.normal(size=(n, 4)) * 2, np.array(PROBS), np.arange(4) != np.arange(n)[:, None] % 3
    )
    definition = definition_of(loss)
    for fill in (-np.inf, -12.0):
        found = results(itv, rows, loss, fill)
        for i, row in enumerate(zip(rows.scores, rows.probs, rows.allowed, strict=True)):
            for name, (expected, size, _) in definition.row(*row, row[1].argmin(), fill).items():
                assert found[name][i] == pytest.approx(expected, abs=1e-10 * max(1, abs(size))), (
                    name
                )
    best = itv.best_scores(PROBS, loss=loss)
    assert itv.relative_error(best, PROBS, None, loss=loss).unconstrained.max() < 1e-10


@pytest.mark.parametrize("k", [2, 10, 129])
@pytest.mark.parametrize(
    ("loss", "formula"),
    [
        *((f"focal({x})", f"-(1 - q)**{x} * log(q)") for x in (0.5, 2, 3.3, 5)),
        *((f"poly1({x})", f"{x} * (1 - q) - log(q)") for x in (-0.9999, 1, 100)),
    ],
)
def test_the_solver_for_formulas_finds_the_same_optimum(loss, formula, k):
    rng = np.random.default_rng(k)
    probs = special.softmax(rng.normal(size=(200, k)) * np.geomspace(1e-3, 60, 200)[:, None], 1)
    found, expected = (itv.best_risk(probs, loss=x) for x in (loss, f"softmax:{formula}"))
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-10)


def focal_loss(q, gamma):
    return -((1 - q) ** gamma) * np.log(q)


@pytest.mark.parametrize("k", [129, 100_000])
@pytest.mark.parametrize("top", [0.01, 0.5, 1 - 1e-9])
@pytest.mark.parametrize(
    ("loss", "f"),
    [
        ("focal(2)", lambda q: focal_loss(q, 2)),
        ("focal(20)", lambda q: focal_loss(q, 20)),
        ("poly1(100)", lambda q: 100 * (1 - q) - np.log(q)),
        ("generalized_cross_entropy(0.3)", lambda q: (1 - q**0.3) / 0.3),
        ("softmax:(1 - q)**3", lambda q: (1 - q) ** 3),
    ],
)
def test_many_labels_of_which_all_but_one_are_alike(loss, f, top, k):
    def risk(log_odds):
        return top * f(special.expit(log_odds)) + (1 - top) * f(special.expit(-log_odds) / (k - 1))

    expected = optimize.minimize_scalar(risk, bounds=(-15, 60), options={"xatol": 1e-10}).fun
    probs = np.append(np.full(k - 1, (1 - top) / (k - 1)), top)
    assert itv.best_risk(probs, loss=loss) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    "loss",
    ["focal(5)", "poly1(100)", "entmax(1.1)", "entmax", "sparsemax", "label_smoothing", "brier"],
)
def test_a_hundred_thousand_different_labels(loss):
    d = itv.draw(loss, n_classes=100_000, n_samples=1, probs=itv.Dirichlet(0.01), rng=0)
    found, expected = (
        x.relative_error(d.scores, d.probs, d.allowed, loss=loss) for x in (itv, itv.reference)
    )
    assert found.unconstrained == pytest.approx(expected.unconstrained, abs=1e-9)
    assert found.constrained == pytest.approx(expected.constrained, abs=1e-9)


@pytest.mark.parametrize("loss", ["focal(0)", "poly1(0)", "label_smoothing(0)"])
def test_the_parameter_0_is_cross_entropy_under_its_own_name(loss):
    info = itv.loss_info(loss)
    assert (info.name, info.preserves) == (loss.replace("0", "0.0"), True)
    found, expected = (itv.estimate(x, n_samples=1000, rng=0) for x in (loss, "cross_entropy"))
    assert found.gap == expected.gap


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        ("focal(-0.1)", "gamma of the loss focal must be from 0 to 20, not -0.1"),
        ("focal(21)", "from 0 to 20"),
        ("focal(nan)", "from 0 to 20"),
        ("poly1(-2)", "from -1 to 100"),
        ("label_smoothing(1)", "at least 0 and below 1"),
        ("generalized_cross_entropy(0)", "above 0 and at most 1"),
        ("entmax(1)", "above 1 and at most 2"),
        ("entmax(inf)", "above 1 and at most 2"),
        ("brier(1)", "takes no parameter"),
        ("focal(alpha=1)", r"as in focal\(gamma=2\)"),
        ("focal(1, 2)", r"as in focal\(gamma=2\)"),
        ("pairwise:squared_hinge", "no best risk.*one_vs_rest, one_hot, margin, binary"),
    ],
)
def test_a_bad_parameter_gets_its_range(loss, message):
    with pytest.raises(ValueError, match=message):
        itv.risk([0, 0], [0.5, 0.5], loss=loss)


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        ("Focal", "focal(2.0)"),
        ("focal(gamma = 2)", "focal(2.0)"),
        ("label-smoothing(1e-1)", "label_smoothing(0.1)"),
        ("poly1(-0.0)", "poly1(0.0)"),
        ("one hot : ramp(t=0)", "one_hot:ramp"),
        ("pairwise:ramp(1e-5)", "pairwise:ramp(1e-05)"),
    ],
)
def test_the_name_is_canonical(spelling, name):
    assert itv.loss_info(spelling).name == itv.loss_info(name).name == name
