"""Chain against enumeration, the reference, a peer and exact formulas."""

import itertools
import math

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import itvcore as itv
from itvcore import reference
from support.rules import chain_answers, tag_names

BIO = itv.Chain.from_tags(["O", "B", "I"], "BIO")


def random_chain(rng, n_tags):
    start, end = rng.random((2, n_tags)) < 0.7
    return itv.Chain(rng.random((n_tags, n_tags)) < 0.6, start=start, end=end)


def slow(chain):
    return reference.Chain(chain.transitions, start=chain.start, end=chain.end)


def enumerate_paths(chain, scores, allowed):
    """Every sequence in lexicographic order, whether the chain permits it, and its masked score."""
    n_positions, n_tags = scores.shape
    paths = np.array(list(itertools.product(range(n_tags), repeat=n_positions)))
    valid = chain.transitions[paths[:, :-1], paths[:, 1:]].all(axis=1)
    valid &= chain.start[paths[:, 0]] & chain.end[paths[:, -1]]
    totals = np.where(allowed, scores, -np.inf)[np.arange(n_positions), paths].sum(axis=1)
    return paths, valid, np.where(valid, totals, -np.inf)


@pytest.mark.parametrize("seed", range(12))
def test_every_method_agrees_with_enumeration(seed):
    rng = np.random.default_rng(seed)
    n_tags = 1 + seed % 4
    chain, shape = random_chain(rng, n_tags), (21, 5, n_tags)
    # Whole scores make ties, and sum exactly.
    scores = rng.integers(-2, 3, shape) * rng.choice([1.0, 7.0, 500.0], (21, 1, 1))
    scores[..., 1:][rng.random(shape)[..., 1:] < 0.05] = -np.inf
    allowed, lengths = rng.random(shape) < 0.9, rng.integers(1, 6, 21)
    found = chain_answers(chain, scores, allowed, lengths=lengths, infeasible="reject")
    for row, n in enumerate(lengths):
        paths, valid, totals = enumerate_paths(chain, scores[row, :n], allowed[row, :n])
        assert_array_equal(chain.check(paths), valid)
        log_prob, nll, best = -np.inf, 0, np.full(5, -1)
        marginals, grads = np.zeros((2, 5, n_tags))
        if totals.max() > -np.inf:
            log_prob = special.logsumexp(totals) - special.logsumexp(scores[row, :n], 1).sum()
            nll, best[:n] = -log_prob, paths[totals.argmax()]
            marginals[:n] = np.tensordot(special.softmax(totals), np.eye(n_tags)[paths], 1)
            grads[:n] = special.softmax(scores[row, :n], axis=1) - marginals[:n]
            assert totals[(paths == found.sample[row, :n]).all(axis=1)] > -np.inf
        assert_allclose([found.log_prob[row], found.nll[row]], [log_prob, nll], 1e-12, 1e-12)
        assert_allclose(found.marginals[row], marginals, rtol=1e-11, atol=1e-100)
        assert_allclose(found.nll_grads[row], grads, atol=1e-12)
        assert_array_equal(found.prediction[row], best)
        assert_array_equal(found.sample[row] == -1, best == -1)


@pytest.mark.parametrize("scale", [3, 1000])
@pytest.mark.parametrize("scheme", ["BIO", "BIOES", None])
def test_real_sizes_agree_with_the_reference(scheme, scale):
    rng = np.random.default_rng(0)
    tags = tag_names(18) if scheme == "BIO" else tag_names(9, "BIES")
    chain = itv.Chain.from_tags(tags, scheme) if scheme else random_chain(rng, 37)
    scores, lengths = rng.normal(0, scale, (9, 40, 37)), [40, 0, 1, 39, 7, 8, 9, 33, 20]
    allowed = rng.random(scores.shape) < 0.8
    found, expected = (
        chain_answers(each, scores, allowed, lengths=lengths) for each in (chain, slow(chain))
    )
    for name in ("log_prob", "marginals", "prediction", "nll", "nll_grads"):
        assert_allclose(getattr(found, name), getattr(expected, name), rtol=1e-11, atol=1e-10)
    assert chain.check([found.sample, expected.sample], lengths=lengths).all()


def test_a_peer_agrees():
    torch, torchcrf = pytest.importorskip("torch"), pytest.importorskip("torchcrf")
    chain, rng = itv.Chain.from_tags(tag_names(4, "BIES"), "BIOES"), np.random.default_rng(0)
    crf = torchcrf.CRF(17, batch_first=True).double()
    crf.transitions.data, crf.start_transitions.data, crf.end_transitions.data = (
        torch.from_numpy(np.where(flags, 0, -1e9))
        for flags in (chain.transitions, chain.start, chain.end)
    )
    scores, lengths = rng.normal(0, 3, (12, 30, 17)), rng.integers(1, 31, 12)
    present = torch.from_numpy(np.arange(30) < lengths[:, None])
    logits = torch.tensor(scores, requires_grad=True)
    log_q = logits.log_softmax(-1)
    found = chain_answers(chain, scores, lengths=lengths)
    assert crf.decode(log_q, present) == [row[row >= 0].tolist() for row in found.prediction]
    # The peer gives ln q(y) - ln P for a valid y, here O throughout.
    outside = torch.zeros((12, 30), dtype=torch.long)
    nll = crf(log_q, outside, present, reduction="none") - (log_q[..., 0] * present).sum(-1)
    nll.sum().backward()
    assert_allclose(found.nll, nll.detach(), rtol=1e-11)
    assert_allclose(found.nll_grads, logits.grad, atol=1e-11)


