"""What `PartialLabelClassifier` learns, against scikit-learn and autograd."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.datasets import load_digits, load_iris, make_circles
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import itvcore as itv
from itvcore._sklearn.network import Network, forward
from itvcore.sklearn import PartialLabelClassifier


def logistic_regression(**settings):
    return make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000, **settings))


@pytest.mark.parametrize("seed", range(3))
def test_within_two_points_of_logistic_regression_on_digits(seed):
    X, X_test, y, y_test = train_test_split(*load_digits(return_X_y=True), random_state=seed)
    ours = PartialLabelClassifier(random_state=seed).fit(X, y).score(X_test, y_test)
    assert ours >= logistic_regression().fit(X, y).score(X_test, y_test) - 0.02


def test_with_ordinary_labels_it_is_logistic_regression():
    X, y = load_iris(return_X_y=True)
    ours = PartialLabelClassifier(alpha=4, batch_size=150, max_iter=3000).fit(X, y)
    theirs = logistic_regression(C=1 / 4, tol=1e-10).fit(X, y)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-5)


def small_wide_and_unbalanced(seed):
    """100 features in mixed units, 15 labels of Zipf's frequencies, 2 or 3 candidates a row."""
    rng, n = np.random.default_rng(seed), 3000
    frequencies = 1 / np.arange(1, 16)
    y = rng.choice(15, n, p=frequencies / frequencies.sum())
    X = 0.4 * rng.standard_normal((15, 100))[y] + rng.standard_normal((n, 100))
    order = np.where(np.arange(15) == y[:, None], -1, rng.random((n, 15))).argsort().argsort()
    return X * rng.lognormal(0, 2, 100), y, order < rng.integers(2, 4, (n, 1))


@pytest.mark.parametrize("seed", range(3))
def test_defaults_on_small_wide_unbalanced_sets(seed):
    """They recover most of what is lost by taking a random candidate for the label."""
    split = train_test_split(*small_wide_and_unbalanced(seed), train_size=1000, random_state=0)
    X, X_test, y, y_test, candidates, _ = split
    guesses = itv.sample(np.zeros(15), candidates, rng=seed)
    floor, ceiling = (logistic_regression().fit(X, t).score(X_test, y_test) for t in (guesses, y))
    ours = PartialLabelClassifier(random_state=seed).fit(X, candidates).score(X_test, y_test)
    assert ours - floor >= 0.8 * (ceiling - floor)


@pytest.mark.parametrize("loss", ["nll", "nll_entropy", "libra_damped", "uniform", "merit"])
def test_a_hidden_layer_learns_circles(loss):
    """Not with libra and sag, which gain without bound from rows that are right already."""
    X, y = make_circles(200, noise=0.05, factor=0.4, random_state=0)
    candidates = np.column_stack([y == 0, y == 1, np.arange(200) % 4 == 0])
    model = PartialLabelClassifier(loss, (32,), random_state=0, max_iter=100)
    assert model.fit(X, candidates).score(X, y) > 0.9


def test_backpropagation_agrees_with_autograd():
    rng = np.random.default_rng(0)
    network = Network([5, 7, 6, 3], rng)
    network.parameters[:] = rng.standard_normal(network.parameters.shape)
    X, grads = rng.standard_normal((9, 5)), rng.standard_normal((9, 3))
    actual = network.backward(forward(network.layers, X)[:-1], grads, 0.3)

    leaves = [torch.tensor(part, requires_grad=True) for layer in network.layers for part in layer]
    w0, b0, w1, b1, w2, b2 = leaves
    scores = ((torch.tensor(X) @ w0 + b0).relu() @ w1 + b1).relu() @ w2 + b2
    penalty = 0.15 * sum(weights.square().sum() for weights in (w0, w1, w2))
    ((scores * torch.tensor(grads)).sum() + penalty).backward()
    np.testing.assert_allclose(actual, torch.cat([leaf.grad.ravel() for leaf in leaves]), 1e-12)


def test_the_example(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["", "--seeds", "2", "--losses", "nll"])
    runpy.run_path(str(Path(__file__).parents[2] / "examples/partial_labels.py"), None, "__main__")
    means = [float(part.split()[-1]) for part in capsys.readouterr().out.split("±")[1:-1]]
    assert len(means) == 3
    assert min(means) > 85
