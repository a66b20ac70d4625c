"""Users' numbers, options and seeds, checked."""

import math
import numbers
import os
from typing import Any, Literal, TypeAlias

import numpy as np

Infeasible: TypeAlias = Literal["raise", "reject"]
# Whatever `numpy.random.default_rng` takes.
Rng: TypeAlias = Any

# `float` takes these too.
_NOT_REAL = (bool, str, bytes, bytearray, np.complexfloating)


def as_float(value: object, name: str, low: float = -math.inf, high: float = math.inf) -> float:
    """A real number from `low` to `high`."""
    if type(value) is float:
        number = value
    else:
        if isinstance(value, np.ndarray | np.generic) and not value.ndim:
            value = value.item()
        if isinstance(value, _NOT_REAL) or getattr(value, "ndim", 0) != 0:
            raise TypeError(f"{name} must be a number, not {value!r:.60}")
        try:
            number = float(value)  # type: ignore[arg-type]
        except (TypeError, ValueError):
            raise TypeError(f"{name} must be a number, not {value!r:.60}") from None
        except OverflowError:
            raise ValueError(f"{name} is too large for a float") from None
    if math.isnan(number):
        raise ValueError(f"{name} must be a number, not nan")
    if not low <= number <= high:
        raise ValueError(f"{name} must be from {low:g} to {high:g}, not {number!r}")
    return number


def as_count(value: object, name: str, low: int, high: int) -> int:
    """A whole number from `low` to `high`; a float such as 1e8 will do."""
    if type(value) is int or (isinstance(value, numbers.Integral) and not isinstance(value, bool)):
        count = int(value)
    else:
        number = as_float(value, name)
        if not number.is_integer():
            raise ValueError(f"{name} must be a whole number, not {number!r}")
        count = int(number)
    if not low <= count <= high:
        raise ValueError(f"{name} must be from {low:,} to {high:,}, not {_format_count(count)}")
    return count


def _format_count(count: int) -> str:
    return f"{count:,}" if abs(count) < 10**30 else "a number of over 30 digits"


def as_flag(value: object, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r:.60}")
    return bool(value)


def as_fill(fill: object) -> float:
    number = as_float(fill, "fill")
    if number == math.inf:
        raise ValueError("fill must be finite or -inf, not inf")
    return number


def rejects(infeasible: object) -> bool:
    if not isinstance(infeasible, str) or infeasible not in ("raise", "reject"):
        raise ValueError(f"infeasible must be 'raise' or 'reject', not {infeasible!r:.60}")
    return infeasible == "reject"


def skips(forbidden_label: object) -> bool:
    if not isinstance(forbidden_label, str) or forbidden_label not in ("raise", "skip"):
        raise ValueError(f"forbidden_label must be 'raise' or 'skip', not {forbidden_label!r:.60}")
    return forbidden_label == "skip"


def as_seed(rng: Rng) -> int:
    """An int is the seed. From anything else one is drawn, of 53 bits so that JSON holds it."""
    if rng is None:  # Making a Generator takes longer than a small call's work.
        return int.from_bytes(os.urandom(8)) >> 11
    if isinstance(rng, numbers.Integral):
        if int(rng) < 0:
            raise ValueError(f"rng (the seed) can't be negative, but is {_format_count(int(rng))}")
        return int(rng)
    try:
        generator = np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise type(error)(f"rng must be a seed, a numpy Generator or None: {error}") from None
    return int(generator.integers(2**53))


def core_seed(seed: int) -> int:
    """The 64 bits that the core takes. A longer seed is hashed, so that all of it counts."""
    return seed if seed < 2**64 else int(np.random.SeedSequence(seed).generate_state(1, "u8")[0])
