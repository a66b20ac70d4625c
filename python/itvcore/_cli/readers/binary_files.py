""".npz, .npy and Parquet files, whose shapes are known before they are unpacked.

No pickle is ever loaded.
"""

import contextlib
import io
import math
import zipfile
from collections.abc import Callable, Iterator
from typing import IO, Any, BinaryIO, NamedTuple

import numpy as np
from numpy.lib import format as npy

from itvcore._cli.readers.tables import Table
from itvcore._inputs.arrays import Array, Shape
from itvcore._inputs.frames import loose_name
from itvcore._runtime.extras import require

_ROLES = ("scores", "labels", "allowed", "probs")
_HOW_TO_SAVE = "numpy.savez(path, scores=..., labels=..., allowed=...)"
_PARQUET_BYTES = {"BOOLEAN": 1, "FLOAT": 4, "INT32": 4}


class Unread(NamedTuple):
    # For a table it is (rows, 1), which broadcasts with any number of labels.
    shape: Shape | None
    load: Callable[[], Any]
    is_table: bool = False


class _Unusable(Exception):
    """The file is intact, but doesn't hold what an audit needs."""


@contextlib.contextmanager
def errors_naming(path: str) -> Iterator[None]:
    """Whatever goes wrong is a ValueError that names the file."""
    try:
        yield
    except _Unusable as error:
        raise ValueError(f"{path} {error}") from None
    except MemoryError:
        raise ValueError(
            f"{path} doesn't fit in memory: save its arrays with numpy.save, and they are read "
            "from the disk"
        ) from None
    except Exception as error:
        # zipfile, pyarrow, the decompressors and numpy's header parser raise a dozen kinds.
        cause = str(error) or "it ends too soon"
        raise ValueError(f"{path} is damaged ({cause:.200}): save or copy it again") from None


def roles_in_npz(file: BinaryIO, path: str) -> list[str]:
    """The arrays for an audit that the file has, in any letter case."""
    with errors_naming(path):
        if not (start := file.read(len(npy.MAGIC_PREFIX))).startswith(b"PK"):
            known = {b"": "is empty", npy.MAGIC_PREFIX: "is an .npy file, with a single array"}
            kind = known.get(start, "is not an .npz file")
            raise _Unusable(
                f"{kind}: pass it with --scores, or save the arrays with {_HOW_TO_SAVE}"
            )
        arrays = _members(zipfile.ZipFile(file))
        roles = [role for role in _ROLES if _find(arrays, role)]
        needed = ("scores", "allowed") if "probs" in roles else _ROLES[:3]
        if missing := [role for role in needed if role not in roles]:
            raise _Unusable(
                f"has no array {' or '.join(map(repr, missing))}; it has {_listed(arrays)}. Name "
                f"them with --{missing[0]} FILE:KEY and so on, or save it with {_HOW_TO_SAVE}"
            )
    return roles


def read_npz(file: BinaryIO, path: str, key: str | None, role: str) -> Unread:
    """The array `key`; without one, the only array or the one that is named for its role."""
    with errors_naming(path):
        arrays = _members(archive := zipfile.ZipFile(file))
        name = key or (next(iter(arrays)) if len(arrays) == 1 else role)
        if "[Content_Types].xml" in archive.namelist():
            raise _Unusable("is a spreadsheet: save it as CSV")
        if (member := _find(arrays, name)) is None:
            raise _Unusable(f"has no array {name!r}; it has {_listed(arrays)}. Pass {path}:KEY")
        stream = archive.open(member)
        # zipfile has read past the member's header, and no further.
        start = file.tell()
        shape, is_fortran, dtype = _read_header(stream, repr(name))
        start += stream.tell()
        if stream.tell() + math.prod(shape) * dtype.itemsize != member.file_size:
            raise ValueError(f"{name!r} has the wrong size for its shape {shape}")

    def load() -> Array:
        with errors_naming(path), stream:
            if member.compress_type != zipfile.ZIP_STORED or not _can_map(file, shape):
                stream.seek(0)
                return npy.read_array(stream, allow_pickle=False)
            # Unread to the end tests the checksum.
            while stream.read(1 << 22):
                pass
            return np.memmap(file, dtype, "r", start, shape, "F" if is_fortran else "C")

    return Unread(shape, load)


def read_npy(file: BinaryIO, path: str) -> Unread:
    with errors_naming(path):
        shape, _, _ = _read_header(file, "its array")
        file.seek(0)
        array = np.load(path, mmap_mode="r") if _can_map(file, shape) else np.load(file)
    return Unread(shape, lambda: array)


def read_parquet(file: BinaryIO, path: str) -> Unread:
    parquet, _ = require("pyarrow.parquet", "tables"), require("pandas", "tables")
    with errors_naming(path):
        metadata = parquet.read_metadata(file)

    def load() -> Table:
        with errors_naming(path):
            places = np.ndindex(metadata.num_row_groups, metadata.num_columns)
            chunks = [metadata.row_group(i).column(j) for i, j in places]
            size = sum(x.num_values * _PARQUET_BYTES.get(x.physical_type, 8) for x in chunks)
            # Fails at once if there is no room for the table and a copy, and touches no memory.
            np.empty(2 * max(size, sum(x.total_uncompressed_size for x in chunks)), np.uint8)
            schema = parquet.read_schema(file)
            # As a dictionary, a long text that many rows repeat is unpacked once.
            texts = [field.name for field in schema if str(field.type).endswith("string")]
            opened = parquet.ParquetFile(file, read_dictionary=texts)
            frame = opened.read(use_threads=False).to_pandas(use_threads=False)
        frame = frame.astype(dict.fromkeys(set(texts) & set(frame.columns), object))
        has_index = (schema.pandas_metadata or {}).get("index_columns")
        levels = map(frame.index.get_level_values, range(frame.index.nlevels if has_index else 0))
        index = [level.to_series(name="") for level in levels]
        return Table(path, index + [column.rename(str(name)) for name, column in frame.items()])

    return Unread((metadata.num_rows, 1), load, is_table=True)


def _can_map(file: BinaryIO, shape: Shape) -> bool:
    return not isinstance(file, io.BytesIO) and 0 not in shape


def _members(archive: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    return {x.filename[:-4]: x for x in archive.infolist() if x.filename.endswith(".npy")}


def _listed(arrays: dict[str, zipfile.ZipInfo]) -> str:
    return ", ".join(map(repr, list(arrays)[:20])) + ", ..." * (len(arrays) > 20) or "no arrays"


def _find(arrays: dict[str, zipfile.ZipInfo], name: str) -> zipfile.ZipInfo | None:
    matches = [name] if name in arrays else [x for x in arrays if loose_name(x) == loose_name(name)]
    if len(matches) > 1:
        raise _Unusable(f"has both {matches[0]!r} and {matches[1]!r}: name one {name!r}")
    return arrays[matches[0]] if matches else None


def _read_header(stream: IO[bytes], name: str) -> tuple[Shape, bool, np.dtype[Any]]:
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
    return shape, is_fortran, dtype
