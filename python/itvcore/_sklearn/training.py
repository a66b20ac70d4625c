"""Minibatch training with Adam.

A line search can't be used: the gradients of `libra_damped` and `merit` are not those of
their values.
"""

import math
from typing import Any

import numpy as np

from itvcore._inputs.arrays import Array
from itvcore._inputs.scalars import as_count, as_flag, as_float
from itvcore._learn.losses import loss_and_grad
from itvcore._losses.parsing import as_partial_loss
from itvcore._output.progress import progress_bar
from itvcore._sklearn.network import Layer, Network, forward
from itvcore._sklearn.scaling import Scaling

_MIN_EPOCHS, _MIN_STEPS = 20, 1000
_MAX_WIDTH = 100_000


class _Adam:
    """Kingma and Ba's optimiser. The rate falls to zero, so that the batches' noise dies out."""

    _DECAYS, _EPSILON = (0.9, 0.999), 1e-8

    def __init__(self, parameters: Array, learning_rate: float, n_steps: int) -> None:
        self._parameters, self._learning_rate, self._n_steps = parameters, learning_rate, n_steps
        self._mean, self._mean_square = np.zeros_like(parameters), np.zeros_like(parameters)
        self._done = 0

    def step(self, gradient: Array) -> None:
        rate = self._learning_rate * (1 + math.cos(math.pi * self._done / self._n_steps)) / 2
        self._done += 1
        first, second = self._DECAYS
        self._mean += (1 - first) * (gradient - self._mean)
        self._mean_square += (1 - second) * (gradient**2 - self._mean_square)
        size = np.sqrt(self._mean_square / (1 - second**self._done)) + self._EPSILON
        self._parameters -= rate / (1 - first**self._done) * self._mean / size


class Training:
    """The checked settings of a fit, as `PartialLabelClassifier` describes them."""

    def __init__(self, model: Any) -> None:
        as_partial_loss(model.loss)
        widths, max_iter = model.hidden_layer_sizes, model.max_iter
        self.loss, self.progress = model.loss, model.progress
        self.hidden_layer_sizes = [
            as_count(width, "each of hidden_layer_sizes", 1, _MAX_WIDTH)
            for width in (widths if np.iterable(widths) else [widths])
        ]
        self.alpha = as_float(model.alpha, "alpha", 0, 1e12)
        self.learning_rate = as_float(model.learning_rate, "learning_rate", 1e-12, 1e3)
        self.max_iter = None if max_iter is None else as_count(max_iter, "max_iter", 1, 10**9)
        self.batch_size = as_count(model.batch_size, "batch_size", 1, 10**12)
        self.standardize = as_flag(model.standardize, "standardize")

    def run(
        self, X: Any, precision: Array, allowed: Array, rng: np.random.Generator
    ) -> tuple[list[Layer], list[float]]:
        """The trained layers, for X as it is given, and each epoch's mean loss."""
        network = Network([X.shape[1], *self.hidden_layer_sizes, allowed.shape[1]], rng)
        try:
            with np.errstate(over="raise", invalid="raise"):
                scaling = Scaling.of(X, self.standardize, precision)
                losses = self._minimise(network, X, scaling, allowed, rng)
        except FloatingPointError:
            raise ValueError("training overflowed: scale X down, or lower learning_rate") from None
        first, *others = network.layers
        return [scaling.absorb(*first), *others], losses

    def _minimise(
        self, network: Network, X: Any, scaling: Scaling, allowed: Array, rng: np.random.Generator
    ) -> list[float]:
        informative = np.flatnonzero(~allowed.all(axis=1))
        n_rows = len(informative)
        if not n_rows:
            return []
        n_batches = math.ceil(n_rows / self.batch_size)
        n_epochs = self.max_iter or max(_MIN_EPOCHS, math.ceil(_MIN_STEPS / n_batches))
        adam = _Adam(network.parameters, self.learning_rate, n_epochs * n_batches)
        losses: list[float] = []
        with progress_bar(self.progress, n_epochs, unit=" epochs") as report:
            while len(losses) < n_epochs:
                total = 0.0
                for rows in np.array_split(rng.permutation(informative), n_batches):
                    *inputs, scores = forward(network.layers, scaling.apply(X[rows]))
                    values, grads = loss_and_grad(scores, allowed[rows], loss=self.loss, out=scores)
                    adam.step(network.backward(inputs, grads / len(rows), self.alpha / n_rows))
                    total += float(values.sum())
                losses.append(total / n_rows)
                if report:
                    report(len(losses))
        return losses
