"""Logical rules.

ROAD-R's 243 rules over 41 labels are read from the folder that ITVCORE_ROAD_R names.
"""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import itvcore as itv
from benches.memory import Size, extra_memory
from itvcore._bench.case import NUMPY, THREADS, Case, Contender, Skip, close, ours_at_every_level
from itvcore._bench.cases import data

PYSDD = "PySDD, row by row"
LOG_NUMPY = "numpy, in log space"
CHUNK_ROWS = 4096
KLAY = "klay", "pysdd"
KLAY_ROWS = 500


def cases(quick: bool) -> Iterator[Case | Size]:
    n_rows = 512 if quick else 200_000
    yield _log_prob_allowed(n_rows)
    yield _methods(n_rows)
    yield _compilation()
    many = 10 * n_rows
    work = f"log_prob_allowed on {many:,} rows of ROAD-R, beyond its input and its result"
    yield Size("memory/rules", work, partial(_working_memory, many), bound=5)


def _road_r_path() -> Path:
    folder = os.environ.get("ITVCORE_ROAD_R")
    if not folder or not (path := Path(folder, "requirements_dimacs.txt")).is_file():
        raise Skip("ITVCORE_ROAD_R names no folder with ROAD-R's requirements_dimacs.txt")
    return path


def _road_r(n_rows: int) -> tuple[itv.Rules, np.ndarray]:
    rules = itv.Rules.from_dimacs(_road_r_path())
    return rules, data.scores(n_rows, rules.n_labels).astype(np.float64)


def _ours(n_rows: int, method: str = "log_prob_allowed", scale: float = 1, **options):
    rules, scores = _road_r(n_rows)
    return partial(getattr(rules, method), scale * scores, **options)


def _log_prob_allowed(n_rows: int) -> Case:
    few = n_rows // 50
    klay = partial(Contender, role="peer", compiles=True)

    def in_numpy(evaluate, n_rows):
        rules, scores = _road_r(n_rows)
        return partial(evaluate, *_steps(rules), scores)

    return Case(
        "rules/log_prob_allowed",
        f"log_prob_allowed on {n_rows:,} rows of ROAD-R in float64. Both numpy versions run "
        "itvcore's own diagram. The tuned one checks nothing, and overflows at large logits. "
        "KLay runs PySDD's minimised diagram on probabilities, in chunks.",
        [
            *ours_at_every_level(_ours, n_rows),
            Contender(NUMPY, partial(in_numpy, _in_odds, n_rows), role="baseline"),
            Contender(LOG_NUMPY, partial(in_numpy, _in_logs, few), role="baseline", items=few),
            Contender(PYSDD, partial(_pysdd, few), role="peer", needs=("pysdd",), items=few),
            klay("KLay on torch", partial(_klay_on_torch, n_rows), needs=(*KLAY, "torch")),
            klay("KLay on JAX", partial(_klay_on_jax, n_rows), needs=(*KLAY, "jax")),
        ],
        items=n_rows,
        unit="row",
        agree=partial(close, rtol=1e-10, atol=1e-10),
    )


def _steps(rules: itv.Rules) -> tuple[list[tuple[int, int, int]], int]:
    """The diagram as (label, off slot, on slot), bottom up, and the root's slot.

    Slots 0 and 1 are the terminals. As in itvcore, a node whose label must be off is its child.
    """
    state = rules.__getstate__()
    steps, slots = [], [0, 1]
    for label, layer in zip(state["order"][::-1], state["layers"][::-1], strict=True):
        children, slots = np.take(slots, layer).reshape(-1, 2).tolist(), []
        for off, on in children:
            if on:
                steps.append((label, off, on))
            slots.append(len(steps) + 1 if on else off)
    return steps, slots[1]


def _in_odds(steps, root: int, scores: np.ndarray) -> np.ndarray:
    result = np.empty(len(scores))
    all_odds = np.empty((scores.shape[1], CHUNK_ROWS))
    all_slots = np.ones((len(steps) + 2, CHUNK_ROWS))
    for start in range(0, len(scores), CHUNK_ROWS):
        chunk = scores[start : start + CHUNK_ROWS]
        odds, slots = all_odds[:, : len(chunk)], list(all_slots[:, : len(chunk)])
        odds[...] = chunk.T
        np.exp(odds, out=odds)
        for slot, (label, off, on) in zip(slots[2:], steps, strict=True):
            np.multiply(odds[label], slots[on], out=slot)
            if off:
                slot += slots[off]
        odds += 1
        np.log(slots[root] / odds.prod(axis=0), out=result[start : start + CHUNK_ROWS])
    return result


