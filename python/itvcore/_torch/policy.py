"""A categorical distribution over the allowed actions, in torch operations on any device."""

# torch.distributions has few annotations.
# mypy: allow-untyped-calls, allow-untyped-decorators

import math
from typing import Any

import torch
from torch import Tensor
from torch.distributions import Categorical, Distribution, register_kl

from itvcore._inputs.errors import InfeasibleError
from itvcore._torch import arguments, operators, tensors


class MaskedCategorical(Categorical):
    """A `torch.distributions.Categorical` over the allowed actions alone.

    A forbidden action is never sampled. Its logit may hold anything, and gets the gradient 0. Its
    `log_prob` is -inf, and `kl_divergence(p, q)` is +inf if q forbids an action that p allows; both
    then have the gradient 0. Either p or q may be a plain `Categorical`. Results are float64 for
    float64 logits, and otherwise float32.

    Parameters
    ----------
    logits : Tensor of shape (..., K)
        Logits without the mask, on any device. A logit of -inf forbids its action too.
    allowed : Tensor or array-like of bool of shape (..., K), or Bitmask
        True where an action is allowed. It broadcasts with the logits.
    temperature : float or Tensor of shape () or (..., 1), optional
        A positive divisor of the allowed logits, which may be learned. Dividing the logits yourself
        is the same, unless a forbidden one is infinite or NaN: torch's division then gives the
        temperature a gradient of NaN.
    validate_args : bool, optional
        If False, nothing is checked, so a boolean mask needs no wait for the device.

    Attributes
    ----------
    logits, probs : Tensor of shape (..., K)
        The log-probabilities and the probabilities: -inf and 0 at forbidden actions.

    Raises
    ------
    InfeasibleError
        If a row allows no action.
    ValueError
        If an allowed logit is NaN or +inf, or the temperature isn't positive.

    Examples
    --------
    >>> import torch
    >>> from itvcore.torch import MaskedCategorical
    >>> policy = MaskedCategorical(torch.tensor([1.0, torch.nan, 1.0]), [True, False, True])
    >>> policy.probs.tolist(), round(policy.entropy().item(), 4)
    ([0.5, 0.0, 0.5], 0.6931)
    """

    def __init__(
        self,
        logits: Tensor,
        allowed: Any,
        *,
        temperature: Any = None,
        validate_args: bool | None = None,
    ) -> None:
        rows = arguments.labels_last(logits, -1).to(tensors.result_dtype(logits))
        flags = arguments.as_flags(rows.detach(), *arguments.as_mask(allowed, rows, -1))
        flags = flags & (rows != -math.inf)
        if temperature is not None:
            divisor = torch.as_tensor(temperature, dtype=rows.dtype, device=rows.device)
            if divisor.ndim and divisor.shape[-1] != 1:
                raise ValueError("temperature must be one number, or have the shape (..., 1)")
            rows = rows.where(flags, 0.0) / divisor.where(divisor > 0, math.nan)
        checks = validate_args is not False
        if checks:
            flags = _checked(rows.detach(), flags)
        # The second `where` stops whatever gradient comes back to a forbidden action.
        self.logits = rows.where(flags, -math.inf).log_softmax(-1).where(flags, -math.inf)
        # `Categorical.__init__` would set these, but normalise again.
        self._param, self._num_events = self.logits, rows.shape[-1]
        Distribution.__init__(self, self.logits.shape[:-1], validate_args=False)
        # torch's own check of the actions in `log_prob` branches on their values.
        self._validate_args = checks and not (operators.is_traced() or rows.is_meta)

    def expand(self, batch_shape: Any, _instance: Any = None) -> Any:
        """Return the same distribution with a larger batch shape, without a copy.

        Parameters
        ----------
        batch_shape : tuple of int
            The new batch shape.
        _instance : MaskedCategorical, optional
            The object to fill, which a subclass passes.
        """
        return super().expand(batch_shape, self._get_checked_instance(MaskedCategorical, _instance))

    def sample(self, sample_shape: Any = ()) -> Tensor:
        """Draw allowed actions, in the shape `sample_shape + batch_shape`.

        Parameters
        ----------
        sample_shape : tuple of int
            How many to draw for each row.
        """
        actions: Tensor = super().sample(sample_shape)
        # `multinomial` can return an action of probability 0 when its random number is at an end.
        return actions.where(self.log_prob(actions) > -math.inf, self.mode)

    def entropy(self) -> Tensor:
        """Compute the entropy over the allowed actions, in nats."""
        return (self.probs * (-self.logits).where(self.probs > 0, 0.0)).sum(-1)


@register_kl(MaskedCategorical, MaskedCategorical)
@register_kl(MaskedCategorical, Categorical)
@register_kl(Categorical, MaskedCategorical)
def _kl_divergence(p: Categorical, q: Categorical) -> Tensor:
    if p.param_shape[-1] != q.param_shape[-1]:
        raise ValueError(f"p has {p.param_shape[-1]} actions, but q has {q.param_shape[-1]}")
    q_forbids = _forbids(q)
    log_ratios = (p.logits - q.logits).where((p.probs > 0) & ~q_forbids, 0.0)
    return (p.probs * log_ratios).sum(-1).masked_fill((q_forbids & ~_forbids(p)).any(-1), math.inf)


def _forbids(policy: Categorical) -> Tensor:
    """A probability that only underflows doesn't count. Given one of 0, torch stores ln(eps)."""
    is_clamped = policy.logits > math.log(torch.finfo(policy.logits.dtype).eps) - 1
    return (policy.logits == -math.inf) | (is_clamped & (policy.probs == 0))


def _checked_kernel(scores: Tensor, flags: Tensor) -> Tensor:
    top = scores.where(flags, -math.inf).amax(-1)
    row = tensors.first_row(~top.isfinite())
    if row is None:
        return flags.clone(memory_format=torch.contiguous_format)
    if top.flatten()[row] == -math.inf:
        raise InfeasibleError(
            f"allowed forbids every action above -inf in row {row}: allow one, such as a no-op", row
        )
    raise ValueError(
        f"logits holds NaN or +inf at an allowed action in row {row}, or its temperature isn't "
        "positive. To let an overflow through, pass validate_args=False"
    )


_checked = operators.define_flags(
    "policy_flags(Tensor scores, Tensor mask) -> Tensor", _checked_kernel
)
