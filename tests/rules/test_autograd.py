"""Rules and sums in PyTorch, against autograd of a sum over every output."""

import itertools

import pytest
import torch

import itvcore as itv
from itvcore.torch import partial_label_loss

# The fourth label is free.
RULES = itv.Rules.from_clauses([[-1, 2], [-2, -3]], n_labels=4)
CONSTRAINTS = {"rules": (RULES, (2, 5, 4)), "sum": (itv.SumRule([0, 2, 3, 5, 6]), (2, 5, 3, 3))}
REDUCTIONS = {"mean": torch.mean, "sum": torch.sum, "none": torch.clone}


def randn(*shape, dtype=torch.float64):
    generator = torch.Generator().manual_seed(0)
    return (2 * torch.randn(shape, generator=generator)).to(dtype).requires_grad_()


def enumerated_loss(log_probs, is_allowed, loss):
    """From the log-probabilities of each variable's values, and a test of the outputs."""
    n_variables, n_values = log_probs.shape[-2:]
    outputs = torch.tensor(list(itertools.product(range(n_values), repeat=n_variables)))
    allowed = is_allowed(outputs)
    log_q = log_probs[..., torch.arange(n_variables), outputs].sum(-1)
    if loss == "libra":
        mean = (log_q * allowed).sum(-1) / allowed.sum(-1)
        return torch.where(allowed, -torch.inf, log_q).logsumexp(-1) - mean
    return -torch.where(allowed, log_q, -torch.inf).logsumexp(-1)


def rules_loss(scores, loss):
    log_probs = torch.stack([0 * scores, scores], -1).log_softmax(-1)
    return enumerated_loss(
        log_probs, lambda y: (y[:, 0] <= y[:, 1]) & (y[:, 1] * y[:, 2] == 0), loss
    )


def sum_loss(scores, loss, totals=(0, 2, 3, 5, 6)):
    totals = torch.as_tensor(totals)[..., None]
    return enumerated_loss(scores.log_softmax(-1), lambda y: y.sum(-1) == totals, loss)


DEFINITIONS = {"rules": rules_loss, "sum": sum_loss}


def assert_same_with_gradients(values, expected, scores):
    """Each row has its own weight, so that gradients can't be swapped between rows."""
    torch.testing.assert_close(values, expected, rtol=1e-11, atol=1e-11)
    weights = randn(*values.shape).detach()
    grads = [torch.autograd.grad(x, scores, weights) for x in (values, expected)]
    torch.testing.assert_close(*grads, rtol=1e-11, atol=1e-11)


@pytest.mark.parametrize("reduction", REDUCTIONS)
@pytest.mark.parametrize("loss", [None, "nll", "libra"])
@pytest.mark.parametrize("kind", CONSTRAINTS)
def test_values_and_gradients(kind, loss, reduction):
    constraint, shape = CONSTRAINTS[kind]
    scores = randn(*shape)
    values = partial_label_loss(scores, constraint, loss=loss, reduction=reduction)
    expected = REDUCTIONS[reduction](DEFINITIONS[kind](scores, loss))
    assert_same_with_gradients(values, expected, scores)


@pytest.mark.parametrize("loss", ["nll", "libra"])
@pytest.mark.parametrize(
    ("leading", "totals"), [((), 4), ((), [1, 4]), ((3,), 2), ((3, 1), [1, 4]), ((3,), [[1], [4]])]
)
def test_totals_broadcast_with_the_scores(leading, totals, loss):
    scores = randn(*leading, 3, 3)
    rule = itv.SumRule(torch.tensor(totals))
    values = partial_label_loss(scores, rule, loss=loss, reduction="none")
    assert_same_with_gradients(values, sum_loss(scores, loss, totals), scores)


@pytest.mark.parametrize("kind", CONSTRAINTS)
def test_transposed_scores(kind):
    constraint, shape = CONSTRAINTS[kind]
    scores = randn(*shape[:-2], shape[-1], shape[-2]).mT
    values = partial_label_loss(scores, constraint, reduction="none")
    assert_same_with_gradients(values, DEFINITIONS[kind](scores, "nll"), scores)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
@pytest.mark.parametrize("loss", ["nll", "libra"])
@pytest.mark.parametrize("kind", CONSTRAINTS)
def test_narrow_floats_are_rounded_only_at_the_end(kind, loss, dtype):
    constraint, shape = CONSTRAINTS[kind]
    scores = randn(*shape, dtype=dtype)
    value = partial_label_loss(scores, constraint, loss=loss, reduction="sum")
    expected = DEFINITIONS[kind](scores.double(), loss).sum()
    torch.testing.assert_close(value, expected.float())
    torch.testing.assert_close(*(torch.autograd.grad(x, scores) for x in (value, expected)))


@pytest.mark.parametrize(("constraint", "shape"), [(RULES, (0, 4)), (itv.SumRule([]), (0, 2, 3))])
def test_no_rows_have_the_loss_zero(constraint, shape):
    scores = randn(*shape)
    value = partial_label_loss(scores, constraint)
    value.backward()
    assert (value.item(), scores.grad.shape) == (0, shape)


def test_an_impossible_total_is_named():
    with pytest.raises(itv.InfeasibleError, match="total 5 of row 1 is impossible"):
        partial_label_loss(randn(2, 2, 3), itv.SumRule([4, 5]))
