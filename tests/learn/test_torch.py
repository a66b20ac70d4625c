"""`itvcore.torch`, through the core and through the torch operations that other devices take."""

import math
import tracemalloc

import numpy as np
import pytest
import torch
from torch.autograd import forward_ad

import itvcore as itv
from itvcore.torch import mask_, partial_label_loss
from support.arrays import MASK_FORMATS
from support.partial_losses import LOSSES, plain_torch, random_rows
from support.torch_paths import both_paths, either_path  # noqa: F401

DTYPES = [torch.float16, torch.bfloat16, torch.float32, torch.float64]


def informative_rows(n_rows, n_labels):
    scores, allowed = random_rows(n_rows, n_labels)
    allowed[allowed.all(-1), 0] = False
    return torch.tensor(scores, requires_grad=True), torch.tensor(allowed)


def assert_as_defined(scores, allowed, loss, view=lambda scores: scores):
    """Each row's value, and the gradient of a weighted sum of them."""
    values = partial_label_loss(view(scores), allowed, loss=loss, reduction="none")
    expected = plain_torch(*torch.broadcast_tensors(view(scores), allowed), loss)
    weights = torch.linspace(-1, 2, values.numel(), dtype=values.dtype).reshape(values.shape)
    grads = [torch.autograd.grad(result, scores, weights) for result in (values, expected)]
    torch.testing.assert_close((values, grads[0]), (expected, grads[1]), rtol=1e-12, atol=1e-12)


@both_paths
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("n_labels", [2, 9, 130])
def test_agrees_with_autograd_of_the_definition(loss, n_labels):
    assert_as_defined(*informative_rows(20, n_labels), loss)


@both_paths
@pytest.mark.parametrize(
    ("view", "pick"),
    [
        (lambda z: z, lambda a: a[4]),
        (lambda z: z[0], lambda a: a[4]),
        (lambda z: z[0], lambda a: a),
        (lambda z: z[:, None], lambda a: a[:4]),
        (lambda z: z[:1].expand(6, 6), lambda a: a),
        (lambda z: z.T, lambda a: a.T.contiguous().T),
        (lambda z: z[::2], lambda a: a[1::2]),
    ],
)
def test_broadcast_and_strided_tensors(view, pick):
    scores, allowed = informative_rows(6, 6)
    assert_as_defined(scores, pick(allowed), "libra_damped", view)


@both_paths
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_reductions_dtypes_and_the_default_loss(dtype):
    exact, allowed = informative_rows(12, 5)
    scores = exact.detach().to(dtype).requires_grad_()
    for reduction in ("mean", "sum"):
        value = partial_label_loss(scores, allowed, reduction=reduction)
        expected = getattr(plain_torch(scores.double(), allowed, "libra_damped"), reduction)()
        assert value.dtype == (dtype if dtype == torch.float64 else torch.float32)
        torch.testing.assert_close(value, expected.to(value.dtype))
        torch.testing.assert_close(*(torch.autograd.grad(y, scores) for y in (value, expected)))


@both_paths
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("size", [1e4, torch.finfo(torch.float32).max])
def test_extreme_logits_and_rows_that_allow_all_or_none(loss, size):
    signs = torch.cartesian_prod(*[torch.tensor([-1.0, 0.0, 1.0])] * 3)
    allowed = torch.cartesian_prod(*[torch.tensor([False, True])] * 3)
    scores = (size * signs[:, None] + torch.tensor([0.5, 0, -1])).repeat(1, 8, 1).requires_grad_()
    options = {"loss": loss, "infeasible": "reject"}
    values = partial_label_loss(scores, allowed, reduction="none", **options)
    values.backward(torch.ones_like(values))
    expected = itv.learn.loss_and_grad(scores.detach(), allowed, **options)
    np.testing.assert_allclose(values.detach(), expected[0], 1e-6, 1e-6, equal_nan=False)
    np.testing.assert_allclose(scores.grad, expected[1], 0, 1e-6, equal_nan=False)


