"""The partial-label losses, with their gradients."""

from typing import Any

from numpy.typing import ArrayLike

from itvcore._core import learn
from itvcore._inputs.arrays import Array, new_array, result_dtype, unwrap
from itvcore._inputs.batch import Allowed, as_batch, rows_out
from itvcore._inputs.scalars import Infeasible
from itvcore._losses.parsing import REGISTRY, as_partial_loss

LOSSES: tuple[str, ...] = tuple(name for name, entry in REGISTRY.items() if entry.is_partial)
"""The names of the partial-label losses, whose formulas are given under `loss_and_grad`."""


def loss_and_grad(
    scores: ArrayLike,
    allowed: Allowed,
    *,
    loss: str = "libra",
    out: Array | None = None,
    infeasible: Infeasible = "raise",
) -> tuple[Any, Array]:
    """Compute a partial-label loss and its gradient in the scores.

    The true label of a row is unknown, but is one of its allowed labels. Let q be the softmax of
    the scores, A the allowed labels, F the forbidden ones and P the total probability of A. The
    gradient treats a factor sg(x) as a constant.

    | loss             | value                                                  |
    | ---------------- | ------------------------------------------------------ |
    | `nll`            | −ln P                                                  |
    | `nll_entropy(λ)` | −ln P − λ · entropy(q given A), by default λ = 0.1     |
    | `libra`          | ln(1 − P) − the mean of ln q over A                    |
    | `libra_damped`   | sg(1 − P) · `libra`                                    |
    | `sag`            | the mean score over F − the mean score over A          |
    | `uniform`        | −the mean of ln q over A                               |
    | `merit(β)`       | −Σ sg(w) ln q over A, with w ∝ q^β, by default β = 0.5 |

    A step on Libra keeps the ratios between the allowed labels' probabilities, whereas `nll`
    favours the label that is already ahead. `libra` and `sag` are unbounded below. A row that
    allows every label carries no information, so its value and gradient are 0.

    Parameters
    ----------
    scores : array-like of shape (..., K)
        Finite logits, without the mask.
    allowed : array-like of bool of shape (..., K), or Bitmask
        True where a label may be the true one. It broadcasts with the scores.
    loss : str
        A name from `itvcore.learn.LOSSES`, with any parameter as in `"merit(0.3)"`. λ and β range
        from 0 to 1e6.
    out : ndarray of shape (..., K), optional
        Where to write the gradients. It may be `scores` itself.
    infeasible : {"raise", "reject"}
        For a row with no allowed label: raise `InfeasibleError`, or return 0 as its value and
        gradient.

    Returns
    -------
    values : ndarray of shape (...)
        The loss of each row. It is float32 for floating-point scores of up to 32 bits, and
        otherwise float64.
    grads : ndarray of shape (..., K)
        The gradient of each row's loss, in the same dtype.

    Raises
    ------
    ValueError
        If a score is NaN or infinite.

    See Also
    --------
    - `itvcore.torch.partial_label_loss`, for the same losses with autograd.

    References
    ----------
    - Zombori, Rissaki, Szabó, Gatterbauer and Benedikt (2024). Towards unbiased exploration in
      partial label learning. Journal of Machine Learning Research 25.
    - Zombori (2025). Learning from constraints. Lecture slides.
    - Guu, Pasupat, Liu and Liang (2017). From language to programs: bridging reinforcement learning
      and maximum marginal likelihood. ACL.

    Examples
    --------
    >>> import itvcore as itv
    >>> value, grad = itv.learn.loss_and_grad([2.0, 0.0, 3.0], [True, True, False])
    >>> float(value), grad.tolist()
    (2.0, [-0.5, -0.5, 1.0])
    """
    parsed = as_partial_loss(loss)
    batch, shape = as_batch(scores, allowed, infeasible)
    dtype = result_dtype(batch[0])
    values, grads = new_array(shape, dtype), rows_out(batch, shape, dtype, out)
    learn.loss_and_grad(batch, parsed, values, grads)
    return unwrap(values), grads
