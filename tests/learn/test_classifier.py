"""`PartialLabelClassifier` as a scikit-learn estimator."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import itvcore as itv
from itvcore.sklearn import PartialLabelClassifier

X, LABELS = make_blobs(120, n_features=5, centers=4, random_state=0)
CANDIDATES = np.eye(4, dtype=bool)[LABELS] | (np.random.default_rng(0).random((120, 4)) < 0.3)


def quick(**settings):
    return PartialLabelClassifier(**{"max_iter": 40, "random_state": 0, **settings})


@parametrize_with_checks([PartialLabelClassifier(), quick(hidden_layer_sizes=(16,))])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("y", [LABELS, CANDIDATES], ids=["labels", "candidates"])
def test_fresh_features_beside_a_split_in_cross_validation(y):
    index = np.random.default_rng(0).permutation(150)[:120]
    named = pd.Series(y, index) if y.ndim == 1 else pd.DataFrame(y, index)
    found, expected = (
        cross_validate(quick(max_iter=2), *data, cv=2, error_score="raise")["test_score"]
        for data in ((pd.DataFrame(X), named), (X, y))
    )
    assert found.tolist() == expected.tolist()
    with pytest.raises(ValueError, match="different names"):
        quick().fit(pd.DataFrame(X).rename("a{}".format), named.rename("b{}".format))


def test_candidates_from_a_column_of_lists_are_matched_by_index():
    features = pd.DataFrame(X).rename("id{}".format)
    listed = pd.Series([np.flatnonzero(row) for row in CANDIDATES], features.index)
    found = quick(max_iter=2).fit(features, itv.allow(listed[::-1], 4))
    np.testing.assert_allclose(found.coefs_, quick(max_iter=2).fit(X, CANDIDATES).coefs_)


def test_pipeline_grid_search_and_pickle():
    pipeline = make_pipeline(StandardScaler(), quick())
    grid = {"partiallabelclassifier__alpha": [1e9, 1.0]}
    search = GridSearchCV(pipeline, grid, cv=3, error_score="raise").fit(X, CANDIDATES)
    model = pickle.loads(pickle.dumps(search.best_estimator_))
    assert model[-1].alpha == 1
    assert np.array_equal(model.predict(X), LABELS)
    assert (model.predict(X, allowed=[0, 0, 1, 0]) == 2).all()


@pytest.mark.parametrize("hidden", [(), 8])
@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("container", [sparse.csr_array, sparse.csc_matrix])
def test_sparse_features_give_the_dense_model(container, standardize, hidden):
    dense = np.column_stack([np.maximum(X, 0), np.zeros(len(X))])
    model = quick(hidden_layer_sizes=hidden, standardize=standardize)
    expected = model.fit(dense, CANDIDATES).predict_proba(dense)
    actual = model.fit(container(dense), CANDIDATES).predict_proba(container(dense))
    np.testing.assert_allclose(actual, expected, atol=1e-7)


def test_the_units_of_the_features_do_not_matter():
    moved = X * [1e-6, 1, 1e6, 1, 1] + [0, 1e5, 0, 0, 0]
    probs = [quick().fit(features, CANDIDATES).predict_proba(features) for features in (X, moved)]
    np.testing.assert_allclose(*probs, atol=1e-7)


@pytest.mark.parametrize(
    "held", [np.float32, np.ndarray.tolist, pd.DataFrame, sparse.csr_array, itv.Bitmask.from_bool]
)
def test_forms_of_the_candidates(held):
    model = quick().fit(X, held(CANDIDATES))
    assert np.array_equal(model.coefs_[0], quick().fit(X, CANDIDATES).coefs_[0])
    assert model.score(X, held(CANDIDATES)) == 1


def test_rows_that_allow_every_label_change_nothing():
    model = quick(standardize=False)
    expected = model.fit(X, CANDIDATES).predict_proba(X)
    model.fit(np.vstack([X, -X]), np.vstack([CANDIDATES, np.ones_like(CANDIDATES)]))
    assert np.array_equal(model.predict_proba(X), expected)
    with pytest.warns(UserWarning, match="nothing is learnt"):
        model.fit(X, np.ones_like(CANDIDATES))
    assert (model.predict_proba(X) == 0.25).all()


def test_a_label_that_is_never_a_candidate_keeps_its_column():
    model = quick().fit(X, np.pad(CANDIDATES, [(0, 0), (1, 0)]))
    assert model.classes_.tolist() == [0, 1, 2, 3, 4]
    assert np.array_equal(model.predict(X), LABELS + 1)


def test_constraints_at_prediction_follow_the_order_of_the_classes():
    names = np.array(["owl", "cat", "elk", "ant"])
    model = quick().fit(X, names[LABELS])
    allowed = model.classes_ != names[LABELS][:, None]
    expected = model.predict_proba(X) * allowed
    expected /= expected.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(model.predict_proba(X, allowed), expected, rtol=1e-12)
    for mask in (allowed, itv.Bitmask.from_bool(allowed)):
        assert np.array_equal(model.predict(X, mask), model.classes_[expected.argmax(axis=1)])

    allowed[7] = False
    with pytest.raises(itv.InfeasibleError, match="row 7"):
        model.predict(X, allowed)
    with pytest.raises(ValueError, match="one for each of 1 rows"):
        model.predict(X[:1], allowed)


def test_score_is_the_share_of_allowed_predictions():
    model = quick().fit(X, LABELS)
    allowed = CANDIDATES.copy()
    allowed[np.arange(30), LABELS[:30]] = False
    assert model.score(X, allowed) == 0.75
    assert model.score(X, allowed, sample_weight=[3] * 30 + [1] * 90) == 0.5
    with pytest.raises(ValueError, match="4 classes"):
        model.score(X, allowed[:, :3])
    with pytest.raises(ValueError, match="sample_weight"):
        model.score(X, allowed, sample_weight=np.full(120, np.nan))


def test_seeds():
    def weights(state):
        return quick(hidden_layer_sizes=4, random_state=state).fit(X, CANDIDATES).coefs_[0]

    for make in (int, np.random.RandomState, np.random.default_rng):
        assert np.array_equal(weights(make(1)), weights(make(1)))
        assert not np.array_equal(weights(make(1)), weights(make(2)))


def test_progress(capsys):
    quick().fit(X, CANDIDATES)
    assert capsys.readouterr() == ("", "")
    assert len(quick(progress=True).fit(X, CANDIDATES).loss_curve_) == 40
    assert "40/40" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("y", "error", "message"),
    [
        ([[1, 0], [0, 0]], itv.InfeasibleError, "y allows no label in row 1"),
        ([[0, 1], [0, 2]], ValueError, r"row 1 doesn't.*itvcore\.allow"),
        ([[0, 1], [np.nan, 1]], ValueError, "row 1 doesn't"),
        ([[0, 1], [2]], ValueError, r"itvcore\.allow"),
        (pd.Series([[0, 1], [2]]), ValueError, r"itvcore\.allow"),
        (np.ma.array([[0, 1], [1, 0]]), TypeError, "numpy.ma"),
        ([[0, 1]], ValueError, "inconsistent numbers"),
        (np.ones((2, 2, 2)), ValueError, "y must have the shape"),
        ([3, 3], ValueError, "only one class"),
    ],
)
def test_bad_targets_leave_the_model_unfitted(y, error, message):
    model = quick()
    with pytest.raises(error, match=message):
        model.fit([[0.0], [1.0]], y)
    with pytest.raises(NotFittedError):
        model.predict([[0.0]])


@pytest.mark.parametrize(
    "setting",
    [
        {"loss": "hinge"},
        {"alpha": -1},
        {"learning_rate": 0},
        {"max_iter": 0},
        {"batch_size": 0.5},
        {"hidden_layer_sizes": (4, 0)},
        {"hidden_layer_sizes": None},
        {"standardize": "no"},
        {"progress": "yes"},
    ],
    ids=str,
)
def test_bad_settings(setting):
    with pytest.raises((TypeError, ValueError), match=next(iter(setting))):
        quick(**setting).fit(X, CANDIDATES)


def test_a_network_too_large_for_memory():
    with pytest.raises(ValueError, match="lower hidden_layer_sizes"):
        quick(hidden_layer_sizes=(10**5,) * 10**4).fit(X, CANDIDATES)


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_overflow_is_an_error(container, standardize):
    with pytest.raises(ValueError, match="scale X down"):
        quick(standardize=standardize).fit(container(X * 1e200), CANDIDATES)


def test_masks_are_matched_to_the_classes_by_name():
    names = np.array(["a", "b", "c", "d"])
    only_c = pd.DataFrame([[True, False, False, False]], columns=list("cadb"))
    assert set(quick().fit(X, names[LABELS]).predict(X, allowed=only_c)) == {"c"}
    candidates = pd.DataFrame(CANDIDATES, columns=names)
    model = quick().fit(X, candidates)
    assert set(model.predict(X, allowed=only_c)) == {2}
    assert model.score(X, candidates[list("cadb")]) == model.score(X, CANDIDATES) == 1


def test_a_column_that_cross_val_predict_recodes_is_refused_with_a_way_round():
    candidates = CANDIDATES | (np.arange(4) == 0)
    candidates[LABELS == 0, 1 + np.arange(30) % 3] = True
    with pytest.raises(ValueError, match=r"column 0 of y.*cross_val_predict.*cross_validate"):
        cross_val_predict(quick(), X, candidates, cv=2, method="predict_proba")
    folds = cross_validate(quick(), X, candidates, cv=2, return_estimator=True, return_indices=True)
    for model, rows in zip(folds["estimator"], folds["indices"]["test"], strict=True):
        rows = rows[LABELS[rows] == 0]
        assert (model.predict(X[rows]) == 0).all()


def test_a_label_that_is_never_a_candidate_needs_booleans():
    candidates = np.column_stack([CANDIDATES, np.zeros(len(X), int)])
    with pytest.raises(ValueError, match=r"column 4 of y.*y\.astype\(bool\)"):
        quick().fit(X, candidates)
    assert (quick().fit(X, candidates.astype(bool)).predict(X) == LABELS).all()


@pytest.mark.parametrize("size", [1, 1e12])
@pytest.mark.parametrize(
    "form", [np.float32, sparse.csr_array, lambda x: pd.DataFrame(x).astype({0: float})]
)
def test_a_feature_that_varies_by_rounding_alone_gets_no_weight(form, size):
    shares = np.random.default_rng(0).dirichlet([1] * 7, 120).astype(np.float32)
    features = np.column_stack([X.astype(np.float32), np.float32(size) * shares.sum(axis=1)])
    assert features[:, -1].std() > 0
    weights = quick().fit(form(features), CANDIDATES).coefs_[0]
    assert weights.any(axis=1).tolist() == [True] * 5 + [False]


def test_a_small_signal_in_float64_is_kept():
    assert quick().fit(1 + 1e-9 * X, LABELS).score(1 + 1e-9 * X, LABELS) == 1
