"""The coverage of the intervals, against the populations that the data sets are drawn from."""

import numpy as np
import pytest

import itvcore as itv

pytestmark = pytest.mark.numerics

WEIGHTS, DEPTHS = np.random.default_rng(1).standard_normal((2, 2, 3))
N_ROWS, N_DATASETS = 100, 60


def population(kind, shape, rng):
    x = rng.standard_normal((*shape, 2))
    allowed = x @ DEPTHS >= np.minimum(0, (x @ DEPTHS).max(-1, keepdims=True))
    logits = x @ WEIGHTS + rng.gumbel(size=allowed.shape)
    if kind == "keeps_label":
        labels = logits.argmax(-1)
        return x, labels, (rng.random(allowed.shape) < 0.5) | np.eye(3, dtype=bool)[labels]
    # An outlier has a large loss as a test row, and also harms the students as a training row.
    x[rng.random(shape) < 0.05] *= -4
    return x, np.where(allowed, logits, -np.inf).argmax(-1), allowed


def truth(kind, n_train):
    """The masked loss and the error rate of both students, on fresh rows in every trial."""
    rng, both = np.random.default_rng(0), []
    x, labels, allowed = population(kind, (1500, n_train), rng)
    fresh, answers, masks = population(kind, (1500, 100), rng)
    for mask in None, allowed:
        fit = itv.fit_linear(x, labels, mask, n_classes=3)
        scores = fresh @ fit.weights + fit.intercepts[:, None]
        errors = itv.loss_values(scores, answers, masks), itv.predict(scores, masks) != answers
        both.append([error.mean() for error in errors])
    return np.array([*both, np.subtract(*both)])


def figures(cell):
    return [[x.error, x.judged] for x in (cell.inference, cell.training, cell.difference)]


@pytest.mark.parametrize(
    ("kind", "n_train", "n_test"),
    [("outliers", 10, 1000), ("outliers", 90, 1000), ("outliers", 50, 1), ("keeps_label", 80, 20)],
)
def test_a_data_sets_intervals_cover_the_population(kind, n_train, n_test):
    rng, found = np.random.default_rng(1), []
    for seed in range(N_DATASETS):
        dataset = itv.Dataset(*population(kind, (N_ROWS,), rng))
        options = {"n_trials": 64, "n_test": n_test, "rng": seed}
        found.append(figures(itv.learning_curve("cross_entropy", dataset, n_train, **options)[0]))
    mean, stderr, low, high = np.moveaxis(found, -1, 0)
    expected = truth(kind, n_train)
    covers = (low <= expected) & (expected <= high)
    # Intervals of exactly 95% would miss these limits in about one run of a hundred.
    assert covers.mean() > 0.92
    assert covers.mean(axis=0).min() > 0.85
    assert np.all(np.median(stderr, axis=0)[:2] < 2 * mean.std(axis=0)[:2])


def test_more_trials_do_not_remove_the_error_of_few_rows_but_more_rows_do():
    def stderr(n_rows, n_trials):
        dataset = itv.Dataset(*population("keeps_label", (n_rows,), np.random.default_rng(0)))
        options = {"n_trials": n_trials, "n_test": 100, "rng": 0}
        return itv.learning_curve("cross_entropy", dataset, 30, **options)[0].training.error.stderr

    assert stderr(100, 2000) > 0.8 * stderr(100, 200) > 4 * stderr(10_000, 2000)


@pytest.mark.parametrize("n_trials", [10, 40])
def test_a_teachers_intervals_cover_its_mean(n_trials):
    def run(n_trials, seed):
        options = {"n_trials": n_trials, "n_test": 16, "rng": seed}
        task = itv.Teacher(2, 3, masks="obeyed")
        return figures(itv.learning_curve("cross_entropy", task, 20, **options)[0])

    expected = np.array(run(5000, 1000))[..., 0]
    _, _, low, high = np.moveaxis([run(n_trials, seed) for seed in range(120)], -1, 0)
    assert 0.9 < ((low <= expected) & (expected <= high)).mean() < 0.99


def test_one_trial_that_stands_out_does_not_blow_up_the_error():
    task, options = itv.Teacher(2, 3, masks="keeps_label"), {"n_trials": 30, "n_test": 200}
    cells = [itv.learning_curve("cross_entropy", task, 300, **options, rng=i)[0] for i in range(40)]
    mean, stderr, _, _ = np.transpose([cell.difference.judged for cell in cells])
    assert stderr.max() < 8 * mean.std()
