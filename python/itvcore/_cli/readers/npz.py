"""Reading arrays from .npz and .npy files. No pickle is ever loaded."""

import contextlib
import io
import math
import zipfile
from collections.abc import Iterator
from typing import IO, Any, BinaryIO, NamedTuple

import numpy as np
from numpy.lib import format as npy

from itvcore._inputs.arrays import Array
from itvcore._inputs.names import loose_name

NAMES = ("scores", "labels", "allowed", "probs")
_HOW_TO_SAVE = "numpy.savez(path, scores=..., labels=..., allowed=...)"


class _Unusable(Exception):
    """The file is intact, but doesn't hold what an audit needs."""


def read_predictions(path: str) -> dict[str, Array]:
    """Those of `NAMES` that the file has, in any letter case. Uncompressed arrays are mapped."""
    with open(path, "rb") as opened:
        file: BinaryIO = opened if opened.seekable() else io.BytesIO(opened.read())
        with _errors_naming(path):
            _check_kind(file)
            with zipfile.ZipFile(file) as archive:
                members = _find_members(archive)
                return {name: _read(file, archive, name, members[name]) for name in members}


def read_member(file: BinaryIO, path: str, key: str | None, role: str) -> Array:
    """The array `key`; without one, the only array or the one that is named for its role."""
    with _errors_naming(path), zipfile.ZipFile(file) as archive:
        arrays = _array_members(archive)
        name = key or (next(iter(arrays)) if len(arrays) == 1 else role)
        if "[Content_Types].xml" in archive.namelist():
            raise _Unusable("is a spreadsheet: save it as CSV")
        if (member := _find(arrays, name)) is None:
            raise _Unusable(f"has no array {name!r}; it has {_listed(arrays)}. Pass {path}:KEY")
        return _read(file, archive, name, member)


def read_npy(file: BinaryIO, path: str) -> Array:
    with _errors_naming(path):
        size = _read_header(file, "its array").n_bytes
        file.seek(0)
        is_mapped = size and not isinstance(file, io.BytesIO)
        array: Array = np.load(path, mmap_mode="r") if is_mapped else np.load(file)
        return array


@contextlib.contextmanager
def _errors_naming(path: str) -> Iterator[None]:
    """Whatever goes wrong is a ValueError that names the file."""
    try:
        yield
    except _Unusable as error:
        raise ValueError(f"{path} {error}") from None
    except MemoryError:
        raise ValueError(
            f"{path} doesn't fit in memory: save it uncompressed, and it is read from the disk"
        ) from None
    except Exception as error:
        # zipfile, its decompressors and numpy's header parser raise a dozen kinds.
        cause = str(error) or "it ends too soon"
        raise ValueError(f"{path} is damaged ({cause:.200}): save or copy it again") from None


def _check_kind(file: BinaryIO) -> None:
    start = file.read(len(npy.MAGIC_PREFIX))
    if not start.startswith(b"PK"):
        known = {b"": "is empty", npy.MAGIC_PREFIX: "is an .npy file, with a single array"}
        kind = known.get(start, "is not an .npz file")
        raise _Unusable(f"{kind}: pass it with --scores, or save the arrays with {_HOW_TO_SAVE}")


def _array_members(archive: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    return {x.filename[:-4]: x for x in archive.infolist() if x.filename.endswith(".npy")}


def _listed(arrays: dict[str, zipfile.ZipInfo]) -> str:
    return ", ".join(map(repr, list(arrays)[:20])) + ", ..." * (len(arrays) > 20) or "no arrays"


def _find(arrays: dict[str, zipfile.ZipInfo], name: str) -> zipfile.ZipInfo | None:
    matches = [name] if name in arrays else [x for x in arrays if loose_name(x) == loose_name(name)]
    if len(matches) > 1:
        raise _Unusable(f"has both {matches[0]!r} and {matches[1]!r}: name one {name!r}")
    return arrays[matches[0]] if matches else None


def _find_members(archive: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    arrays = _array_members(archive)
    members = {name: member for name in NAMES if (member := _find(arrays, name))}
    needed = ("scores", "allowed") if "probs" in members else NAMES[:3]
    if missing := [name for name in needed if name not in members]:
        raise _Unusable(
            f"has no array {' or '.join(map(repr, missing))}; it has {_listed(arrays)}. Name them "
            f"with --{missing[0]} FILE:KEY and so on, or save it with {_HOW_TO_SAVE}"
        )
    return members


class _Header(NamedTuple):
    n_bytes: int
    shape: tuple[int, ...]
    is_fortran: bool
    dtype: np.dtype[Any]


def _read_header(stream: IO[bytes], name: str) -> _Header:
    is_old = npy.read_magic(stream) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_old else npy.read_array_header_2_0
    shape, is_fortran, dtype = read_header(stream)
    if dtype.hasobject:
        raise _Unusable(
            f"holds Python objects in {name}, which could only be read by running a pickle: save "
            "a rectangular array of numbers or of str, and leave out an array that is None"
        )
    if dtype.kind == "V":
        raise _Unusable(
            f"holds records or bfloat16 in {name}, which this format doesn't keep as numbers: "
            "save it as a plain array of float32"
        )
    return _Header(math.prod(shape) * dtype.itemsize, shape, is_fortran, dtype)


def _read(file: BinaryIO, archive: zipfile.ZipFile, name: str, member: zipfile.ZipInfo) -> Array:
    with archive.open(member) as stream:
        # zipfile has read past the member's header, and no further.
        start = file.tell()
        size, shape, is_fortran, dtype = _read_header(stream, repr(name))
        header_size = stream.tell()
        if header_size + size != member.file_size:
            raise ValueError(f"{name!r} has the wrong size for its shape {shape}")
        if member.compress_type != zipfile.ZIP_STORED or isinstance(file, io.BytesIO) or not size:
            stream.seek(0)
            return npy.read_array(stream, allow_pickle=False)
        # Reading to the end tests the checksum.
        while stream.read(1 << 22):
            pass
    return np.memmap(file, dtype, "r", start + header_size, shape, "F" if is_fortran else "C")
