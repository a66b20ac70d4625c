"""The arguments of `learning_curve`, what its result shows, and its command."""

import json
import os
import pickle
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import itvcore as itv
from itvcore._cli import main
from support.figures import assert_legible
from support.linear import problem

X, LABELS, ALLOWED = problem(30, 2, 3)
SMALL, DATASET = itv.Teacher(2, 3), itv.Dataset(X, LABELS, ALLOWED)


def test_lists_are_axes_and_a_cell_is_the_same_in_any_grid():
    axes = {"loss": ["brier", "focal(2)"], "task": [SMALL, DATASET], "n_train": np.array([9, 5])}
    curve = itv.learning_curve(**axes, l2=(1, 2), n_trials=3, rng=0)
    assert [(x.n_train, x.l2) for x in curve[:4]] == [(9, 1), (9, 2), (5, 1), (5, 2)]
    assert [(x.loss, x.task) for x in curve[::4]] == [
        (loss, repr(task)) for loss in ("brier", "focal(2.0)") for task in axes["task"]
    ]
    assert curve[14] == itv.learning_curve("focal(2)", DATASET, 5, n_trials=3, rng=0)[0]
    frame = curve.to_pandas()
    assert frame["difference_judged_stderr"].tolist() == [x.difference.judged.stderr for x in curve]
    assert len({tuple(record) for record in curve.to_records()}) == 1
    assert json.loads(json.dumps(curve.to_dict(), allow_nan=False)) == curve.to_dict()
    assert str(pickle.loads(pickle.dumps(curve))) == str(curve)