@both_paths
@pytest.mark.parametrize("held", MASK_FORMATS.values(), ids=MASK_FORMATS)
def test_mask_formats(held):
    scores, allowed = informative_rows(5, 40)
    mask = held(allowed.numpy())
    assert partial_label_loss(scores, mask) == partial_label_loss(scores, allowed)
    expected = scores.where(allowed, -math.inf)
    assert mask_(scores.detach().clone(), mask).equal(expected)
    assert mask_(scores.clone(), mask).equal(expected)


@both_paths
def test_numeric_tensors_lists_and_short_bitmasks_as_masks():
    scores = torch.arange(40.0)
    expected = scores.where(scores < 32, -math.inf)
    flags = scores < 32
    words = torch.tensor([-1, -1], dtype=torch.int32)
    for mask in [flags.long(), flags.bfloat16(), flags.tolist(), itv.Bitmask(words, 32)]:
        assert mask_(scores.clone(), mask).equal(expected)
    assert mask_(scores.clone(), None).equal(scores)


@both_paths
def test_a_batch_of_no_rows_has_the_mean_zero():
    scores = torch.zeros(0, 3, requires_grad=True)
    value = partial_label_loss(scores, [True, True, False])
    value.backward()
    assert (value.item(), scores.grad.shape) == (0, (0, 3))


@both_paths
def test_backward_twice_and_after_the_inputs_have_changed():
    leaf, allowed = informative_rows(5, 4)
    (expected,) = torch.autograd.grad(plain_torch(leaf, allowed, "libra").sum(), leaf)
    scores = leaf.clone()
    value = partial_label_loss(scores, allowed, loss="libra", reduction="sum")
    mask_(scores, allowed)
    allowed.fill_(True)
    value.backward(retain_graph=True)
    value.backward()
    torch.testing.assert_close(leaf.grad, 2 * expected)


@both_paths
def test_a_second_derivative_is_an_error_and_not_zero():
    scores, allowed = informative_rows(5, 4)
    (grad,) = torch.autograd.grad(partial_label_loss(scores**3, allowed), scores, create_graph=True)
    with pytest.raises(RuntimeError, match="no second derivative"):
        grad.square().sum().backward()


def test_functional_gradients():
    scores, allowed = informative_rows(5, 4)
    (expected,) = torch.autograd.grad(plain_torch(scores, allowed, "libra_damped").mean(), scores)
    actual = torch.func.grad(lambda z: partial_label_loss(z, allowed))(scores.detach())
    torch.testing.assert_close(actual, expected)


@pytest.mark.parametrize("loss", itv.learn.LOSSES)
def test_everything_stays_on_another_device(loss):
    scores = torch.empty(5, 40, device="meta", dtype=torch.bfloat16, requires_grad=True)
    flags = np.arange(40) < 3
    for mask in [flags, torch.tensor(flags).to("meta"), itv.Bitmask.from_bool(flags)]:
        (grad,) = torch.autograd.grad(partial_label_loss(scores, mask, loss=loss), scores)
        assert (grad.is_meta, grad.shape, grad.dtype) == (True, scores.shape, scores.dtype)
        assert mask_(scores.clone(), mask).is_meta


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_cpu_tensors_are_not_copied(dtype):
    scores = torch.zeros(1000, 200, dtype=dtype).T
    allowed = torch.ones_like(scores, dtype=torch.bool)
    tracemalloc.start()
    mask_(scores, allowed)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < scores.numel() // 4


@both_paths
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_mask_writes_a_view_in_place(dtype):
    whole = torch.arange(24, dtype=dtype).reshape(2, 4, 3)
    expected = whole.clone()
    expected[:, -1, 1] = -math.inf
    last = whole[:, -1]
    assert mask_(last, torch.tensor([True, False, True])) is last
    assert whole.equal(expected)


@both_paths
def test_forbidden_scores_get_no_gradient():
    scores, allowed = informative_rows(5, 4)
    mask_(scores.clone(), allowed).backward(torch.ones_like(scores))
    assert scores.grad.equal(allowed.double())


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
def test_forbidden_scores_get_no_tangent():
    with forward_ad.dual_level():
        masked = mask_(forward_ad.make_dual(torch.ones(2), torch.ones(2)), [True, False])
        assert forward_ad.unpack_dual(masked).tangent.tolist() == [1, 0]


