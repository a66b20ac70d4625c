"""Sequences of tags under BIO, at the sizes of CoNLL-2003 and of OntoNotes."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import itvcore as itv
from benches.memory import Size, extra_memory
from itvcore._bench.case import NUMPY, Case, Contender, ours_at_every_level

PEER = "pytorch-crf"
N_POSITIONS = 128


def cases(quick: bool) -> Iterator[Case | Size]:
    n_rows = 16 if quick else 256
    for n_tags in (9, 37):
        yield _case("predict", n_rows, n_tags)
        yield _case("marginals", n_rows, n_tags)
    many = 40 * n_rows
    work = f"Chain.marginals on {many:,} sequences of 37 tags, beyond its input and its result"
    yield Size("memory/chain", work, partial(_working_memory, many), bound=10)


def _case(method: str, n_rows: int, n_tags: int) -> Case:
    def ours(n_rows: int):
        chain, scores = _problem(n_rows, n_tags)
        return partial(getattr(chain, method), scores)

    def in_numpy():
        return partial(_viterbi if method == "predict" else _marginals, *_problem(n_rows, n_tags))

    peer = partial(_peer, method, n_rows, n_tags)
    return Case(
        f"chain/{method}/K={n_tags}",
        f"Chain.{method} on {n_rows} sequences of {N_POSITIONS} positions, from float32 scores. "
        "numpy and the peer compute in float32 on the dense transitions, and check nothing.",
        [
            *ours_at_every_level(ours, n_rows, per_row=N_POSITIONS),
            Contender(NUMPY, in_numpy, role="baseline"),
            Contender(PEER, peer, role="peer", needs=("torch", "torchcrf"), answer=np.asarray),
        ],
        items=n_rows * N_POSITIONS,
        unit="position",
        agree=_agree,
    )


def _agree(expected: np.ndarray, got: np.ndarray) -> None:
    """The peer's sums of 128 logarithms in float32 keep about four decimals."""
    np.testing.assert_allclose(got, expected[: len(got)], rtol=0, atol=1e-3)


def _problem(n_rows: int, n_tags: int) -> tuple[itv.Chain, np.ndarray]:
    """Scores are multiples of 2⁻¹², so that float32 sums them exactly and finds the same path."""
    types = range(n_tags // 2)
    chain = itv.Chain.from_tags(
        ["O", *(f"{prefix}-{kind}" for kind in types for prefix in "BI")], "BIO"
    )
    scores = 2 * np.random.default_rng(0).standard_normal((n_rows, N_POSITIONS, n_tags), np.float32)
    return chain, np.round(4096 * scores) / 4096


def _logs(flags: np.ndarray, forbidden: float = -np.inf) -> np.ndarray:
    return np.where(flags, 0, forbidden).astype(np.float32)


def _viterbi(chain: itv.Chain, scores: np.ndarray) -> np.ndarray:
    """With the batch innermost, and no argmax until the way back."""
    transitions, best = _logs(chain.transitions), scores.transpose(1, 2, 0).copy()
    n_positions, n_tags, n_rows = best.shape
    pairs, top = np.empty((n_tags, n_tags, n_rows), np.float32), np.empty_like(best[0])
    by_next = np.repeat(transitions.T[..., None], n_rows, axis=-1)
    best[-1] += _logs(chain.end)[:, None]
    for t in range(n_positions - 1, 0, -1):
        np.add(best[t][:, None], by_next, out=pairs)
        best[t - 1] += pairs.max(axis=0, out=top)
    tags, permitted = np.empty((n_positions, n_rows), np.int64), _logs(chain.start)
    for t in range(n_positions):
        (best[t].T + permitted).argmax(axis=1, out=tags[t])
        permitted = transitions.take(tags[t], axis=0)
    return tags.T


def _marginals(chain: itv.Chain, scores: np.ndarray) -> np.ndarray:
    """In probabilities, rescaled at each position, with a matrix product for each step."""
    transitions, weights = chain.transitions.astype(np.float32), scores.transpose(1, 2, 0).copy()
    weights -= weights.max(axis=1, keepdims=True)
    np.exp(weights, out=weights)
    alpha, scales = np.empty_like(weights), np.empty_like(weights[:, 0])
    alpha[0] = chain.start[:, None]
    for t, now in enumerate(alpha):
        if t:
            np.matmul(transitions.T, alpha[t - 1], out=now)
        now *= weights[t]
        now /= now.sum(axis=0, out=scales[t])
    beta = chain.end[:, None] / alpha[-1, chain.end].sum(axis=0)
    for t in reversed(range(len(alpha))):
        alpha[t] *= beta
        beta *= weights[t]
        beta /= scales[t]
        beta = transitions @ beta
    return alpha.transpose(2, 0, 1)


def _peer(method: str, n_rows: int, n_tags: int):
    import torch
    from torchcrf import CRF

    torch.set_num_threads(2)
    chain, scores = _problem(n_rows, n_tags)
    crf = CRF(n_tags, batch_first=True).requires_grad_(False)
    crf.transitions.data, crf.start_transitions.data, crf.end_transitions.data = (
        torch.from_numpy(_logs(flags, -1e4))
        for flags in (chain.transitions, chain.start, chain.end)
    )
    logits = torch.from_numpy(scores)
    if method == "predict":
        return partial(crf.decode, logits)
    outside = torch.zeros(logits.shape[:2], dtype=torch.long)

    def marginals():
        # The gradient of a sequence's log-likelihood is its one-hot tags less the marginals.
        (grads,) = torch.autograd.grad(-crf(logits.requires_grad_(), outside), logits)
        grads[..., 0] += 1
        return grads

    return marginals


def _working_memory(n_rows: int) -> float:
    chain, scores = _problem(n_rows, 37)
    return extra_memory(lambda: chain.marginals(scores)) - scores.nbytes / 1e6
