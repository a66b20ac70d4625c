"""Rules, sums and chains as the tensors that operators take, and back again.

A constraint is passed in its stored form, so a graph holds all that it needs and can be saved.
"""

import functools
import io
import pickle
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from itvcore._inputs.arrays import Array
from itvcore._rules import Chain, SumRule
from itvcore._rules.constraint import Constraint
from itvcore._torch import arguments, operators, tensors

KINDS: dict[str, Any] = {kind._KIND: kind for kind in Constraint.__subclasses__()}
# `torch.load` may then restore them with `weights_only`: their states are plain, and are checked.
torch.serialization.add_safe_globals(list(KINDS.values()))
# `row_numbers` holds a sum's totals, or a chain's lengths; or, as booleans of shape (..., T), the
# positions that a chain runs over.
SCHEMA = "Tensor scores, Tensor row_numbers, Tensor state, str kind"

_states: "weakref.WeakKeyDictionary[Any, dict[bool, Array]]" = weakref.WeakKeyDictionary()


def as_operands(
    scores: Tensor, constraint: Constraint, where: object, reject: bool
) -> tuple[tuple[Tensor, Tensor, Tensor, str], Tensor | None]:
    """The arguments of `SCHEMA`, and the rows that count. The other rows are made harmless."""
    kind, n_axes, is_chain = constraint._KIND, constraint._N_AXES, isinstance(constraint, Chain)
    if scores.ndim < n_axes:
        raise ValueError(f"scores must have {n_axes} axes or more, not {tuple(scores.shape)}")
    if reject and not is_chain:
        raise ValueError('infeasible="reject" is for masks and chains: leave rows out with where')
    # The device is given, as torch's default may be one that holds no values.
    if isinstance(constraint, SumRule):
        numbers = torch.as_tensor(constraint._totals, device="cpu")
        state = numbers.new_zeros(0, dtype=torch.uint8)
    else:
        numbers = torch.full((), scores.shape[-n_axes], dtype=torch.int64, device="cpu")
        if torch.compiler.is_dynamo_compiling():
            import itvcore._torch.constants  # noqa: F401
        # Asking for the id makes a compiled graph depend on which constraint it is.
        (state,) = constraint._passed_to(_stored, reject, id(constraint))
    if where is None:
        return (scores, numbers, state, kind), None
    where = arguments.as_tensor(where, "where", scores)
    if is_chain and where.ndim == scores.ndim - 1:
        positions = arguments.as_where(where, scores, scores.shape[:-1]).clone()
        scores = scores.where(positions[..., None], 0.0)
        return (scores, positions, state, kind), positions.any(-1)
    counted = arguments.as_where(where, scores, scores.shape[:-n_axes], numbers.shape)
    scores = scores.where(counted[..., *[None] * n_axes], 0.0)
    return (scores, numbers.to(scores.device).where(counted, 0), state, kind), counted


def _stored(constraint: Constraint, reject: bool, _: int) -> tuple[Tensor]:
    if reject not in (states := _states.setdefault(constraint, {})):
        data = pickle.dumps({**constraint.__getstate__(), "reject": reject})
        states[reject] = np.frombuffer(bytearray(data), np.uint8)
    # A new tensor each time, as a tracer with fake tensors accepts only those that it saw made.
    # It is in a tuple, as `torch.compile` may give all bare results of a function one name.
    return (torch.from_numpy(states[reject]),)


def new_per_score(scores: Tensor, row_numbers: Tensor, _: Tensor, kind: str, *rest: Any) -> Tensor:
    """An empty result for each score. Any tensors among the rest broadcast with the scores."""
    shapes = [x.shape for x in (scores, *rest) if isinstance(x, Tensor)]
    n_lacking = KINDS[kind]._N_AXES - _n_own_axes(row_numbers)
    shape = tensors.broadcast_shapes((*row_numbers.shape, *[1] * n_lacking), *shapes)
    return scores.new_empty(shape, dtype=tensors.result_dtype(scores))


def batch_first(dims: Sequence[int | None], *inputs: Any) -> list[Any]:
    """An operator's arguments under vmap."""
    n_axes = KINDS[inputs[3]]._N_AXES
    axes = {i: n_axes for i, x in enumerate(inputs) if isinstance(x, Tensor) and i != 2}
    axes[1] = _n_own_axes(inputs[1])
    batches = operators.batch_first([dims[i] for i in axes], *((inputs[i], axes[i]) for i in axes))
    return list((dict(enumerate(inputs)) | dict(zip(axes, batches, strict=True))).values())


def _n_own_axes(row_numbers: Tensor) -> int:
    return int(row_numbers.dtype == torch.bool)


def restore(row_numbers: Tensor, state: Tensor, kind: str) -> tuple[Any, dict[str, Any]]:
    """Inside a kernel, the constraint and the keyword arguments of its methods."""
    numbers = tensors.as_numpy(row_numbers)
    if KINDS[kind] is SumRule:
        return SumRule(numbers), {}
    constraint, reject = _load(tensors.as_numpy(state).tobytes(), kind)
    name = "where" if _n_own_axes(row_numbers) else "lengths"
    options = {name: numbers, "infeasible": "reject" if reject else "raise"}
    return constraint, options if KINDS[kind] is Chain else {}


@functools.lru_cache(maxsize=16)
def _load(data: bytes, kind: str) -> tuple[Constraint, bool]:
    constraint, state = object.__new__(KINDS[kind]), _PlainData(io.BytesIO(data)).load()
    constraint.__setstate__(state)
    return constraint, state.get("reject", False)


class _PlainData(pickle.Unpickler):
    """Reads Python's own types alone, so that a graph's constants can run no code."""

    def find_class(self, module: str, name: str) -> Any:
        raise ValueError(f"the stored constraint is damaged: it names {module}.{name}")
