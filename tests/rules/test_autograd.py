"""Rules, sums and chains in PyTorch, against autograd of a sum over every output."""

import itertools
import math

import pytest
import torch

import itvcore as itv
from itvcore.torch import marginals, mask_, partial_label_loss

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


TRANSITIONS = torch.tensor([[1, 1, 0], [1, 0, 1], [0, 1, 1]]).bool()
CHAIN = itv.Chain(TRANSITIONS, start=[1, 1, 0], end=[1, 0, 1])


def in_chain(y):
    return TRANSITIONS[y[:, :-1], y[:, 1:]].all(-1) & (y[:, 0] != 2) & (y[:, -1] != 1)


def enumerated_marginals(scores, kind):
    if kind == "rules":
        scores = torch.stack([torch.zeros_like(scores), scores], -1)
    n_variables, n_values = scores.shape[-2:]
    y = torch.tensor(list(itertools.product(range(n_values), repeat=n_variables)))
    if kind == "rules":
        allowed = (y[:, 0] <= y[:, 1]) & (y[:, 1] * y[:, 2] == 0)
    else:
        allowed = (
            y.sum(-1) == torch.tensor([[0], [2], [3], [5], [6]]) if kind == "sum" else in_chain(y)
        )
    probs = scores[..., torch.arange(n_variables), y].sum(-1).where(allowed, -math.inf).softmax(-1)
    result = torch.einsum("...o,ovk->...vk", probs, torch.eye(n_values, dtype=probs.dtype)[y])
    return result[..., 1] if kind == "rules" else result


WITH_CHAIN = CONSTRAINTS | {"chain": (CHAIN, (2, 5, 4, 3))}


@pytest.mark.parametrize("scale", [1, 30, 1000])
@pytest.mark.parametrize("kind", WITH_CHAIN)
def test_marginals_and_their_gradients(kind, scale):
    constraint, shape = WITH_CHAIN[kind]
    scores = (scale * randn(*shape)).detach().requires_grad_()
    expected = enumerated_marginals(scores, kind)
    assert_same_with_gradients(marginals(scores, constraint), expected, scores)
    moved = marginals(scores.movedim(-1, 1), constraint, dim=1)
    torch.testing.assert_close(moved.movedim(1, -1), expected)


@pytest.mark.parametrize("kind", WITH_CHAIN)
def test_the_logarithm_of_a_tiny_marginal_has_its_gradient(kind):
    constraint, shape = WITH_CHAIN[kind]
    scores = (15 * randn(*shape)).detach().requires_grad_()
    results = marginals(scores, constraint), enumerated_marginals(scores, kind)
    is_possible = results[1] > 0
    assert results[1][is_possible].min() < 1e-30
    # The logarithm of an impossible value sends NaN back, which must not spread.
    found = results[0].log()[is_possible]
    assert_same_with_gradients(found, results[1][is_possible].log(), scores)


def test_marginals_of_masked_narrow_and_broadcast_scores():
    scores = randn(3, 3, dtype=torch.bfloat16)
    masked = scores.where(torch.arange(9).reshape(3, 3) != 4, -math.inf)
    results = (
        marginals(masked, CONSTRAINTS["sum"][0]),
        enumerated_marginals(masked.double(), "sum").float(),
    )
    torch.testing.assert_close(*results)
    grads = (torch.autograd.grad(x.square().sum(), scores, retain_graph=True) for x in results)
    torch.testing.assert_close(*grads)


