"""Losses that users write as "softmax:<formula in q>"."""

import pickle
import re

import numpy as np
import pytest
from scipy import optimize

import itvcore as itv
from itvcore import reference
from itvcore._search.run import search
from support.arrays import assert_same_bits
from support.losses import random_rows, results

# The slope is −3 up to q = 0.3 and −1 beyond, which Newton's method can't settle.
KINKED = "softmax:sqrt((q - 0.3)**2) - 2 * q"


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("-log(q)", "cross_entropy"),
        ("log(1 / q)", "cross_entropy"),
        ("-(1 - q)**2 * log(q)", "focal(2)"),
        ("-(1 - q)**0.5 * log(q)", "focal(0.5)"),
        ("-log(q) * (q - 1)**20", "focal(20)"),
        ("-log(q) + 3 * (1 - q)", "poly1(3)"),
        ("q - 1 - log(q)", "poly1(-1)"),
        ("(1 - q**0.7) / 0.7", "generalized_cross_entropy"),
        ("(1 - q**1e-9) / 1e-9", "generalized_cross_entropy(1e-9)"),
        ("1 - q", "generalized_cross_entropy(1)"),
    ],
)
@pytest.mark.parametrize("k", [5, 150])
def test_a_formula_gives_the_values_of_its_built_in_loss(text, name, k):
    for fill in (-np.inf, -10.0):
        rows = random_rows(40, k).above(fill)
        found, expected = (results(itv, rows, x, fill) for x in (f"softmax:{text}", name))
        for key in expected:
            np.testing.assert_allclose(found[key], expected[key], 1e-10, 1e-10, err_msg=key)


@pytest.mark.parametrize(
    ("text", "scores", "expected"),
    [
        ("-log(q)", [0, 5000], 5000),
        ("log(1 / sqrt(q))", [0, 5000], 2500),
        ("-log(q)", [300, 0], np.exp(-300)),
        ("1 - q", [300, 0], np.exp(-300)),
        ("-2 * q + 2", [300, 0], 2 * np.exp(-300)),
        ("(q - 1)**2", [100, 0], np.exp(-200)),
        ("1 - sqrt(q)", [300, 0], np.exp(-300) / 2),
        ("q * log(q) - q", [-np.inf, 0], 0),
        ("1 / q - log(q) / q", [-np.inf, 0], np.inf),
        ("log(1 - log(q))**0 - log(q)", [-np.inf, 0], np.inf),
        ("-log(q) / (1 - q)", [0, -np.inf], 1),
    ],
)
def test_it_is_accurate_near_0_and_1(text, scores, expected):
    found = itv.loss_values(scores, 0, loss=f"softmax:{text}")
    assert found == pytest.approx(expected, rel=1e-13, abs=0)


def least_kinked_risk(probs):
    """Each label's q is a steep piece of length 0.3 and a shallow one, so this is linear."""
    k = len(probs)
    bounds = [(0, 0.3)] * k + [(0, 0.7)] * k
    cost = np.concatenate([-3 * probs, -probs])
    return 0.3 + optimize.linprog(cost, A_eq=np.ones((1, 2 * k)), b_eq=[1], bounds=bounds).fun


def test_a_formula_with_a_kink_still_converges(library):
    probs = np.random.default_rng(0).dirichlet(np.full(5, 2.0), 11)
    expected = list(map(least_kinked_risk, probs))
    found = library.best_risk(probs, loss=KINKED)
    np.testing.assert_allclose(found, expected, atol=1e-10)
    reached = itv.risk(library.best_scores(probs, loss=KINKED), probs, loss=KINKED)
    np.testing.assert_allclose(reached, expected, atol=1e-10)
    assert_same_bits(library.best_risk(probs[3:5], loss=KINKED), found[3:5])


@pytest.mark.parametrize(
    "text",
    [
        "sqrt((q - 0.5)**2) - 2 * q",
        "sqrt((q - 0.5)**2) - 2 * q - log(q)",
        "sqrt((q - 0.25)**2) + sqrt((q - 0.75)**2) - 2 * q + (1 - q)**2",
        "(sqrt((q - 0.6)**2) - q + 0.6)**2",
        # The slopes of these two cancel, and leave only rounding near q = 1.
        "sqrt((q - 0.6)**2) - q + (1 - q)**3",
        "sqrt((q - 0.3)**2) + sqrt((q - 0.8)**2) - 2 * q",
        "1e-7 * sqrt((q - 0.5)**2) - q",
    ],
)
def test_kinks_among_curved_and_flat_pieces(library, text):
    """With two labels, the best risk is a minimum over one number."""

    def f(q):
        return eval(text, {"q": q, "sqrt": np.sqrt, "log": np.log})

    def least(p):
        low, high = 1e-15, 1 - 1e-15
        for _ in range(40):
            q = np.linspace(low, high, 9)
            risks = p * f(q) + (1 - p) * f(1 - q)
            low, high = q[np.clip(risks.argmin() + np.array([-1, 1]), 0, 8)]
        return risks.min()

    p = np.array([0.5, 0.55, 0.6, 0.7, 0.74, 0.8, 0.9, 0.999])
    found = library.best_risk(np.stack([p, 1 - p], axis=1), loss=f"softmax:{text}")
    np.testing.assert_allclose(found, list(map(least, p)), rtol=0, atol=1e-11)


