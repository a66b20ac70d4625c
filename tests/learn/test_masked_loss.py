"""`itvcore.torch.masked_loss`, against torch's own loss and autograd of the definitions."""

import math

import numpy as np
import pytest
import torch
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, one_hot
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint

import itvcore as itv
from itvcore.torch import masked_loss
from support.arrays import MASK_FORMATS
from support.torch_paths import both_paths, either_path  # noqa: F401

# The loss of each allowed label, from the log-probabilities of those and the number of all labels.
DEFINITIONS = {
    "cross_entropy": lambda log_q, _: -log_q,
    "focal(2)": lambda log_q, _: -((1 - log_q.exp()) ** 2) * log_q,
    "focal(0)": lambda log_q, _: -log_q,
    "label_smoothing(0.2)": lambda log_q, k: -0.8 * log_q - 0.2 * log_q.sum() / k,
    "masked_label_smoothing(0.2)": lambda log_q, _: -0.8 * log_q - 0.2 * log_q.mean(),
    "brier": lambda log_q, _: (log_q.exp() - torch.eye(len(log_q))).square().sum(-1),
    "softmax:(1 - q)**2": lambda log_q, _: (1 - log_q.exp()) ** 2,
}
ON_DEVICE = ["cross_entropy", "focal(0.5)", "label_smoothing", "masked_label_smoothing"]
WEIGHTS = torch.tensor([0.5, 2, 0, 1, 3], dtype=torch.float64)


def batch(shape=(8,), dtype=torch.float64):
    """The first row allows its label alone."""
    generator = torch.Generator().manual_seed(0)
    logits = (2 * torch.randn(*shape, 5, generator=generator)).to(dtype)
    labels = torch.randint(5, shape, generator=generator)
    others = torch.rand(*shape, 5, generator=generator) < 0.5
    others[0] = False
    return logits.requires_grad_(), labels, others | one_hot(labels, 5).bool()


def assert_same(actual, expected, logits, **tolerances):
    """The values, and the gradient of a weighted sum of them."""
    upstream = torch.linspace(2, -1, actual.numel()).reshape(actual.shape)
    grads = [torch.autograd.grad((x * upstream).sum(), logits) for x in (actual, expected)]
    torch.testing.assert_close(actual, expected.to(actual.dtype), **tolerances)
    torch.testing.assert_close(*grads, **tolerances)


@both_paths
@pytest.mark.parametrize("loss", DEFINITIONS)
@pytest.mark.parametrize("is_soft", [False, True])
def test_agrees_with_autograd_of_the_definition(loss, is_soft):
    logits, labels, allowed = batch()
    probs = one_hot(labels, 5) + is_soft * allowed * torch.arange(5.0).double()
    probs /= probs.sum(-1, keepdim=True)
    expected = [
        (WEIGHTS * p)[flags] @ DEFINITIONS[loss](row[flags].log_softmax(-1), 5)
        for row, p, flags in zip(logits, probs, allowed, strict=True)
    ]
    options = {"loss": loss, "class_weights": WEIGHTS, "reduction": "none"}
    target = probs if is_soft else labels
    actual = masked_loss(logits.where(allowed, math.nan), target, allowed, **options)
    assert_same(actual, torch.stack(expected), logits, rtol=1e-11, atol=1e-11)


@both_paths
@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_without_a_mask_it_is_torch_s_cross_entropy(reduction, weights):
    leaf, labels, _ = batch((3, 2, 4))
    logits = leaf.movedim(-1, 1)
    padded = labels.where(labels != 1, -100)
    for target, ignored in [
        (padded, -100),
        (labels, 3),
        (logits.detach().flip(0).softmax(1), -100),
    ]:
        options = {"reduction": reduction, "ignore_index": ignored}
        actual = masked_loss(logits, target, dim=1, class_weights=weights, **options)
        assert_same(actual, cross_entropy(logits, target, weights, **options), logits)
    row, label = leaf[0, 0, 0], torch.tensor(3)
    actual = masked_loss(row, label, class_weights=weights, reduction=reduction)
    assert_same(actual, cross_entropy(row, label, weights, reduction=reduction), row)


