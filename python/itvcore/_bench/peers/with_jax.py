"""JAX: one jitted function a call or a chunk, with donated outputs."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from numpy import ndarray

from itvcore._bench.case import Call
from itvcore._bench.peers import formulas
from itvcore._bench.totals import N_BINS, Totals

jax.config.update("jax_enable_x64", True)

# Both larger chunks and the "rbg" generator are slower.
VALUES_PER_CHUNK = 30_000


def estimate(loss: str, n_classes: int, n_samples: int) -> Call:
    n = formulas.chunk_size(n_classes, n_samples, VALUES_PER_CHUNK)
    errors, shape = formulas.LOSSES[loss], (n_classes, n)
    if loss == "pairwise:sigmoid" and n_classes > formulas.MOST_UNROLLED:
        errors = _pairwise_sigmoid
    root = jax.random.key(0)

    @jax.jit
    def chunk(number: int) -> tuple[Any, ...]:
        keys = jax.random.split(jax.random.fold_in(root, number), 4)
        drawn = formulas.instances(
            jnp,
            jax.random.exponential(keys[0], shape),
            jax.random.normal(keys[1], shape),
            jax.random.bits(keys[2], shape, jnp.uint8) & 1,
            jax.random.uniform(keys[3], (n,)),
        )
        gap, *sums = formulas.totals(jnp, *errors(jnp, *drawn))
        bins = (gap.view(jnp.uint64) >> 52).astype(jnp.int32)
        return *sums, jnp.bincount(bins, length=N_BINS), gap.max(), gap.argmax()

    def run() -> Totals:
        totals = Totals()
        for result in [chunk(number) for number in range(n_samples // n)]:
            totals.add(n, *result)
        return totals

    return run


def _pairwise_sigmoid(xp: Any, h: Any, p: Any, log_p: Any, allowed: Any) -> tuple[Any, Any]:
    """A scan over the labels, as XLA would store all K × K terms at once."""
    e = xp.exp(h - h.max(0))

    def step(sums: tuple[Any, Any], label: tuple[Any, ...]) -> tuple[Any, None]:
        p_y, e_y, allowed_y = label
        terms = xp.clip(p_y - p, min=0) * e / (e_y + e)
        return (sums[0] + terms, sums[1] + terms * allowed_y), None

    (u, c), _ = jax.lax.scan(step, (xp.zeros_like(p),) * 2, (p, e, allowed), unroll=10)
    return u.sum(0), (c * allowed).sum(0)


def log_softmax(scores: ndarray, allowed: ndarray) -> Call:
    return _reusing_output(
        lambda z, a: jax.nn.log_softmax(jnp.where(a, z, -jnp.inf)), scores, allowed
    )


def predict(scores: ndarray, allowed: ndarray) -> Call:
    return _reusing_output(lambda z, a: jnp.where(a, z, -jnp.inf).argmax(1), scores, allowed)


def loss_values(scores: ndarray, labels: ndarray, allowed: ndarray) -> Call:
    def evaluate(z: Any, y: Any, a: Any) -> Any:
        own = jnp.take_along_axis(z, y[:, None], 1)[:, 0]
        return jax.nn.logsumexp(jnp.where(a, z, -jnp.inf), 1) - own

    return _reusing_output(evaluate, scores, labels, allowed)


def libra(scores: ndarray, allowed: ndarray) -> Call:
    return _reusing_output(lambda z, a: formulas.libra(jnp, z, a.astype(z.dtype)), scores, allowed)


def mask_in_place(scores: ndarray, words: ndarray) -> Call:
    def masked(z: Any, w: Any) -> Any:
        bits = (w[:, :, None] >> jnp.arange(32, dtype=w.dtype)) & 1
        return jnp.where(bits.reshape(z.shape) != 0, z, -jnp.inf)

    step, w = jax.jit(masked, donate_argnums=0), jnp.array(words)
    return _feeding_back(lambda z: step(z, w), jnp.array(scores))


def _reusing_output(function: Callable[..., Any], *arrays: ndarray) -> Call:
    """JAX's `out=`: a donated buffer spares the page faults of a fresh one."""
    inputs = [jnp.array(array) for array in arrays]
    step = jax.jit(lambda _, *xs: function(*xs), donate_argnums=0, keep_unused=True)
    shapes = jax.eval_shape(function, *inputs)
    return _feeding_back(lambda out: step(out, *inputs), jax.tree.map(jnp.zeros_like, shapes))


def _feeding_back(step: Callable[[Any], Any], state: Any) -> Call:
    def call() -> Any:
        nonlocal state
        state = jax.block_until_ready(step(state))
        return state

    return call
