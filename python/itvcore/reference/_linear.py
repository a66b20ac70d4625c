"""Linear models by the textbook BFGS, one at a time."""

import numpy as np
from numpy.typing import ArrayLike

from .._train.inputs import FitInputs, fit_inputs
from .._train.linear import LinearFit
from ._arguments import Array, unpacked
from ._gradients import supervised_loss_and_grad


def fit_linear(
    x: ArrayLike,
    labels: ArrayLike,
    allowed: ArrayLike | None = None,
    *,
    n_classes: int | None = None,
    loss: str = "cross_entropy",
    l2: float = 1.0,
    forbidden_label: str = "raise",
) -> LinearFit:
    """Fit a linear model for each leading index, as `itvcore.fit_linear` does.

    A fit has converged here once no slope exceeds 1e-7 for each row. That needs features of about
    unit size, and a minimum that is not at a kink.

    Parameters
    ----------
    x : array-like of shape (..., n, d)
        The features.
    labels : array-like of int of shape (..., n)
        The true labels.
    allowed : array-like of bool of shape (..., n, K), or Bitmask or None
        True where a label is allowed.
    n_classes : int, optional
        K, if the mask or the largest label doesn't tell it.
    loss : str
        The name of the loss.
    l2 : float
        The strength of the penalty (l2 / 2)(‖W‖² + ‖b‖²).
    forbidden_label : {"raise", "skip"}
        Whether a forbidden true label is an error, or its row is left out.

    Returns
    -------
    LinearFit
        The models, and which converged.

    Examples
    --------
    >>> from itvcore import reference
    >>> reference.fit_linear([[-1.0], [1.0]], [0, 1]).weights.round(3).tolist()
    [[-0.521, 0.521]]
    """
    given = fit_inputs(x, labels, allowed, n_classes, loss, l2, forbidden_label)
    shape, d, k = given.shape, given.x.shape[-1], given.n_classes
    rows = np.insert(np.broadcast_to(given.x, (*shape, d)).astype(float), d, 1, axis=-1)
    y = np.broadcast_to(given.labels, shape) + 0
    masks = np.broadcast_to(unpacked(given.allowed, k), (*shape, k))
    found, converged = np.zeros((*shape[:-1], d + 1, k)), np.zeros(shape[:-1], bool)
    for i in np.ndindex(shape[:-1]):
        found[i], converged[i] = _descend(given, rows[i], y[i], masks[i], forbidden_label)
    return LinearFit(found[..., :d, :], found[..., d, :], converged[()])


def _descend(given: FitInputs, x: Array, y: Array, mask: Array, rule: str) -> tuple[Array, bool]:
    def objective(w: Array) -> tuple[float, Array]:
        # A binary loss has only the score of label 1.
        used, grads = np.s_[:, 1] if given.loss.is_binary else np.s_[:, :], np.zeros(mask.shape)
        values, grads[used] = supervised_loss_and_grad(
            (x @ w)[used], y, mask, loss=given.loss.name, forbidden_label=rule
        )
        return values.sum() + given.l2 / 2 * (w**2).sum(), (x.T @ grads + given.l2 * w).ravel()

    w = np.zeros((x.shape[1], given.n_classes))
    (value, slopes), inverse = objective(w), np.eye(w.size)
    for _ in range(1000):
        step = -inverse @ slopes
        while (trial := objective(w + step.reshape(w.shape)))[0] > value + 1e-4 * step @ slopes:
            step /= 2
        if abs(slopes).max() <= 1e-7 * len(x) or trial[0] >= value:
            break
        if (curvature := step @ (trial[1] - slopes)) > 0:
            turn = np.eye(w.size) - np.outer(step, trial[1] - slopes) / curvature
            inverse = turn @ inverse @ turn.T + np.outer(step, step) / curvature
        w, (value, slopes) = w + step.reshape(w.shape), trial
    return w, abs(slopes).max() <= 1e-7 * len(x)