@both_paths
def test_without_a_mask_the_smoothings_are_torch_s():
    logits, labels, _ = batch()
    for loss in ("label_smoothing(0.3)", "masked_label_smoothing(0.3)"):
        expected = cross_entropy(logits, labels, label_smoothing=0.3)
        assert_same(masked_loss(logits, labels, loss=loss), expected, logits)


@pytest.mark.parametrize("loss", itv.LOSSES)
def test_every_loss_gives_the_array_function_s_result_or_is_refused(loss):
    logits, labels, allowed = batch()
    if not itv.loss_info(loss).differentiable:
        with pytest.raises(ValueError, match=r"no gradient.*nearest"):
            masked_loss(logits, labels, allowed, loss=loss)
        return
    if loss.startswith("binary:"):
        logits, labels, allowed = logits[:, 0], labels % 2, None
    value = masked_loss(logits, labels, allowed, loss=loss)
    values, grads = itv.loss_and_grad(logits.detach(), labels, allowed, loss=loss)
    np.testing.assert_allclose(value.item(), values.mean())
    np.testing.assert_allclose(torch.autograd.grad(value, logits)[0], grads / 8, atol=1e-15)


def test_a_binary_loss_takes_one_logit_for_each_row():
    logits, labels, _ = batch((3, 5))
    logits, labels, probs = logits[..., 0], labels % 2, torch.rand(3, 5, dtype=torch.float64)
    for target, floats in [
        (labels, labels),
        (2 * labels - 1, labels),
        (labels > 0, labels),
        (probs, probs),
    ]:
        expected = binary_cross_entropy_with_logits(logits, floats.double())
        assert_same(masked_loss(logits, target, loss="binary:logistic"), expected, logits)
    options = {"loss": "binary:logistic", "forbidden_label": "skip", "class_weights": [1, 3]}
    assert masked_loss(logits, 2 * labels - 1, [False, True], **options) == 0


@both_paths
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32], ids=str)
@pytest.mark.parametrize("held", [math.nan, math.inf, -math.inf])
def test_narrow_logits_whatever_the_forbidden_ones_hold(dtype, held):
    logits, labels, allowed = batch(dtype=dtype)
    logits = logits.detach().where(allowed, held).requires_grad_()
    with torch.autocast("cpu", torch.bfloat16):
        value = masked_loss(logits, labels, allowed)
    assert value.dtype == torch.float32
    assert_same(value, cross_entropy(logits.double().where(allowed, -math.inf), labels), logits)


@both_paths
@pytest.mark.parametrize("loss", ON_DEVICE)
def test_extreme_rows_and_probability_on_forbidden_labels(loss):
    logits = torch.tensor([[0, -1e4, 5], [0, 50, 5], [0, -math.inf, 5], [-math.inf, 0, 5]])
    logits, allowed = logits.requires_grad_(), [True, True, False]
    for target in (torch.tensor([1, 1, 1, 1]), torch.tensor([[0, 0.75, 0.25]] * 4)):
        function = itv.risk_and_grad if target.ndim == 2 else itv.loss_and_grad
        expected = function(logits.detach(), target, allowed, loss=loss)
        values = masked_loss(logits, target, allowed, loss=loss, reduction="none")
        (grads,) = torch.autograd.grad(values.sum(), logits)
        np.testing.assert_allclose(values.detach(), expected[0], 1e-6, 1e-6, equal_nan=False)
        np.testing.assert_allclose(grads, expected[1], 1e-6, 1e-6, equal_nan=False)
        assert grads.isfinite().all()


@both_paths
@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_ignored_and_skipped_rows_count_for_nothing(weights):
    logits, labels, allowed = batch()
    labels[1], allowed[1] = -100, False
    allowed[2, labels[2]] = allowed[3] = False
    kept = torch.tensor([1, 0, 0, 0, 1, 1, 1, 1]).bool()
    expected = cross_entropy(logits.where(allowed, -math.inf)[kept], labels[kept], weights)
    options = {"class_weights": weights, "forbidden_label": "skip"}
    actual = masked_loss(logits.where(kept[:, None], math.nan), labels, allowed, **options)
    assert_same(actual, expected, logits)