@pytest.mark.parametrize(
    ("n_rows", "sizes"), [(2, [1]), (700, [50, 560]), (15_000, [50, 500, 5000, 12_000])]
)
def test_by_default_a_data_sets_curve_ends_near_its_size(n_rows, sizes):
    curve = itv.learning_curve("brier", [SMALL, itv.Dataset(*problem(n_rows, 2, 3))], n_trials=1)
    assert [cell.n_train for cell in curve] == [50, 500, 5000, *sizes]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"loss": "zero_one"}, "no gradient"),
        ({"loss": "binary:logistic"}, "a binary loss has 2 labels"),
        ({"task": itv.Teacher(2, 2), "judge": "binary:hinge"}, "needs a binary loss"),
        ({"judge": itv.CustomLoss(np.square)}, "can't call Python"),
        ({"task": "Teacher()"}, "task must be"),
        ({"task": itv.Teacher(1000, 1000)}, "limit of 100000"),
        ({"task": DATASET, "n_train": [5, 30]}, "n_train = 30 leaves no rows to test on"),
        ({"n_train": [5, 9e7]}, "the limit is 20000000 rows"),
        ({"n_train": 0}, "n_train must be from 1"),
        ({"n_train": []}, "empty list"),
        ({"n_train": range(1, 1000), "l2": range(1000)}, "limit of 100,000 cells"),
        ({"l2": -1}, "l2 must be from 0"),
        ({"n_trials": 0}, "n_trials must be from 1"),
        ({"n_test": 0.5}, "n_test must be a whole number"),
        ({"rng": [1, 2]}, "one seed"),
    ],
)
def test_bad_settings_are_refused_before_any_trial(changes, message, tmp_path):
    call = {"loss": "brier", "task": SMALL, "n_train": 5, "n_trials": 1e9} | changes
    with pytest.raises((TypeError, ValueError), match=message):
        itv.learning_curve(**call, checkpoint=tmp_path / "run")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: itv.Teacher(masks="obey"), "Did you mean 'obeyed'"),
        (lambda: itv.Teacher(2000), "n_features must be from 1 to 1,024"),
        (lambda: itv.Teacher(n_classes=1), "n_classes must be from 2"),
        (lambda: itv.Teacher(p_allow=0), "above 0"),
        (lambda: itv.Teacher(nonlinearity=2), "from 0 to 1"),
        (lambda: itv.Teacher(signal=np.inf), "signal must be"),
        (lambda: itv.Dataset(X, LABELS, None), "allowed must be a mask"),
        (lambda: itv.Dataset(X[:1], LABELS[:1], ALLOWED[:1]), "at least 2 rows"),
        (lambda: itv.Dataset(X, [LABELS] * 2, ALLOWED), r"in the shape \(2, 30\)"),
        (lambda: itv.Dataset(X, LABELS + 1, ALLOWED), "labels holds 3"),
        (lambda: itv.Dataset(X, LABELS.astype(str), ALLOWED), "names no single column"),
        (lambda: itv.Dataset(X * np.nan, LABELS, ~np.eye(3, dtype=bool)[LABELS]), "NaN in row 0"),
        (lambda: itv.Dataset(X, LABELS, [False] * 3), "every label in row 0.*drop the row"),
    ],
)
def test_a_bad_task_is_refused(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()


def test_a_data_set_is_its_content_in_any_form():
    names, index = np.array(["bus", "car", "air"]), [f"trip {i}" for i in range(30)]
    mask, labels = pd.DataFrame(ALLOWED, index, names), pd.Series(names[LABELS], index)
    features = X.copy()
    forms = [
        itv.Dataset(pd.DataFrame(X, index), labels[::-1], mask.sample(frac=1, random_state=0)),
        itv.Dataset(np.asfortranarray(X), LABELS.astype("f4"), itv.Bitmask.from_bool(ALLOWED)),
        itv.Dataset(X, LABELS + 1, pd.DataFrame(ALLOWED, columns=[1, 2, 3])),
        itv.Dataset(features, LABELS.tolist(), ALLOWED.astype(int)),
    ]
    features[0] = 7
    assert (
        {repr(x) for x in forms} == {repr(DATASET)} != {repr(itv.Dataset(features, LABELS, mask))}
    )
    assert np.array_equal(forms[-1].x, X)


def test_the_plot_has_both_curves_and_their_difference():
    pyplot = pytest.importorskip("matplotlib.pyplot")
    curve = itv.learning_curve(["brier", "focal"], SMALL, [40, 10], n_trials=10, n_test=9, rng=0)
    figure = curve.plot("error", width=3.3)
    drawn = [[bars[0].get_ydata().tolist() for bars in ax.containers] for ax in figure.axes]
    cells = curve[1], curve[0]
    assert drawn[0][:2] == [
        [x.inference.error.mean for x in cells],
        [x.training.error.mean for x in cells],
    ]
    assert drawn[1][0] == [x.difference.error.mean for x in cells]
    assert_legible(figure)
    pyplot.close(figure)


def test_the_command_reads_both_kinds_of_task_and_writes_a_page(tmp_path, capsys):
    pytest.importorskip("matplotlib")
    data, page = tmp_path / "<b>.npz", tmp_path / "report.html"
    np.savez(data, x=X, labels=LABELS, allowed=ALLOWED)
    call = ["curve", "--loss", "brier", "--n-train", "5", "9", "--n-trials", "4", "--seed", "0"]
    tasks = ["--task", "Teacher(2, n_classes=3, masks=random)", str(data)]
    assert main([*call, *tasks, "--json", "--out", str(page)]) == 0
    expected = itv.learning_curve("brier", [SMALL, DATASET], [5, 9], n_trials=4, rng=0)
    assert json.loads(capsys.readouterr().out) == expected.to_dict()
    text = page.read_text("utf-8")
    assert (
        text.index("retraining with the mask wins in") < text.index("<table") < text.index("<img")
    )


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ("Teacher(print('x'))", "can't read the task"),
        ("Teacher(2)(3)", "can't read the task"),
        ("Teacher(noise=1)", "noise"),
        ("missing.npz", "is no file and no Teacher"),
        ("partial.npz", "allowed"),
        ("short.npz", "need the same rows"),
        ("x.npy", "not an .npz file"),
    ],
)
def test_the_command_refuses_a_bad_task_in_one_line(task, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    np.savez("partial.npz", x=X, labels=LABELS)
    np.savez("short.npz", x=X[1:], labels=LABELS, allowed=ALLOWED)
    np.save("x.npy", X)
    assert main(["curve", "--loss", "brier", "--task", task]) == 2
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert message in err


EXAMPLES = Path(__file__).parents[2] / "examples"


def test_the_example_study_draws_every_loss_under_every_kind_of_mask():
    pytest.importorskip("matplotlib")
    example = runpy.run_path(str(EXAMPLES / "retraining_study.py"))
    study = example["run"](n_trials=2, n_train=[20])
    assert len({record["task_masks"] for record in study.to_records()}) == 4
    assert [len(ax.containers) for ax in example["draw"](study).axes] == [5] * 6


def test_the_mask_lowers_the_test_loss_on_mode_canada():
    if not (path := Path(os.environ.get("ITVCORE_MODE_CANADA", ""), "ModeCanada.csv.gz")).is_file():
        pytest.skip("ITVCORE_MODE_CANADA does not name a folder with ModeCanada.csv.gz")
    curve = runpy.run_path(str(EXAMPLES / "travel_modes.py"))["learning_curve"](path, n_trials=32)
    assert curve[-1].difference.error.low > 0
