"""Arrays that a study file or a command line gives as the path of a .npy file."""

import re
import tokenize
from pathlib import Path

import numpy as np

from itvcore._inputs.arrays import Array
from itvcore._montecarlo.sampler_text import parse_sampler

# Only a sampler's first argument can be an array.
_IN_A_SAMPLER = re.compile(
    r"""(?P<before>[\w.]+\s*\(\s*(\w+\s*=\s*)?)(?P<quote>['"]?)(?P<path>[^'"\s].*\.npy)(?P=quote)"""
    r"(?P<after>\s*(,[^()]*)?\))",
    re.IGNORECASE,
)


def with_files_read(
    value: object, argument: str, folder: Path, files: list[Path] | None = None
) -> object:
    """An array for "p.npy", a sampler for "Rows(masks.npy)", and any other value as it is.

    The path that is read is added to `files`.
    """
    if not isinstance(value, str) or ".npy" not in value.lower():
        return value
    text = value.strip()
    if text.lower().endswith(".npy"):
        return _read(folder / text, argument, files)
    if argument != "class_weights" and (call := _IN_A_SAMPLER.fullmatch(text)):
        array = _read(folder / call["path"], argument, files)
        return parse_sampler(f"{call['before']}...{call['after']}", argument, array)
    return value


def _read(path: Path, argument: str, files: list[Path] | None) -> Array:
    if files is not None:
        files.append(path)
    try:
        # Mapping it checks the header against the file's size, and unpickles nothing.
        return np.array(np.lib.format.open_memmap(path, mode="r"))
    except (ValueError, TypeError, OverflowError, SyntaxError, tokenize.TokenError) as error:
        raise ValueError(
            f"{argument} names {path}, which isn't a complete array of numbers "
            f"({error!s:.200}): write it with numpy.save"
        ) from None
