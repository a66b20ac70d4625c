"""Reading CSV and Parquet files as data frames, through pandas."""

import csv
import functools
import io
import itertools
import re
from collections import Counter
from collections.abc import Callable
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from itvcore._inputs.names import column_names, loose_name
from itvcore._inputs.text_files import decode_text
from itvcore._runtime.extras import require

_SAMPLED_LINES = 200
# The comma comes last, as a file with another separator may have it in every number.
_SEPARATORS = ("\t", ";", "|", ",")
# Rows of empty cells, and Excel's line that names the separator.
_EMPTY_LINE = re.compile(r'^(?:[ \t,;|"]+|"?sep=."?)$', re.MULTILINE)
_INTEGER = re.compile(r"[-+]?\d+")
_INDEX_NAMES = {"#", "id", "idx", "index", "row", "row_id", "sample", "sample_id"}
_BOOLEANS = {
    **dict.fromkeys(["true", "yes", "wahr", "vrai", "verdadero", "vero", "waar"], 1.0),
    **dict.fromkeys(["false", "no", "falsch", "faux", "falso", "onwaar"], 0.0),
}


class Table(NamedTuple):
    frame: Any
    # Whether the file has an index. Without one, pandas numbers the rows.
    has_index: bool
    # A column as the file spells it: the class 01 is not the class 1, nor 1.10 the class 1.1.
    as_written: Callable[[Any], Any] = lambda column: column
    # Whether the first row of the data could be a header of numbers.
    may_have_header: bool = False


def read_parquet(file: BinaryIO, path: str) -> Table:
    pandas, _ = require("pandas", "tables"), require("pyarrow", "tables")
    try:
        frame = _without_index(pandas.read_parquet(file))
        saved = require("pyarrow.parquet", "tables").read_schema(file).pandas_metadata or {}
        return Table(frame, frame.index.name is not None or bool(saved.get("index_columns")))
    except (OSError, ValueError, NotImplementedError) as error:
        raise ValueError(f"{path} is damaged ({error!s:.200}): save or copy it again") from None


def read_csv(file: BinaryIO, path: str) -> Table:
    """Without a header, the columns are numbered. One of a single column is left in the data."""
    pandas = require("pandas", "tables")
    text = _EMPTY_LINE.sub("", decode_text(file.read(), path))
    lines = list(itertools.islice(filter(str.strip, io.StringIO(text)), _SAMPLED_LINES))
    try:
        separator = _separator(lines)
        header, n_skipped, cells = _layout(text, separator)
        if not cells:
            raise ValueError("it has no rows")
        read = functools.partial(
            pandas.read_csv,
            sep=separator,
            header=None,
            skiprows=n_skipped,
            skipinitialspace=True,
            decimal=(decimal := _decimal_mark(cells)),
            keep_default_na=False,
            na_values=[""],
            low_memory=False,
        )
        # Later versions always read floats exactly, and deprecate the option.
        is_old = tuple(map(int, pandas.__version__.split(".")[:2])) < (3, 1)
        frame = read(io.StringIO(text), **({"float_precision": "round_trip"} if is_old else {}))
    except (csv.Error, ValueError) as error:
        raise ValueError(f"{path} can't be read as a table: {error}") from None
    frame, places = _with_header(frame, header, path)
    frame.attrs["decimal"] = decimal
    frame = _without_index(frame)
    place_of = dict(zip(reversed(frame.columns), reversed(places), strict=False))

    def as_written(column: Any) -> Any:
        if column.dtype.kind not in "iuf":
            return column
        return read(io.StringIO(text), usecols=[place_of[column.name]], dtype=str).iloc[:, 0]

    return Table(frame, frame.index.name is not None, as_written, header is None)


def _separator(lines: list[str]) -> str:
    for separator in _SEPARATORS:
        rows = list(csv.reader(lines, delimiter=separator))
        if 2 * sum(len(row) > 1 for row in rows) > len(rows) or (rows and len(rows[-1]) > 1):
            return separator
    # numpy.savetxt writes spaces.
    words = lines[-1].split() if lines else []
    return " " if len(words) > 1 and all(map(is_value, words)) else ","


