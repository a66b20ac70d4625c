"""Many small linear models under cross-entropy, beside loops of scipy's L-BFGS and vmapped JAX."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import itvcore as itv
from itvcore._bench.case import Call, Case, Contender, close, ours_at_every_level

D = K = 10
# The peers stop once no slope exceeds this for each row. That leaves their weights further from
# the optimum than itvcore's.
TOLERANCE = 1e-8
MEMORY = 8


def problems(n_models: int, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Labels from linear teachers. The first models are the same for any number of them."""
    x = np.random.default_rng(0).standard_normal((n_models, n_rows, D))
    logits = 2 * x @ np.random.default_rng(1).standard_normal((n_models, D, K)) / np.sqrt(D)
    return x, (logits + np.random.default_rng(2).gumbel(size=logits.shape)).argmax(-1)


def ours(n_rows: int, n_models: int) -> Call:
    x, labels = problems(n_models, n_rows)
    return lambda: itv.fit_linear(x, labels, n_classes=K).weights


def with_scipy(n_rows: int, n_models: int) -> Call:
    from scipy.optimize import minimize

    def fit(x: np.ndarray, labels: np.ndarray) -> np.ndarray:
        # With the labels on the first axis, numpy's reductions run along whole rows of memory.
        rows = np.column_stack([x, np.ones(n_rows)])
        columns, observed = rows.T.copy(), (np.eye(K)[labels].T @ rows).ravel()

        def objective(w: np.ndarray) -> tuple[float, np.ndarray]:
            q = w.reshape(K, -1) @ columns
            top = q.max(0)
            q -= top
            total = np.exp(q, out=q).sum(0)
            q /= total
            value = (np.log(total) + top).sum() + w @ (w / 2 - observed)
            return value, (q @ rows).ravel() - observed + w

        options = {"gtol": TOLERANCE * n_rows, "ftol": 0, "maxcor": MEMORY}
        found = minimize(
            objective, np.zeros(observed.size), jac=True, method="L-BFGS-B", options=options
        )
        return found.x.reshape(K, -1).T[:D]

    x, labels = problems(n_models, n_rows)
    return lambda: np.array(list(map(fit, x, labels)))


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


def cases(quick: bool) -> Iterator[Case]:
    for n_rows, full in ((500, 512), (50, 2048)):
        n, few = (4, 2) if quick else (full, full // 8)
        peer: Callable[..., Contender] = partial(Contender, items=few)
        yield Case(
            f"fit_linear/{n_rows} rows",
            f"{n:,} linear models of {n_rows} rows, d = K = 10, under cross-entropy with l2 = 1.",
            [
                *ours_at_every_level(partial(ours, n_rows), n),
                peer(
                    "scipy L-BFGS",
                    partial(with_scipy, n_rows, few),
                    role="baseline",
                    needs=("scipy",),
                ),
                peer(
                    "JAX",
                    partial(with_jax, n_rows, few),
                    role="peer",
                    needs=("jax",),
                    compiles=True,
                ),
            ],
            items=n,
            unit="fit",
            agree=partial(close, atol=1e-4),
        )