def test_a_chain_runs_over_the_positions_that_count():
    scores = randn(4, 5, 3)
    where = torch.tensor(
        [[1, 1, 1, 1, 1], [0, 1, 0, 1, 1], [1, 1, 0, 0, 0], [0, 0, 0, 0, 0]]
    ).bool()
    padded = scores.where(where[..., None], math.nan)
    sequences = [row[picked] for row, picked in zip(scores[:3], where, strict=False)]
    losses = torch.stack([enumerated_loss(x.log_softmax(-1), in_chain, "nll") for x in sequences])
    probs = marginals(padded, CHAIN, where=where)
    assert not probs[~where].any()
    expected = torch.cat([enumerated_marginals(x, "chain") for x in sequences])
    found = partial_label_loss(padded, CHAIN, where=where.long(), check_finite=False)
    joined = (
        torch.cat([p.ravel(), x[None]])
        for p, x in ((probs[where], found), (expected, losses.mean()))
    )
    assert_same_with_gradients(*joined, scores)
    torch.testing.assert_close(partial_label_loss(scores[0], CHAIN), losses[0])


def enumerated_chain(scores, tags):
    """The loss and the marginals of one sequence, whose positions allow only these tags."""
    positions = torch.arange(len(scores))
    y = torch.tensor(list(itertools.product(range(3), repeat=len(scores))))
    y = y[in_chain(y) & tags[positions, y].all(-1)]
    log_q = scores.log_softmax(-1)[positions, y].sum(-1)
    probs = torch.einsum("o,otk->tk", log_q.softmax(-1), torch.eye(3, dtype=log_q.dtype)[y])
    return torch.cat([-log_q.logsumexp(-1)[None], probs.ravel()])


def annotations():
    known = torch.tensor([[-1, 2, -1, -1, -1], [1, -1, -1, 1, -1], [-1, -1, 0, -1, 2]])[..., None]
    tags = (known == torch.arange(3)) | (known < 0)
    tags[0, 3, 0] = False
    return tags


@pytest.mark.parametrize("shared", ["nothing", "scores", "tags"])
@pytest.mark.parametrize("form", ["bool", "int", "numpy", "bitmask"])
@pytest.mark.parametrize("dim", [-1, -2])
def test_a_chain_with_a_mask_for_each_position(shared, form, dim):
    scores = randn(5, 3) if shared == "scores" else randn(3, 5, 3)
    tags = annotations()[0] if shared == "tags" else annotations()
    expected = torch.stack(list(map(enumerated_chain, *torch.broadcast_tensors(scores, tags))))
    moved = tags.movedim(-1, dim)
    forms = {"bool": moved, "int": moved.long(), "numpy": moved.numpy()}
    options = {"dim": dim, "allowed_tags": forms.get(form, itv.Bitmask.from_bool(tags.numpy()))}
    values = partial_label_loss(scores.movedim(-1, dim), CHAIN, reduction="none", **options)
    probs = marginals(scores.movedim(-1, dim), CHAIN, **options).movedim(dim, -1)
    assert_same_with_gradients(torch.cat([values[:, None], probs.flatten(1)], 1), expected, scores)


@pytest.mark.parametrize(
    "where", [[[1, 1, 1, 1, 1], [1, 0, 1, 1, 1], [0, 1, 1, 1, 1]], [[1], [0], [1]], [1, 0, 1]]
)
def test_a_chain_s_mask_follows_the_positions_that_count(where):
    scores, where = randn(3, 5, 3), torch.tensor(where).bool()
    picked = where.reshape(3, -1).expand(3, 5)
    options = {"where": where, "allowed_tags": annotations() & picked[..., None]}
    padded = scores.where(picked[..., None], math.nan)
    values = partial_label_loss(padded, CHAIN, reduction="none", **options)
    probs = marginals(padded, CHAIN, **options)
    rows = [(i, own) for i, own in enumerate(picked) if own.any()]
    found = torch.cat([torch.cat([values[i, None], probs[i, own].ravel()]) for i, own in rows])
    expected = torch.cat([enumerated_chain(scores[i, p], annotations()[i, p]) for i, p in rows])
    assert_same_with_gradients(found, expected, scores)
    assert not probs[~picked].any()


