"""A cell's identity: its settings as text."""

import ast
import functools
import hashlib
import json
from typing import Any, NamedTuple

import numpy as np

from itvcore._inputs.arrays import Array
from itvcore._losses.custom import CustomLoss
from itvcore._losses.parsing import Loss, as_loss
from itvcore._montecarlo.samplers import Rows, Sampler, part_as_text

HASH_MARK = " sha256:"
ARRAY_FIELDS = ("probs", "scores", "allowed")
LOSS_FIELDS = ("loss", "judge")
# No built-in loss has such a name.
_CUSTOM_START = "CustomLoss("


class Cell(NamedTuple):
    """A user's (n, K) array is identified by its hash, and a `CustomLoss` by its key."""

    loss: str
    n_classes: int
    probs: str
    scores: str
    allowed: str
    fill: float
    class_weights: str | None = None
    judge: str | None = None

    def described(self) -> dict[str, Any]:
        """As `Settings.describe` has it, without hashes and keys."""
        described = {name: value for name, value in self._asdict().items() if value is not None}
        for field in ARRAY_FIELDS:
            described[field] = described[field].partition(HASH_MARK)[0]
        for field in LOSS_FIELDS:
            if custom := placeholder_loss(described.get(field)):
                described[field] = custom.name
        if self.class_weights is not None:
            described["class_weights"] = json.loads(self.class_weights)
        return described


def loss_as_text(loss: object) -> str:
    if not isinstance(loss, str | CustomLoss | Loss) and not callable(loss):
        raise TypeError(
            f"a sweep takes each loss by its name, such as 'cross_entropy', not {loss!r:.60}"
        )
    parsed = as_loss(loss)
    custom = parsed.custom
    if custom is None:
        return parsed.name
    if custom.key is None:
        raise TypeError(
            f"a sweep can't tell the CustomLoss {custom.name!r:.60} from another by its name: give "
            "it a key, as in CustomLoss(function, key='my-loss-1'), and change the key whenever "
            "the function changes"
        )
    flags = ", takes_mask=True" * custom.takes_mask + ", best_risk=..." * bool(custom.best_risk)
    return f"{_CUSTOM_START}{custom.name!r}, key={custom.key!r}{flags})"


@functools.lru_cache(maxsize=1024)
def placeholder_loss(spelling: str | None) -> CustomLoss | None:
    """The `CustomLoss` that the text describes, without its functions; None for other losses."""
    if spelling is None or not spelling.startswith(_CUSTOM_START):
        return None
    call: Any = ast.parse(spelling, mode="eval").body
    options = {word.arg: ast.literal_eval(word.value) for word in call.keywords}
    if "best_risk" in options:
        options["best_risk"] = _absent
    return CustomLoss(_absent, ast.literal_eval(call.args[0]), **options)


def _absent(*_: object) -> Array:
    raise ValueError("a checkpoint doesn't hold the function of a CustomLoss")


def weights_as_text(loss: Loss) -> str | None:
    return None if loss.class_weights is None else str(list(loss.class_weights))


def identify_part(part: Sampler | Array) -> str:
    array = part.masks if isinstance(part, Rows) else part
    is_table = isinstance(array, np.ndarray) and array.ndim == 2
    return part_as_text(part) + (HASH_MARK + _content_hash(array) if is_table else "")


def _content_hash(array: Any) -> str:
    """Of the dtype and the values, whatever the strides and the byte order."""
    digest = hashlib.sha256(array.dtype.name.encode())
    n_rows = max(1, 2**20 // array.shape[1])
    for start in range(0, len(array), n_rows):
        rows = array[start : start + n_rows]
        digest.update(rows.astype(array.dtype.newbyteorder("<"), copy=False).tobytes())
    return digest.hexdigest()
