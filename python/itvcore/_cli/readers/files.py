"""The arrays that the command reads from FILE[:KEY]. No pickle is ever loaded."""

import io
import itertools
import os
import re
from collections.abc import Collection
from typing import Any, BinaryIO, NamedTuple, Self

import numpy as np

from itvcore._cli.readers import npz, tables
from itvcore._inputs.errors import suggest
from itvcore._inputs.names import column_names, loose_name
from itvcore._inputs.text_files import decode_text

# These have a column for each label. The others are one column.
_MATRICES = ("scores", "allowed", "probs")
_MAX_TITLE_LINES = 5


class Source(NamedTuple):
    path: str
    key: str | None

    @classmethod
    def parse(cls, text: str) -> Self:
        """The path is the longest part before a colon that exists, as both may have colons."""
        for end in (len(text), *(colon.start() for colon in reversed([*re.finditer(":", text)]))):
            if os.path.exists(text[:end]):
                return cls(text[:end], text[end + 1 :] or None)
        raise FileNotFoundError(f"there is no file {text!r}")


class Reader:
    """Reads each table once. A source without a key gets the columns that no other one names."""

    def __init__(self, sources: Collection[Source]) -> None:
        self._sources = sources
        self._tables: dict[str, tables.Table] = {}
        self._n_rows: dict[str, int] = {}
        self._indexes: dict[str, Any] = {}

    def read(self, source: Source, role: str, scores: Any = None) -> Any:
        """The rows are checked against those read before. `scores` tells how many to expect."""
        array, path = self._read(source, role, scores), source.path
        if role == "class_names":
            return array
        if getattr(array, "ndim", 0) == 1 + (role in _MATRICES):
            self._n_rows[path] = len(array)
            self._check_headers(self._n_rows)
        if path in self._tables and self._tables[path].has_index:
            self._indexes[path] = self._tables[path].frame.index
            _check_row_order(self._indexes, path)
        return array

    def _check_headers(self, n_rows: dict[str, int]) -> None:
        """Only the number of rows shows that a header of numbers was read as data."""
        for (path, own), (other, fewer) in itertools.permutations(n_rows.items(), 2):
            table = self._tables.get(path)
            if (
                own == fewer + 1 > 2
                and table
                and table.may_have_header
                and table.frame.shape[1] > 1
            ):
                raise ValueError(
                    f"{path} has one row more than {other}. If its first line is a header of "
                    "numbers, that can't be told from the data: start the line with '# '"
                )

    def _read(self, source: Source, role: str, scores: Any) -> Any:
        path, key = source
        if path not in self._tables:
            with open(path, "rb") as opened:
                file: BinaryIO = opened if opened.seekable() else io.BytesIO(opened.read())
                start = file.read(6)
                file.seek(0)
                if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
                    return npz.read_member(file, path, key, role)
                if start == np.lib.format.MAGIC_PREFIX:
                    if key is not None:
                        raise ValueError(f"{path} holds a single array: leave out :{key}")
                    return npz.read_npy(file, path)
                if start.startswith(b"PAR1"):
                    self._tables[path] = tables.read_parquet(file, path)
                elif role == "class_names" and key is None:
                    names = decode_text(file.read(), path).split("\n")
                    tables.check_names(names, path)
                    return [name.strip() for name in names if name.strip()]
                else:
                    self._tables[path] = tables.read_csv(file, path)
        return self._from_table(source, role, scores)

    def _from_table(self, source: Source, role: str, scores: Any) -> Any:
        path, key = source
        table, as_written = self._tables[path].frame, self._tables[path].as_written
        if role not in _MATRICES and list(table.columns) == [0]:
            self._check_headers(self._n_rows | {path: len(table)})
            column = _without_header(as_written(table[0]), source, scores)
            return _as_role(role, tables.with_numbers(column), column, path)
        if key is not None:
            table = table[_find_columns(table, source)]
        else:
            keyed = [other for other in self._sources if other.path == path and other.key]
            table = table.drop(columns=[x for other in keyed for x in _find_columns(table, other)])
        if role in _MATRICES:
            return tables.as_numeric(table, path)
        if table.shape[1] != 1:
            raise ValueError(
                f"{path} has {table.shape[1]} columns, but the {role} are one: pass {path}:COLUMN. "
                + suggest(role, map(str, table.columns[:20]))
            )
        column = table.iloc[:, 0]
        return _as_role(role, column, as_written(column), path)


def _find_columns(table: Any, source: Source) -> list[Any]:
    """The column that the key names, or those that it lists with commas."""
    assert source.key is not None
    known = {loose_name(x): x for x in table.columns} | {str(x): x for x in table.columns}
    found = []
    for name in [source.key] if source.key in known else source.key.split(","):
        if name not in known and loose_name(name) not in known:
            advice = suggest(name, map(str, table.columns[:100]))
            raise ValueError(f"{source.path} has no column {name!r:.60}. {advice}")
        found.append(known[name if name in known else loose_name(name)])
    return found


def _without_header(column: Any, source: Source, scores: Any) -> Any:
    """Only the number of rows tells a header from a label that is a name."""
    cells = [loose_name(cell) for cell in column]
    if source.key is not None:
        if loose_name(source.key) not in cells[:_MAX_TITLE_LINES]:
            raise ValueError(f"{source.path} has one column, and no header {source.key!r:.60}")
        n_extra = cells.index(loose_name(source.key)) + 1
    else:
        n_rows = int(np.prod(np.shape(scores)[:-1]))
        n_extra = len(cells) - n_rows
        labels = {*cells[max(n_extra, 0) :], *map(loose_name, column_names(scores) or ())}
        extra = cells[: max(n_extra, 0)]
        if not 0 <= n_extra <= _MAX_TITLE_LINES or any(
            x in labels or tables.is_value(x) for x in extra
        ):
            raise ValueError(
                f"{source.path} has {len(cells):,} rows that aren't empty, but the scores have "
                f"{n_rows:,}. If the first line is a header, pass {source.path}:{column.iloc[0]}"
            )
    return column.iloc[n_extra:]


def _as_role(role: str, parsed: Any, written: Any, path: str) -> Any:
    """Groups are numbers where they can be, unless that would join two, such as 1.1 and 1.10."""
    is_parsed = role == "groups" and (parsed is written or parsed.nunique() == written.nunique())
    column = parsed if is_parsed else written
    if column.dtype.kind == "O" and column.dtype.name != "category":
        column = column.map(lambda cell: cell.strip() if isinstance(cell, str) else cell)
        tables.check_names([x for x in column if isinstance(x, str)], path)
    return column


def _check_row_order(indexes: dict[str, Any], path: str) -> None:
    """Rows go by position, so tables that were sorted differently would be wrong silently."""
    own = indexes[path].to_flat_index()
    for other_path, index in indexes.items():
        other = index.to_flat_index()
        if len(own) == len(other) and not own.equals(other) and own.isin(other).all():
            raise ValueError(
                f"{path} and {other_path} have the same index, but the rows in another order: "
                "sort both, or to match them by position, save them without an index"
            )
