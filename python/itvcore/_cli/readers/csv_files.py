"""CSV files as tables, and lists of class names. pandas parses a table once its layout is known."""

import csv
import io
import itertools
import re
from collections import Counter
from typing import Any, BinaryIO

from itvcore._cli.readers.tables import Table, Unread, check_utf8, is_number
from itvcore._inputs.frames import is_counting, loose_name
from itvcore._inputs.text_files import decode_text, read_text
from itvcore._runtime.extras import require

_GZIP_LIMIT = 250_000_000
_SAMPLED_LINES, _MAX_TITLE_LINES = 100, 5


def text_of(file: BinaryIO, path: str) -> str:
    is_gzip = path.lower().endswith(".gz")
    text = read_text(path, max_bytes=_GZIP_LIMIT) if is_gzip else decode_text(file.read(), path)
    if not re.search(r"[^\s,;|\"]", text):
        raise ValueError(f"{path} is empty: it has no rows")
    return re.sub(r"−(?=\d)", "-", text)


def read_csv(text: str, path: str, keys: list[str], has_matrix: bool, scores: Unread) -> Table:
    """`scores` settles what the file leaves open. It has no rows if this file holds the scores."""
    asked = {loose_name(name) for key in keys for name in key.split(",")}
    lines = text.split("\n", _SAMPLED_LINES)[:_SAMPLED_LINES]
    rows = _split(lines, sep := _separator(lines, asked, has_matrix))
    if not has_matrix and not any(any(row[1:]) for row in rows):
        # An empty line may be an empty cell, unless those are written "".
        has_quotes = '\n""\n' in f"\n{text}\n"
        cells = _parse(text, path, 1, sep=sep, dtype=object, skip_blank_lines=has_quotes)[0]
        return Table(path, [_single_column(cells, path, asked, scores)])

    # A title fills only its first cell.
    is_table = [any(x[1:]) or any(is_number(y) or loose_name(y) in asked for y in x) for x in rows]
    start = is_table.index(True) if any(is_table) else 0
    row, below = rows[start] or [""], list(filter(any, rows[start + 1 :]))
    if (has_header := _is_header(row, below, asked)) is None:
        n_rows = sum(map(any, _split(text.split("\n"), sep)[start:]))
        has_header = n_rows > 1 and (n_rows,) != scores.shape[:1]
    header, sample = (_names(row, below, sep), below) if has_header else ([], [row, *below])
    check_utf8(header, path)

    width = max(map(len, [header, *sample[:1]]))
    names: Any = header + [""] * width if header else range(width)
    # The label 01 is not the label 1, nor 1.10 the label 1.1.
    as_text = {loose_name(key) for key in keys if key in header or "," not in key}
    dtype = {j: object for j in range(width) if not has_matrix or loose_name(names[j]) in as_text}
    options = {"sep": sep, "decimal": _decimal_mark(sample), "skiprows": start + has_header}
    frame = _parse(text, path, width, dtype=dtype, **options).dropna(how="all")
    kept = [j for j in frame if (header and names[j]) or frame[j].notna().any()]
    return Table(path, [frame[j].rename(names[j]) for j in kept or frame])


def _parse(text: str, path: str, width: int, **options: Any) -> Any:
    pandas = require("pandas", "tables")
    options |= {"names": range(width), "index_col": False, "skipinitialspace": True}
    # Only an empty cell is missing: NA and None may be classes.
    options |= {"keep_default_na": False, "na_values": [""]}
    # Later versions always read floats exactly, and deprecate the option.
    if tuple(map(int, pandas.__version__.split(".")[:2])) < (3, 1):
        options["float_precision"] = "round_trip"
    try:
        return pandas.read_csv(io.BytesIO(text.encode()), low_memory=False, **options)
    except ValueError as error:
        raise ValueError(f"{path} can't be read as a table: {error}") from None


def _split(lines: list[str], sep: str) -> list[list[str]]:
    csv.field_size_limit(2**31 - 1)
    rows = csv.reader(lines, delimiter=sep, skipinitialspace=True)
    return [[cell.strip() for cell in row] for row in rows]


