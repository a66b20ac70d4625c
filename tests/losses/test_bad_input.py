"""Bad input is refused with a message that names the argument and the row."""

import numpy as np
import pytest

import itvcore as itv

T, F = True, False
TAKES = {
    "loss_values": ("scores", "labels", "allowed", "fill", "infeasible", "loss"),
    "risk": ("scores", "probs", "allowed", "fill", "infeasible", "loss"),
    "relative_error": ("scores", "probs", "allowed", "fill", "infeasible", "loss"),
    "best_risk": ("probs", "allowed", "fill", "infeasible", "loss"),
    "best_scores": ("probs", "loss"),
}


def good_arguments(n=20, k=3):
    return {
        "scores": np.zeros((n, k)),
        "probs": np.full((n, k), 1 / k),
        "labels": np.ones(n, np.int64),
        "allowed": np.tile(np.arange(k) > 0, (n, 1)),
    }


def assert_refused(library, arguments, culprit, match, error=ValueError):
    """Every function that takes the argument `culprit` refuses the call."""
    for name, takes in TAKES.items():
        if culprit in takes:
            with pytest.raises(error, match=match):
                getattr(library, name)(**{k: v for k, v in arguments.items() if k in takes})


@pytest.mark.parametrize("k", [3, 200])
@pytest.mark.parametrize("loss", ["cross_entropy", "pairwise:zero_one", "one_vs_rest:ramp"])
@pytest.mark.parametrize(
    ("culprit", "value"),
    [
        ("scores", np.nan),
        ("scores", np.inf),
        ("probs", np.nan),
        ("probs", np.inf),
        ("probs", 0.9),
        ("labels", -1),
        ("labels", 200),
        ("labels", 2**32),
    ],
)
def test_the_first_bad_row_is_named(library, culprit, value, loss, k):
    arguments = good_arguments(k=k) | {"loss": loss}
    arguments[culprit].reshape(20, -1)[[13, 14, 19], -1] = value
    assert_refused(library, arguments, culprit, rf"(?s)(?=.*{culprit})(?=.*row 13\b)")


@pytest.mark.parametrize("row", [[-0.1, 0.6, 0.5], [0, 0, 0], [0.5, 0.5, 0.002]])
def test_probabilities_that_are_none(row):
    arguments = good_arguments()
    arguments["probs"][7] = row
    assert_refused(itv, arguments, "probs", r"(?=.*probs)(?=.*row 7\b)")


@pytest.mark.parametrize("score", [-10, -11, -np.inf])
@pytest.mark.parametrize("k", [3, 200])
def test_an_allowed_score_must_lie_above_a_finite_fill(library, k, score):
    arguments = good_arguments(k=k) | {"fill": -10}
    arguments["scores"][9, -1] = score
    assert_refused(library, arguments, "scores", r"(?=.*fill)(?=.*row 9\b)")


@pytest.mark.parametrize("score", [np.nan, np.inf])
def test_relative_error_needs_the_forbidden_scores_too(library, score):
    with pytest.raises(ValueError, match=r"(?=.*scores)(?=.*row 1\b)"):
        library.relative_error([[0, 0, 0], [score, 0, 0]], [0.5, 0.3, 0.2], [F, T, T])


@pytest.mark.parametrize(
    ("culprit", "value"),
    [("scores", np.nan), ("scores", np.inf), ("probs", 1.5), ("probs", -0.5), ("labels", 2)],
)
def test_bad_binary_rows(library, culprit, value):
    arguments = {"scores": np.zeros(5), "probs": np.full(5, 0.5), "labels": np.ones(5, int)}
    arguments |= {"allowed": [T, T], "loss": "binary:hinge"}
    arguments[culprit][3] = value
    assert_refused(library, arguments, culprit, rf"(?=.*{culprit})(?=.*row 3\b)")


@pytest.mark.parametrize(
    ("culprit", "value"),
    [
        ("fill", np.nan),
        ("fill", np.inf),
        ("infeasible", "ignore"),
        ("loss", "pairwise"),
        ("loss", "pairwise:hinge(1)"),
        ("loss", "margin:ramp(-1)"),
        ("loss", "margin:ramp(nan)"),
        ("loss", ""),
    ],
)
def test_bad_settings(library, culprit, value):
    assert_refused(library, good_arguments() | {culprit: value}, culprit, culprit)


@pytest.mark.parametrize(
    ("culprit", "value"),
    [
        ("scores", 1.0),
        ("scores", np.zeros((19, 3))),
        ("scores", np.zeros((20, 3), complex)),
        ("scores", [["a", "b", "c"]]),
        ("scores", [[1, 2, 3], [1, 2]]),
        ("scores", np.ma.zeros((20, 3))),
        ("probs", 1.0),
        ("probs", np.ones((20, 1))),
        ("probs", None),
        ("labels", np.full(20, 0.5)),
        ("labels", np.zeros(19, int)),
        ("labels", ["cat"] * 20),
        ("allowed", [T, T]),
        ("allowed", [0, 1, 2]),
        ("allowed", [0, -np.inf, 0]),
        ("allowed", np.ma.array([T, T, F])),
        ("fill", "low"),
        ("loss", 3),
        ("loss", "margin:ramp(2e6)"),
    ],
)
def test_wrong_shapes_and_types(culprit, value):
    arguments = good_arguments() | {culprit: value}
    assert_refused(itv, arguments, culprit, culprit, (ValueError, TypeError))


def test_scores_and_probs_of_different_widths():
    with pytest.raises(ValueError, match=r"scores .*\(4,\) and probs \(3,\)"):
        itv.risk(np.zeros(4), np.full(3, 1 / 3))


@pytest.mark.parametrize(
    ("typed", "meant"), [("cros_entropy", "cross_entropy"), ("pairwse:hinge", "pairwise:hinge")]
)
def test_a_misspelt_loss_gets_a_suggestion(typed, meant):
    assert_refused(itv, good_arguments() | {"loss": typed}, "loss", f"Did you mean '{meant}'")


@pytest.mark.parametrize(("loss", "limit"), [("pairwise:hinge", 4096), ("cross_entropy", 2**24)])
def test_too_many_labels(loss, limit):
    k = limit + 1
    arguments = {"scores": np.broadcast_to(0.0, k), "probs": np.broadcast_to(1 / k, k)}
    arguments |= {"labels": 0, "allowed": None, "loss": loss}
    assert_refused(itv, arguments, "loss", f"{limit}|{limit:,}")


def test_the_most_labels_that_a_pairwise_loss_takes():
    assert itv.loss_values(np.zeros(4096), 0, loss="pairwise:hinge") == 4095
