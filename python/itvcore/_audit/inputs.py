"""The arrays of `audit` and `compare`, in the form that the core takes."""

import contextlib
import math
import re
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from itvcore._audit.figures import ScoresAre
from itvcore._audit.results import Audit, Comparison
from itvcore._audit.taggers import check_whole_sequences, match_tags
from itvcore._core import audit as core
from itvcore._inputs.arrays import Array, Shape, as_array, as_numbers, as_rows, broadcast
from itvcore._inputs.batch import CoreMask, as_allowed
from itvcore._inputs.class_names import match_classes
from itvcore._inputs.labels import as_groups, as_labels
from itvcore._rules import Chain


class ValidationSet(NamedTuple):
    # Of the leading axes, broadcast.
    shape: Shape
    models: dict[str, Array]
    labels: Array | None
    allowed: CoreMask
    probs: Array | None
    class_names: list[str] | None
    # The rows along all axes but the first, which may depend on each other.
    text_length: int
    scores_are: Sequence[ScoresAre] = ()
    n_ignored: int = 0
    # The flat index of each row in the user's arrays, if some are left out.
    row_numbers: Array | None = None
    # In place of a mask: the core's chain, its tagging scheme, and the length of a sequence.
    chain: tuple[Any, Any, int] | None = None

    def take(self, rows: Array | None) -> Self:
        """Copies the rows with these flat indices, without flattening whole arrays."""
        if rows is None:
            return self
        places = np.unravel_index(rows, self.shape) if len(self.shape) > 1 else rows

        def take(array: Any) -> Any:
            if isinstance(array, tuple):
                return take(array[0]), array[1]
            if array is None or array.ndim == 1:
                return array
            return np.broadcast_to(array, (*self.shape, array.shape[-1]))[places]

        return self._replace(
            shape=rows.shape,
            models={name: take(scores) for name, scores in self.models.items()},
            labels=None if self.labels is None else self.labels.flat[rows],
            allowed=take(self.allowed),
            probs=take(self.probs),
            row_numbers=rows,
        )

    @contextlib.contextmanager
    def numbering_errors(self) -> Iterator[None]:
        """Rewrites the row numbers in an error to those of the user's arrays."""
        try:
            yield
        except ValueError as error:
            if (rows := self.row_numbers) is None:
                raise
            message = re.sub(r"(?<= in row )\d+", lambda row: str(rows[int(row[0])]), str(error))
            raise ValueError(message) from None


def read(
    models: dict[str, Any], scores_are: Any, class_names: Any, ignore_index: Any, **others: Any
) -> tuple[ValidationSet, Iterator[tuple[Any, ValidationSet]]]:
    """The rows that count, and those of each group.

    `others` has `labels` and `allowed`, and may have `probs` and `groups`.
    """
    if scores_are is not None and str(scores_are) not in ("logits", "probs"):
        raise ValueError(f'scores_are must be "logits", "probs" or None, not {scores_are!r:.60}')
    scores = models if len(models) == 1 else {f"models[{x!r}]": models[x] for x in models}
    if isinstance(chain := others["allowed"], Chain):
        given, classes = match_tags(chain, scores, class_names, **others | {"allowed": None})
    else:
        given, classes = match_classes(scores, class_names, **others)
    arrays = {name: as_numbers(given[name], name) for name in scores}
    first, labels, probs = next(iter(scores)), given["labels"], given.get("probs")
    _check_not_binary_logits(arrays[first], labels)
    n_classes = as_rows(arrays[first], first).shape[-1]
    if probs is not None:
        arrays["probs"] = probs = as_rows(probs, "probs")
    for name, array in arrays.items():
        shared = slice(-1, None) if name == "probs" else slice(None)
        if array.shape[shared] != arrays[first].shape[shared]:
            raise ValueError(
                f"{first} has the shape {arrays[first].shape} and {name} {array.shape}: they must "
                "hold the same rows and labels"
            )
    mask, mask_shape = as_allowed(given["allowed"], n_classes)
    shape = broadcast(**{name: x.shape[:-1] for name, x in arrays.items()}, allowed=mask_shape)
    kept, groups = None, given.get("groups")
    if labels is not None:
        labels, kept = as_labels(labels, shape, classes, n_classes, ignore_index)
    members = {} if groups is None else as_groups(groups, shape, kept)

    models = dict(zip(models, arrays.values(), strict=False))
    whole = ValidationSet(shape, models, labels, mask, probs, classes.names, math.prod(shape[1:]))
    if isinstance(chain, Chain):
        check_whole_sequences(members, shape[-1])
        # The positions of a lone sequence depend on each other too.
        whole = whole._replace(text_length=math.prod(shape[1:] or shape))
        whole = whole._replace(chain=(chain._core, chain._tagging, shape[-1]))
    counted = whole.take(kept)
    own_rows = zip(scores, counted.models.values(), strict=True)
    kinds = [scores_are or _kind_of(rows, name) for name, rows in own_rows]
    of_groups = ((x, whole.take(rows)._replace(scores_are=kinds)) for x, rows in members.items())
    n_ignored = math.prod(shape) - math.prod(counted.shape)
    return counted._replace(scores_are=kinds, n_ignored=n_ignored), of_groups


def _check_not_binary_logits(scores: Array, labels: object) -> None:
    """A binary model's logits would be read as one long row, with a misleading error later."""
    if labels is None or scores.size < 2 or scores.shape[1:] not in ((), (1,)):
        return
    if as_array(labels, "labels").size == scores.size:
        raise ValueError(
            f"scores has the shape {scores.shape}, but needs a score for each label. For one logit "
            "a row, pass numpy.stack([0 * z, z], -1), where z is scores.ravel(); for one "
            "probability, numpy.stack([1 - z, z], -1)"
        )


def _kind_of(scores: Array, name: str) -> ScoresAre:
    kind = core.appearance(scores)
    if isinstance(kind, float):
        raise ValueError(
            f"every row of {name} is non-negative and sums to about {kind:.4g}, as "
            'percentages and votes do. Pass scores_are="probs" (--scores-are probs) to '
            'renormalise them, or scores_are="logits" if they are logits'
        )
    if kind == "ambiguous":
        raise ValueError(
            f"{name} looks like probabilities, but not every row is non-negative and sums to 1. "
            'Pass scores_are="probs" (--scores-are probs) to renormalise the rows, or '
            'scores_are="logits" if they are logits'
        )
    return "probs" if kind == "probs" else "logits"


def check_mask(result: Audit | Comparison, *, warns: bool = True) -> None:
    """Notes in the result if its constraint looks wrong, and warns the caller's caller."""
    if (rate := result.label_forbidden_rate) is not None and rate.value > 0.5:
        result.warnings.append(
            f"the mask forbids the true label in {rate.value:.1%} of the rows, so it is probably "
            "inverted: in allowed, True means that the label may be output"
            if result.n_sequences is None
            else f"the true tags break the chain in {rate.value:.1%} of the sequences, so its "
            "scheme is probably wrong, or ignore_index misses some positions"
        )
        if warns:
            warnings.warn(result.warnings[-1], UserWarning, stacklevel=3)
