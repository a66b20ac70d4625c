"""Arrays that a study file or a command line gives as the path of a .npy file."""

import re
import tokenize
from pathlib import Path
from typing import Any

import numpy as np

from itvcore._inputs.arrays import Array
from itvcore._montecarlo.sampler_text import parse_sampler

# Only a sampler's first argument can be an array.
_BEFORE_THE_PATH = re.compile(r"""([\w.]++\s*+\(\s*+(?:\w++\s*+=\s*+)?)['"]?""")
_AFTER_THE_PATH = re.compile(r"""['"]?(\s*+(?:,[^()]*+)?\))""")
# Windows refuses to map a file that is too short with an OSError.
_DAMAGED = ValueError, TypeError, OverflowError, SyntaxError, tokenize.TokenError, OSError


class ArrayFiles:
    """Reads paths that are relative to a folder, and lists them in `paths`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.paths: list[Path] = []

    def read(self, value: object, argument: str) -> Any:
        """An array for "p.npy", a sampler for "Rows(masks.npy)", and any other value as it is."""
        if not isinstance(value, str) or ".npy" not in value.lower():
            return value
        if (text := value.strip()).lower().endswith(".npy"):
            return self._load(text, argument)
        *_, end = (suffix.end() for suffix in re.finditer(r"(?i)\.npy", text))
        before, after = _BEFORE_THE_PATH.match(text), _AFTER_THE_PATH.fullmatch(text, end)
        if argument != "class_weights" and before and after:
            array = self._load(text[before.end() : end], argument)
            return parse_sampler(f"{before[1]}...{after[1]}", argument, array)
        return value

    def _load(self, name: str, argument: str) -> Array:
        self.paths.append(path := self._folder / name)
        try:
            # Mapping it checks the header against the file's size, and unpickles nothing.
            return np.array(np.lib.format.open_memmap(path, mode="r"))
        except _DAMAGED as error:
            if getattr(error, "filename", None) == str(path):  # It couldn't be opened.
                raise
            raise ValueError(
                f"{argument} names {path}, which isn't a complete array of numbers "
                f"({error!s:.200}): write it with numpy.save"
            ) from None