def _separator(lines: list[str], asked: set[str], has_matrix: bool) -> str:
    """The one that splits the most lines, and at least half, into equally many cells."""
    lines, counts = [line for line in lines if line.strip()] or [""], {}
    # The comma comes last, as a file with another separator may have it in every number.
    for sep in "\t;|,":
        widths = Counter(len(row) for row in _split(lines, sep) if len(row) > 1)
        counts[sep] = max(widths.values(), default=0)
    # A name that is the whole first line heads a single column, whatever its cells hold.
    if 2 * max(counts.values()) >= len(lines) and loose_name(lines[0]) not in asked:
        return max(counts, key=counts.__getitem__)
    # numpy and R write spaces. Between unquoted words, they are part of a name.
    words = re.sub('"[^"]*"', "0", lines[-1]).split()
    return " " if words[1:] and (has_matrix or all(map(is_number, words))) else ","


def _decimal_mark(rows: list[list[str]]) -> str:
    decimals = (re.fullmatch(r"\W?\d+([.,])[\dEe+-]+", cell) for row in rows for cell in row)
    return "," if {x[1] for x in decimals if x} == {","} else "."


def _is_header(row: list[str], below: list[list[str]], asked: set[str]) -> bool | None:
    """Whether the row is unlike the data, or None if only the number of rows can tell."""
    if asked and asked <= set(map(loose_name, row)):
        return True
    for cell, *column in itertools.zip_longest(row, *below, fillvalue=""):
        if not (is_number(cell) or cell in column) and (not cell or all(map(is_number, column))):
            return True
    if not (numbers := list(filter(is_number, row))):
        return set(filter(None, row)).isdisjoint(itertools.chain(*below)) or None

    def has_only(pattern: str, cells: list[str]) -> bool:
        return all(re.fullmatch(pattern, x.lower()) for x in cells if is_number(x))

    # Classes may be numbered, or be called yes and no.
    whole = r"[-+]?\d+|yes|no|true|false"
    is_unlike = has_only(whole, row) and not any(has_only(whole, x) for x in below)
    for flags in ("[01]", "true|false"):
        is_unlike |= not has_only(flags, row) and all(has_only(flags, x) for x in below)
    if is_unlike and below and len(set(row)) == len(row):
        return True
    # pandas numbers the columns that have no names.
    return None if all(map(str.isdigit, numbers)) and is_counting(numbers) else False


def _names(row: list[str], below: list[list[str]], sep: str) -> list[str]:
    first, *others = row
    # numpy.savetxt puts "# " first. Where other names start with "#" too, it is part of the name.
    if not any(name.startswith("#") or first == f"# {name}" for name in others):
        row = others if (first, sep) == ("#", " ") else [first.removeprefix("# "), *others]
    # R leaves out the name of the index, and pandas makes one up for a column that had none.
    n_unnamed = any(len(x) == len(row) + 1 and x[-1] for x in below[:1])
    return [""] * n_unnamed + [re.sub(r"^Unnamed: [\d.]+$", "", name) for name in row]


def _single_column(cells: Any, path: str, asked: set[str], scores: Unread) -> Any:
    """The cells below the header, in the one reading that fits the scores, or else in the first."""
    filled = cells.dropna().str.strip()
    top, is_once = filled.iloc[: _MAX_TITLE_LINES + 1], ~filled.duplicated(keep=False)
    # The lines that may be the header. -1 stands for none.
    if not (headers := [*top.index[top.map(loose_name).isin(asked)][:1]]):
        has_names = not all(map(is_number, filled.unique()[1:]))
        is_class = top.isin(scores.header) & has_names
        headers = [*top.index[(~top.map(is_number) & ~is_class & is_once[top.index]).cummin()]]
        # A word above numbers, or above names that all recur, is no data.
        if not headers or (has_names and is_once.iloc[1:].any()):
            # If pandas numbered the scores' columns, it may have called this one 0.
            headers += [-1, 0] if filled.get(0) == "0" and "0" in scores.header else [-1]
    below = {i: cells.iloc[i + 1 :].rename(filled.get(i, 0)) for i in headers}
    fits = {i: y for i, x in below.items() for y in (x, x.dropna()) if y.shape == scores.shape[:1]}
    if len(fits) > 1:
        advice = f"If its first line is a header, pass {path}:{top.iloc[0]:.60}; if not, add one"
        raise ValueError(f"{path} can be read in two ways. {advice}")
    return next(iter(fits.values()), below[headers[0]].dropna())


def read_class_names(text: str, path: str) -> list[str]:
    """A name on each line, or all on one line."""
    names = list(filter(None, map(str.strip, text.split("\n"))))
    if not names[1:]:
        names = _split([names[0].strip("[]")], _separator(names, set(), True))[0]
    check_utf8(names, path)
    return [re.sub(r"""^(["'])(.+)\1,?$""", lambda x: x[2].replace('""', '"'), x) for x in names]