@pytest.mark.parametrize("function", [partial_label_loss, marginals])
def test_bad_masks_for_a_chain(function):
    scores = randn(2, 3)
    for constraint, tags, error, message in [
        (itv.SumRule(1), [1, 1, 1], ValueError, "allowed_tags is a mask for .* a Chain"),
        (CHAIN, [1, 1], ValueError, "3 booleans on its last axis"),
        (CHAIN, torch.ones(4, 3), ValueError, "broadcast"),
        (CHAIN, [0, 1, 2], ValueError, "must hold booleans"),
        (CHAIN, [0, 0, 1], itv.InfeasibleError, "row 0 has no valid path"),
    ]:
        with pytest.raises(error, match=message):
            function(scores, constraint, allowed_tags=tags)


@pytest.mark.parametrize("check_finite", [True, False])
@pytest.mark.parametrize("kind", WITH_CHAIN)
def test_a_score_of_minus_infinity_is_a_probability_of_zero(kind, check_finite):
    constraint, shape = WITH_CHAIN[kind]
    scores = randn(*shape)
    is_kept = torch.arange(scores[0, 0].numel()).reshape(shape[2:]) != 1
    found = partial_label_loss(
        scores.where(is_kept, -math.inf), constraint, reduction="none", check_finite=check_finite
    )
    # Its exponential is exactly 0 too.
    low = scores.where(is_kept, -1e4)
    if kind == "chain":
        expected = enumerated_loss(low.log_softmax(-1), in_chain, "nll")
    else:
        expected = DEFINITIONS[kind](low, "nll")
    assert_same_with_gradients(found, expected, scores)


@pytest.mark.parametrize(
    ("constraint", "options", "row"),
    [
        (itv.Rules.from_clauses([[1]], n_labels=2), {}, [-math.inf, 0]),
        (itv.Rules.from_clauses([[1]], n_labels=2), {"loss": "libra"}, [0, -math.inf]),
        (itv.SumRule([[1], [1]]), {}, [[0, -math.inf]]),
        (CHAIN, {}, [[-math.inf] * 3]),
        (CHAIN, {}, [[0, 0, math.nan]]),
        (CHAIN, {"allowed_tags": [[0, 1, 0], [1, 1, 1]]}, [[0, -math.inf, 0], [0, 0, 0]]),
    ],
)
def test_without_the_check_scores_that_would_raise_give_nan(constraint, options, row):
    row = torch.tensor(row)
    scores = torch.stack([row, torch.zeros_like(row)]).requires_grad_()
    with pytest.raises(ValueError, match="row 0"):
        partial_label_loss(scores, constraint, **options)
    values = partial_label_loss(scores, constraint, reduction="none", check_finite=False, **options)
    values.sum().backward()
    for result in (values.movedim(-1, 0), scores.grad):
        assert (result[0].isnan().all(), result[1].isfinite().all()) == (True, True)


@pytest.mark.parametrize("kind", WITH_CHAIN)
def test_rows_that_do_not_count_and_rows_that_overflow(kind):
    constraint, shape = WITH_CHAIN[kind]
    scores, where = randn(*shape), torch.tensor([[True], [False]])
    faulty = torch.stack([scores[0], scores[1] * math.inf])
    expected = partial_label_loss(scores[0], constraint)
    torch.testing.assert_close(partial_label_loss(faulty, constraint, where=where), expected)
    values = partial_label_loss(faulty, constraint, reduction="none", check_finite=False)
    assert values.isfinite().equal(where.expand(2, 5))
    probs = marginals(faulty, constraint, where=where)
    torch.testing.assert_close(probs[0], enumerated_marginals(scores[0], kind))
    assert not probs[1].any()


def test_errors_and_empty_batches_of_marginals():
    scores = randn(4)
    (grad,) = torch.autograd.grad(marginals(scores, RULES)[0], scores, create_graph=True)
    with pytest.raises(RuntimeError, match="no second derivative"):
        grad.sum().backward()
    with pytest.raises(TypeError, match="For a mask"):
        marginals(scores, [True] * 4)
    for empty in (randn(0, 2, 3), randn(2, 0, 3)):
        assert torch.autograd.grad(marginals(empty, CHAIN).sum(), empty)[0].shape == empty.shape


