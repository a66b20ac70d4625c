"""Arrays of flags, lengths, positions and totals, which must hold whole numbers."""

import numpy as np

from itvcore._inputs.arrays import INT64, Array, as_numbers
from itvcore._inputs.errors import InfeasibleError


def as_flags(value: object, name: str, shape: tuple[int, ...]) -> Array:
    """A read-only copy, as booleans. None is all true."""
    numbers = np.ones(shape) if value is None else as_numbers(value, name, booleans=True)
    if numbers.shape != shape:
        raise ValueError(f"{name} must have the shape {shape}, not {numbers.shape}")
    advice = f"a Chain permits or forbids, and has no weights. For 0 and -inf, pass `{name} == 0`"
    _check_flags(numbers, name, advice)
    flags = np.ascontiguousarray(numbers != 0)
    flags.flags.writeable = False
    return flags


def as_lengths(lengths: object, n_positions: int) -> Array:
    numbers = as_numbers(lengths, "lengths")
    if not (fits := is_whole(numbers, n_positions)).all():
        row = int(fits.argmin())
        raise ValueError(
            f"lengths holds {numbers.flat[row]} in row {row}, but must hold whole numbers from 0 "
            f"to T = {n_positions}"
        )
    return numbers


def as_where(where: object, shape: tuple[int, ...]) -> Array:
    """For sequences of this shape, (..., T)."""
    flags, n_positions = as_numbers(where, "where", booleans=True), shape[-1]
    if flags.shape[-1:] not in ((), (1,), (n_positions,)):
        raise ValueError(
            f"where must have the shape (..., T), with T = {n_positions}, not {flags.shape}. To "
            "select whole sequences, give it a last axis of length 1"
        )
    # The torch functions read a flag for each sequence as just that.
    if flags.size > 1 and flags.shape == shape[1:] == shape[:-1]:
        raise ValueError(
            f"where has the shape {flags.shape}, which fits both the positions and the sequences. "
            f"Give it the shape {(1, *flags.shape)} for positions, or {(*flags.shape, 1)} for "
            "whole sequences"
        )
    _check_flags(flags, "where", "for example, pass `labels != -100`")
    return np.broadcast_to(flags, (*flags.shape[:-1], n_positions))


def _check_flags(flags: Array, name: str, advice: str) -> None:
    if flags.dtype != bool and (others := flags[~is_whole(flags, 1)]).size:
        raise ValueError(f"{name} holds {others[0]}, but must hold booleans, or 0 and 1: {advice}")


def is_whole(numbers: Array, highest: int) -> Array:
    """Where they are whole numbers from 0 to `highest`."""
    in_range: Array = (numbers >= 0) & (numbers <= np.int64(highest))
    return in_range if numbers.dtype.kind in "biu" else in_range & (numbers == np.floor(numbers))


def as_totals(totals: object) -> Array:
    """A copy, as int64."""
    given = as_numbers(totals, "totals")
    values = given.astype(np.float64)
    if not (fits := is_whole(values, 2**53 - 1)).all():
        row = int(fits.argmin())
        raise InfeasibleError(
            f"the total {given.flat[row]} of row {row} is impossible: the values count from 0, so "
            "totals must hold whole numbers from 0 to n_variables * (n_values - 1)",
            row,
        )
    return values.astype(INT64)
