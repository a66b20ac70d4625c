"""Masks other than arrays of booleans: packed bits, and sparse matrices."""

import functools
import math
import sys
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from itvcore._core import MAX_LABELS, masking
from itvcore._inputs.arrays import INT64, Array, Shape, as_array, as_numbers, new_array
from itvcore._inputs.frames import as_permutation, axis_names, first_named, is_counting
from itvcore._inputs.names import by_number
from itvcore._inputs.scalars import as_count
from itvcore._inputs.tensors import is_tensor
from itvcore._stored.pickles import Stored

# Each form starts with an array that has a row for each mask.
# The words, and their number of labels.
PackedWords: TypeAlias = tuple[Array, int]
# Where each row's labels start and end; all those labels, and whether they are the forbidden ones.
LabelLists: TypeAlias = tuple[Array, tuple[Array, bool]]


def n_words(n_classes: int) -> int:
    return -(-n_classes // 32)


def as_flags(numbers: Array, name: str) -> Array:
    """Booleans, from rows of numbers that must be 0 or 1."""
    if numbers.dtype.kind != "b" and (invalid := ((numbers != 0) & (numbers != 1)).any(-1)).any():
        raise ValueError(
            f"{name} must hold booleans, or 0 and 1, but row {invalid.argmax()} doesn't. For an "
            "additive mask of 0 and -inf, pass `mask == 0`; for lists of label numbers, "
            "itvcore.allow(labels, n_classes)"
        )
    return numbers.astype(bool, copy=False)


def _is_word(dtype: Any) -> bool:
    if isinstance(dtype, np.dtype):
        return dtype.kind in "iu" and dtype.itemsize == 4
    return str(dtype) in ("torch.int32", "torch.uint32")


class Bitmask(Stored):
    """A mask packed into 32-bit words, as xgrammar, llguidance and outlines fill it.

    Pass it as `allowed`. Score columns past `n_classes`, as in a padded vocabulary, are forbidden.
    The words aren't copied, so refilling them changes the mask.

    Parameters
    ----------
    words : array or tensor of int32 or uint32 of shape (..., W)
        Label j is bit `j % 32` of word `j // 32`, and 1 allows it. W is at least
        `ceil(n_classes / 32)`. Spare bits are ignored.
    n_classes : int
        The number of labels.

    Examples
    --------
    >>> import numpy as np
    >>> import itvcore as itv
    >>> itv.Bitmask(np.array([0b101], dtype=np.int32), 3).to_bool().tolist()
    [True, False, True]
    """

    __module__ = "itvcore"

    def __init__(self, words: Any, n_classes: int) -> None:
        self._n_classes = as_count(n_classes, "n_classes", 1, MAX_LABELS)
        # A tensor stays one: it may be on another device, traced, or resized later.
        self._words: Any = words if is_tensor(words) else as_array(words, "words")
        if not _is_word(self._words.dtype):
            raise TypeError(
                f"words must be int32 or uint32, not {self._words.dtype}: convert them, or for "
                "booleans use Bitmask.from_bool"
            )
        needed = n_words(self._n_classes)
        if self._words.ndim == 0 or self._words.shape[-1] < needed:
            raise ValueError(
                f"words needs {needed} or more on its last axis for n_classes = {n_classes}, but "
                f"its shape is {tuple(self._words.shape)}"
            )

    @property
    def words(self) -> Array:
        """The packed words, shape (..., W)."""
        return as_array(self._words, "words")

    @property
    def n_classes(self) -> int:
        """The number of labels."""
        return self._n_classes

    @classmethod
    def from_bool(cls, allowed: ArrayLike) -> Self:
        """Pack a mask of booleans into int32 words.

        Parameters
        ----------
        allowed : array-like of bool or sparse matrix of shape (..., K)
            True, or 1, where a label is allowed. A `Bitmask` keeps no names, so a frame with named
            rows or columns is refused.

        Returns
        -------
        Bitmask
            The same mask, with `n_classes` equal to K.

        Examples
        --------
        >>> import itvcore as itv
        >>> itv.Bitmask.from_bool([[True, False, True]]).words.tolist()
        [[5]]
        """
        *rows, columns = axis_names(first_named(allowed)) or [None]
        has_labels = columns is not None and as_permutation(columns) is None
        if has_labels or any(names is not None and not is_counting(names) for names in rows):
            raise ValueError(
                "allowed has named rows or columns, which a Bitmask can't keep: use it as the mask "
                "itself, or put it in the order of the scores and pass numpy.asarray(allowed)"
            )
        return cls._by_position(allowed)

    @classmethod
    def _by_position(cls, allowed: ArrayLike) -> Self:
        if is_sparse(allowed):
            mask = SparseMask(allowed, "allowed")
            return cls(mask._words, mask.n_classes)
        flags = as_numbers(by_number(allowed, "allowed")[0], "allowed", booleans=True)
        if flags.ndim == 0 or flags.shape[-1] == 0:
            raise ValueError(f"allowed must have labels on its last axis, not shape {flags.shape}")
        n_classes = flags.shape[-1]
        packed = new_array(
            (*flags.shape[:-1], 4 * n_words(n_classes)), np.uint8, "allowed, packed,"
        )
        packed.fill(0)
        bits = np.packbits(as_flags(flags, "allowed"), axis=-1, bitorder="little")
        packed[..., : bits.shape[-1]] = bits
        return cls(packed.view("<i4").astype(np.int32, copy=False), n_classes)

    def to_bool(self) -> NDArray[np.bool_]:
        """Unpack the mask into booleans.

        Returns
        -------
        ndarray of bool of shape (..., n_classes)
            True where a label is allowed.

        Examples
        --------
        >>> import itvcore as itv
        >>> itv.Bitmask.from_bool([0, 1, 1]).to_bool().tolist()
        [False, True, True]
        """
        words = self.words[..., : n_words(self._n_classes)]
        packed = words.astype("<u4", order="C").view(np.uint8)
        return np.unpackbits(packed, axis=-1, count=self._n_classes, bitorder="little").view(bool)

    def _for_core(self, n_labels: int) -> PackedWords | LabelLists:
        """For scores of that width. The core may copy whole rows, so spare words are cut off."""
        if self._n_classes > n_labels:
            raise ValueError(
                f"allowed is a Bitmask of {self._n_classes} labels, but the rows have only "
                f"{n_labels}: pass Bitmask(words, {n_labels})"
            )
        return as_array(self._words, "words")[..., : n_words(n_labels)], self._n_classes

    def _state(self) -> dict[str, Any]:
        return {"words": self._words, "n_classes": self._n_classes}

    def _restore(self, state: dict[str, Any]) -> None:
        Bitmask.__init__(self, **state)

    def __repr__(self) -> str:
        return f"Bitmask(words of shape {tuple(self._words.shape)}, n_classes={self._n_classes})"


class SparseMask(Bitmask):
    """A checked copy of where a scipy sparse matrix is non-zero, or the complement of that."""

    def __init__(
        self, matrix: Any, name: str, n_classes: int | None = None, *, forbids: bool = False
    ) -> None:
        *shape, width = self._shape = matrix.shape
        self._n_classes = as_count(n_classes or width, "n_classes", 1, MAX_LABELS)
        if width > self._n_classes:
            raise ValueError(
                f"{name} is a sparse matrix of {width} columns, but n_classes is {n_classes}: it "
                "needs a column for each label, non-zero in the rows that list it"
            )
        n_rows, self._maker = math.prod(shape), "forbid" if forbids else "allow"
        csr = matrix if matrix.format == "csr" else _to_csr(matrix, name, (n_rows, width))
        starts, labels = csr.indptr.astype(INT64), new_array(csr.indices.shape, np.uint32, name)
        data = as_numbers(csr.data, name, booleans=True)
        masking.read_csr(name, (n_rows, width), csr.indices, data, starts, labels)
        spans = np.ndarray((n_rows, 2), INT64, starts, strides=(8, 8)).reshape(*shape, 2)
        self._lists: LabelLists = spans, (labels[: starts[-1]], forbids)
        # Words are quicker for short rows, and for long lists to forbid. They are then no larger
        # than a few times the lists.
        self._prefers_words = self._n_classes <= 128 + forbids * 64 * starts[-1] // max(n_rows, 1)

    @functools.cached_property
    def _words(self) -> Array:
        return packed(self._lists, self._n_classes)

    @property
    def words(self) -> Array:
        """A read-only view, as the lists would not follow a change."""
        return np.broadcast_to(self._words, self._words.shape)

    def _for_core(self, n_labels: int) -> PackedWords | LabelLists:
        if self._n_classes != n_labels:
            raise ValueError(
                f"allowed is a sparse matrix of {self._n_classes} columns, but there are "
                f"{n_labels} labels: pass itvcore.{self._maker}(matrix, {n_labels})"
            )
        return (self._words, n_labels) if self._prefers_words else self._lists

    def __repr__(self) -> str:
        return f"{self._maker}(sparse matrix of shape {self._shape}, {self._n_classes})"

    def __reduce__(self) -> tuple[Any, ...]:
        spans, (labels, _) = self._lists
        arrays = np.ones(len(labels), bool), labels, np.append(0, spans[..., 1])
        rows = sys.modules["scipy.sparse"].csr_array(arrays, (spans.size // 2, self._shape[-1]))
        maker = getattr(sys.modules["itvcore"], self._maker)
        return maker, (rows.tocoo().reshape(self._shape), self._n_classes)


def _to_csr(matrix: Any, name: str, shape: Shape) -> Any:
    """scipy's conversions trust the indices, and crash on bad ones. Its copies check them."""
    try:
        if hasattr(copy := matrix.copy(), "indptr"):
            copy.check_format()
            # scipy skips this check if the last number is 0.
            if (np.diff(copy.indptr) < 0).any():
                raise ValueError("indptr must not fall")
        return copy.tocoo().reshape(shape).tocsr()
    except ValueError as error:
        raise ValueError(f"{name} is a corrupt sparse matrix: {error}") from None


def packed(lists: LabelLists, n_classes: int) -> Array:
    shape = (*lists[0].shape[:-1], n_words(n_classes))
    words = new_array(shape, np.int32, "the mask, packed,", "pass fewer rows at a time")
    masking.pack(lists, words)
    return words


def is_sparse(value: object) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(value))


def sparse_as_bitmask(allowed: Any) -> Any:
    """Any other mask passes through."""
    return SparseMask(allowed, "allowed") if is_sparse(allowed) else allowed
