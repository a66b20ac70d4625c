"""The arrays that `itvcore audit` reads from FILE[:KEY], each in the way that fits the others."""

import contextlib
import io
import math
import os
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple, Self

import numpy as np

from itvcore._cli.readers import binary_files, csv_files
from itvcore._cli.readers.ids import row_names
from itvcore._cli.readers.tables import MATRICES, Table, Unread, as_matrix, as_vector, is_text

# No more is unpacked only to find that the shapes differ.
_LARGE_BYTES = 2_000_000


class Source(NamedTuple):
    role: str
    path: str
    key: str | None = None

    @classmethod
    def parse(cls, role: str, text: str) -> Self:
        """The path is the longest part before a colon that exists, as both may have colons."""
        for end in range(len(text), 0, -1):
            if text[end : end + 1] in ("", ":") and os.path.exists(text[:end]):
                return cls(role, text[:end], text[end + 1 :] or None)
        raise FileNotFoundError(f"there is no file {text!r}")


@contextlib.contextmanager
def opened(paths: list[str]) -> Iterator[dict[str, BinaryIO]]:
    """A pipe is read into memory, as the readers seek."""
    with contextlib.ExitStack() as stack:
        files = {path: stack.enter_context(open(path, "rb")) for path in dict.fromkeys(paths)}
        yield {path: x if x.seekable() else io.BytesIO(x.read()) for path, x in files.items()}


def read(sources: list[Source], files: dict[str, BinaryIO], match_rows: str | None) -> list[Any]:
    """The first source is scores, which tell a header from data in the others.

    Tables come with the names of their rows and columns, by which `audit` matches them.
    """
    unread: dict[Source, Unread] = {}
    for path, file in files.items():
        scores = unread.get(sources[0], Unread((0, 1), list))
        unread |= _open(file, path, [x for x in sources if x.path == path], scores)
    if sum(x.n_bytes_to_unpack for x in unread.values()) > _LARGE_BYTES:
        _check_shapes(unread)
    # The flags that read one table share it.
    loaded = {x: x.load() for x in dict.fromkeys(unread.values())}
    arrays = {source: loaded[x] for source, x in unread.items()}
    if tables := {source: x for source, x in arrays.items() if isinstance(x, Table)}:
        mask = next(x for source, x in unread.items() if source.role == "allowed")
        arrays |= _from_tables(tables, math.prod(mask.shape[-1:]), match_rows)
        # Only now, as a cell that is no number, such as a unit, says more than a count of rows.
        _check_shapes(unread)
    return [arrays[source] for source in sources]


def _open(file: BinaryIO, path: str, sources: list[Source], scores: Unread) -> dict[Source, Unread]:
    file.seek(0)
    start, keys = file.read(6), [x.key for x in sources if x.key]
    file.seek(0)
    if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return {x: binary_files.read_npz(file, path, x.key, x.role) for x in sources}
    if start == np.lib.format.MAGIC_PREFIX:
        if keys:
            raise ValueError(f"{path} holds a single array: leave out :{keys[0]}")
        return dict.fromkeys(sources, binary_files.read_npy(file, path))
    if start.startswith(b"PAR1"):
        return dict.fromkeys(sources, binary_files.read_parquet(file, path))
    text, roles = csv_files.text_of(file, path), {x.role for x in sources}
    if roles == {"class_names"} and not keys:
        return {sources[0]: Unread((), lambda: csv_files.read_class_names(text, path))}
    table = csv_files.read_csv(text, path, keys, not roles.isdisjoint(MATRICES), scores)
    header = tuple(x.name for x in table.columns if not is_text(x))
    return dict.fromkeys(sources, Unread((len(table.columns[0]), 1), lambda: table, header=header))


def _check_shapes(unread: dict[Source, Unread]) -> None:
    shapes = {source: x.shape for source, x in unread.items() if source.role != "class_names"}
    matrices = [shape for x, shape in shapes.items() if x.role in MATRICES]
    sizes = {math.prod(shape) for x, shape in shapes.items() if x.role not in MATRICES}
    with contextlib.suppress(ValueError):
        if sizes <= {math.prod(np.broadcast_shapes(*matrices)[:-1])}:
            return
    found = (
        f"{x.path} has " + (f"{y[0]:,} rows" if y[1:] == (1,) else f"{x.role} {y}")
        for x, y in shapes.items()
    )
    raise ValueError(
        f"the inputs don't fit together: {', '.join(dict.fromkeys(found))}. If a CSV file has a "
        "header of numbers, list them, as in FILE:0 or FILE:0,1; if it has no header, add one"
    )


def _from_tables(
    tables: dict[Source, Table], n_classes: int, match_rows: str | None
) -> dict[Source, Any]:
    """`n_classes` is the mask's number of labels, or 1 if the mask is one of these tables."""
    taken: dict[Source, Any] = {}
    # A flag without a key gets what the keys leave, and what fits the mask.
    for source in sorted(tables, key=lambda x: (x.key is None, x.role != "allowed")):
        taken[source] = columns = tables[source].take(source.role, source.key, n_classes)
        if source.role == "allowed":
            n_classes = sum(np.size(x.iloc[0]) for x in columns if len(x))
    spare = {x.path: table.spare for x, table in tables.items() if x.role != "class_names"}
    rows = row_names(spare, match_rows)
    for x, columns in taken.items():
        found = columns, x.path, rows.get(x.path)
        taken[x] = as_matrix(*found, n_classes) if x.role in MATRICES else as_vector(*found, x.role)
    return taken
