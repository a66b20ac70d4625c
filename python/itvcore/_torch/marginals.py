"""The marginals under a constraint, as an operator."""

import math
from typing import Any

import torch
from torch import Tensor

from itvcore._core.rules import Method
from itvcore._inputs.scalars import Infeasible, rejects
from itvcore._rules.constraint import Constraint
from itvcore._torch import arguments, constraints, operators, tensors


def marginals(
    scores: Tensor,
    constraint: Any,
    *,
    infeasible: Infeasible = "raise",
    dim: int = -1,
    where: Any = None,
    allowed_tags: Any = None,
) -> Tensor:
    """Compute the probability of each label, value or tag given a constraint, with autograd.

    The result and its exact gradient are computed on the CPU. Second and forward-mode derivatives
    raise an error. Scores may be -inf.

    Parameters
    ----------
    scores : Tensor
        Logits of shape (..., L) for `Rules`, (..., n_variables, n_values) for `SumRule`, or (...,
        T, K) for `Chain`.
    constraint : Rules, SumRule or Chain
        The constraint to condition on.
    infeasible : {"raise", "reject"}
        For a sequence with no valid path: raise `InfeasibleError`, or give it probabilities and
        gradients of 0. "reject" is for a `Chain` only.
    dim : int
        The labels' axis. The shapes above hold once it is moved last.
    where : Tensor or array-like of bool of shape (...), optional
        The rows to include. The others get 0, whatever they hold. For a `Chain`, the shape
        (..., T), with an axis for each leading axis of the scores, selects positions instead, and
        the chain runs over those alone.
    allowed_tags : Tensor or array-like of bool of shape (..., T, K), or Bitmask, optional
        For a `Chain`, the tags that each position may have. It broadcasts with the scores.

    Returns
    -------
    Tensor
        The probabilities, in the shape of the scores. They are float64 for float64 scores, and
        otherwise float32.

    Raises
    ------
    InfeasibleError
        If a row has no allowed output.

    Examples
    --------
    >>> import torch
    >>> import itvcore as itv
    >>> from itvcore.torch import marginals
    >>> scores = torch.zeros(2, requires_grad=True)
    >>> probs = marginals(scores, itv.Rules.from_clauses([[1, 2], [-1, -2]]))
    >>> probs[0].backward()
    >>> probs.tolist(), scores.grad.tolist()
    ([0.5, 0.5], [0.25, -0.25])
    """
    rows, flags = arguments.with_allowed_tags(scores, allowed_tags, constraint, dim)
    if not isinstance(constraint, Constraint):
        raise TypeError(
            f"constraint must be Rules, a SumRule or a Chain, not {type(constraint).__name__}. "
            "For a mask, take the softmax of mask_(scores.clone(), allowed)"
        )
    if flags is not None:
        # Unlike the loss, the marginals don't depend on the scores of forbidden tags.
        rows = rows.where(flags, -math.inf)
    problem, counted = constraints.as_operands(rows, constraint, where, rejects(infeasible))
    # A copy, as the backward pass needs the scores as they are now.
    result: Tensor = _marginals(problem[0].clone(), *problem[1:])
    if counted is not None:
        result = result.where(counted[..., *[None] * constraint._N_AXES], 0.0)
    return result.movedim(-1, int(dim) % scores.ndim - scores.ndim)


def _marginals_kernel(scores: Tensor, *others: Any) -> Tensor:
    constraint, options = constraints.restore(*others)
    result = constraint.marginals(tensors.as_numpy(scores), **options)
    # The caller gets torch's own memory, which can be resized.
    return tensors.from_core(result, scores).clone()


def _covariance_kernel(
    scores: Tensor, row_numbers: Tensor, state: Tensor, kind: str, directions: Tensor
) -> Tensor:
    result = constraints.new_per_score(scores, row_numbers, state, kind, directions)
    constraint, options = constraints.restore(row_numbers, state, kind)
    rows, weights = (tensors.as_numpy(x.expand(result.shape)) for x in (scores, directions))
    product = constraint._problem(rows, **options).per_score(Method.COVARIANCE, directions=weights)
    return result.copy_(torch.from_numpy(product))


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.kind = inputs[3]
    ctx.save_for_backward(*inputs[:3])


def _backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None, None, None]:
    scores, row_numbers, state = ctx.saved_tensors
    product = _covariance(scores.detach(), row_numbers, state, ctx.kind, upstream.detach())
    gradient = operators.first_order(product, scores, upstream).sum_to_size(scores.shape)
    return gradient.to(scores.dtype), None, None, None


_marginals: Any = operators.define_differentiable(
    f"marginals({constraints.SCHEMA}) -> Tensor",
    _marginals_kernel,
    constraints.new_per_score,
    lambda *inputs: _marginals(*constraints.batch_first(*inputs)),
    _save,
    _backward,
)
_covariance: Any = operators.define(
    f"covariance({constraints.SCHEMA}, Tensor directions) -> Tensor",
    _covariance_kernel,
    constraints.new_per_score,
    lambda *inputs: _covariance(*constraints.batch_first(*inputs)),
)
