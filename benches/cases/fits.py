"""Fitting many small linear models."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from benches.cases._peers import with_peers
from itvcore._bench.case import Call, Case, Contender
from itvcore._bench.cases import fits
from itvcore._bench.cases.fits import MEMORY, TOLERANCE, D, K, problems


def cases(quick: bool) -> Iterator[Case]:
    for n_rows, case in zip(fits.SIZES, fits.cases(quick), strict=True):
        few = case.contenders[-1].items  # As many as scipy fits.
        setup = partial(with_jax, n_rows, few)
        jax = Contender("JAX", setup, role="peer", needs=("jax",), compiles=True, items=few)
        yield with_peers(case, jax)


def with_jax(n_rows: int, n_models: int) -> Call:
    """L-BFGS that halves a step until it descends, with one evaluation in each turn."""
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)

    def fit(x: Any, labels: Any) -> Any:
        rows = jnp.column_stack([x, jnp.ones(n_rows)])
        observed = (jax.nn.one_hot(labels, K).T @ rows).ravel()

        @jax.value_and_grad
        def objective(w: Any) -> Any:
            return jax.nn.logsumexp(w.reshape(K, -1) @ rows.T, 0).sum() + w @ (w / 2 - observed)

        def direction(grad: Any, moves: Any, turns: Any) -> Any:
            curvatures = (moves * turns).sum(1)
            inverses, shares = jnp.where(curvatures > 0, 1 / curvatures, 0), []
            for i in range(MEMORY):
                shares.append(inverses[i] * (moves[i] @ grad))
                grad -= shares[i] * turns[i]
            grad *= curvatures[0] / (turns[0] @ turns[0])
            for i in reversed(range(MEMORY)):
                grad += (shares[i] - inverses[i] * (turns[i] @ grad)) * moves[i]
            return -grad

        def advance(state: Any) -> Any:
            count, w, value, grad, step, moves, turns = state
            new_value, new_grad = objective(w + step)
            memory = (
                jnp.vstack([step, moves[:-1]]),
                jnp.vstack([new_grad - grad, turns[:-1]]),
            )
            moved = (w + step, new_value, new_grad, direction(new_grad, *memory), *memory)
            halved = (w, value, grad, step / 2, moves, turns)
            falls = new_value <= value * (1 + 1e-14) + 1e-4 * (step @ grad)
            return count + 1, *map(partial(jnp.where, falls), moved, halved)

        def goes_on(state: Any) -> Any:
            return (state[0] < 500) & (abs(state[3]).max() > TOLERANCE * n_rows)

        w, empty = jnp.zeros(observed.size), jnp.zeros((MEMORY, observed.size))
        value, grad = objective(w)
        start = (0, w, value, grad, -grad / (1 + n_rows / K), empty, empty)
        return jax.lax.while_loop(goes_on, advance, start)[1].reshape(K, -1).T[:D]

    fit_all = jax.jit(jax.vmap(fit))
    x, labels = map(jnp.asarray, problems(n_models, n_rows))
    return lambda: np.asarray(fit_all(x, labels))