@both_paths
@pytest.mark.parametrize("how", ["tracked", "no_grad", "detached"])
def test_autograd_sees_the_write(how):
    saved = torch.ones(3, requires_grad=True).exp()
    total = saved.sum()
    with torch.set_grad_enabled(how != "no_grad"):
        mask_(saved.detach() if how == "detached" else saved, [True, False, True])
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        total.backward()


@both_paths
def test_mask_writes_a_lazily_negated_tensor():
    scores = torch.tensor([1j, 2j]).conj().imag
    mask_(scores, [True, False])
    assert scores.tolist() == [-1, -math.inf]


def test_inference_mode():
    with torch.inference_mode():
        assert partial_label_loss(torch.zeros(2), [1, 0], loss="nll") == pytest.approx(math.log(2))
        assert mask_(torch.zeros(2), [1, 0]).tolist() == [0, -math.inf]


@both_paths
@pytest.mark.parametrize("function", [partial_label_loss, mask_])
@pytest.mark.parametrize(
    ("scores", "allowed", "error", "message"),
    [
        (torch.zeros(2, 2, 2), [[1, 0], [0, 0]], itv.InfeasibleError, "row 1"),
        (torch.zeros(2, 2), torch.tensor([0, -math.inf]), ValueError, "mask == 0"),
        (torch.zeros(2, 3), torch.tensor([0, 2]), ValueError, "itvcore.allow"),
        (torch.zeros(2, 3), torch.ones(4, 3), ValueError, "don't line up"),
        (torch.zeros(2, 1), [True], ValueError, "from 2 to"),
        (torch.zeros(()), [True], ValueError, "from 2 to"),
        (torch.zeros(2, dtype=torch.int64), [1, 0], TypeError, "float32"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(function, scores, allowed, error, message):
    with pytest.raises(error, match=message):
        function(scores, allowed)
    assert not scores.any()


@both_paths
def test_errors_of_the_loss():
    with pytest.raises(ValueError, match=r"row 1.*finite scores"):
        partial_label_loss(torch.tensor([[0, 0], [0, -math.inf]]), [1, 0])
    with pytest.raises(ValueError, match="reduction must be"):
        partial_label_loss(torch.zeros(2), [1, 0], reduction="batchmean")
    with pytest.raises(ValueError, match="needs the true label"):
        partial_label_loss(torch.zeros(2), [1, 0], loss="cross_entropy")
    with pytest.raises(ValueError, match="for masks and chains"):
        partial_label_loss(torch.zeros(2, 3), itv.SumRule(1), infeasible="reject")
    with pytest.raises(TypeError, match="must be a tensor"):
        partial_label_loss(np.zeros(2), [1, 0])


@both_paths
def test_errors_and_rejection_of_the_mask():
    with pytest.raises(ValueError, match="written in place"):
        mask_(torch.zeros(2), [[1, 0], [0, 1]])
    with pytest.raises(ValueError, match="share memory"):
        mask_(torch.zeros(2).expand(2, 2), [[1, 0], [0, 1]])
    assert mask_(torch.zeros(2), [0, 0], infeasible="reject").tolist() == [-math.inf] * 2


@both_paths
@pytest.mark.parametrize("dim", [1, -3])
@pytest.mark.parametrize(
    "pick", [lambda a: a, lambda a: a[0], lambda a: a[:, :, :1, :1], lambda a: a[0, :, 0, 0]]
)
def test_the_labels_on_another_axis(dim, pick):
    rows, flags = informative_rows(2 * 4 * 4, 4)
    scores, allowed = (x.reshape(2, 4, 4, 4).permute(0, 3, 1, 2) for x in (rows, flags))
    given = pick(allowed)
    whole = (given[:, None, None] if given.ndim == 1 else given).expand(2, 4, 4, 4)
    last = whole.permute(0, 2, 3, 1)
    expected = plain_torch(rows.reshape(2, 4, 4, 4), last, "nll")
    for mask in (given, itv.Bitmask.from_bool(last)):
        values = partial_label_loss(scores, mask, loss="nll", dim=dim, reduction="none")
        torch.testing.assert_close(values, expected)
        grads = (torch.autograd.grad(x.sum(), rows, retain_graph=True) for x in (values, expected))
        torch.testing.assert_close(*grads)
        assert mask_(scores.detach().clone(), mask, dim=dim).equal(scores.where(whole, -math.inf))


@both_paths
@pytest.mark.parametrize("held", [torch.clone, torch.Tensor.float, itv.Bitmask.from_bool])
@pytest.mark.parametrize("form", [torch.clone, torch.Tensor.long, torch.Tensor.tolist])
def test_padded_rows_count_for_nothing(held, form):
    scores, allowed = informative_rows(6, 5)
    where = torch.tensor([True, False, True, True, False, False])
    expected = plain_torch(scores[where], allowed[where], "libra").mean()
    padded, mask = scores.where(where[:, None], math.nan), held(allowed & where[:, None])
    value = partial_label_loss(padded, mask, loss="libra", where=form(where))
    torch.testing.assert_close(value, expected)
    torch.testing.assert_close(*(torch.autograd.grad(x, scores) for x in (value, expected)))
    assert not partial_label_loss(padded, mask, where=where, reduction="none")[~where].any()
    assert partial_label_loss(padded, mask, where=False) == 0


@both_paths
@pytest.mark.parametrize("bad", [math.nan, math.inf, -math.inf])
def test_without_the_check_only_the_bad_row_is_nan(bad):
    scores, allowed = informative_rows(3, 4)
    faulty = scores.detach().clone()
    faulty[1, 2] = bad
    values = partial_label_loss(
        faulty.requires_grad_(), allowed, reduction="none", check_finite=False
    )
    values.sum().backward()
    assert values.isnan().tolist() == faulty.grad.isnan().any(-1).tolist() == [False, True, False]
    torch.testing.assert_close(values[::2], plain_torch(scores, allowed, "libra_damped")[::2])


def test_a_gradient_scaler_skips_the_step_that_overflows():
    weight = torch.nn.Parameter(torch.tensor([1.0, 2.0]))
    optimiser, scaler = torch.optim.SGD([weight], lr=0.1), torch.amp.GradScaler("cpu", 4.0)
    for size, is_skipped in [(1e5, True), (1.0, False)]:
        optimiser.zero_grad()
        scaler.scale(
            partial_label_loss((size * weight).half(), [1, 0], check_finite=False)
        ).backward()
        scaler.step(optimiser)
        scaler.update()
        assert (weight.tolist() == [1, 2]) == is_skipped
    assert scaler.get_scale() == 2


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"dim": 3}, ValueError, "dim is 3"),
        ({"dim": 1.0}, TypeError, "dim must be"),
        ({"dim": 0}, ValueError, "doesn't reach the labels' axis"),
        ({"where": [True] * 3}, ValueError, r"where has the shape \(3,\)"),
        ({"where": [[1, 1], [2, 0]]}, ValueError, "where must hold booleans.*row 2"),
        ({"check_finite": "no"}, TypeError, "check_finite must be"),
    ],
)
def test_bad_options(options, error, message):
    with pytest.raises(error, match=message):
        partial_label_loss(torch.zeros(2, 2, 2), torch.ones(2, 2), **options)


def test_a_mask_with_names():
    pd = pytest.importorskip("pandas")
    scores = itv.torch.mask_(torch.zeros(3), pd.Series({2: False, 0: True, 1: True}))
    assert scores.isinf().tolist() == [False, False, True]
    chain = itv.Chain(pd.DataFrame(np.ones((2, 2)), ["a", "b"], ["a", "b"]))
    only_b = pd.Series({"b": True, "a": False})
    assert itv.torch.marginals(torch.zeros(1, 2), chain, allowed_tags=only_b).tolist() == [[0, 1]]
