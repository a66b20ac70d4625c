"""How a cell knows a loss or a user's arrays."""

import hashlib

from itvcore._engine.cell import Setting
from itvcore._inputs.arrays import Array
from itvcore._losses.parsing import ParsedLoss

# No built-in loss has this name.
CUSTOM = "CustomLoss"


def loss_setting(loss: ParsedLoss, n_classes: int | None) -> Setting:
    """Without `n_classes`, a custom loss gets no fingerprint."""
    custom = loss.custom
    if custom is None:
        return Setting(loss.entry_name or loss.name, loss.parameters, loss.name)
    if custom.key is None:
        raise TypeError(
            f"a sweep can't tell the CustomLoss {custom.name!r:.60} from another by its name: give "
            "it a key, as in CustomLoss(function, key='my-loss-1')"
        )
    options = {"takes_mask": custom.takes_mask, "best_risk": custom.best_risk is not None}
    fingerprint = loss.core.fingerprint(n_classes) if n_classes else ()
    parameters = {"name": custom.name, "key": custom.key, **options}
    return Setting(CUSTOM, parameters, custom.name, fingerprint)


def content_hash(*tables: Array) -> str:
    """Of the dtypes and the values, whatever the strides and the byte order."""
    digest = hashlib.sha256()
    for table in tables:
        digest.update(table.dtype.name.encode())
        n_rows = max(1, 2**20 // table.shape[1])
        for start in range(0, len(table), n_rows):
            rows = table[start : start + n_rows]
            digest.update(rows.astype(table.dtype.newbyteorder("<"), copy=False).tobytes())
    return digest.hexdigest()