def _layout(text: str, separator: str) -> tuple[list[str] | None, int, list[str]]:
    """The header, the number of lines before the data, and the cells of its first rows."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    stripped = enumerate([cell.strip() for cell in row] for row in reader)
    rows = list(itertools.islice(((i, row) for i, row in stripped if any(row)), _SAMPLED_LINES))
    counts = Counter(sum(map(bool, row)) for _, row in reversed(rows))
    is_wide = bool(rows) and counts.most_common(1)[0][0] > 1
    # A title fills only its first cell. So does R's header over an index and one column.
    header = None
    while is_wide and not any(rows[0][1][1:]) and not is_value(rows[0][1][0]):
        title = rows.pop(0)[1]
        starts = [row[0] for _, row in rows[:3] if len(row) == 2]
        header = title if starts in (["0", "1", "2"], ["1", "2", "3"]) else None
    if is_wide and _is_header([row for _, row in rows]):
        header = _uncommented(rows.pop(0)[1], separator)
    return header, rows[0][0] if rows else 0, [cell for _, row in rows for cell in row]


def _uncommented(header: list[str], separator: str) -> list[str]:
    """Without the "# " that numpy.savetxt puts first, unless other names start so too."""
    first, *others = header
    if any(name.startswith("#") or first == f"# {name}" for name in others):
        return header
    return others if (first, separator) == ("#", " ") else [first.removeprefix("# "), *others]


def _is_header(rows: list[list[str]]) -> bool:
    first, others = rows[0], rows[1:]
    for j, cell in enumerate(first):
        below = [row[j] for row in others if j < len(row) and row[j]]
        if not is_value(cell) and (any(map(is_value, below)) or (cell and not below)):
            return True
    if not any(map(is_value, first)):
        return True
    if others and len(set(first)) == len(first) and all(x.lower() in _BOOLEANS for x in first):
        # Classes may be called yes and no.
        return set(first).isdisjoint(cell for row in others for cell in row)
    # Classes may be numbered. Then no row of scores, flags or probabilities looks the same.
    if len(set(first)) < len(first) or not others:
        return False
    flags = {"", "0", "1", *_BOOLEANS}
    is_flags = [{cell.lower() for cell in row} <= flags for row in rows]
    is_whole = [all(map(_INTEGER.fullmatch, filter(None, row))) for row in rows]
    return (is_whole[0] and not any(is_whole[1:])) or (not is_flags[0] and all(is_flags[1:]))


def _decimal_mark(cells: list[str]) -> str:
    marks = {
        match[1] for cell in cells if (match := re.fullmatch(r"(?i)\W?\d+([.,])[\de+-]+", cell))
    }
    return "," if marks == {","} else "."


def _with_header(frame: Any, header: list[str] | None, path: str) -> tuple[Any, list[int]]:
    """The columns that have a name or values, and their places in the file."""
    width = frame.shape[1]
    if header is None:
        frame = frame.dropna(axis=1, how="all")
        return frame.set_axis(range(frame.shape[1]), axis=1), frame.columns.tolist()
    # R leaves out the name of the index.
    if len(header) == width - 1 and frame.iloc[:, -1].notna().any():
        header = ["", *header]
    if any(header[width:]) or frame.iloc[:, len(header) :].notna().any(axis=None):
        raise ValueError(f"{path} has {len(header)} names in its header, but {width} columns")
    check_names(header, path)
    kept = [j for j, name in enumerate(header[:width]) if name or frame[j].notna().any()]
    return frame[kept].set_axis([header[j] for j in kept], axis=1), kept


def check_names(names: list[Any], path: str) -> None:
    for name in names:
        if re.search(r"\\x[89a-f][0-9a-f]", str(name)):
            raise ValueError(
                f"{path} has the name {name!r:.60}, which isn't UTF-8: save it as CSV UTF-8"
            )


def _without_index(frame: Any) -> Any:
    """Leading columns that only identify the rows become the index."""
    while frame.shape[1] > 1 and _is_index(frame.iloc[:, 0]):
        is_numbered = isinstance(column_names(frame), range)
        frame = frame.iloc[:, 1:].set_axis(frame.iloc[:, 0], axis=0)
        if is_numbered:
            frame = frame.set_axis(range(frame.shape[1]), axis=1)
    return frame


def _is_index(column: Any) -> bool:
    name, kind = loose_name(column.name), column.dtype.kind
    if not name or name.startswith("unnamed: "):
        return True
    if name in _INDEX_NAMES:
        # These may be the names of classes too, as id is Indonesian's.
        return kind != "f" and len(column) > 2 and bool(column.astype(str).is_unique)
    is_counter = kind == "i" and len(column) > 3 and (column.diff().iloc[1:] == 1).all()
    return bool(is_counter and column.iloc[0] in (0, 1))


def as_numeric(frame: Any, path: str) -> Any:
    """Scores, probabilities or flags. A Parquet column may hold a list for each row."""
    if frame.shape[1] == 1 and len(frame) and isinstance(frame.iloc[0, 0], np.ndarray):
        return list(frame.iloc[:, 0])
    frame = frame.copy(deep=False)
    for j, (name, column) in enumerate(list(frame.items())):
        codes, values = column.factorize() if column.dtype.kind not in "biuf" else (None, ())
        if codes is not None:
            numbers = [_value(str(value), frame.attrs.get("decimal", ".")) for value in values]
            frame.isetitem(j, np.array([*numbers, None], float)[codes])
        if (missing := frame.iloc[:, j].isna().to_numpy()).any():
            cell = column.iloc[row := int(missing.argmax())]
            found = f"holds {cell!r:.60}" if isinstance(cell, str) else "is empty or NaN"
            raise ValueError(
                f"{path}: column {name!r:.60} {found} in row {row} of the data, counted from 0, "
                f"but must hold numbers or TRUE and FALSE. To choose columns, pass {path}:a,b,c"
            )
    return frame if len(set(frame.dtypes)) == 1 else frame.astype(float)


def with_numbers(column: Any) -> Any:
    """The column as numbers, if only its header made it text."""
    try:
        return require("pandas", "tables").to_numeric(column)
    except ValueError:
        return column


def _value(cell: str, decimal: str) -> float | None:
    text = cell.strip().lower().replace("−", "-")
    if text in _BOOLEANS:
        return _BOOLEANS[text]
    try:
        return (
            None
            if "_" in text or (decimal == "," and "." in text)
            else float(text.replace(decimal, "."))
        )
    except ValueError:
        return None


def is_value(cell: str) -> bool:
    return _value(cell, ".") is not None or _value(cell, ",") is not None
