"""Tables as plain text."""

import zlib
from collections.abc import Iterable, Sequence
from decimal import Decimal


def format_table(rows: Iterable[Sequence[object]], *, n_left: int = 1) -> str:
    """Align the first `n_left` columns to the left, and the others to the right."""
    table = [list(map(one_line, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if i < n_left else cell.rjust(width)
            for i, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in table
    )


def shorten(text: str, width: int) -> str:
    """For display. A checksum keeps apart the texts that differ only in what is cut."""
    if len(text) <= width:
        return text
    return f"{text[: width - 11]}... #{zlib.crc32(text.encode(errors='replace')) >> 8:06x}"


def percent(share: float) -> str:
    return f"{100 * share:.4g}%"


def short_percent(share: float) -> str:
    """Three digits and no exponent, for a table of rates or a tick."""
    return f"{Decimal(f'{100 * share:.3g}'):f}%"


def one_line(text: object) -> str:
    """A user's text, without the control characters that would break a table or a terminal."""
    line = str(text)
    return line if line.isprintable() else "".join(c if c.isprintable() else " " for c in line)


def comma_list(items: Sequence[str], limit: int = 40) -> str:
    more = f", and {len(items) - limit:,} more" * (len(items) > limit)
    return ", ".join(items[:limit]) + more
