"""Standardising the features, dense or sparse."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.preprocessing import StandardScaler

from itvcore._inputs.arrays import Array
from itvcore._inputs.frames import axis_names

# In units of epsilon: what a few operations leave, as in a sum of shares that should be 1.
_ROUNDING_ERRORS = 4


class Scaling(NamedTuple):
    """The features that training sees are ``(X - mean) / scale``."""

    mean: Array
    scale: Array

    @classmethod
    def of(cls, X: Any, standardize: bool, precision: Array) -> Self:
        """`precision` is each feature's machine epsilon, in the dtype that it was given in."""
        if not standardize:
            return cls(np.zeros(X.shape[1]), np.ones(X.shape[1]))
        # The scaler finds the mean for the variance even where it is not to centre.
        scaler = StandardScaler(with_mean=False).fit(X)
        # Scaling would blow up a feature that varies by rounding alone, so it gets no weight.
        # The scaler sees that itself only at float64's precision, and then gives the scale 1.
        is_noise = np.sqrt(scaler.var_) <= _ROUNDING_ERRORS * precision * np.abs(scaler.mean_)
        return cls(scaler.mean_, np.where(is_noise & (scaler.scale_ != 1), np.inf, scaler.scale_))

    def apply(self, X: Any) -> Any:
        return _SparseFeatures(X, self) if sparse.issparse(X) else (X - self.mean) / self.scale

    def absorb(self, weights: Array, bias: Array) -> tuple[Array, Array]:
        """The layer that gives on X what this one gives on the scaled features."""
        weights = weights / self.scale[:, None]
        return weights, bias - self.mean @ weights


def feature_precision(X: Any) -> Array:
    """The machine epsilon of X, or of each column of a data frame; 0 where it isn't a float."""
    if hasattr(X, "iloc"):
        dtypes = [np.asarray(X.iloc[:1, j]).dtype for j in range(X.shape[1])]
    elif hasattr(X, "schema"):  # polars or pyarrow
        dtypes = [np.asarray(X[name][:1]).dtype for name in axis_names(X)[-1] or ()]
    else:
        dtypes = [X.dtype if sparse.issparse(X) else np.asarray(X).dtype]
    return np.array([np.finfo(dtype).eps if dtype.kind == "f" else 0.0 for dtype in dtypes], float)


class _SparseFeatures:
    """Scaled features as a factor of products, since centring would make them dense."""

    __array_ufunc__ = None  # So that `array @ features` comes to `__rmatmul__`.

    def __init__(self, X: Any, scaling: Scaling) -> None:
        self._X, self._scaling = X, scaling

    def __matmul__(self, right: Array) -> Any:
        weights, bias = self._scaling.absorb(right, np.zeros(right.shape[1]))
        return self._X @ weights + bias

    def __rmatmul__(self, left: Array) -> Any:
        mean, scale = self._scaling
        return (left @ self._X - np.outer(left.sum(axis=1), mean)) / scale
