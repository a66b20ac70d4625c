"""The answer in words that a learning curve's summary leads with."""

import pickle
import re

import numpy as np
import pytest

import itvcore as itv
from support.linear import problem


def words(curve):
    return " ".join(str(curve).split())


def run(arrays, n_train=100, loss="cross_entropy", **options):
    return itv.learning_curve(loss, itv.Dataset(*arrays), n_train, n_trials=20, rng=0, **options)


def answer(*arguments, **options):
    return words(run(*arguments, **options))


def winners(curve):
    """Those of the first cell, wherever one is named."""
    row = next(x for x in str(curve).splitlines() if re.match(r"[-\d. ]+ to [-\d. ]+[a-z]+$", x))
    shown = row.split()[-1]
    exported = curve.to_records()[0], curve.to_dict()["cells"][0]
    copy = pickle.loads(pickle.dumps(curve[0]))
    return {curve[0].winner, copy.winner, *(x["winner"] for x in exported)}, shown


def choices(n_rows):
    """The labels obey a mask that depends on the features, so retraining wins."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n_rows, 3))
    allowed = (x @ rng.normal(size=(3, 4)) > 0) | [True, False, False, False]
    return x, itv.sample(x @ rng.normal(size=(3, 4)), allowed, rng=0), allowed


X, LABELS, ALLOWED = CHOICES = choices(2000)


@pytest.mark.parametrize(
    ("masks", "n_trials", "answer", "effect"),
    [
        ("obeyed", 30, "Retrain with the mask.", "raises accuracy by"),
        ("random", 30, "Mask at inference, and don't retrain.", "lowers accuracy by"),
        ("obeyed", 9, "No clear answer", "has an unknown effect on accuracy"),
        ("obeyed", 1, "No clear answer", "has an unknown effect on accuracy"),
    ],
)
def test_the_summary_leads_with_the_answer(masks, n_trials, answer, effect):
    task = itv.Teacher(4, 6, masks=masks)
    (cell,) = curve = itv.learning_curve("cross_entropy", task, 200, n_trials=n_trials, rng=0)
    assert words(curve).startswith(answer)
    stated = words(curve).partition(effect)[2].replace(")", " ").split()
    if cell.winner:
        mean, _, *ends = 100 * abs(np.array(cell.difference.judged))
        shown = [float(stated[i]) for i in (0, 4, 6)]
        assert shown == pytest.approx([mean, *sorted(ends)], abs=0.051)
    assert stated


def test_an_interval_around_0_names_no_winner():
    x, labels, allowed = problem(60, 2, 3)
    allowed[0] = np.arange(3) != labels[0]
    (cell,) = curve = itv.learning_curve("brier", itv.Dataset(x, labels, allowed), 30, rng=0)
    assert cell.difference.judged.low < 0 < cell.difference.judged.high
    assert cell.difference.judged.mean != 0
    assert words(curve).startswith("No clear answer")
    assert "size of 60 rows" in words(curve)
    assert "forbidden in 1 of those rows" in words(curve)


def test_the_answer_says_where_accuracy_and_the_loss_disagree():
    task = itv.Teacher(masks="halfspaces", nonlinearity=0.7)
    (cell,) = curve = itv.learning_curve("cross_entropy", task, 50, n_trials=100, rng=0)
    assert cell.difference.judged.high < 0 < cell.difference.error.low
    assert re.match("Whether to retrain depends .* lowers accuracy .* but lowers the", words(curve))


def test_the_loss_breaks_no_tie_against_a_judge_that_leans_the_other_way():
    task = itv.Teacher(masks="halfspaces", nonlinearity=0.7)
    runs = (itv.learning_curve("cross_entropy", task, 50, n_trials=10, rng=i) for i in range(50))
    for curve in runs:
        loss, _, judged = curve[0].difference
        if loss.low > 0 and judged.mean + judged.stderr < 0 < judged.high:
            break
    else:
        pytest.fail("no seed left accuracy leaning against the loss")
    assert words(curve).startswith("No clear answer")


@pytest.mark.parametrize(
    ("x", "l2", "is_reliable"),
    [
        (X * [1, 1e-3, 1], 1, False),
        (X + 2000, 1, False),
        (X * 1e-3, 1e-6, True),
        (X * [1e6, 1, 1], 1, True),
        (np.c_[X, np.zeros(2000), np.arange(2000) < 3], 1, True),
    ],
)
def test_there_is_no_answer_if_the_penalty_removes_a_feature(x, l2, is_reliable):
    text = words(curve := run((x, LABELS, ALLOWED), l2=l2))
    assert winners(curve) == (({"training"}, "training") if is_reliable else ({None}, "unreliable"))
    assert curve.to_records()[0]["badly_scaled"] != is_reliable
    assert text.startswith("Retrain with the mask." if is_reliable else "No reliable answer")
    assert ("Standardise the features" in text) != is_reliable


def test_fits_that_did_not_converge_give_no_answer():
    text = answer((X, X.argmax(axis=1), ALLOWED), l2=0)
    assert text.startswith("No reliable answer")
    assert "40 of 40 fits did not converge" in text


def test_repeated_rows_are_counted_and_make_the_answer_conditional():
    text = words(curve := run([np.r_[array, array[:500]] for array in CHOICES]))
    assert text.startswith("No reliable answer, as rows repeat. If they are separate cases, retra")
    assert (winners(curve), curve[0].repeats_rows) == (({None}, "unreliable"), True)
    assert "500 of the 2,500 rows repeat" in text
    for labels, allowed in ((LABELS + 1) % 4, ALLOWED), (LABELS, ALLOWED ^ [0, 0, 0, 1]):
        arrays = np.r_[X, X], np.r_[LABELS, labels], np.r_[ALLOWED, allowed]
        assert "repeat" not in answer(arrays)


def test_curves_on_copied_rows_are_not_counted_as_wins():
    text = answer([np.r_[array, array] for array in CHOICES], loss=["cross_entropy", "brier"])
    assert "no clear winner in 2" in text


def test_the_answer_says_if_it_used_few_of_the_rows():
    assert "more of the 2,000 rows may change" in answer(CHOICES)
    assert "may change" not in answer(CHOICES, 1000)


def test_masks_that_forbid_nothing_make_no_difference():
    assert answer((X, LABELS, [True] * 4)).startswith("Retraining with the mask made no diff")


def test_several_curves_are_counted_at_their_most_rows():
    text = answer(CHOICES, [200, 1, 2], ["cross_entropy", "brier"])
    assert text.startswith("Retrain with the mask. At the most training rows")
    assert "wins in 2 of 2 settings" in text
