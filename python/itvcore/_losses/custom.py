"""`CustomLoss`, and the checks between its functions and the core."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from itvcore._core import losses
from itvcore._inputs.arrays import Array, Shape
from itvcore._inputs.scalars import as_flag
from itvcore._stored.pickles import Stored


class CustomLoss(Stored):
    """A loss of your own, written in numpy, to pass as `loss`.

    Its best risks come from an optimiser, so results have `numerical` set, and a `tolerance`. If
    the loss depends only on the true label's softmax probability q, write it as a formula instead,
    such as `"softmax:-(1 - q)**2 * log(q)"`, which is thousands of times faster.

    Parameters
    ----------
    function : callable
        Takes float64 scores of shape (n, K), and returns an array of shape (n, K) with each row's
        loss for each possible true label. Under a finite fill it gets the filled rows. Under the
        exact mask it usually gets only the allowed columns, so it must work for any K from 2 up.
        It gets whole rows if a forbidden true label's loss is finite and depends on the other
        scores. The function is tried on a few fixed rows to tell these cases apart. If neither
        fits, the error asks for `takes_mask`.
    name : str, optional
        The name in summaries and messages. The default is the function's name.
    takes_mask : bool
        If True, the call is `function(scores, allowed)`, always with all K columns, and must return
        a finite loss for forbidden labels too. Forbidden columns hold the fill, with -1e30 for
        -inf. A loss that scores each label separately, or depends on the labels' numbers or on K,
        needs this.
    best_risk : callable, optional
        Takes probabilities of shape (n, K) whose rows sum to 1, and the mask if `takes_mask` is
        set, and returns the best risk of each row. It replaces the optimiser, except under a finite
        fill.
    key : str, optional
        Names the function in a checkpoint. `sweep` requires it. A stored cell is reused only if the
        key is the same, and so are the function's values on a few fixed rows.

    Examples
    --------
    >>> import numpy as np
    >>> import itvcore as itv
    >>> def brier(scores):
    ...     q = itv.softmax(scores)
    ...     return (q**2).sum(axis=1, keepdims=True) - 2 * q + 1
    >>> loss = itv.CustomLoss(brier)
    >>> r = itv.relative_error([2, -1, 0.5], [0.5, 0.3, 0.2], [False, True, True], loss=loss)
    >>> round(float(r.constrained), 4), r.tolerance
    (0.2702, 1e-06)
    """

    __module__ = "itvcore"

    def __init__(
        self,
        function: Callable[..., ArrayLike],
        name: str | None = None,
        *,
        takes_mask: bool = False,
        best_risk: Callable[..., ArrayLike] | None = None,
        key: str | None = None,
    ) -> None:
        if not callable(function):
            raise TypeError(
                "function must be callable, taking scores (n, K) and returning losses (n, K), "
                f"not {function!r:.60}"
            )
        if best_risk is not None and not callable(best_risk):
            raise TypeError(f"best_risk must be callable, not {best_risk!r:.60}")
        for argument, value in (("name", name), ("key", key)):
            if value is not None and not isinstance(value, str):
                raise TypeError(f"{argument} must be a string, not {value!r:.60}")
        if key == "":
            raise ValueError("key is empty: give a name and a version, such as 'my-loss-1'")
        self.function = function
        self.name: str = getattr(function, "__name__", "custom") if name is None else name
        self.takes_mask = as_flag(takes_mask, "takes_mask")
        self.best_risk, self.key = best_risk, key

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"CustomLoss(name={self.name!r})"


def for_core(loss: CustomLoss) -> losses.Loss:
    best_risks = None if loss.best_risk is None else partial(_best_risks, loss.name, loss.best_risk)
    name = loss.name.encode(errors="replace").decode()
    return losses.Loss.custom(name, partial(_losses, loss), best_risks, loss.takes_mask)


def _losses(loss: CustomLoss, scores: Array, allowed: Array | None, n_classes: int) -> Array:
    shape = scores.shape
    wanted = f"the custom loss {loss.name!r} must return a loss for each possible true label"
    advice = (
        f"Under the exact mask it sees the allowed columns alone, here {shape[1]} of {n_classes}. "
        "If it needs them all, pass takes_mask=True, or for weights alone use class_weights"
    ) * (shape[1] < n_classes)
    try:
        returned = _call(loss.function, scores, allowed)
    except (ValueError, IndexError, RuntimeError) as error:
        if advice and _accepts_all_columns(loss, n_classes):
            raise ValueError(f"the custom loss {loss.name!r} failed: {error}. {advice}") from error
        raise
    return _as_floats(returned, shape, wanted, advice)


def _best_risks(
    name: str, function: Callable[..., ArrayLike], probs: Array, allowed: Array | None, _: int
) -> Array:
    wanted = f"the best_risk of the custom loss {name!r} must return a risk for each row"
    return _as_floats(_call(function, probs, allowed), probs.shape[:1], wanted)


def _call(function: Callable[..., ArrayLike], rows: Array, allowed: Array | None) -> object:
    with np.errstate(all="ignore"):
        return function(rows) if allowed is None else function(rows, allowed)


def _accepts_all_columns(loss: CustomLoss, n_classes: int) -> bool:
    try:
        _call(loss.function, np.zeros((1, n_classes)), None)
    except (ValueError, IndexError, RuntimeError):
        return False
    return True


def _as_floats(returned: object, shape: Shape, wanted: str, advice: str = "") -> Array:
    try:
        values = np.asarray(returned)
    except (TypeError, ValueError, RuntimeError) as error:
        raise ValueError(f"{wanted}, as an array of shape {shape}: {error}") from None
    if values.dtype.kind not in "fiub":
        raise TypeError(f"{wanted}, as real numbers, but returned {returned!r:.60}")
    if values.shape != shape:
        fault = f"{wanted}, in the shape {shape}, but returned the shape {values.shape}"
        raise ValueError(f"{fault}. {advice}" if advice else fault)
    return np.array(values, np.float64, order="C")
