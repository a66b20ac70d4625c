"""The losses of a true label under a mask, as one operator."""

from collections.abc import Sequence
from typing import Any, Literal

import torch
from torch import Tensor

from itvcore._inputs.names import by_number
from itvcore._inputs.scalars import as_count, skips
from itvcore._losses.parsing import as_differentiable
from itvcore._torch import arguments, losses, operators, tensors
from itvcore._torch.masked_kernel import Call


def masked_loss(
    logits: Tensor,
    target: Any,
    allowed: Any = None,
    *,
    loss: str = "cross_entropy",
    class_weights: Any = None,
    ignore_index: int | None = -100,
    forbidden_label: Literal["raise", "skip"] = "raise",
    dim: int = -1,
    reduction: losses.Reduction = "mean",
    check_finite: bool = True,
) -> Tensor:
    """Compute a loss of the true labels under a mask, with autograd.

    It replaces ``cross_entropy(logits.masked_fill(~allowed, -inf), target)``, for any loss of
    `itvcore.loss_and_grad`. A forbidden logit may hold anything, and gets the gradient 0. CPU
    tensors go to the Rust core without a copy. On other devices, cross-entropy, both label
    smoothings and focal loss run as torch operations, and other losses go through the CPU. Second
    and forward-mode derivatives raise an error.

    Parameters
    ----------
    logits : Tensor of shape (..., K)
        The model's scores, without the mask. For a binary loss, the shape is (...).
    target : Tensor or array-like
        Integer labels of shape (...), or floating-point probabilities in the shape of the logits.
        Probabilities get no gradient, and give `itvcore.risk_and_grad`: if a forbidden label has
        any, an unbounded loss is +inf, though its gradient is finite.
    allowed : Tensor or array-like of bool of shape (..., K), or Bitmask, optional
        True where a label is allowed. It must broadcast to the shape of the logits, or to (..., 2)
        for a binary loss. None allows every label.
    loss : str
        A name from `itvcore.LOSSES` that has a gradient, such as `"focal(2)"`, or a formula.
    class_weights : Tensor or array-like of shape (K,), optional
        Non-negative weights w, which make the loss `w[y] * L(h, y)`.
    ignore_index : int or None
        A row with this label has the value and gradient 0, whatever its logits and mask hold.
    forbidden_label : {"raise", "skip"}
        For a row whose true label is forbidden: raise `ValueError`, or treat it as ignored. "skip"
        needs labels as the target.
    dim : int
        The labels' axis, in the logits, the mask and probabilities. torch's `cross_entropy` has 1.
    reduction : {"mean", "sum", "none"}
        As in torch, the mean divides by the total class weight of the labels that aren't ignored,
        or for probabilities by the number of rows. It is 0, and not NaN, if that is 0.
    check_finite : bool
        If False, a row whose NaN or infinite logits would raise an error gets NaN as its value and
        gradient instead, so that a `GradScaler` can skip the step.

    Returns
    -------
    Tensor
        A scalar, or a tensor of shape (...) with `reduction="none"`. It is float64 for float64
        logits, and otherwise float32.

    Raises
    ------
    ValueError
        If the loss has no gradient, a label is out of range or forbidden, or an allowed logit is
        NaN or +inf. The message names the first such row, by its flat index.
    InfeasibleError
        If a row that counts has no allowed logit above -inf.

    Examples
    --------
    >>> import torch
    >>> from itvcore.torch import masked_loss
    >>> logits = torch.tensor([[0.0, 0.0, 200.0]], requires_grad=True)
    >>> masked_loss(logits, torch.tensor([0]), [True, True, False]).backward()
    >>> logits.grad.tolist()
    [[-0.5, 0.5, 0.0]]
    """
    losses.check_options(reduction, check_finite)
    name, is_binary = operators.constant(_parse, loss)
    if is_binary and isinstance(logits, Tensor):
        # With the score at both labels, the shapes are those of any other loss.
        logits, dim = logits[..., None].expand(*logits.shape, 2), -1
    rows = arguments.labels_last(logits, dim)
    if arguments.have_names(target, allowed):
        per_row = ["target"] * (arguments.as_tensor(target, "target", rows).ndim < rows.ndim)
        named = {"target": target, "allowed": allowed, "class_weights": class_weights}
        target, allowed, class_weights = arguments.matched(logits, dim, per_row, **named)
    target = _as_target(target, logits, rows.shape[:-1], dim, is_binary)
    if skips(forbidden_label) and target.is_floating_point():
        raise ValueError('forbidden_label="skip" needs labels as the target, not probabilities')
    mask, n_bits = arguments.as_mask(allowed, logits, dim)
    axes = range(-mask.ndim, -1)
    if mask.ndim > rows.ndim or [i for i in axes if 1 != mask.shape[i] != rows.shape[i]]:
        raise ValueError(
            f"allowed has rows of shape {tuple(mask.shape[:-1])}, which don't broadcast to those "
            f"of the logits, {tuple(rows.shape[:-1])}"
        )
    if class_weights is not None:
        if arguments.have_names(class_weights):
            class_weights = by_number(class_weights, "class_weights")[0]
        class_weights = arguments.as_tensor(class_weights, "class_weights", rows)
    if ignore_index is not None:
        ignore_index = as_count(ignore_index, "ignore_index", -(2**63), 2**63 - 1)
    n_reduced = 0 if reduction == "none" else rows.ndim - 1
    options = ignore_index, skips(forbidden_label), reduction == "mean", bool(check_finite)
    values: Tensor = _loss(rows, target, mask, class_weights, n_reduced, n_bits, name, *options)[0]
    # A copy, as the backward pass keeps the values, and the caller may write to them.
    return values.clone()


