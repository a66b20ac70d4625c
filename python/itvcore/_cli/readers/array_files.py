"""Arrays that a study file or a command line gives as the path of a .npy file."""

import re
import tokenize
from pathlib import Path

import numpy as np

from itvcore._inputs.arrays import Array
from itvcore._montecarlo.sampler_text import parse_sampler

# Only a sampler's first argument can be an array.
_BEFORE_THE_PATH = re.compile(r"""([\w.]++\s*+\(\s*+(?:\w++\s*+=\s*+)?)['"]?""")
_AFTER_THE_PATH = re.compile(r"""['"]?(\s*+(?:,[^()]*+)?\))""")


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
    *_, suffix = re.finditer(r"(?i)\.npy", text)
    before, after = _BEFORE_THE_PATH.match(text), _AFTER_THE_PATH.fullmatch(text, suffix.end())
    if argument != "class_weights" and before and after:
        array = _read(folder / text[before.end() : suffix.end()], argument, files)
        return parse_sampler(f"{before[1]}...{after[1]}", argument, array)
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
