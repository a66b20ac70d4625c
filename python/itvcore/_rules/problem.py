"""A call's checked scores, and the arrays into which the core writes its answers."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from itvcore._core.rules import Method
from itvcore._inputs.arrays import INT64, Array, Shape, new_array, result_dtype, unwrap
from itvcore._inputs.scalars import Rng, as_seed, core_seed


class Query(NamedTuple):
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
    output_dtype: np.dtype[Any] = INT64

    def log_prob_allowed(self) -> Any:
        return unwrap(self._ask(Method.LOG_PROB_ALLOWED, (), result_dtype(self.scores)))

    def marginals(self) -> Array:
        return self._per_score(Method.MARGINALS)

    def predict(self) -> Array:
        return self._ask(Method.PREDICT, self.row_shape[:1], self.output_dtype)

    def sample(self, rng: Rng) -> Array:
        seed = core_seed(as_seed(rng))
        return self._ask(Method.SAMPLE, self.row_shape[:1], self.output_dtype, seed=seed)

    def loss_and_grad(self, loss: Method) -> tuple[Any, Array]:
        values = new_array(self.shape)
        grads = self._per_score(loss, values=values)
        return unwrap(values), grads

    def covariance(self, directions: Array) -> Array:
        """The marginals' derivative along directions of their own shape."""
        rows = directions.reshape(*self.shape, math.prod(self.row_shape))
        return self._per_score(Method.COVARIANCE, directions=rows)

    def _per_score(self, method: Method, **fields: Any) -> Array:
        out = self._ask(method, (math.prod(self.row_shape),), result_dtype(self.scores), **fields)
        return out.reshape(self.shape + self.row_shape)

    def _ask(self, method: Method, axes: Shape, dtype: np.dtype[Any], **fields: Any) -> Array:
        out = new_array(self.shape + axes, dtype)
        self.answer(Query(method, out, **fields), self.scores)
        return out
