"""Gradient descent on the scores themselves."""

import numpy as np
from numpy.typing import ArrayLike

from itvcore._core import learn, masking
from itvcore._inputs.arrays import FLOAT64, Array, new_array, result_dtype
from itvcore._inputs.batch import Allowed, as_batch
from itvcore._inputs.scalars import Infeasible, as_count, as_float
from itvcore._losses.parsing import as_partial_loss

_MAX_STEPS = 10**8
_MAX_LEARNING_RATE = 1e6


def descend(
    scores: ArrayLike,
    allowed: Allowed,
    *,
    loss: str = "libra",
    learning_rate: float = 0.1,
    steps: int = 100,
    infeasible: Infeasible = "raise",
) -> Array:
    """Run gradient descent on the scores themselves, and return the probabilities at each step.

    This shows what a loss does to a single linear layer trained on one input. Descent on Libra ends
    at the masked softmax of the starting scores.

    Parameters
    ----------
    scores : array-like of shape (..., K)
        Finite logits to start from.
    allowed : array-like of bool of shape (..., K), or Bitmask
        True where a label may be the true one. It broadcasts with the scores.
    loss : str
        A name from `itvcore.learn.LOSSES`, with any parameter as in `"merit(0.3)"`.
    learning_rate : float
        The step size, from 0 to 1e6.
    steps : int
        The number of steps, from 0 to 1e8.
    infeasible : {"raise", "reject"}
        For a row with no allowed label: raise `InfeasibleError`, or leave its scores unchanged.

    Returns
    -------
    ndarray of shape (steps + 1, ..., K)
        The unmasked softmax at the start and after each step. It is float32 for floating-point
        scores of up to 32 bits, and otherwise float64.

    References
    ----------
    - Zombori (2025). Learning from constraints. Lecture slides.

    Examples
    --------
    >>> import numpy as np
    >>> import itvcore as itv
    >>> start, allowed = np.log([0.3, 0.1, 0.6]), [True, True, False]
    >>> itv.learn.descend(start, allowed)[-1].round(3).tolist()
    [0.75, 0.25, 0.0]
    >>> itv.learn.descend(start, allowed, loss="nll")[-1].round(3).tolist()
    [0.854, 0.085, 0.061]
    """
    parsed = as_partial_loss(loss)
    learning_rate = as_float(learning_rate, "learning_rate", 0, _MAX_LEARNING_RATE)
    steps = as_count(steps, "steps", 0, _MAX_STEPS)
    (start, mask, reject), shape = as_batch(scores, allowed, infeasible)
    path_shape = (steps + 1, *shape, start.shape[-1])
    path = new_array(path_shape, result_dtype(start), "the path", "take fewer steps or rows")
    if not path.size:
        return path

    # In float32, Libra's ever-growing scores would lose the differences that it preserves.
    current = np.broadcast_to(start, path.shape[1:]).astype(FLOAT64, order="C")
    values, grads, probs = np.empty(shape), np.empty_like(current), np.empty_like(current)
    for step in range(steps + 1):
        learn.loss_and_grad((current, mask, reject), parsed, values, grads)
        masking.softmax((current, None, False), probs)
        path[step] = probs
        grads *= learning_rate
        current -= grads
    return path
