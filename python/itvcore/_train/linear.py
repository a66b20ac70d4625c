"""Many small linear models at once."""

from dataclasses import dataclass
from typing import Any, Literal

from numpy.typing import ArrayLike

from itvcore._core import train
from itvcore._inputs.arrays import Array, new_array, unwrap
from itvcore._inputs.batch import Allowed
from itvcore._stored.pickles import Stored
from itvcore._train.inputs import fit_inputs


@dataclass(frozen=True, eq=False, repr=False)
class LinearFit(Stored):
    """The models that `fit_linear` found, whose scores are `x @ weights + intercepts`.

    Printing it tells how many did not converge.

    Attributes
    ----------
    weights : ndarray of shape (..., d, K)
        For each feature, a weight for each label. Under a binary loss, those of label 0 are 0.
    intercepts : ndarray of shape (..., K)
        A constant for each label.
    converged : ndarray of bool of shape (...)
        Where it is False, the model is only the last point of the descent.

    Examples
    --------
    >>> import itvcore as itv
    >>> itv.fit_linear([[-1.0], [1.0]], [[0, 1], [1, 0]], l2=0)
    LinearFit(2 models, d=1, K=2: 2 did not converge)
    """

    __module__ = "itvcore"

    weights: Array
    intercepts: Array
    converged: Any

    def __repr__(self) -> str:
        (d, k), n = self.weights.shape[-2:], self.converged.size
        n_failed = n - int(self.converged.sum())
        verdict = f"{n_failed:,} did not converge" if n_failed else "all converged"
        return f"LinearFit({n:,} model{'s' * (n != 1)}, d={d}, K={k}: {verdict})"


def fit_linear(
    x: ArrayLike,
    labels: ArrayLike,
    allowed: Allowed = None,
    *,
    n_classes: int | None = None,
    loss: str = "cross_entropy",
    l2: float = 1.0,
    forbidden_label: Literal["raise", "skip"] = "raise",
) -> LinearFit:
    """Fit a linear model for each leading index, with or without a mask.

    A model has the scores xW + b. It minimises the sum of the loss over its rows, under the exact
    mask, plus (l2 / 2)(‖W‖² + ‖b‖²). The descent starts from 0, so a loss that isn't convex ends
    at a stationary point that need not be the best one. The features need no scaling.

    Parameters
    ----------
    x : array-like of shape (..., n, d)
        The features of each model's n rows. The leading axes of all the arrays broadcast.
    labels : array-like of int of shape (..., n)
        The true labels, from 0 to K - 1, or the names of the columns of `allowed`. A binary
        loss also takes -1 for 0.
    allowed : array-like of bool of shape (..., n, K), or Bitmask, optional
        True where a label is allowed. None allows every label.
    n_classes : int, optional
        K. By default it is the mask's, or else one more than the largest label of any model.
    loss : str
        A name from `LOSSES`, with any parameter as in `"focal(2)"`, or a formula. It must be
        `differentiable`, as `loss_info` tells.
    l2 : float
        The strength of the penalty, at least 0. With 0, rows that can be separated have no optimum
        under a loss such as cross-entropy, and their fit does not converge.
    forbidden_label : {"raise", "skip"}
        For a row whose true label is forbidden: raise `ValueError`, or leave the row out.

    Returns
    -------
    LinearFit
        The `weights` and `intercepts` in float64, and which models `converged`.

    Raises
    ------
    ValueError
        If the loss has no gradient, a size is past its limit, a feature isn't finite, or a label
        is out of range or forbidden. The message names the first such row.
    InfeasibleError
        If a row allows no label, and such rows aren't skipped.

    Examples
    --------
    >>> import itvcore as itv
    >>> x = [[-2.0], [0.0], [0.5], [2.0]]
    >>> fit = itv.fit_linear(x, [0, 1, 1, 2])
    >>> fit
    LinearFit(1 model, d=1, K=3: all converged)
    >>> itv.predict(x @ fit.weights + fit.intercepts, None).tolist()
    [0, 1, 1, 2]
    """
    inputs = fit_inputs(x, labels, allowed, n_classes, loss, l2, forbidden_label)
    models, d, k = inputs.shape[:-1], inputs.x.shape[-1], inputs.n_classes
    weights, intercepts = new_array((*models, d, k)), new_array((*models, k))
    converged = new_array(models, bool)
    train.fit_linear(inputs, weights.reshape(*models, d * k), intercepts, converged)
    return LinearFit(weights, intercepts, unwrap(converged))
