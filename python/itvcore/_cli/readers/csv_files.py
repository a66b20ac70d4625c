"""CSV files as tables, through pandas, and lists of class names."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Collection
from typing import Any

from itvcore._cli.readers.cells import check_utf8, is_number
from itvcore._cli.readers.tables import Table
from itvcore._inputs.frames import loose_name
from itvcore._runtime.extras import require

_SAMPLED_LINES, _MAX_TITLE_LINES = 100, 5


def read_csv(text: str, path: str, keys: Collection[str], has_matrix: bool) -> Table:
    """A single column of labels or groups keeps all its lines, for `below_header`."""
    pandas = require("pandas", "tables")
    asked = {loose_name(name) for key in keys for name in key.split(",")}
    lines = list(itertools.islice(stream := io.StringIO(text), _SAMPLED_LINES))
    rows = _split(lines, separator := _separator(lines, asked, has_matrix))
    is_wide = has_matrix or sum(sum(map(bool, row)) > 1 for row in rows) > 1
    header, start = _header(rows, separator, asked) if is_wide else ([], 0)
    check_utf8(header, path)
    places = range(max(len(header), len(next(filter(any, rows[start:]), [""]))))
    names: Any = header + [""] * len(places) if header else places
    decimals = (re.fullmatch(r"\W?\d+([.,])[\dEe+-]+", x) for row in rows[start:] for x in row)
    # The label 01 is not the label 1, nor 1.10 the label 1.1.
    as_text = {loose_name(key) for key in keys if key in header or "," not in key}
    # Later versions always read floats exactly, and deprecate the option.
    is_old = tuple(map(int, pandas.__version__.split(".")[:2])) < (3, 1)
    stream.seek(0)
    try:
        frame = pandas.read_csv(
            stream,
            sep=separator,
            names=places,
            index_col=False,
            skiprows=start,
            # In a single column, an empty line may be an empty cell, unless those are written "".
            skip_blank_lines=is_wide or '\n""\n' in f"\n{text}\n",
            skipinitialspace=True,
            decimal="," if {x[1] for x in decimals if x} == {","} else ".",
            dtype={j: object for j in places if not has_matrix or loose_name(names[j]) in as_text},
            keep_default_na=False,
            na_values=[""],
            low_memory=False,
            **({"float_precision": "round_trip"} if is_old else {}),
        )
    except ValueError as error:
        raise ValueError(f"{path} can't be read as a table: {error}") from None
    frame = frame.dropna(how="all") if is_wide else frame
    kept = [j for j in places if (header and names[j]) or frame[j].notna().any()]
    return Table(path, (frame[j].rename(names[j]) for j in kept or places))


def _split(lines: list[str], separator: str) -> list[list[str]]:
    csv.field_size_limit(2**31 - 1)
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return [[cell.strip() for cell in row] for row in rows]


def _separator(lines: list[str], asked: Collection[str], has_matrix: bool) -> str:
    """The one that splits the most lines, and at least half, into equally many cells."""
    lines, counts = [line for line in lines if line.strip()] or [""], {}
    # The comma comes last, as a file with another separator may have it in every number.
    for separator in "\t;|,":
        widths = Counter(len(row) for row in _split(lines, separator) if len(row) > 1)
        counts[separator] = max(widths.values(), default=0)
    # A name that is the whole first line heads a single column, whatever its cells hold.
    if 2 * max(counts.values()) >= len(lines) and loose_name(lines[0]) not in asked:
        return max(counts, key=counts.__getitem__)
    # numpy and R write spaces. Between unquoted words, they are part of a name.
    words = re.sub('"[^"]*"', "0", lines[-1]).split()
    return " " if words[1:] and (has_matrix or all(map(is_number, words))) else ","


def _header(rows: list[list[str]], separator: str, asked: set[str]) -> tuple[list[str], int]:
    """The names, or none, and the number of lines before the data."""
    # A title fills only its first cell.
    is_table = [any(x[1:]) or any(is_number(y) or loose_name(y) in asked for y in x) for x in rows]
    start = is_table.index(True) if any(is_table) else 0
    row, below = rows[start] or [""], list(filter(any, rows[start + 1 :]))
    if not ((asked and asked <= set(map(loose_name, row))) or _is_header(row, below)):
        return [], start
    first, *others = row
    # numpy.savetxt puts "# " first. Where other names start with "#" too, it is part of the name.
    if not any(name.startswith("#") or first == f"# {name}" for name in others):
        row = others if (first, separator) == ("#", " ") else [first.removeprefix("# "), *others]
    # R leaves out the name of the index, and pandas makes one up for a column that had none.
    n_unnamed = any(len(x) == len(row) + 1 and x[-1] for x in below[:1])
    return [""] * n_unnamed + [re.sub(r"^Unnamed: [\d.]+$", "", name) for name in row], start + 1


def _is_header(row: list[str], below: list[list[str]]) -> bool:
    """Whether the row is unlike the data. If that is wrong, the number of rows doesn't fit."""
    is_like_data = False
    for cell, *column in itertools.zip_longest(row, *below, fillvalue=""):
        if is_number(cell) or cell in column:
            is_like_data |= bool(cell)
        elif not cell or len(set(column)) < len(column) or all(map(is_number, column)):
            return True

    def has_only(pattern: str, cells: list[str]) -> bool:
        return all(re.fullmatch(pattern, x.lower()) for x in cells if is_number(x))

    # Classes may be numbered, or be called yes and no.
    whole, flags = r"[-+]?\d+|yes|no|true|false", ("[01]", "true|false")
    is_unlike = (has_only(whole, row) and not any(has_only(whole, x) for x in below)) or any(
        not has_only(flag, row) and all(has_only(flag, x) for x in below) for flag in flags
    )
    return not is_like_data or (is_unlike and bool(below) and len(set(row)) == len(row))


def below_header(table: Table, key: str | None, n_rows: int, labels: Collection[str]) -> Any:
    """The cells of a single column, where only the number of rows tells a header from a name."""
    filled = (cells := table.columns[0]).dropna().str.strip()
    top = filled.iloc[: _MAX_TITLE_LINES + 1].map(loose_name)
    if key is None:
        is_once = ~filled.duplicated(keep=False)
        is_word = ~top.map(is_number) & ~top.isin(labels) & is_once[top.index]
        starts = [*top.index[is_word.cummin()] + 1]
        # A word above numbers, or above names that all recur, is no data.
        if not starts or (is_once.iloc[1:].any() and not all(map(is_number, filled.unique()[1:]))):
            starts.append(0)
    elif not (starts := [*top.index[top == loose_name(key)][:1] + 1]):
        raise ValueError(f"{table.path} has one column, and no header {key!r:.60}")
    fitting = {
        i: x for i in starts for x in (cells[i:], cells[i:].dropna()) if n_rows in (0, len(x))
    }
    if len(fitting) == 1:
        return fitting.popitem()[1]
    cause = "can be read in two ways" if fitting else f"has {len(filled):,} lines that aren't empty"
    raise ValueError(
        f"{table.path} {cause}, and the scores have {n_rows:,} rows. If its first line is a "
        f"header, pass {table.path}:{filled.iloc[0]:.60}; if not, add one"
    )


def read_class_names(text: str, path: str) -> list[str]:
    """A name on each line, or all on one line."""
    names = list(filter(None, map(str.strip, text.split("\n"))))
    if not names[1:]:
        names = _split([names[0].strip("[]")], _separator(names, (), True))[0]
    check_utf8(names, path)
    return [re.sub(r"""^(["'])(.+)\1,?$""", lambda x: x[2].replace('""', '"'), x) for x in names]
