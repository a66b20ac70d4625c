"""The arrays that `itvcore audit` reads from FILE[:KEY], each in the way that fits the others."""

import contextlib
import gzip
import io
import math
import os
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any, BinaryIO, NamedTuple, Self

import numpy as np

from itvcore._cli.readers import binary_files, csv_files
from itvcore._cli.readers.binary_files import Unread
from itvcore._cli.readers.ids import row_names
from itvcore._cli.readers.tables import Table, as_matrix, as_vector
from itvcore._inputs.frames import Named, column_names, loose_name
from itvcore._inputs.text_files import decode_text

# These have a column for each label.
_MATRICES = ("allowed", "scores", "probs")
# In the order of reading: the mask says how many labels there are, and the scores how many rows.
_ROLES = ("class_names", *_MATRICES, "labels", "groups")
# Arrays of more elements aren't unpacked only to find that their shapes differ.
_LARGE = 10_000_000


class Source(NamedTuple):
    role: str
    path: str
    key: str | None = None

    @classmethod
    def parse(cls, role: str, text: str) -> Self:
        """The path is the longest part before a colon that exists, as both may have colons."""
        for end in (len(text), *(colon.start() for colon in reversed([*re.finditer(":", text)]))):
            if os.path.exists(text[:end]):
                return cls(role, text[:end], text[end + 1 :] or None)
        raise FileNotFoundError(f"there is no file {text!r}")


@contextlib.contextmanager
def opened(paths: Collection[str]) -> Iterator[dict[str, BinaryIO]]:
    """A pipe is read into memory, as the readers seek."""
    with contextlib.ExitStack() as stack:
        files = {path: stack.enter_context(open(path, "rb")) for path in dict.fromkeys(paths)}
        yield {path: x if x.seekable() else io.BytesIO(x.read()) for path, x in files.items()}


def read(
    sources: Collection[Source], files: Mapping[str, BinaryIO], match_rows: str | None
) -> dict[Source, Any]:
    """Tables come with the names of their rows and columns, by which `audit` matches them."""
    unread: dict[Source, Unread] = {}
    for source in sorted(sources, key=lambda source: _ROLES.index(source.role)):
        shared = [y for x, y in unread.items() if x.path == source.path and y.is_table]
        unread[source] = shared[0] if shared else _open(source, files[source.path], sources)
    _check_shapes(unread)
    arrays: dict[Source, Any] = {}
    tables: dict[str, Table] = {}
    for source, (shape, load, is_table) in unread.items():
        if is_table and source.path not in tables:
            tables[source.path] = table = load()
            for key in (x.key for x in sources if x.path == source.path and x.key and shape):
                table.take(key)
        known = {x.role: array for x, array in arrays.items()}
        arrays[source] = _from_table(source, tables[source.path], known) if is_table else load()
    with_rows = [x for x in arrays if x.path in tables and x.role != "class_names"]
    rows = row_names({x.path: [*tables[x.path].spare.values()] for x in with_rows}, match_rows)
    return arrays | {x: _with_rows(arrays[x], rows[x.path]) for x in with_rows if x.path in rows}


def _open(source: Source, file: BinaryIO, sources: Collection[Source]) -> Unread:
    role, path, key = source
    file.seek(0)
    start = file.read(6)
    file.seek(0)
    if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return binary_files.read_npz(file, path, key, role)
    if start == np.lib.format.MAGIC_PREFIX:
        if key is not None:
            raise ValueError(f"{path} holds a single array: leave out :{key}")
        return binary_files.read_npy(file, path)
    if start.startswith(b"PAR1"):
        return binary_files.read_parquet(file, path)
    with binary_files.errors_naming(path):
        data = gzip.decompress(file.read()) if start.startswith(b"\x1f\x8b") else file.read()
    if not re.search(r"[^\s,;|\"]", text := decode_text(data, path)):
        raise ValueError(f"{path} is empty: it has no rows")
    text = re.sub(r"−(?=\d)", "-", text)
    if role == "class_names" and key is None:
        return Unread(None, lambda: csv_files.read_class_names(text, path))
    sharing = [x for x in sources if x.path == path]
    has_matrix = any(x.role in _MATRICES for x in sharing)
    table = csv_files.read_csv(text, path, [x.key for x in sharing if x.key], has_matrix)
    shape = None if _is_bare_column(table) else (len(table.columns[0]), 1)
    return Unread(shape, lambda: table, is_table=True)


def _is_bare_column(table: Table) -> bool:
    return [isinstance(x.name, int) and x.dtype == object for x in table.columns] == [True]


def _check_shapes(unread: dict[Source, Unread]) -> None:
    """Small arrays are left to `audit`, which has more exact messages."""
    shapes = {source: x.shape for source, x in unread.items() if x.shape}
    matrices = [shape for x, shape in shapes.items() if x.role in _MATRICES]
    sizes = {math.prod(shape) for x, shape in shapes.items() if x.role in ("labels", "groups")}
    with contextlib.suppress(ValueError):
        if sizes <= {math.prod(np.broadcast_shapes(*matrices)[:-1])}:
            return
    if any(unread[x].is_table or math.prod(shape) > _LARGE for x, shape in shapes.items()):
        found = dict.fromkeys(
            f"{x.path} has {y[0]:,} rows" if unread[x].is_table else f"{x.path} has {x.role} {y}"
            for x, y in shapes.items()
        )
        raise ValueError(
            f"the inputs don't fit together: {', '.join(found)}. If a CSV file has a header of "
            "numbers, pass them as FILE:0,1 or start their line with '# '; if it has none, add one"
        )


def _from_table(source: Source, table: Table, known: dict[str, Any]) -> Any:
    """`known` has the arrays that were read before, by their roles."""
    role, path, key = source
    n_classes = np.atleast_1d(known["allowed"]).shape[-1] if "allowed" in known else 0
    names = [known.get("class_names", ()), *(column_names(known.get(x)) or () for x in _MATRICES)]
    classes = {loose_name(name) for listed in (*names, range(n_classes)) for name in listed}
    if role in _MATRICES:
        columns = table.take(key) if key else table.take_classes(n_classes, classes)
        return as_matrix(columns, n_classes, path)
    if _is_bare_column(table):
        n_rows = math.prod(np.asarray(known["scores"]).shape[:-1]) if "scores" in known else 0
        table.spare.clear()
        columns = [csv_files.below_header(table, key, n_rows, classes if role == "labels" else ())]
    else:
        columns = table.take(key) if key else table.take_one(role, classes)
    vector = as_vector(columns, role, path)
    return vector.values if role == "class_names" else vector


def _with_rows(array: Any, rows: Any) -> Any:
    """Labels with ordered categories are a pandas Series."""
    return replace(array, rows=rows) if isinstance(array, Named) else array.set_axis(rows)
