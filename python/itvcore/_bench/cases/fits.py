"""Fitting many small linear models."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import itvcore as itv
from itvcore._bench.case import Call, Case, Contender, close, ours_at_every_level

D = K = 10
# The number of models for each number of rows.
SIZES = {500: 512, 50: 2048}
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
        return np.asarray(found.x).reshape(K, -1).T[:D]

    x, labels = problems(n_models, n_rows)
    return lambda: np.array(list(map(fit, x, labels)))


def cases(quick: bool) -> Iterator[Case]:
    for n_rows, n_models in SIZES.items():
        yield case(n_rows, 8 if quick else n_models)


def case(n_rows: int, n_models: int) -> Case:
    few = n_models // 8
    scipy = partial(with_scipy, n_rows, few)
    return Case(
        f"fit_linear/{n_rows} rows",
        f"{n_models:,} linear models of {n_rows} rows: d = K = 10, cross-entropy, l2 = 1.",
        [
            *ours_at_every_level(partial(ours, n_rows), n_models),
            Contender("scipy L-BFGS", scipy, role="peer", needs=("scipy",), items=few),
        ],
        items=n_models,
        unit="fit",
        agree=partial(close, atol=1e-4),
    )
