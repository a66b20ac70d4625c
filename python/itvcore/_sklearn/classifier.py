"""The estimator."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import assert_all_finite, check_consistent_length, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from itvcore._inputs.arrays import Array
from itvcore._inputs.batch import Allowed, as_allowed
from itvcore._inputs.errors import InfeasibleError
from itvcore._inputs.names import by_number, in_order
from itvcore._inputs.rows import match_rows
from itvcore._masking.functions import predict, softmax
from itvcore._sklearn.network import forward
from itvcore._sklearn.scaling import feature_precision
from itvcore._sklearn.targets import (
    as_targets,
    check_not_recoded,
    classes_and_candidates,
    in_rows_of,
    mask_columns,
)
from itvcore._sklearn.training import Training
from itvcore._stored.pickles import Stored


class PartialLabelClassifier(Stored, ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A linear model or small ReLU network that learns from sets of candidate labels.

    Adam minimises the summed partial-label loss plus `alpha / 2` times the sum of the squared
    weights. With ordinary labels, the default loss and no hidden layer, this is logistic regression
    with `C = 1 / alpha`.

    Parameters
    ----------
    loss : str
        A name from `itvcore.learn.LOSSES`.
    hidden_layer_sizes : int or sequence of int
        The widths of the hidden layers. With none, the model is linear.
    random_state : int, RandomState, Generator or None
        Seeds the order of the rows and the hidden layers' initial weights.
    alpha : float
        The strength of the L2 penalty, and the first setting to tune. Intercepts aren't penalised.
    learning_rate : float
        Adam's initial step size, which decays to zero on a cosine schedule.
    max_iter : int, optional
        The number of epochs. There is no early stopping. The default is 20, or more if 1,000 steps
        need more.
    batch_size : int
        The largest number of rows in a step.
    standardize : bool
        Whether to scale the features to mean 0 and variance 1 for training. Sparse input stays
        sparse.
    progress : bool or None
        Whether to show a progress bar. None shows one on a terminal or in a notebook.

    Attributes
    ----------
    classes_ : ndarray of shape (K,)
        The sorted labels, or 0 to K - 1 after fitting on a mask. A mask's columns are in this
        order, except that a data frame's are matched by name to the labels, or to the columns of
        the fitted `y`.
    coefs_ : list of ndarray
        Each layer's weights, of shape (n_in, n_out), for the unscaled features.
    intercepts_ : list of ndarray
        Each layer's intercepts, of shape (n_out,).
    loss_curve_ : list of float
        The mean loss of each epoch, without the penalty.
    n_iter_ : int
        The number of epochs run.
    n_features_in_ : int
        The number of features seen in `fit`.
    feature_names_in_ : ndarray of str
        Their names, if `X` had string column names.

    References
    ----------
    - Zombori, Rissaki, Szabó, Gatterbauer and Benedikt (2024). Towards unbiased exploration in
      partial label learning. Journal of Machine Learning Research 25.
    - Kingma and Ba (2015). Adam: a method for stochastic optimization. ICLR.

    Examples
    --------
    >>> import itvcore as itv
    >>> from itvcore.sklearn import PartialLabelClassifier
    >>> X = [[1, 0, 0], [1, 0, 0], [0, 1, 0], [0, 1, 0], [0, 0, 1], [0, 0, 1]]
    >>> candidates = itv.allow([[0, 1], [0, 2], [1, 0], [1, 2], [2, 0], [2, 1]], 3)
    >>> model = PartialLabelClassifier(random_state=0).fit(X, candidates)
    >>> model.predict(X).tolist()
    [0, 0, 1, 1, 2, 2]
    >>> model.predict([[1, 0, 0.5]], allowed=[False, True, True]).tolist()
    [2]
    """

    __module__ = "itvcore.sklearn"

    # The names by which a data frame's columns are matched to the classes.
    _mask_columns: Sequence[Any] | None

    def __init__(
        self,
        loss: str = "libra_damped",
        hidden_layer_sizes: Sequence[int] | int = (),
        random_state: Any = None,
        *,
        alpha: float = 5.0,
        learning_rate: float = 0.02,
        max_iter: int | None = None,
        batch_size: int = 128,
        standardize: bool = True,
        progress: bool | None = False,
    ) -> None:
        self.loss = loss
        self.hidden_layer_sizes = hidden_layer_sizes
        self.random_state = random_state
        self.alpha = alpha
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.standardize = standardize
        self.progress = progress

    def fit(self, X: Any, y: Any) -> Self:
        """Train the model on candidate labels.

        Rows that allow every label carry no information, and are used only to standardise the
        features.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n, n_features)
            The features.
        y : array-like of shape (n, K) or (n,)
            A mask that is true at each row's candidate labels, or ordinary labels.

        Returns
        -------
        PartialLabelClassifier
            The fitted estimator itself.

        Raises
        ------
        InfeasibleError
            If a row of `y` has no candidate.
        ValueError
            If `y` is an array of integers with a column of zeros, which `cross_val_predict` makes
            of a label that is a candidate in every row. Booleans may have such a column.

        Warns
        -----
        UserWarning
            If every row allows every label.
        """
        training = Training(self)
        X, y = in_rows_of(X, y)
        y, columns = by_number(y, "y") if mask_columns(y) else (y, None)
        targets = as_targets(y, columns)
        features = validate_data(self, X, accept_sparse="csr", dtype=np.float64, order="C")
        check_consistent_length(features, targets)
        check_not_recoded(y)
        classes, candidates = classes_and_candidates(targets)
        if candidates.all():
            warnings.warn("y allows every label in every row, so nothing is learnt", stacklevel=2)
        rng = _generator(self.random_state)
        layers, self.loss_curve_ = training.run(features, feature_precision(X), candidates, rng)
        self._mask_columns = columns
        self.classes_, self.n_iter_ = classes, len(self.loss_curve_)
        self.coefs_ = [weights for weights, _ in layers]
        self.intercepts_ = [bias for _, bias in layers]
        return self

    def predict(self, X: Any, allowed: Allowed = None) -> Array:
        """Predict the most probable allowed class of each row.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n, n_features)
            The features.
        allowed : array-like of bool of shape (K,) or (n, K), or Bitmask, optional
            True where a class may be predicted. None allows every class.

        Returns
        -------
        ndarray of shape (n,)
            Values from `classes_`.

        Raises
        ------
        InfeasibleError
            If `allowed` forbids every class in a row.
        """
        numbers = self._masked(predict, X, allowed)
        labels: Array = self.classes_[numbers]
        return labels

    def predict_proba(self, X: Any, allowed: Allowed = None) -> Array:
        """Predict the probability of each class, given the allowed ones.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n, n_features)
            The features.
        allowed : array-like of bool of shape (K,) or (n, K), or Bitmask, optional
            True where a class may be predicted. None allows every class.

        Returns
        -------
        ndarray of shape (n, K)
            The probabilities, in the order of `classes_`. A forbidden class has exactly 0.

        Raises
        ------
        InfeasibleError
            If `allowed` forbids every class in a row.
        """
        return self._masked(softmax, X, allowed)

    def decision_function(self, X: Any) -> Array:
        """Compute the unmasked logits.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n, n_features)
            The features.

        Returns
        -------
        ndarray of shape (n, K) or (n,)
            The logit of each class. For two classes, the second logit minus the first.
        """
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """Compute the fraction of predictions that are among their row's candidates.

        For ordinary labels, this is the accuracy.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n, n_features)
            The features.
        y : array-like of shape (n, K) or (n,)
            A mask that is true at each row's candidate labels, or ordinary labels.
        sample_weight : array-like of shape (n,), optional
            A weight for each row.

        Returns
        -------
        float
            The weighted fraction, from 0 to 1.
        """
        X, y, sample_weight = in_rows_of(X, y, sample_weight=sample_weight)
        if sample_weight is not None:  # Older scikit-learn lets NaN through.
            assert_all_finite(np.asarray(sample_weight, float), input_name="sample_weight")
        targets = as_targets(y, self._columns())
        if targets.ndim == 1:
            return float(super().score(X, targets, sample_weight))
        numbers = predict(self._scores(X))
        if targets.shape != (len(numbers), len(self.classes_)):
            raise ValueError(
                f"y has the shape {targets.shape}, but there are {len(numbers)} rows and "
                f"{len(self.classes_)} classes"
            )
        hits = targets[np.arange(len(numbers)), numbers]
        return float(accuracy_score(np.ones_like(hits), hits, sample_weight=sample_weight))

    def _scores(self, X: Any) -> Array:
        check_is_fitted(self, "coefs_")
        X = validate_data(self, X, accept_sparse="csr", dtype=(np.float64, np.float32), reset=False)
        scores: Array = forward(list(zip(self.coefs_, self.intercepts_, strict=True)), X)[-1]
        return scores

    def _columns(self) -> Sequence[Any]:
        check_is_fitted(self, "coefs_")
        return self._mask_columns or self.classes_.tolist()

    def _masked(self, function: Callable[..., Array], X: Any, allowed: Allowed) -> Array:
        X, allowed = match_rows({"X": X, "allowed": allowed}, {}).values()
        scores = self._scores(X)
        allowed = in_order(allowed, "allowed", self._columns(), "the fitted y")
        if as_allowed(allowed, scores.shape[1])[1] not in ((), (1,), (len(scores),)):
            raise ValueError(f"allowed must be one mask, or one for each of {len(scores)} rows")
        try:
            return function(scores, allowed)
        except InfeasibleError as error:
            # The usual advice, to reject such rows, doesn't apply here.
            message = f"allowed forbids every class in row {error.row}: allow one, or drop the row"
            raise InfeasibleError(message, error.row) from None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _generator(random_state: Any) -> np.random.Generator:
    if isinstance(random_state, np.random.Generator):
        return random_state
    return np.random.default_rng(check_random_state(random_state).randint(2**31 - 1, size=4))