@pytest.mark.parametrize(
    ("text", "canonical"),
    [
        (" -((1-Q)**2.0)*LOG( q )", "-(1 - q)**2 * log(q)"),
        ("+1-(q)", "1 - q"),
        ("2 - (q - -1)", "2 - (q - -1)"),
        ("q**-.5e0", "q**-0.5"),
        ("1/(2*q)", "1 / (2 * q)"),
        ("(q**2)**-1", "(q**2)**-1"),
        ("2**-2**1/q", "2**-2**1 / q"),
        ("−q", "-q"),
    ],
)
def test_the_name_is_canonical_and_means_what_python_would(text, canonical):
    loss = itv.loss_info(f"Softmax :{text}").name
    assert loss == f"softmax:{canonical}" == itv.loss_info(loss).name
    row = [0.3, -1, 2], [0.2, 0.3, 0.5]
    assert itv.risk(*row, loss=loss) == pytest.approx(reference.risk(*row, loss=loss), rel=1e-14)


@pytest.mark.parametrize(
    ("text", "column", "cause"),
    [
        ("", 1, "expected a number"),
        ("1 - ", 5, "expected a number"),
        ("(1 - q", 7, r"a \) is missing"),
        ("1 - q)", 6, "closes nothing"),
        ("(1 - q)^2", 8, r"with \*\*"),
        ("-2 log(q)", 4, "expected one of"),
        ("-ln(q)", 2, "ln is unknown"),
        ("-log q", 6, r"expected \("),
        ("-log(q, 2)", 7, "expected one of"),
        ("1.2.3 - q", 1, "no finite number"),
        ("1e999 - q", 1, "no finite number"),
        ("é - q", 1, "unknown"),
        ("__import__('os')", 1, "unknown"),
    ],
)
def test_a_formula_that_does_not_parse_gets_its_column(text, column, cause):
    with pytest.raises(ValueError, match=f"column {column}: .*{cause}"):
        itv.loss_info(f"softmax:{text}")


@pytest.mark.parametrize(
    ("text", "fault", "where"),
    [
        ("log(q)", "rises", (0, 1)),
        ("(q - 0.8)**2", "rises", (0.8, 1)),
        ("1 - q**2", "is concave", (0, 1)),
        ("sqrt(1 - q)", "is concave", (0, 1)),
        ("-log(q) - 2 * q**10", "is concave", (0.59, 1)),
        ("-sqrt((q - 0.3)**2) - 2 * q", "is concave", (0.299, 0.301)),
        ("log(0.4 - q)", "is no finite number", (0.4, 1)),
        ("-q / 0", "is no finite number", (0, 1)),
        ("1 / (q - 0.3)", "rises", (0.299, 0.301)),
        ("3", "is flat", (0, 1)),
    ],
)
def test_one_that_is_not_convex_and_falling_is_refused_with_a_point(text, fault, where):
    with pytest.raises(ValueError, match=f"it {fault} at q = .*CustomLoss") as raised:
        itv.loss_info(f"softmax:{text}")
    q = float(re.search(r"at q = ([\d.e-]+)\.", str(raised.value))[1])
    assert where[0] < q < where[1]


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("-q" + " " * 999, "1000 characters"),
        ("(" * 33 + "-q" + ")" * 33, "32 levels"),
        ("-" * 999 + "q", "32 levels"),
        ("-q" * 202, "200 operations"),
    ],
)
def test_limits(text, limit):
    with pytest.raises(ValueError, match=f"limit of {limit}"):
        itv.loss_info(f"softmax:{text}")


def test_a_steep_formula_may_overflow_near_0():
    probs = [0.9, 0.1 - 1e-60, 1e-60]
    expected = np.sum(np.power(probs, 1 / 11)) ** 11
    assert itv.best_risk(probs, loss="softmax:q**-10") == pytest.approx(expected, rel=1e-10)


def test_the_search_takes_no_rounding_of_a_huge_risk_for_a_violation():
    """1e9 - log(q) is cross-entropy, which preserves."""
    assert search("softmax:1e9 - log(q)", 3, -np.inf, 0, budget=20_000).counterexample is None


def test_it_works_wherever_a_name_does(tmp_path):
    loss = "softmax:(1 - q)**2"
    assert itv.loss_info(loss).preserves is None
    assert search(loss, 3, -np.inf, 0, budget=20_000).counterexample.gap > 0.1
    swept = itv.sweep(loss, n_samples=1000, rng=0, checkpoint=tmp_path / "run")
    for copy in (itv.load_sweep(tmp_path / "run"), pickle.loads(pickle.dumps(swept))):
        assert copy[0].to_dict() == itv.estimate(loss, n_samples=1000, rng=0).to_dict()


@pytest.mark.parametrize("module", [itv, itv.reference])
@pytest.mark.parametrize(("formula", "limit"), [("q*log(q) - log(q)", np.inf), ("q*log(q) - q", 0)])
def test_a_forbidden_label_costs_the_limit_of_the_formula(module, formula, limit):
    value = module.loss_values([2, -1, 0.5], 0, [False, True, True], loss=f"softmax:{formula}")
    assert value == pytest.approx(limit)
