"""The mask that `allow` and `forbid` make of a pandas column or frame."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from itvcore._inputs.arrays import Array
from itvcore._inputs.frames import HasAxes, Names, is_counting
from itvcore._inputs.rows import match_rows


class IndexedMask(np.ndarray[Any, Any], HasAxes):
    """An array of booleans that keeps the index of the column that it was made from.

    So does a copy, a pickle, a selection of rows or columns, and the result of `~`, `&` or `|`.
    """

    axes: Sequence[Names] = ()

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if method == "__call__" and len(inputs) == 2:
            inputs = tuple(match_rows({"left": inputs[0], "right": inputs[1]}, {}).values())
        plain_options = {name: _plain(value) for name, value in options.items()}
        result = getattr(ufunc, method)(*_plain(inputs), **plain_options)
        if len(options.get("out", ())) == 1:
            return options["out"][0]
        if type(result) is not np.ndarray or result.dtype != bool:
            return result
        masks = [x for x in inputs if isinstance(x, IndexedMask) and x.shape == result.shape]
        indexes = sorted((x.axes[0] for x in masks if x.axes), key=is_counting)
        return indexed(result, indexes[0]) if indexes else result

    def __getitem__(self, key: Any) -> Any:
        part, rows = super().__getitem__(key), key[0] if isinstance(key, tuple) and key else key
        if self.axes and np.ndim(part) == 2 and rows is not None:
            places = rows if isinstance(rows, slice) else np.arange(len(self))[rows].ravel()
            part.axes = self.axes[0][places], None
        return part

    def copy(self, order: Any = "C") -> Any:
        flags = self.to_numpy().copy(order)
        return indexed(flags, self.axes[0]) if self.axes else flags

    def __deepcopy__(self, _: object = None) -> Any:
        return self.copy()

    __copy__ = __deepcopy__

    def __reduce__(self) -> Any:
        if not self.axes or not self.size:
            return self.to_numpy().__reduce__()
        n_classes = self.shape[1]
        labels = np.where(self, np.arange(n_classes, dtype=np.min_scalar_type(-n_classes)), -1)
        frame = sys.modules["pandas"].DataFrame(labels, self.axes[0])
        return sys.modules["itvcore"].allow, (frame, n_classes)

    # The errors about names advise these two.
    def to_numpy(self) -> Array:
        return np.asarray(self)

    def sort_index(self) -> Array:
        return self.to_numpy()[np.argsort(np.asarray(self.axes[0]))]


def indexed(flags: Array, index: Names) -> IndexedMask:
    mask = flags.view(IndexedMask)
    mask.axes = index, None
    return mask


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_plain, value))
    return value.to_numpy() if isinstance(value, IndexedMask) else value
