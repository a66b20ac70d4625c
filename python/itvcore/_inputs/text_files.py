"""Reads text files in any common encoding, with any line endings."""

import gzip
import json
import os
import zlib


def read_text(path: str | os.PathLike[str], *, max_bytes: int) -> str:
    """The file's `decode_text`, unpacked if its name ends in .gz, and within `max_bytes`."""
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path must be a string or a pathlib.Path, not {type(path).__name__}.")
    is_packed = os.fsdecode(path).lower().endswith(".gz")
    try:
        # A pipe has no size to ask for, so the limit is on what is read.
        with gzip.open(path) if is_packed else open(path, "rb") as file:
            data = file.read(max_bytes + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(
            f"{os.fspath(path)} is not a complete gzip file ({error}). Download it again, or "
            "rename it if it is already unpacked."
        ) from None
    if len(data) > max_bytes:
        raise ValueError(
            f"{os.fspath(path)} {'unpacks to more' if is_packed else 'is larger'} than the limit "
            f"of {max_bytes:,} bytes. Check that it is the right file, or shorten it."
        )
    return decode_text(data, path)


def decode_text(data: bytes, path: str | os.PathLike[str]) -> str:
    r"""UTF-8, UTF-16 or UTF-32 as text, with every line ending as ``\n`` and no byte-order mark.

    An undecodable byte becomes an escape such as ``\xe9``, so a comment in another encoding does
    no harm. Data that is not text is a ValueError that names `path`.
    """
    text = data.decode(json.detect_encoding(data), errors="backslashreplace")
    if "\0" in text:
        raise ValueError(
            f"{os.fspath(path)} is not a text file. Unpack it if it is compressed, "
            "or save it as plain text in UTF-8."
        )
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
