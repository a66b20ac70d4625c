"""What the losses' operators share. Each returns values and gradients from one pass."""

import math
from collections.abc import Callable
from typing import Any, Literal

from torch import Tensor

from itvcore._torch import operators
from itvcore._torch.operators import Rule

Reduction = Literal["mean", "sum", "none"]


def define(schema: str, kernel: Rule, fake: Rule, vmap: Rule) -> Rule:
    """An operator whose second result is the gradient of its first in its first argument."""
    schema = f"{schema} -> (Tensor, Tensor)"
    return operators.define_differentiable(schema, kernel, fake, vmap, _save, _backward)


def check_options(reduction: object, check_finite: object) -> None:
    if not isinstance(reduction, str) or reduction not in ("mean", "sum", "none"):
        raise ValueError(f"reduction must be 'mean', 'sum' or 'none', not {reduction!r:.60}")
    if check_finite not in (True, False):
        raise TypeError(f"check_finite must be True or False, not {check_finite!r:.60}")


def is_finite(scores: Tensor) -> bool:
    return not scores.numel() or all(extreme.isfinite() for extreme in scores.aminmax())


def propagate_nan(
    compute: Callable[[Tensor], tuple[Tensor, Tensor]], scores: Tensor, invalid: Tensor, n_axes: int
) -> tuple[Tensor, Tensor]:
    """`compute`, with NaN results for the invalid rows."""
    spread = invalid[..., *[None] * n_axes]
    values, grads = compute(scores.where(~spread, 0.0))
    return values.masked_fill_(invalid, math.nan), grads.masked_fill_(spread, math.nan)


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.shape, ctx.dtype, ctx.n_others = inputs[0].shape, inputs[0].dtype, len(inputs) - 1
    ctx.mark_non_differentiable(output[1])
    ctx.set_materialize_grads(False)
    # The scores may be written to before the backward pass, so the values link to them instead.
    ctx.save_for_backward(*output)


def _backward(ctx: Any, upstream: Tensor | None, _: object) -> tuple[Tensor | None, ...]:
    if upstream is None:
        return None, *[None] * ctx.n_others
    values, grads = ctx.saved_tensors
    as_rows = ..., *[None] * (grads.ndim - upstream.ndim)
    if not operators.may_reuse_saved(grads, upstream):
        grads = operators.first_order(grads, values) * upstream[as_rows]
    # After a plain `loss.backward()` the gradient is ready, and a pass over it would cost much.
    elif not (upstream.is_cpu and upstream.numel() == 1 and upstream.item() == 1):
        grads.mul_(upstream[as_rows])
    if grads.shape != ctx.shape or grads.dtype is not ctx.dtype:
        grads = grads.sum_to_size(ctx.shape).to(ctx.dtype)
    return grads, *[None] * ctx.n_others
