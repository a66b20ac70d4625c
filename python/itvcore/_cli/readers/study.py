"""Study files: the settings of a sweep, in TOML."""

import re
import tomllib
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any

from itvcore._cli.readers.array_files import ArrayFiles
from itvcore._inputs.errors import suggest
from itvcore._inputs.spellings import letters
from itvcore._inputs.text_files import read_text
from itvcore._stored.studies import upgrade_sampler
from itvcore._sweep.cells import ARRAY_FIELDS, FIELDS
from itvcore._sweep.grid import Axis

MAX_BYTES = 10_000_000
# A file can't hold the function of a CustomSampler.
_AXES = tuple(name for name in FIELDS if name != "instances")
KEYS = (*_AXES, "cells", "n_samples", "stop_after_violations", "target_stderr", "seed")
_NUMERIC_KEYS = ("n_classes", "fill", "n_samples", "stop_after_violations", "target_stderr", "seed")
_BY_LETTERS = {"rng": "seed", **{letters(key): key for key in KEYS}}
_FLAGS = {x: x for x in ("checkpoint", "scheduler", "shard")} | {"executor": "scheduler"}
# TOML has these words in lower case only. Strings and comments match too, and are skipped.
# A string may lack its end, or the search would start again at each quote inside it.
_CONSTANTS = re.compile(
    r"""("(?:[^"\\\n]++|\\.)*+"?|'[^'\n]*+'?|#.*)|\b(?:true|false|inf)\b""", re.IGNORECASE
)
# Word processors and web pages put these in. The escapes are their bytes in Windows-1252.
_TYPOGRAPHY = {'"': r"[“”]|\\x9[34]", "'": r"[‘’]|\\x9[12]", "-": "−", " ": r"\u00a0|\\xa0"}


def read_study(path: str) -> tuple[dict[str, Any], list[Path]]:
    """The arguments for `sweep`, which checks their values, and the array files that were read."""
    files = ArrayFiles(Path(path).parent)
    text = read_text(path, max_bytes=MAX_BYTES)
    for plain, typeset in _TYPOGRAPHY.items():
        text = re.sub(typeset, plain, text)
    try:
        # tomllib's time grows with the square of the dots in a key.
        if re.search(r"(\.[^.,=\n]*+){20}", _CONSTANTS.sub("", text)):
            raise ValueError("a key has dots, but a study has no sections")
        table = tomllib.loads(_CONSTANTS.sub(lambda word: word[1] or word[0].lower(), text))
        return _arguments(table, files), files.paths
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ValueError(
            f"{path} isn't valid TOML: {error}. Lines look like n_classes = [3, 10] or "
            'probs = "Dirichlet(0.1)", with names in quotes'
        ) from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _arguments(table: dict[str, Any], files: ArrayFiles) -> dict[str, Any]:
    arguments = _settings(table, files)
    if "loss" not in arguments and "cells" not in arguments:
        raise ValueError('the key loss is missing: add a line such as loss = "cross_entropy"')
    seed = arguments.pop("seed", None)
    if seed is not None and (type(seed) is not int or seed < 0):
        raise ValueError(f"seed must be a whole number from 0 up, not {seed!r:.60}")
    return {**arguments, "rng": seed}


def _settings(table: dict[str, Any], files: ArrayFiles) -> dict[str, Any]:
    """Of the whole study, or of one of its cells."""
    arguments: dict[str, Any] = {}
    for written, value in table.items():
        key = _key(written, value)
        if key in arguments:
            raise ValueError(f"the key {key} is given twice, the second time as {written!r}")
        if isinstance(value, dict) and key != "cells":
            raise ValueError(f"{key} must be a value or a list of values, not a table")
        if isinstance(value, list) and key not in (*_AXES, "cells"):
            raise ValueError(f"{key} must be one number: it can't be an axis of the grid")
        arguments[key] = _value(value, key, files)
    return arguments


def _value(value: Any, key: str, files: ArrayFiles) -> Any:
    if key == "cells":
        if not isinstance(value, list) or not all(isinstance(cell, dict) for cell in value):
            raise ValueError("cells must be tables: start each cell with the line [[cells]]")
        return [_settings(cell, files) for cell in value]
    if key in _NUMERIC_KEYS:
        return _numbers(value, key)
    if isinstance(value, list):
        items = [_value(item, key, files) if isinstance(item, str) else item for item in value]
        return Axis(items) if any(isinstance(item, str) for item in value) else value
    # TOML has no null.
    if key in ("allowed", "class_weights", "judge") and str(value).strip().lower() == "none":
        return None
    if key in ARRAY_FIELDS and isinstance(value, str):
        value = upgrade_sampler(value)
    is_array = key in (*ARRAY_FIELDS, "class_weights")
    return files.read(value, key) if is_array else value


def _key(written: str, value: object) -> str:
    bare = letters(written)
    if bare in _BY_LETTERS:
        return _BY_LETTERS[bare]
    if bare in _FLAGS:
        hint = f"Give it on the command line, as --{_FLAGS[bare]}."
    elif isinstance(value, dict):
        hint = "A study has no sections: put its keys at the top."
    else:
        hint = suggest(written.lower(), KEYS)
    raise ValueError(f"unknown key {written!r:.60}. {hint}")


def _numbers(value: Any, key: str) -> Any:
    """Numbers may stand in quotes, and whole ones may be written 1e8."""
    if isinstance(value, list):
        return [_numbers(item, key) for item in value]
    if not isinstance(value, str | float):
        return value
    try:
        number = Decimal(str(value))
    except InvalidOperation:
        number = Decimal("nan")
    if number.is_nan():
        raise ValueError(f"{key} must be a number such as 10 or 1e8, not {value!r:.60}")
    is_whole = number.is_finite() and number.adjusted() < 100 and number == int(number)
    return int(number) if is_whole and key != "fill" else float(number)
