"""A call's checked scores, and the arrays into which the core writes its answers."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

from numpy.typing import DTypeLike

from itvcore._core.rules import Method
from itvcore._inputs.arrays import INT64, Array, Shape, new_array, result_dtype, unwrap
from itvcore._inputs.scalars import Rng, as_seed, core_seed


@dataclasses.dataclass(slots=True)
class Query:
    method: Method
    out: Array
    """For a loss, the gradients."""
    values: Array | None = None
    directions: Array | None = None
    seed: int = 0


@dataclasses.dataclass(slots=True)
class Problem:
    answer: Callable[[Query, Array], None]
    scores: Array
    shape: Shape
    """The leading axes."""
    row_shape: Shape
    """Of a row's scores. An output has its first axis."""
    output_dtype: DTypeLike = INT64

    def log_prob_allowed(self) -> Any:
        out = new_array(self.shape, result_dtype(self.scores))
        self.answer(Query(Method.LOG_PROB_ALLOWED, out), self.scores)
        return unwrap(out)

    def outputs(self, method: Method, seed: int = 0) -> Array:
        out = new_array((*self.shape, self.row_shape[0]), self.output_dtype)
        self.answer(Query(method, out, None, None, seed), self.scores)
        return out

    def sample(self, rng: Rng) -> Array:
        return self.outputs(Method.SAMPLE, core_seed(as_seed(rng)))

    def per_score(
        self, method: Method, values: Array | None = None, directions: Array | None = None
    ) -> Array:
        out = new_array((*self.shape, math.prod(self.row_shape)), result_dtype(self.scores))
        rows = None if directions is None else directions.reshape(out.shape)
        self.answer(Query(method, out, values, rows), self.scores)
        return out.reshape(self.shape + self.row_shape)

    def loss_and_grad(self, loss: Method) -> tuple[Any, Array]:
        values = new_array(self.shape)
        grads = self.per_score(loss, values)
        return unwrap(values), grads