WITH_MASK = WITH_CHAIN | {"mask": ([True, False, True], (2, 5, 3))}


def results_of(scores, allowed, **options):
    losses = partial_label_loss(scores, allowed, reduction="none", **options)
    if isinstance(allowed, list):
        return [losses, mask_(scores.clone(), allowed)[..., ::2]]
    return [losses, marginals(scores, allowed, **options)]


@pytest.mark.parametrize("where", [None, [[1], [0]]])
@pytest.mark.parametrize("kind", WITH_MASK)
def test_the_default_device_changes_nothing(kind, where):
    allowed, shape = WITH_MASK[kind]
    scores = randn(*shape)
    with torch.device("meta"):
        found = results_of(scores, allowed, where=where)
        (grad,) = torch.autograd.grad(sum(x.square().sum() for x in found), scores)
        with pytest.raises(ValueError, match="where is a meta tensor"):
            partial_label_loss(scores, allowed, where=torch.ones(5, dtype=torch.bool))
    expected = results_of(scores, allowed, where=where)
    expected += torch.autograd.grad(sum(x.square().sum() for x in expected), scores)
    torch.testing.assert_close([*found, grad], expected, rtol=0, atol=0)


@pytest.mark.parametrize("kind", WITH_MASK)
def test_a_result_may_be_changed_in_place(kind):
    allowed, shape = WITH_MASK[kind]
    scores = randn(*shape)
    for found, expected in zip(*(results_of(scores, allowed) for _ in "ab"), strict=True):
        found *= 2
        assert_same_with_gradients(found, 2 * expected, scores)


@pytest.mark.parametrize("check_finite", [True, False])
def test_a_chain_may_reject_a_sequence(check_finite):
    scores = randn(2, 4, 3)
    masked = torch.stack([scores[0], scores[1].where(torch.arange(3) == 1, -math.inf)])
    with pytest.raises(itv.InfeasibleError, match='pass infeasible="reject"'):
        partial_label_loss(masked, CHAIN)
    options = {"reduction": "none", "infeasible": "reject", "check_finite": check_finite}
    found = (
        partial_label_loss(masked, CHAIN, **options),
        marginals(masked, CHAIN, infeasible="reject"),
    )
    for values, alone in zip(found, results_of(scores[0], CHAIN), strict=True):
        (grad,) = torch.autograd.grad(values.square().sum(), scores, retain_graph=True)
        torch.testing.assert_close(values, torch.stack([alone, 0 * alone]))
        torch.testing.assert_close(grad, torch.autograd.grad(alone.square().sum(), scores)[0])


def test_a_sparse_matrix_is_a_mask():
    sparse = pytest.importorskip("scipy.sparse")
    scores, matrix = randn(2, 3).detach(), sparse.csr_array([[0, 2, 2], [1, 0, 0]])
    flags = torch.tensor(matrix.toarray() != 0)
    assert mask_(scores.clone(), matrix).isfinite().equal(flags)
    assert mask_(scores.clone(), itv.forbid(matrix, 3)).isfinite().equal(~flags)
    assert partial_label_loss(scores, matrix) == partial_label_loss(scores, flags)


@pytest.mark.parametrize("is_tracked", [False, True])
def test_mask_refuses_a_row_whose_allowed_scores_are_all_minus_infinity(is_tracked):
    scores = torch.tensor([[0, 1.0], [0, -math.inf]], requires_grad=is_tracked).clone()
    with pytest.raises(itv.InfeasibleError, match="row 1"):
        mask_(scores, [False, True])
    assert scores[:, 0].tolist() == [0, 0]
    assert mask_(scores, [False, True], infeasible="reject")[1].isneginf().all()
