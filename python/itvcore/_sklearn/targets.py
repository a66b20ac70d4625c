"""`y`, which is a mask of candidates or ordinary labels."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

from itvcore._inputs.arrays import Array, as_array, as_numbers
from itvcore._inputs.errors import InfeasibleError
from itvcore._inputs.frames import axis_names, column_names
from itvcore._inputs.masks import Bitmask, as_flags, sparse_as_bitmask
from itvcore._inputs.names import in_order
from itvcore._inputs.rows import match_rows

_HOW_TO_CONVERT = "For lists of label numbers, pass itvcore.allow(labels, n_classes)"


def as_targets(y: Any, columns: Sequence[Any] | None) -> Array:
    """Booleans of shape (n, K) in the order of `columns`, or labels of shape (n,)."""
    if y is None:
        raise ValueError("this classifier requires y to be passed, but the target y is None")
    if isinstance(y := sparse_as_bitmask(y), Bitmask):
        y = y.to_bool()
    elif mask_columns(y):
        y = in_order(y, "y", columns, "the fitted y")
    try:
        targets = as_array(y, "y")
    except ValueError as error:
        raise ValueError(f"{error}. {_HOW_TO_CONVERT}") from None
    if targets.ndim not in (1, 2):
        raise ValueError(f"y must have the shape (n,) or (n, K), not {targets.shape}")
    if targets.ndim == 2 and targets.shape[1] > 1:
        return as_flags(as_numbers(targets, "y", booleans=True), "y")
    labels: Array = column_or_1d(targets, warn=True)
    if labels.dtype == object and any(
        isinstance(x, list | tuple | set | np.ndarray) for x in labels
    ):
        raise ValueError(f"y holds a collection for each row. {_HOW_TO_CONVERT}")
    check_array(labels, dtype=None, ensure_2d=False, input_name="y")
    check_classification_targets(labels)
    return labels


def mask_columns(y: object) -> Sequence[Any] | None:
    """The names of the classes, if `y` is a table of candidates and not a column of labels."""
    is_table = isinstance(y, list | tuple) or len(axis_names(y)) == 2
    return names if is_table and len(names := column_names(y) or ()) > 1 else None


def in_rows_of(X: Any, y: Any, **per_row: Any) -> Iterable[Any]:
    """All of the arguments, with their rows in the order of X's."""
    inputs = {"X": X, "y": y} | per_row
    if _may_be_a_fold([x.index for x in inputs.values() if hasattr(x, "iloc")]):
        return inputs.values()
    lacking = dict.fromkeys([*per_row, "y"] if len(axis_names(y)) == 1 else per_row, 1)
    return match_rows(inputs, lacking).values()


def _may_be_a_fold(indexes: list[Any]) -> bool:
    """Cross-validation pairs rows by position, and leaves any of the numbers of a default index."""
    is_numbered = any(index.dtype.kind in "iu" for index in indexes)
    return is_numbered and not all(indexes[0].isin(index).all() for index in indexes[1:])


def check_not_recoded(y: object) -> None:
    """`cross_val_predict` turns a mask into integers, and a column of only True into zeros."""
    if not isinstance(y, np.ndarray) or y.dtype != int or y.ndim != 2 or y.shape[1] < 2:
        return
    if not (is_seen := y.any(axis=0)).all():
        raise ValueError(
            f"column {is_seen.argmin()} of y holds only zeros, which is also how cross_val_predict "
            "passes a label that is a candidate in every row: use cross_validate with "
            "return_estimator=True and return_indices=True instead. If the label is never a "
            "candidate, fit on y.astype(bool)"
        )


def classes_and_candidates(targets: Array) -> tuple[Array, Array]:
    """The classes, and each row's candidates among them."""
    if targets.ndim == 1:
        classes, numbers = np.unique(targets, return_inverse=True)
        if len(classes) < 2:
            raise ValueError(f"y holds only one class, {classes[0]}, but two or more are needed")
        return classes, numbers[:, None] == np.arange(len(classes))
    empty = ~targets.any(axis=1)
    if empty.any():
        row = int(empty.argmax())
        raise InfeasibleError(
            f"y allows no label in row {row}: drop the row, or allow every label if it is unknown",
            row,
        )
    return np.arange(targets.shape[1]), targets