@both_paths
@pytest.mark.parametrize("n_rows", [0, 3])
def test_the_mean_of_no_rows_is_zero(n_rows):
    logits = torch.ones(n_rows, 2, requires_grad=True)
    value = masked_loss(logits, torch.full((n_rows,), -100))
    value.backward()
    assert value == 0
    assert not logits.grad.any()


@both_paths
def test_forms_of_masks_labels_and_weights():
    logits, labels, allowed = batch()
    expected = masked_loss(logits, labels, allowed, class_weights=WEIGHTS)
    for held in MASK_FORMATS.values():
        mask = held(allowed.numpy())
        assert masked_loss(logits, labels, mask, class_weights=WEIGHTS) == expected
    for target in (labels.tolist(), labels.numpy(), labels.byte(), labels.int()):
        assert masked_loss(logits, target, allowed, class_weights=WEIGHTS.tolist()) == expected
    options = {"class_weights": WEIGHTS.bfloat16(), "ignore_index": None}
    assert masked_loss(logits, labels, allowed, **options) == expected
    with torch.device("meta"):
        assert masked_loss(logits, labels, allowed, **options) == expected


@both_paths
def test_probabilities_in_half_precision():
    logits = batch()[0]
    probs = logits.detach().flip(0).softmax(-1)
    for dtype in (torch.float16, torch.bfloat16):
        actual = masked_loss(logits, probs.to(dtype))
        assert_same(actual, cross_entropy(logits, probs), logits, rtol=0.01, atol=0.01)


@pytest.mark.parametrize("reduction", ["mean", "none"])
def test_every_way_to_run_the_backward_pass(reduction):
    """The last backward pass reuses the saved gradient's memory, and no earlier one may."""
    logits, labels, allowed = batch()
    plain = cross_entropy(logits.where(allowed, -math.inf), labels, reduction=reduction)
    (expected,) = torch.autograd.grad(plain.sum(), logits)

    def loss(z=logits):
        return masked_loss(z, labels, allowed, reduction=reduction)

    value = loss()
    value.sum().backward(retain_graph=True)
    logits.grad *= 10
    (2 * value).sum().backward(retain_graph=True)
    value *= 3
    value.sum().backward()
    torch.testing.assert_close(logits.grad, 15 * expected)
    with pytest.raises(RuntimeError, match="second time"):
        value.sum().backward()

    (grads,) = torch.autograd.grad(loss().sum(), logits, torch.arange(3.0), is_grads_batched=True)
    torch.testing.assert_close(grads, torch.arange(3.0)[:, None, None] * expected)
    (grad,) = torch.autograd.grad(2 * checkpoint(loss, logits, use_reentrant=False).sum(), logits)
    torch.testing.assert_close(grad, 2 * expected)
    (grad,) = torch.autograd.grad(loss().sum(), logits, create_graph=True)
    with pytest.raises(RuntimeError, match="no second derivative"):
        grad.square().sum().backward()


@pytest.mark.parametrize("loss", [*ON_DEVICE, "brier"])
def test_meta_tensors(loss):
    logits, labels, allowed = (x.to("meta") for x in batch(dtype=torch.bfloat16))
    value = masked_loss(logits, labels, allowed, loss=loss, class_weights=WEIGHTS)
    (grad,) = torch.autograd.grad(value, logits)
    assert (value.shape, value.dtype) == ((), torch.float32)
    assert (grad.is_meta, grad.shape, grad.dtype) == (True, logits.shape, logits.dtype)


