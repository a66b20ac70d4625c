"""The closed forms for best risks and best scores, held against numerical minimisation."""

from functools import cache

import numpy as np
import pytest
from scipy import optimize

import itvcore as itv
from itvcore import reference
from support.losses import LOSSES, MULTICLASS_LOSSES, SOLVED, is_binary, random_rows
from support.losses_search import least_pairwise_hinge_risk, least_risk

pytestmark = pytest.mark.numerics

T, F = True, False
# (probs, allowed, fill). With a finite fill, none, some or all of the allowed labels sink to it.
PROBLEMS = [
    ([0.7, 0.2, 0.1], [T, T, T], -np.inf),
    ([0.3, 0.28, 0.22, 0.2], [T, T, T, T], 1.25),
    ([0.0, 0.6, 0.3, 0.1], [F, T, T, T], -np.inf),
    ([0.4, 0.1, 0.35, 0.15], [F, F, T, T], -np.inf),
    ([0.3, 0.55, 0.03, 0.12], [F, T, T, T], -4.0),
    ([0.6, 0.25, 0.1, 0.05], [F, F, T, T], -0.5),
    ([0.7, 0.1, 0.2], [F, T, T], 0.0),
    ([0.02, 0.03, 0.8, 0.15], [F, F, T, T], 1.25),
]


@cache
def searched(loss, problem):
    probs, allowed, fill = PROBLEMS[problem]
    probs, allowed = np.array(probs), np.array(allowed)
    if reference.risk(np.full(len(probs), 2), probs, allowed, loss=loss, fill=fill) == np.inf:
        return np.inf
    return least_risk(probs, allowed, loss, fill)


@pytest.mark.parametrize("problem", range(len(PROBLEMS)))
@pytest.mark.parametrize("loss", MULTICLASS_LOSSES)
def test_best_risk_is_what_a_search_finds(library, loss, problem):
    probs, allowed, fill = PROBLEMS[problem]
    best, found = library.best_risk(probs, allowed, loss=loss, fill=fill), searched(loss, problem)
    assert best <= found + (1e-10 if loss.startswith(SOLVED) else 1e-13)
    assert best == pytest.approx(found, abs=1e-7)


@pytest.mark.parametrize("p", [0.0, 0.2, 0.5, 0.9])
@pytest.mark.parametrize("loss", [loss for loss in LOSSES if is_binary(loss)])
def test_binary_best_risk_is_what_a_search_finds(library, loss, p):
    grid = np.arange(-40, 40.1, 0.5)
    risks = reference.risk(grid, p, loss=loss)
    start = grid[risks.argmin()]
    polished = optimize.minimize_scalar(
        lambda h: reference.risk(h, p, loss=loss), bounds=(start - 0.5, start + 0.5)
    )
    assert library.best_risk(p, loss=loss) == pytest.approx(
        min(risks.min(), polished.fun), abs=1e-9
    )


@pytest.mark.parametrize("k", [2, 3, 5, 9, 25])
def test_pairwise_hinge_is_the_linear_program(library, k):
    rows = random_rows(9, k, seed=1)
    settings = {"loss": "pairwise:hinge"}
    for p, allowed in zip(rows.probs, rows.allowed, strict=True):
        unmasked = least_pairwise_hinge_risk(p)
        assert library.best_risk(p, **settings) == pytest.approx(unmasked, abs=1e-8)
        filled = least_pairwise_hinge_risk(p, allowed)
        assert library.best_risk(p, allowed, fill=-3, **settings) == pytest.approx(filled, abs=1e-8)
        if allowed.sum() > 1:
            risk_of_a_tie = p[allowed].sum() * (allowed.sum() - 1)
            c = library.relative_error(np.zeros(k), p, allowed, **settings).constrained
            assert risk_of_a_tie - c == pytest.approx(
                least_pairwise_hinge_risk(p[allowed]), abs=1e-8
            )


@pytest.mark.parametrize("k", [2, 3, 10, 129])
@pytest.mark.parametrize("loss", LOSSES)
def test_best_scores_are_finite_and_reach_the_best_risk(library, loss, k):
    rows = random_rows(11 if k > 100 else 75, 2 if is_binary(loss) else k, seed=k)
    probs = rows.arguments(loss)[1]
    scores = library.best_scores(probs, loss=loss)
    assert scores.shape == probs.shape
    assert np.isfinite(scores).all()
    excess = reference.risk(scores, probs, loss=loss) - reference.best_risk(probs, loss=loss)
    assert np.abs(excess).max() < 1e-9


@pytest.mark.parametrize("k", [2, 7, 129])
@pytest.mark.parametrize("loss", LOSSES)
def test_both_implementations_choose_the_same_best_scores(loss, k):
    probs = np.random.default_rng(k).dirichlet(np.ones(k), 21)
    probs = probs[:, 0] if is_binary(loss) else probs
    # The reference interpolates in a table for these; tests of their own certify the core's.
    atol = 1e-6 if loss.startswith(SOLVED) else 1e-13
    np.testing.assert_allclose(
        itv.best_scores(probs, loss=loss), reference.best_scores(probs, loss=loss), atol=atol
    )


@pytest.mark.parametrize(
    ("loss", "probs", "expected"),
    [
        ("cross_entropy", [0.75, 0.25, 0], np.log([0.75, 0.25, 1e-100])),
        ("pairwise:logistic", [0.75, 0.25, 0], np.log([0.75, 0.25, 1e-100])),
        ("pairwise:exponential", [0.75, 0.25, 0], np.log([0.75, 0.25, 1e-100]) / 2),
        ("pairwise:zero_one", [0.25, 0.5, 0.25], [-1, 0, -2]),
        ("pairwise:ramp(0.5)", [0.25, 0.5, 0.25], [-1.5, 0, -3]),
        ("pairwise:sigmoid", [0.25, 0.5, 0.25], [-40, 0, -80]),
        ("pairwise:hinge", [0.1, 0.7, 0.2], [-1, 0, -1]),
        ("one_vs_rest:zero_one", [0.5, 0.5], [1, 1]),
        ("one_vs_rest:sigmoid", [0.5, 0.25, 0.25], [40, -40, -40]),
        ("one_vs_rest:logistic", [0.5, 0.25, 0.25], np.log([2, 2 / 3, 2 / 3])),
        ("margin:zero_one", [0.2, 0.4, 0.4], [0, 1, 0]),
        ("margin:hinge", [0.25, 0.5, 0.25], [0, 1, 0]),
        ("margin:hinge", [0.2, 0.4, 0.4], [0, 0, 0]),
        ("margin:sigmoid", [0.2, 0.4, 0.4], [0, 0, 0]),
        ("margin:sigmoid", [0.25, 0.75], [0, 40]),
        ("margin:ramp(0.5)", [0.2, 0.4, 0.4], [0, 1.5, 0]),
        ("margin:ramp(0.5)", [0.2] * 5, [0] * 5),
        ("margin:logistic", [0.125, 0.75, 0.125], [0, np.log(3), 0]),
        ("binary:ramp(2)", [0.25, 0.5, 0.75], [-3, 3, 3]),
        ("binary:exponential", [0, 0.5, 1], np.log([1e-100, 1, 1e100]) / 2),
    ],
)
def test_the_documented_choice_of_best_scores(library, loss, probs, expected):
    np.testing.assert_allclose(library.best_scores(probs, loss=loss), expected, rtol=1e-14)
