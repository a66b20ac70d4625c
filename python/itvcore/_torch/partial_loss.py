"""The partial-label losses as operators."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from itvcore._core.rules import Method
from itvcore._inputs.scalars import Infeasible, rejects
from itvcore._learn.losses import loss_and_grad
from itvcore._losses.parsing import as_partial_loss
from itvcore._rules.constraint import Constraint
from itvcore._torch import arguments, constraints, losses, operators, partial_formulas, tensors
from itvcore._torch.losses import Reduction


def partial_label_loss(
    scores: Tensor,
    allowed: Any,
    *,
    loss: str | None = None,
    reduction: Reduction = "mean",
    infeasible: Infeasible = "raise",
    dim: int = -1,
    where: Any = None,
    allowed_tags: Any = None,
    check_finite: bool = True,
) -> Tensor:
    """Compute a loss for learning from partial labels or a constraint, with autograd.

    The true label of a row is unknown, but is one of its allowed labels.
    `itvcore.learn.loss_and_grad` gives the formulas. CPU tensors go to the Rust core without a
    copy. On other devices, masks use the same formulas in torch operations, and constraints are
    evaluated on the CPU. Second and forward-mode derivatives raise an error.

    Parameters
    ----------
    scores : Tensor of shape (..., K)
        Logits, without the mask. The shape is (..., L) for `Rules`, (..., n_variables, n_values)
        for `SumRule`, and (..., T, K) for `Chain`, where a row is a whole sequence. They must be
        finite, except that the "nll" of a constraint takes -inf as a probability of 0.
    allowed : Tensor or array-like of bool, Bitmask, Rules, SumRule or Chain
        A mask of shape (..., K) that is true where a label may be the true one, or a constraint. A
        mask broadcasts with the scores.
    loss : str, optional
        For a mask, a name from `itvcore.learn.LOSSES`, by default "libra_damped". For a constraint,
        a loss that its `loss_and_grad` takes, by default "nll".
    reduction : {"mean", "sum", "none"}
        How to combine the rows' losses. The mean is over the rows that `where` includes, and is 0
        if there are none.
    infeasible : {"raise", "reject"}
        For a row with no allowed label: raise `InfeasibleError`, or give it the value and gradient
        0. "reject" is for masks and chains only.
    dim : int
        The labels' axis, in the scores and the mask. The shapes above hold once it is moved last.
    where : Tensor or array-like of bool of shape (...), optional
        The rows to include. The others get 0, whatever they hold. For a `Chain`, the shape
        (..., T), with an axis for each leading axis of the scores, selects positions instead, and
        the chain runs over those alone.
    allowed_tags : Tensor or array-like of bool of shape (..., T, K), or Bitmask, optional
        For a `Chain`, the tags that each position may have, as in partly annotated text. It
        broadcasts with the scores. Unlike `mask_`, it leaves the softmax over all the tags, so the
        loss also penalises the probability of the others.
    check_finite : bool
        If False, a row whose NaN or infinite scores would raise an error gets NaN as its value and
        gradient instead, so that a `GradScaler` can skip the step.

    Returns
    -------
    Tensor
        A scalar, or a tensor of shape (...) with `reduction="none"`. It is float64 for float64
        scores, and otherwise float32.

    Raises
    ------
    ValueError
        If a score is NaN, +inf or a -inf that the loss doesn't take, and `check_finite` is True.

    References
    ----------
    - Zombori, Rissaki, Szabó, Gatterbauer and Benedikt (2024). Towards unbiased exploration in
      partial label learning. Journal of Machine Learning Research 25.
    - Xu, Zhang, Friedman, Liang and Van den Broeck (2018). A semantic loss function for deep
      learning with symbolic knowledge. ICML.

    Examples
    --------
    >>> import torch
    >>> from itvcore.torch import partial_label_loss
    >>> scores = torch.tensor([[2.0, 0.0, 3.0]], requires_grad=True)
    >>> partial_label_loss(scores, torch.tensor([True, True, False]), loss="libra").backward()
    >>> scores.grad.tolist()
    [[-0.5, -0.5, 1.0]]
    """
    reject = rejects(infeasible)
    rows, flags = arguments.with_allowed_tags(scores, allowed_tags, allowed, dim)
    losses.check_options(reduction, check_finite)
    if not isinstance(loss, (str, type(None))):
        raise TypeError(f"loss must be a name such as 'nll', not {loss!r:.60}")

    if not isinstance(allowed, Constraint):
        if arguments.have_names(where):
            allowed, where = arguments.matched(scores, dim, ["where"], allowed=allowed, where=where)
        mask, n_bits = arguments.as_mask(allowed, scores, dim)
        counted = None
        if where is not None:
            counted = arguments.as_where(where, rows, rows.shape[:-1], mask.shape[:-1])
            rows = rows.where(counted[..., None], 0.0)
            everything = mask.new_full((), -1 if n_bits else 1, device=rows.device)
            mask = mask.to(rows.device).where(counted[..., None], everything)
        loss = "libra_damped" if loss is None else loss
        values = _mask_loss(rows, mask, n_bits, loss, reject, bool(check_finite))[0]
    else:
        problem, counted = constraints.as_operands(rows, allowed, where, reject)
        loss = "nll" if loss is None else loss
        values = _constraint_loss(*problem, loss, bool(check_finite), flags)[0]
    return _reduce(values, counted, reduction)


def _reduce(values: Tensor, counted: Tensor | None, reduction: Reduction) -> Tensor:
    if counted is not None:
        values = values.where(counted, 0.0)
    if reduction != "mean":
        # A copy, as the backward pass keeps the values, and the caller may write to them.
        return values.clone() if reduction == "none" else values.sum()
    if counted is not None:
        return values.sum() / counted.sum().clamp(min=1)
    if operators.is_traced():
        # A graph can't branch on whether there are rows.
        return _reduce(values, torch.ones_like(values, dtype=torch.bool), reduction)
    return values.mean() if values.numel() else values.sum()


def _mask_kernel(
    scores: Tensor, mask: Tensor, n_bits: int, loss: str, reject: bool, check_finite: bool
) -> tuple[Tensor, Tensor]:
    def compute(scores: Tensor) -> tuple[Tensor, Tensor]:
        if not tensors.core_reads(scores) and partial_formulas.has(parsed := as_partial_loss(loss)):
            flags = tensors.as_device_mask(mask, n_bits, scores)
            # Otherwise the core says what is wrong.
            if losses.is_finite(scores) and (reject or flags.any(-1).all()):
                values, grads = partial_formulas.loss_and_grad(scores, flags, parsed)
                return values.contiguous(), grads.contiguous()
        row_values, row_grads = loss_and_grad(
            tensors.as_numpy(scores),
            tensors.as_core_mask(mask, n_bits),
            loss=loss,
            infeasible="reject" if reject else "raise",
        )
        return tensors.from_core(row_values, scores), tensors.from_core(row_grads, scores)

    if check_finite or losses.is_finite(scores):
        return compute(scores)
    return losses.propagate_nan(compute, scores, ~scores.isfinite().all(-1), 1)


def _mask_fake(scores: Tensor, mask: Tensor, *_: object) -> tuple[Tensor, Tensor]:
    shape = tensors.broadcast_shapes(scores.shape[:-1], mask.shape[:-1])
    values = scores.new_empty(shape, dtype=tensors.result_dtype(scores))
    return values, values.new_empty((*shape, scores.shape[-1]))


def _mask_vmap(dims: Sequence[int | None], scores: Tensor, mask: Tensor, *others: Any) -> Any:
    return _mask_loss(*operators.batch_first(dims, (scores, 1), (mask, 1)), *others)


def _constraint_kernel(
    scores: Tensor,
    row_numbers: Tensor,
    state: Tensor,
    kind: str,
    loss: str,
    check_finite: bool,
    allowed_tags: Tensor | None,
) -> tuple[Tensor, Tensor]:
    constraint, options = constraints.restore(row_numbers, state, kind)
    if allowed_tags is not None:
        options["allowed"] = tensors.as_numpy(allowed_tags)

    def compute(scores: Tensor) -> tuple[Tensor, Tensor]:
        values, grads = constraint.loss_and_grad(tensors.as_numpy(scores), loss=loss, **options)
        return tensors.from_core(values, scores), tensors.from_core(grads, scores)

    if check_finite or losses.is_finite(scores):
        return compute(scores)
    n_axes = constraint._N_AXES
    invalid = ~scores.isfinite().flatten(-n_axes).all(-1)
    if constraint._loss(loss) is Method.NLL:
        # A score of -inf is valid here, unless it leaves no allowed output and that is an error.
        is_number = scores < math.inf
        numbers = tensors.as_numpy(scores.where(is_number, 0.0).cpu().double())
        rejecting = {"infeasible": "reject"} if "infeasible" in options else {}
        is_valid = constraint.log_prob_allowed(numbers, **options | rejecting) > -math.inf
        is_valid |= options.get("infeasible") == "reject"
        is_valid = torch.as_tensor(is_valid, device=scores.device)
        invalid = invalid & ~(is_valid & is_number.flatten(-n_axes).all(-1))
    return losses.propagate_nan(compute, scores, invalid, n_axes)


def _constraint_fake(*inputs: Any) -> tuple[Tensor, Tensor]:
    grads = constraints.new_per_score(*inputs)
    return grads.new_empty(grads.shape[: -constraints.KINDS[inputs[3]]._N_AXES]), grads


_mask_loss = losses.define(
    "mask_loss(Tensor scores, Tensor mask, int n_bits, str loss, bool reject, bool check_finite)",
    _mask_kernel,
    _mask_fake,
    _mask_vmap,
)
_constraint_loss: Any = losses.define(
    f"constraint_loss({constraints.SCHEMA}, str loss, bool check_finite, Tensor? allowed_tags)",
    _constraint_kernel,
    _constraint_fake,
    lambda *inputs: _constraint_loss(*constraints.batch_first(*inputs)),
)