def _parse(loss: object) -> tuple[str, bool]:
    parsed = as_differentiable(loss)
    return parsed.name, parsed.is_binary


def _as_target(given: Any, logits: Tensor, rows: torch.Size, dim: int, is_binary: bool) -> Tensor:
    """Probabilities with the labels last. Labels, and a binary loss's target, get an axis of 1."""
    if isinstance(given, Tensor) and given.requires_grad and torch.is_grad_enabled():
        raise ValueError("masked_loss has no gradient in its target: pass target.detach()")
    target = arguments.as_tensor(given, "target", logits)
    is_float = target.is_floating_point()
    if is_float and not is_binary and target.shape == logits.shape:
        return target.movedim(dim, -1)
    if target.shape == rows and (is_binary or not is_float) and not target.is_complex():
        return (target if is_float else target.long()).unsqueeze(-1)
    raise ValueError(
        f"target must be integer labels of shape {tuple(rows)} or floating-point probabilities of "
        f"shape {tuple(rows if is_binary else logits.shape)}, but it is {target.dtype} of shape "
        f"{tuple(target.shape)}. The labels are on the axis dim={dim} of the logits"
    )


def _fake(*inputs: Any) -> tuple[Tensor, Tensor]:
    scores, n_reduced = inputs[0], inputs[4]
    grads = scores.new_empty(scores.shape, dtype=tensors.result_dtype(scores))
    return grads.new_empty(scores.shape[: -1 - n_reduced]), grads


def _vmap(dims: Sequence[int | None], *inputs: Any) -> Any:
    if dims[3] is not None:
        raise ValueError("under vmap, class_weights must be the same for the whole batch")
    scores, target, mask = operators.batch_first(dims, *((x, 1) for x in inputs[:3]))
    size = max(len(scores), len(target), len(mask))
    return _loss(*(x.expand(size, *x.shape[1:]) for x in (scores, target)), mask, *inputs[3:])


_loss = losses.define(
    "masked_loss(Tensor scores, Tensor target, Tensor mask, Tensor? weights, int n_reduced, "
    "int n_bits, str loss, int? ignore_index, bool skip, bool mean, bool check_finite)",
    lambda *inputs: Call(*inputs).run(),
    _fake,
    _vmap,
)
