"""A checkpoint as a file: a header, then JSON lines whose checksums form a chain."""

import codecs
import contextlib
import io
import json
import os
import re
import zlib
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

from itvcore._engine.store.lock import in_use

Record: TypeAlias = dict[str, Any]

FORMAT = "itvcore-checkpoint"
FORMAT_VERSION = 3
_HEADER_START = f'{{"format":"{FORMAT}",'.encode()
_MAX_HEADER_BYTES = 2**16
_CHECKSUM_BYTES = len(',"checksum":"01234567"}\n')
# No crash leaves more after the end of a record on its line, so this is never dropped as cut.
_TEXT_AFTER_RECORD = re.compile(rb'"checksum": ?"\w{8}"\}\s*[^\s\0]')
_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False).encode


class BadCheckpointError(ValueError):
    """Its message is complete, unlike that of an error in decoding a record."""


class _End(NamedTuple):
    """Where the valid lines end, and the last one's checksum."""

    offset: int = 0
    checksum: int = 0
    lacks_newline: bool = False


def header(job: str, seed: int) -> Record:
    return {"format": FORMAT, "format_version": FORMAT_VERSION, "job": job, "seed": seed}


class LineFile:
    def __init__(self, file: io.FileIO) -> None:
        """The file changes only in `append`, for which it must be locked and open in mode a+."""
        self.path = str(file.name)
        self.line_number = 0
        self._file = file
        self._end = _End()
        # As this object left it. None while a write is under way.
        self._size: int | None = os.fstat(file.fileno()).st_size

    def read(self) -> Iterator[Record]:
        """The header and the other records, without a last line that was cut short."""
        self._file.seek(0)
        reader = io.BufferedReader(io.FileIO(self._file.fileno(), closefd=False))
        offset = 0
        while raw := reader.readline(-1 if self._end.offset else _MAX_HEADER_BYTES):
            self.line_number += 1
            offset += len(raw)
            line, is_whole = raw.removeprefix(codecs.BOM_UTF8), raw.endswith(b"\n")
            if is_whole and line.isspace():
                continue
            record = _parse(line)
            if not self._end.offset:
                self._check_header(record, line)
            if record is None:
                if is_whole:
                    raise self.damage("it isn't a JSON object")
                if _TEXT_AFTER_RECORD.search(line):
                    raise self.damage("it has lost its line ending, which must be LF or CRLF")
                return
            self._check_version(record)
            checksum = self._checksum(record, line)
            self._end = _End(offset, checksum, not is_whole)
            yield record
            if not is_whole:
                # A running sweep may add this line's end at any moment.
                return

    def _checksum(self, record: Record, line: bytes) -> int:
        """Takes it out of the record. A line as itvcore wrote it needn't be encoded again."""
        stated = record.pop("checksum", None)
        checksum = zlib.crc32(line[:-_CHECKSUM_BYTES] + b"}", self._end.checksum)
        if stated != f"{checksum:08x}":
            checksum = zlib.crc32(_canonical(record).encode(), self._end.checksum)
        if stated != f"{checksum:08x}":
            raise self.damage("its checksum is wrong, so it or the line before has changed")
        return checksum

    def _check_header(self, record: Record | None, line: bytes) -> None:
        if record is None and (len(line) < _MAX_HEADER_BYTES or _TEXT_AFTER_RECORD.search(line)):
            # After a power cut, a file may end in zeros.
            start = line.rstrip(b"\0")[: len(_HEADER_START)]
            if start and _HEADER_START.startswith(start):
                return
        if record is None or record.get("format") != FORMAT:
            raise BadCheckpointError(
                f"{self.path} is not an itvcore checkpoint, which is JSON lines in UTF-8 under a "
                "header. It is left as it was: check the path"
            )

    def _check_version(self, record: Record) -> None:
        version = record.get("format_version")
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise BadCheckpointError(
                f"the checkpoint {self.path} has the newer format version {version}, and this "
                f"itvcore reads up to {FORMAT_VERSION}: upgrade itvcore"
            )

    def damage(self, cause: str) -> ValueError:
        return BadCheckpointError(
            f"the checkpoint {self.path} is damaged in line {self.line_number}: {cause}. It is "
            "left as it was. To resume, use a copy of the lines before that one"
        )

    def append(self, records: Iterable[Record]) -> None:
        """After `read`. The records are on the disk when this returns."""
        offset, checksum, lacks_newline = self._end
        lines, checksum = encode_lines(records, checksum)
        data = memoryview(b"\n" * lacks_newline + lines)
        size = os.fstat(self._file.fileno()).st_size
        if self._size not in (None, size):
            # Another took over the lease while this process was suspended.
            raise in_use(self.path)
        self._size = None
        try:
            if size > offset:
                self._file.truncate(offset)
            written = 0
            while written < len(data):
                written += self._file.write(data[written:])
            os.fsync(self._file.fileno())
        except OSError as error:
            raise OSError(
                error.errno,
                f"can't write to the checkpoint {self.path}: {error.strerror}. What it holds is "
                "safe, and the same call resumes from there",
            ) from None
        if not offset:
            _sync_folder(self.path)
        self._end = _End(offset + len(data), checksum)
        self._size = self._end.offset


def encode_lines(records: Iterable[Record], checksum: int) -> tuple[bytes, int]:
    """The lines that follow one with this checksum, and the checksum of the last of them."""
    lines = []
    for record in records:
        text = _canonical(record).encode()
        checksum = zlib.crc32(text, checksum)
        lines.append(b'%b,"checksum":"%08x"}\n' % (text[:-1], checksum))
    return b"".join(lines), checksum


def _parse(line: bytes) -> Record | None:
    try:
        record = json.loads(line.decode())
    except (ValueError, RecursionError):
        return None
    return record if isinstance(record, dict) else None


def _sync_folder(path: str) -> None:
    """Makes a new file's name survive a power cut, on the systems that need and allow it."""
    with contextlib.suppress(OSError):
        folder = os.open(os.path.dirname(os.path.abspath(path)), os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