@pytest.mark.parametrize("either_path", ["torch_operations"], indirect=True)
@pytest.mark.parametrize("loss", ON_DEVICE)
def test_other_devices_need_neither_float64_nor_the_core(either_path, loss, monkeypatch):  # noqa: F811
    logits, labels, allowed = batch(dtype=torch.bfloat16)
    labels[1], dtypes = -100, set()

    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, function, _, arguments, options=None):
            if function.namespace == "itvcore":
                with self:
                    kernel = torch._C.DispatchKey.CompositeExplicitAutograd
                    return function._op_dk(kernel, *arguments)
            result = function(*arguments, **options or {})
            dtypes.add(getattr(result, "dtype", None))
            return result

    # The core reads a tensor through DLPack.
    monkeypatch.delattr(torch, "to_dlpack")
    with Recorder():
        for target in (labels, logits.detach().softmax(-1)):
            masked_loss(logits, target, allowed, loss=loss)
    assert torch.int64 in dtypes
    assert torch.float64 not in dtypes


@both_paths
@pytest.mark.parametrize("bad", [math.nan, math.inf])
def test_without_the_check_only_the_bad_row_is_nan(bad):
    logits = torch.tensor([[0, 0, bad], [0, bad, 0], [bad, 0, 0]], requires_grad=True)
    inputs = logits, [0, 0, -100], [True, True, False]
    values = masked_loss(*inputs, reduction="none", check_finite=False)
    values.sum().backward()
    assert values.tolist() == pytest.approx([math.log(2), math.nan, 0], nan_ok=True)
    assert logits.grad.isnan().any(-1).tolist() == [False, True, False]
    assert masked_loss(*inputs, check_finite=False).isnan()
    with pytest.raises(ValueError, match="row 1"):
        masked_loss(*inputs)


@both_paths
@pytest.mark.parametrize(
    ("target", "allowed", "options", "error", "message"),
    [
        ([0, 2], [1, 1, 0], {}, ValueError, "row 1, a forbidden"),
        ([0, 3], None, {}, ValueError, "3 in row 1"),
        ([0, -1], None, {"class_weights": [1, 2, 3]}, ValueError, "-1 in row 1"),
        ([0, 3], [1, 1, 0], {"forbidden_label": "skip"}, ValueError, "3 in row 1"),
        ([0, -100], None, {"ignore_index": None}, ValueError, "-100 in row 1"),
        ([0, 0], [[1, 0, 0], [0, 0, 0]], {}, itv.InfeasibleError, "row 1"),
        ([[1.0, 0, 0], [0.5, 0, 0]], None, {}, ValueError, "sums to 0.5 in row 1"),
        ([[1.0, 0, 0], [2, -1, 0]], None, {}, ValueError, "row 1"),
        ([[1.0, 0, 0]] * 2, None, {"forbidden_label": "skip"}, ValueError, "needs labels"),
        ([[0], [1]], None, {}, ValueError, r"labels of shape \(2,\)"),
        ([0.0, 1.0], None, {}, ValueError, "integer labels"),
        (torch.ones(2, 3, requires_grad=True) / 3, None, {}, ValueError, r"target\.detach\(\)"),
        ([0, 1], torch.ones(2, 1, 3), {}, ValueError, "don't broadcast"),
        ([0, 1], torch.ones(2, 4), {}, ValueError, "allowed"),
        ([0, 1], None, {"class_weights": [1, 2]}, ValueError, "class_weights"),
        ([0, 1], None, {"class_weights": [1, -2, 1]}, ValueError, "class_weights"),
        ([0, 1], None, {"loss": "libra"}, ValueError, "libra"),
        ([0, 1], None, {"loss": itv.CustomLoss(np.square)}, ValueError, "no gradient"),
        ([0, 1], None, {"forbidden_label": "drop"}, ValueError, "forbidden_label must be"),
        ([0, 1], None, {"ignore_index": 0.5}, ValueError, "ignore_index must be"),
        ([0, 1], None, {"reduction": "batchmean"}, ValueError, "reduction must be"),
    ],
)
def test_bad_input(target, allowed, options, error, message):
    with pytest.raises(error, match=message):
        masked_loss(torch.zeros(2, 3), target, allowed, **options)
