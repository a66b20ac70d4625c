"""Draws from the masked softmax."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from itvcore._core import masking
from itvcore._inputs.arrays import INT64, Array, Shape, as_array, as_numbers, new_array, unwrap
from itvcore._inputs.batch import Allowed, as_batch
from itvcore._inputs.frames import has_names
from itvcore._inputs.names import match
from itvcore._inputs.scalars import Infeasible, Rng, as_float, as_seed, core_seed

_INPUTS = ("scores", "allowed", "temperature", "top_k", "top_p", "min_p", "seeds")


def sample(
    scores: ArrayLike,
    allowed: Allowed = None,
    *,
    temperature: ArrayLike = 1.0,
    top_k: ArrayLike | None = None,
    top_p: ArrayLike | None = None,
    min_p: ArrayLike | None = None,
    rng: Rng = None,
    seeds: ArrayLike | None = None,
    infeasible: Infeasible = "raise",
) -> Any:
    """Draw an allowed label for each row from `softmax(scores / temperature, allowed)`.

    The mask, `temperature`, `top_k`, `top_p` and `min_p` apply in that order, each to the
    renormalised result of the one before. Of tied labels, the first is kept. Each of these
    settings, and `seeds`, is a number, or an array of shape (...) with a value for each row.

    Parameters
    ----------
    scores : array-like of shape (..., K)
        Logits, with the K labels on the last axis.
    allowed : array-like of bool of shape (..., K), or Bitmask, optional
        True where a label is allowed. It broadcasts with the scores. None allows every label.
    temperature : float or array-like
        Divides the scores. At 0, the row gets the label that `predict` gives.
    top_k : int or array-like, optional
        Keep this many of the likeliest labels. 0, -1, or K or more keeps all.
    top_p : float or array-like, optional
        Keep the fewest likeliest labels whose total probability reaches this. 1 keeps all.
    min_p : float or array-like, optional
        Keep the labels with at least this fraction of the highest probability. 0 keeps all.
    rng : int, numpy.random.Generator or None
        The source of the draws. An int gives the same draws at every call, so in a loop pass a
        Generator.
    seeds : int or array-like, optional
        Instead of `rng`, a seed from 0 to `2**64 - 1` for each row. A row's draw then doesn't
        depend on its position or on the rest of the batch. Pass new seeds at every step.
    infeasible : {"raise", "reject"}
        For a row with no allowed score above -inf: raise `InfeasibleError`, or return -1.

    Returns
    -------
    ndarray of int64 of shape (...)
        The label drawn for each row.

    Raises
    ------
    ValueError
        If an allowed label's score is NaN or +inf, a setting is out of range, or both `rng` and
        `seeds` are given.

    References
    ----------
    - Holtzman, Buys, Du, Forbes and Choi (2020). The curious case of neural text degeneration.
      ICLR. It introduces top-p sampling.

    Examples
    --------
    >>> import numpy as np
    >>> import itvcore as itv
    >>> sorted(set(itv.sample(np.zeros((100, 3)), [True, False, True], rng=0).tolist()))
    [0, 2]
    >>> scores = np.log([[0.1, 0.6, 0.3], [0.2, 0.2, 0.6]])
    >>> itv.sample(scores, top_p=[0.5, 1.0], top_k=[3, 1], seeds=[7, 8]).tolist()
    [1, 2]
    """
    if has_names(temperature, top_k, top_p, min_p, seeds):
        given = (scores, allowed, temperature, top_k, top_p, min_p, seeds)
        matched, _ = match(dict(zip(_INPUTS, given, strict=True)), per_row=_INPUTS[2:])
        scores, allowed, temperature, top_k, top_p, min_p, seeds = matched
    batch, shape = as_batch(scores, allowed, infeasible)
    if seeds is not None and rng is not None:
        raise ValueError("rng and seeds both say where the draws come from: pass only one")
    result = new_array(shape, INT64)
    masking.sample(
        batch,
        result,
        temperature=_as_setting(temperature, "temperature", shape),
        top_k=None if top_k is None else _as_setting(top_k, "top_k", shape),
        top_p=None if top_p is None else _as_setting(top_p, "top_p", shape),
        min_p=None if min_p is None else _as_setting(min_p, "min_p", shape),
        seed=core_seed(as_seed(rng)) if seeds is None else _as_seeds(seeds, shape),
    )
    return unwrap(result)


def _as_setting(value: object, name: str, shape: Shape) -> float | Array:
    """The core checks the range."""
    if type(value) is float and not math.isnan(value):
        return value
    if isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) != 0:
        return _per_row(as_numbers(value, name), name, shape)
    return as_float(value, name)


def _as_seeds(value: object, shape: Shape) -> Array:
    seeds = as_array(value, "seeds")
    if seeds.dtype.kind not in "iu":
        # numpy makes floats of a list of ints on both sides of 2**63.
        seeds = np.asarray(value, object)
        for seed in seeds.flat:
            if not isinstance(seed, int | np.integer) or isinstance(seed, bool):
                raise TypeError(f"seeds must be integers, not {seed!r:.60}")
    seeds = _per_row(seeds, "seeds", shape)
    outside = seeds < 0 if seeds.dtype.kind != "O" else (seeds < 0) | (seeds >= 2**64)
    if outside.any():
        raise ValueError(f"seeds must be from 0 to 2**64 - 1, but isn't in row {outside.argmax()}")
    return seeds.astype(np.uint64)


def _per_row(values: Array, name: str, shape: Shape) -> Array:
    if values.shape == shape:
        return values
    try:
        return np.broadcast_to(values, shape)
    except ValueError:
        raise ValueError(
            f"{name} must be a number or have one for each row, in the shape {shape}, but its "
            f"shape is {values.shape}"
        ) from None
