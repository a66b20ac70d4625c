""".npz, .npy and Parquet files, whose shapes are known before they are unpacked.

No pickle is ever loaded.
"""

import contextlib
import math
import os
import zipfile
from collections.abc import Iterator
from typing import IO, Any, BinaryIO

import numpy as np
from numpy.lib import format as npy

from itvcore._cli.readers.tables import Table, Unread, find
from itvcore._inputs.arrays import Array, Shape
from itvcore._runtime.extras import require


@contextlib.contextmanager
def _errors_naming(path: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise ValueError(f"{path} doesn't fit in memory: save its arrays as .npy files") from None
    except Exception as error:
        # zipfile, pyarrow, the decompressors and numpy's header parser raise a dozen kinds.
        cause = str(error) or "it ends too soon"
        raise ValueError(f"{path} is damaged ({cause:.200}): save or copy it again") from None


def array_names(file: BinaryIO, path: str) -> list[str]:
    file.seek(0)
    if file.read(2) != b"PK":
        raise ValueError(f"{path} is not an .npz file. Pass an array or a table with --scores")
    with _errors_naming(path):
        names = zipfile.ZipFile(file).namelist()
    if not (arrays := [x.removesuffix(".npy") for x in names if x.endswith(".npy")]):
        raise ValueError(f"{path} has no arrays. Save a spreadsheet as CSV, and unpack an archive")
    return arrays


def read_npz(file: BinaryIO, path: str, key: str | None, role: str) -> Unread:
    """The array `key`; without one, the only array or the one that is named for its role."""
    names = array_names(file, path)
    name = names[find(key or role, names, path, "array") if key or names[1:] else 0]
    with _errors_naming(path):
        member = (archive := zipfile.ZipFile(file)).getinfo(f"{name}.npy")
        stream = archive.open(member)
    # zipfile has read past the member's header, and no further.
    start = file.tell()
    shape, is_fortran, dtype = _read_header(stream, path, repr(name))
    start += stream.tell()
    if stream.tell() + math.prod(shape) * dtype.itemsize != member.file_size:
        raise ValueError(f"{path} is damaged: {name!r} has the wrong size for its shape {shape}")

    def load() -> Array:
        with _errors_naming(path), stream:
            if member.compress_type != zipfile.ZIP_STORED or not os.path.isfile(path):
                stream.seek(0)
                return npy.read_array(stream, allow_pickle=False)
            # Reading to the end tests the checksum.
            while stream.read(1 << 22):
                pass
            return np.memmap(file, dtype, "r", start, shape, "F" if is_fortran else "C")

    return Unread(shape, load, member.file_size)


def read_npy(file: BinaryIO, path: str) -> Unread:
    _read_header(file, path, "its array")
    file.seek(0)
    with _errors_naming(path):
        array = np.load(path, mmap_mode="r") if os.path.isfile(path) else np.load(file)
    return Unread(array.shape, lambda: array)


def _read_header(stream: IO[bytes], path: str, name: str) -> tuple[Shape, bool, np.dtype[Any]]:
    with _errors_naming(path):
        is_old = npy.read_magic(stream) == (1, 0)
        header = (npy.read_array_header_1_0 if is_old else npy.read_array_header_2_0)(stream)
    if held := {"O": "Python objects", "V": "records or bfloat16"}.get(header[2].kind):
        raise ValueError(
            f"{path} holds {held} in {name}: save a rectangular array of plain numbers or of str, "
            "and leave out an array that is None"
        )
    return header


def read_parquet(file: BinaryIO, path: str) -> Unread:
    parquet, _ = require("pyarrow.parquet", "tables"), require("pandas", "tables")
    with _errors_naming(path):
        texts = [x.name for x in parquet.read_schema(file) if str(x.type).endswith("string")]
        # As a dictionary, a long text that many rows repeat is unpacked once.
        opened = parquet.ParquetFile(file, read_dictionary=texts)
        places = np.ndindex(opened.num_row_groups, opened.metadata.num_columns)
        chunks = [opened.metadata.row_group(i).column(j) for i, j in places]
        sizes = (x.num_values * (1 if x.physical_type == "BOOLEAN" else 8) for x in chunks)
        n_bytes = max(sum(sizes), sum(x.total_uncompressed_size for x in chunks))

    def load() -> Table:
        with _errors_naming(path):
            # Fails at once if there is no room for the table and a copy, and touches no memory.
            np.empty(2 * n_bytes, np.uint8)
            frame = opened.read(use_threads=False).to_pandas(use_threads=False)
        levels = (opened.schema_arrow.pandas_metadata or {}).get("index_columns", ())
        index = [frame.index.get_level_values(i).to_series(name="") for i in range(len(levels))]
        return Table(path, index + [column.rename(str(name)) for name, column in frame.items()])

    return Unread((opened.metadata.num_rows, 1), load, n_bytes, tuple(opened.schema.names))
