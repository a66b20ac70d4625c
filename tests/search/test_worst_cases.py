"""What the search finds, against the theory and against a grid refined by scipy."""

import itertools

import numpy as np
import pytest
from scipy import optimize

import itvcore as itv
from itvcore import reference
from itvcore._search.run import search

BINARY = ("zero_one", "hinge", "ramp", "sigmoid", "logistic", "exponential")
FAIL_EXACT = ["pairwise:hinge", *(f"margin:{binary}" for binary in BINARY)]
FAIL_FILLED = ["cross_entropy", *FAIL_EXACT, *(f"pairwise:{binary}" for binary in BINARY[2:])]
FAILING = {-np.inf: FAIL_EXACT, -10.0: FAIL_FILLED}


def brief_search(loss, n_classes, fill, seed=0, n_evaluations=30_000):
    """A hundredth of `find_counterexample`'s effort."""
    return search(loss, n_classes, fill, seed, budget=n_evaluations).counterexample


@pytest.mark.parametrize("fill", FAILING)
@pytest.mark.parametrize("loss", itv.LOSSES)
def test_it_finds_a_violation_exactly_where_theory_has_one(loss, fill):
    for n_classes in [2] if loss.startswith("binary") else [3, 10, 30]:
        found = brief_search(loss, n_classes, fill)
        assert (found is not None) == (not itv.loss_info(loss, fill).preserves)
        if found:
            again = reference.relative_error(
                found.scores, found.probs, found.allowed, loss=loss, fill=fill
            )
            assert again.violated
            assert found.gap == pytest.approx(again.gap, rel=1e-9)
            assert found.scores.shape == (n_classes,)
            assert fill < found.box[0] <= found.scores.min() <= found.scores.max() <= found.box[1]


def refined_grid_gap(loss, fill, box):
    """Label 0 is forbidden, and perhaps label 1; by symmetry that is every mask."""
    probs = np.array([(a, b, 12 - a - b) for a in range(13) for b in range(13 - a)]) / 12
    levels = (box[0], -2, -1, 0, 0.5, 1, 20, box[1])
    scores = np.array(list(itertools.product(levels, repeat=3)))
    largest = 0.0
    for allowed in ([False, True, True], [False, False, True]):

        def merit(scores, probs, allowed=allowed):
            r = itv.relative_error(scores, probs, allowed, loss=loss, fill=fill)
            return np.where(r.violated, r.gap, 0)

        def objective(x, merit=merit):
            weights = np.abs(x[3:]) + 1e-300
            return -merit(np.clip(x[:3], *box), weights / weights.sum())

        gaps = merit(scores[:, None], probs)
        i, j = np.unravel_index(gaps.argmax(), gaps.shape)
        start = np.concatenate([scores[i], probs[j]])
        options = {"xatol": 1e-9, "fatol": 1e-12, "maxfev": 600}
        refined = optimize.minimize(objective, start, method="Nelder-Mead", options=options)
        largest = max(largest, -refined.fun)
    return largest


@pytest.mark.parametrize(("loss", "fill"), [(x, fill) for fill in FAILING for x in FAILING[fill]])
def test_it_does_as_well_as_a_grid_refined_by_scipy(loss, fill):
    found = [brief_search(loss, 3, fill, seed, 300_000) for seed in range(3)]
    baseline = refined_grid_gap(loss, fill, found[0].box)
    assert baseline > 0.1
    assert min(c.gap for c in found) >= baseline * (1 - 1e-9)


def test_the_worst_case_of_the_zero_one_loss_is_one_half_in_short_numbers():
    found = itv.find_counterexample("zero_one", rng=1)
    assert (found.unconstrained, found.constrained, found.gap) == (0, 0.5, 0.5)
    assert found.probs.tolist() == [0.5, 0.5, 0]
    assert found.allowed.tolist() == [False, True, True]
    assert set(found.scores) <= {0, 1, 2}


def test_the_box_grows_with_a_ramp():
    found = brief_search("margin:ramp(1000)", 3, -np.inf)
    assert found.gap == pytest.approx(0.5)
    assert np.ptp(found.scores) >= 1001


@pytest.mark.parametrize(
    ("loss", "fill", "grows"),
    [
        ("cross_entropy", -10, True),
        ("cross_entropy", -1e9, True),
        ("margin:hinge", 100, True),
        ("pairwise:sigmoid", -10, False),
        ("margin:sigmoid", -np.inf, False),
        ("pairwise:hinge", -np.inf, False),
    ],
)
def test_it_says_when_the_gap_grows_at_the_edge(loss, fill, grows):
    found = brief_search(loss, 3, fill)
    assert found.growing_at_edge is grows
    assert ("still growing" in " ".join(str(found).split())) is grows


@pytest.mark.parametrize("fill", [-1e300, -1e9, -30.0, 0.0, 1e6])
@pytest.mark.parametrize("loss", ["one_vs_rest:exponential", "pairwise:exponential"])
def test_overflow_at_extreme_fills_neither_feigns_nor_hides_a_violation(loss, fill):
    assert (brief_search(loss, 3, fill) is None) == loss.startswith("one_vs_rest")


def test_a_gap_that_the_reference_contradicts_is_not_returned(monkeypatch):
    genuine = reference.relative_error
    monkeypatch.setattr(
        reference, "relative_error", lambda *rows, **_: genuine(*rows, loss="cross_entropy")
    )
    with pytest.raises(RuntimeError, match="the reference"):
        brief_search("zero_one", 3, -np.inf)