@pytest.mark.parametrize("offset", [0, -1000])
def test_samples_have_the_exact_distribution(offset):
    scores = np.random.default_rng(0).standard_normal((4, 3))
    scores[0, :2] += offset
    paths, _, totals = enumerate_paths(BIO, scores, True)
    drawn = BIO.sample(np.broadcast_to(scores, (20_000, 4, 3)), rng=0)
    counts = np.bincount(drawn @ 3 ** np.arange(4)[::-1], minlength=len(paths))
    valid = totals > -np.inf
    assert stats.chisquare(counts[valid], 20_000 * special.softmax(totals[valid])).pvalue > 1e-3


def test_a_long_sequence_follows_fibonacci():
    """Of 3ⁿ sequences, F(2n + 1) are valid."""
    n, phi = 100_000, (1 + math.sqrt(5)) / 2
    scores = np.random.default_rng(0).choice([-1000.0, 1000.0], (n, 1)) + np.zeros(3)
    found = chain_answers(BIO, scores)
    expected = (2 * n + 1) * math.log(phi) - math.log(5) / 2 - n * math.log(3)
    assert found.log_prob == pytest.approx(expected, rel=1e-13)
    middle = np.array([1 / phi, 1, 1 / phi]) / math.sqrt(5)
    assert_allclose(found.marginals[50:-50], np.broadcast_to(middle, (n - 100, 3)), rtol=1e-13)
    assert_allclose(np.bincount(found.sample) / n, middle, atol=0.01)
    assert BIO.check(found.sample)
    assert not found.prediction.any()


@pytest.mark.parametrize(("scale", "n_pieces"), [(3, 200), (1000, 1000)])
def test_a_long_sequence_is_its_independent_pieces(scale, n_pieces):
    """After a position that must be O, a sequence starts afresh."""
    chain = itv.Chain.from_tags(tag_names(2), "BIO")
    pieces = np.random.default_rng(0).normal(0, scale, (n_pieces, 100, 5))
    allowed = np.ones_like(pieces, dtype=bool)
    allowed[:, -1, 1:] = False
    apart = chain_answers(chain, pieces, allowed)
    whole = chain_answers(chain, pieces.reshape(-1, 5), allowed.reshape(-1, 5))
    assert whole.log_prob == pytest.approx(math.fsum(apart.log_prob), rel=1e-13)
    assert_array_equal(whole.prediction, apart.prediction.ravel())
    assert_allclose(whole.marginals, apart.marginals.reshape(-1, 5), atol=1e-13)
    assert_allclose(whole.nll_grads, apart.nll_grads.reshape(-1, 5), atol=1e-13)
    assert chain.check(whole.sample)


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("margin", [5, 12, 40, 300])
def test_a_nearly_certain_sequence_keeps_its_digits(margin, masked):
    scores = margin * np.eye(3)[[0, 1, 2, 0]] + np.random.default_rng(0).standard_normal((4, 3))
    allowed = np.ones((4, 3), dtype=bool)
    allowed[3, 1] = not masked
    paths, _, totals = enumerate_paths(BIO, scores, allowed)
    with mpmath.workdps(200):
        q = np.vectorize(mpmath.exp)(scores)
        q /= q.sum(axis=1, keepdims=True)
        paths = paths[totals > -np.inf]
        weights = q[np.arange(4), paths].prod(axis=1)
        marginals = np.tensordot(weights, np.eye(3, dtype=int)[paths], 1) / weights.sum()
        nll, grads = float(-mpmath.log(weights.sum())), (q - marginals).astype(float)
    found = chain_answers(BIO, scores, allowed)
    assert_allclose([found.nll, -found.log_prob], nll, rtol=1e-12)
    assert_allclose(found.nll_grads, grads, rtol=0, atol=1e-12 * nll)


def test_a_chain_that_forbids_nothing_costs_nothing():
    scores = np.random.default_rng(0).normal(0, 3, (9, 50, 4))
    found = chain_answers(itv.Chain(np.ones((4, 4))), scores)
    assert not any(part.any() for part in (found.log_prob, found.nll, found.nll_grads))
    assert_array_equal(found.prediction, scores.argmax(axis=-1))


@pytest.mark.parametrize("constant", [-1e300, np.finfo(float).max])
def test_a_constant_at_one_position_changes_nothing(constant):
    scores = np.random.default_rng(0).standard_normal((9, 6, 3))
    scores[:, 3] = 0
    shifted = scores.copy()
    shifted[:, 3] = constant
    np.testing.assert_equal(chain_answers(BIO, shifted), chain_answers(BIO, scores))
