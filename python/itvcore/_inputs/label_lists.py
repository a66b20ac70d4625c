"""Masks from lists of label numbers."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from itvcore._core import MAX_LABELS
from itvcore._inputs.arrays import Array, as_array, new_array
from itvcore._inputs.frames import names_along
from itvcore._inputs.indexed_mask import indexed
from itvcore._inputs.masks import SparseMask, is_sparse
from itvcore._inputs.scalars import as_count


def allow(labels: Iterable[Any], n_classes: int) -> Any:
    """Make a mask that allows the listed labels and no others.

    Parameters
    ----------
    labels : list of int, list of lists of int, or scipy sparse matrix
        Label numbers from 0: one list for all rows, or a list of any length for each row. -1, with
        which `top_k` pads its rows, is ignored. A sparse matrix lists its non-zero entries.
    n_classes : int
        The number of labels, K.

    Returns
    -------
    ndarray of bool of shape (K,) or (n_rows, K), or Bitmask
        True where a label is allowed. A sparse matrix gives a `Bitmask` that stores only a
        copy of the entries, which suits a large K. The mask of a pandas column of lists, or of a
        frame, keeps its index, by which its rows are matched to those of the scores.

    Raises
    ------
    ValueError
        If a label is outside -1 to K - 1, or if the lists have K entries and one repeats a label,
        as the rows of a mask or of counts do.

    Examples
    --------
    >>> import itvcore as itv
    >>> itv.allow([[0, 2], [1]], 3).tolist()
    [[True, False, True], [False, True, False]]
    """
    return _from_lists(labels, n_classes, allows=True)


def forbid(labels: Iterable[Any], n_classes: int) -> Any:
    """Make a mask that allows all labels except the listed ones.

    Parameters
    ----------
    labels : list of int, list of lists of int, or scipy sparse matrix
        Label numbers from 0: one list for all rows, or a list of any length for each row. -1, with
        which `top_k` pads its rows, is ignored. A sparse matrix lists its non-zero entries.
    n_classes : int
        The number of labels, K.

    Returns
    -------
    ndarray of bool of shape (K,) or (n_rows, K), or Bitmask
        True where a label is allowed. A sparse matrix gives a `Bitmask` that stores only a
        copy of the entries, which suits a large K. The mask of a pandas column of lists, or of a
        frame, keeps its index, by which its rows are matched to those of the scores.

    Raises
    ------
    ValueError
        If a label is outside -1 to K - 1, or if the lists have K entries and one repeats a label,
        as the rows of a mask or of counts do.

    Examples
    --------
    >>> import itvcore as itv
    >>> itv.forbid([0], 3).tolist()
    [False, True, True]
    """
    return _from_lists(labels, n_classes, allows=False)


def _from_lists(labels: Any, n_classes: int, *, allows: bool) -> Any:
    n_classes = as_count(n_classes, "n_classes", 1, MAX_LABELS)
    if is_sparse(labels):
        return SparseMask(labels, "labels", n_classes, forbids=not allows)
    if isinstance(labels, str | bytes | Mapping) or not np.iterable(labels):
        raise TypeError(f"labels must be a list of label numbers, not {labels!r:.60}")
    listed: Any = as_array(labels, "labels") if hasattr(labels, "__array__") else list(labels)
    is_typed = isinstance(listed, np.ndarray) and listed.dtype.kind != "O"
    if not is_typed and any(map(_is_list, listed)):
        if not all(map(_is_list, listed)):
            raise ValueError("labels mixes numbers and lists: give one list, or one for each row")
        rows = [_as_list(row) for row in listed]
        lengths = np.array([len(row) for row in rows])
        flat = as_array([label for row in rows for label in row], "labels")
    else:
        array = listed if is_typed else as_array(list(listed), "labels")
        if array.ndim > 2:
            raise ValueError(f"labels must have one or two axes, not the shape {array.shape}")
        lengths, flat = np.full(array.shape[:-1], array.shape[-1]), array.reshape(-1)

    row_numbers = np.repeat(np.arange(lengths.size), lengths.reshape(-1))
    is_full = flat.size == lengths.size * n_classes and (lengths == n_classes).all()
    _check_labels(flat, row_numbers, n_classes, is_full)
    allowed = new_array((lengths.size, n_classes), bool, "the mask", "pass fewer rows at a time")
    allowed.fill(not allows)
    is_label = flat != -1
    allowed[row_numbers[is_label], flat[is_label].astype(np.intp)] = allows
    if not lengths.ndim or (index := names_along(labels, 0)) is None:
        return allowed.reshape(*lengths.shape, n_classes)
    return indexed(allowed, index)


def _is_list(item: object) -> bool:
    return np.iterable(item) and not isinstance(item, str | bytes)


def _as_list(row: Iterable[Any]) -> list[Any]:
    """An array gives Python ints, as numpy would join uint64 and signed rows into floats."""
    return list(as_array(row, "labels").tolist() if hasattr(row, "__array__") else row)


def _check_labels(flat: Array, row_numbers: Array, n_classes: int, is_full: object) -> None:
    if flat.size and (flat.dtype.kind not in "iu" or flat.ndim != 1):
        hint = "; booleans are a mask already" if flat.dtype.kind == "b" else ""
        raise TypeError(f"labels must be lists of integers, not of {flat.dtype}{hint}")
    if is_full:
        rows = np.sort(flat.reshape(-1, n_classes))
        if (repeats := ((rows[:, 1:] == rows[:, :-1]) & (rows[:, 1:] != -1)).any(axis=1)).any():
            raise ValueError(
                f"labels has n_classes = {n_classes} entries a row, and row {repeats.argmax()} "
                "repeats one, so it may hold flags or counts and not label numbers. If so, the "
                "mask is `labels != 0` for allow, and `labels == 0` for forbid. If not, replace "
                "the repeats by -1"
            )
    outside = np.flatnonzero((flat < -1) | (flat >= n_classes))
    if outside.size:
        raise ValueError(
            f"labels holds {flat[outside[0]]} in row {row_numbers[outside[0]]}, but with "
            f"n_classes = {n_classes} a label must be from 0 to {n_classes - 1}, or -1 for none"
        )