def _in_logs(steps, root: int, scores: np.ndarray) -> np.ndarray:
    logits = scores.T.copy()
    slots = [-np.inf, 0.0]
    for label, off, on in steps:
        through_on = logits[label] + slots[on]
        slots.append(np.logaddexp(slots[off], through_on) if off else through_on)
    return slots[root] - np.logaddexp(0, logits).sum(axis=0)


def _sdd(n_labels: int):
    """The manager, which must outlive the formula, and the formula."""
    from pysdd.sdd import SddManager

    manager = SddManager(var_count=n_labels, auto_gc_and_minimize=True)
    formula = manager.true()
    for line in _road_r_path().read_text().splitlines()[1:]:
        clause = manager.false()
        for literal in line.split()[:-1]:
            clause |= manager.literal(int(literal))
        formula &= clause
    formula.ref()
    manager.minimize()
    return manager, formula


def _pysdd(n_rows: int):
    rules, scores = _road_r(n_rows)
    manager, formula = _sdd(rules.n_labels)
    counter = formula.wmc(log_mode=False)

    def call(keep_alive=manager):
        on = 1 / (1 + np.exp(-scores))
        counts = []
        # The weights run from literal -n to literal n.
        for weights in np.hstack([(on * np.exp(-scores))[:, ::-1], on]):
            counter.set_literal_weights_from_array(weights)
            counts.append(counter.propagate())
        return np.log(counts)

    return call


def _klay_circuit(n_labels: int):
    import klay

    circuit, (_manager, formula) = klay.Circuit(), _sdd(n_labels)
    circuit.add_sdd(formula)
    return circuit


def _klay_on_torch(n_rows: int):
    import torch

    torch.set_num_threads(THREADS)
    rules, scores = _road_r(n_rows)
    # Its compiled form is for GPUs.
    module = _klay_circuit(rules.n_labels).to_torch_module("real", compile=False)
    chunks = torch.from_numpy(scores).split(KLAY_ROWS)
    return lambda: torch.cat([module(z.sigmoid(), (-z).sigmoid()) for z in chunks]).log()[:, 0]


def _klay_on_jax(n_rows: int):
    import jax

    jax.config.update("jax_enable_x64", True)
    rules, scores = _road_r(n_rows)
    count = _klay_circuit(rules.n_labels).to_jax_function("real")

    def row(z):
        return jax.numpy.log(count(jax.nn.sigmoid(z), jax.nn.sigmoid(-z))[0])

    every_row = jax.jit(partial(jax.lax.map, row, batch_size=KLAY_ROWS))
    scores = jax.numpy.asarray(scores)
    return lambda: np.asarray(every_row(scores))


def _methods(n_rows: int) -> Case:
    variants = {
        "marginals": {"method": "marginals"},
        "predict": {"method": "predict"},
        "sample": {"method": "sample", "rng": 0},
        "loss_and_grad, nll": {"method": "loss_and_grad"},
        "loss_and_grad, libra": {"method": "loss_and_grad", "loss": "libra"},
        "log_prob_allowed, logits of ±1,000": {"scale": 300},
    }
    return Case(
        "rules/methods",
        f"The other methods on {n_rows:,} rows of ROAD-R in float64.",
        [Contender(name, partial(_ours, n_rows, **options)) for name, options in variants.items()],
        items=n_rows,
        unit="row",
        agree=None,
    )


def _compilation() -> Case:
    def tree():
        rng = np.random.default_rng(0)
        labels, parents = rng.permutation(500), np.full(500, -1)
        parents[labels[1:]] = labels[rng.integers(np.arange(1, 500))]
        return partial(itv.Rules.from_hierarchy, parents)

    def tree_and_count():
        compile_tree = tree()
        return lambda: compile_tree() & itv.Rules.from_count(500, at_most=10)

    return Case(
        "rules/compile",
        "Compiling rules.",
        [
            Contender("a tree of 500 shuffled labels", tree),
            Contender("that tree, and at most 10 labels", tree_and_count),
            Contender("ROAD-R", lambda: partial(itv.Rules.from_dimacs, _road_r_path())),
        ],
        agree=None,
    )


def _working_memory(n_rows: int) -> float:
    rules = itv.Rules.from_dimacs(_road_r_path())
    scores = data.scores(n_rows, rules.n_labels)
    return extra_memory(lambda: rules.log_prob_allowed(scores)) - n_rows * scores.itemsize / 1e6
