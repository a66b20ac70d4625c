"""Devices without float64, and checkpoints that torch loads safely."""

import io

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import itvcore as itv
from itvcore.torch import (
    ChoicesProcessor,
    MaskedCategorical,
    marginals,
    mask_,
    masked_loss,
    partial_label_loss,
)

RULES = itv.Rules.from_clauses([[1, 2], [-1, -3]])
CHAIN = itv.Chain.from_tags(["O", "B-X", "I-X"], "BIO")
SUMS = itv.SumRule([3, 1])
FLAGS, FLOATS = [True, False, True], [1.0, 0.0, 1.0]
LABELS = [[0, 2], [2, 0]]
CALLS = {
    "mask_": lambda z, mask: mask_(z.clone(), mask),
    "partial_label_loss": partial_label_loss,
    "partial_label_loss of some rows": lambda z, mask: partial_label_loss(z, mask, where=mask[::2]),
    "masked_loss": lambda z, mask: masked_loss(z, LABELS, mask, class_weights=[1, 2, 0.5]),
    "masked_loss of probabilities": lambda z, mask: masked_loss(
        z, np.tile([0.5, 0, 0.5], (2, 2, 1)), mask
    ),
    "MaskedCategorical": lambda z, mask: MaskedCategorical(z, mask).entropy(),
    "allowed_tags": lambda z, mask: marginals(z, CHAIN, allowed_tags=mask),
    **{
        f"{function.__name__} of {type(constraint).__name__}": (
            lambda z, mask, f=function, c=constraint: f(z, c, where=mask[::2])
        )
        for function in (marginals, partial_label_loss)
        for constraint in (RULES, CHAIN, SUMS)
    },
}


class WithoutFloat64(TorchDispatchMode):
    """Makes `meta` refuse float64, as Apple's MPS does."""

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        for tensor in filter(torch.is_tensor, tree_leaves(result)):
            assert not (tensor.is_meta and tensor.dtype == torch.float64), function
        return result


@pytest.mark.parametrize("mask", [FLAGS, FLOATS], ids=["booleans", "floats"])
@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_no_float64_reaches_the_device(call, mask):
    scores = torch.empty(2, 2, 3, device="meta", requires_grad=True)
    with WithoutFloat64():
        (grad,) = torch.autograd.grad(call(scores, mask).sum(), scores)
    assert (grad.is_meta, grad.dtype) == (True, torch.float32)


@pytest.mark.parametrize(
    "constraint",
    [RULES, CHAIN, SUMS, itv.Rules.from_hierarchy({"a": None, "b": "a", "c": "a"})],
    ids=["clauses", "chain", "sums", "hierarchy"],
)
def test_a_checkpoint_with_a_constraint_loads_with_weights_only(constraint):
    scores, file = torch.arange(12.0).reshape(2, 2, 3).sin(), io.BytesIO()
    torch.save({"scores": scores, "constraint": constraint}, file)
    loaded = torch.load(io.BytesIO(file.getvalue()), weights_only=True)
    assert torch.equal(marginals(**loaded), marginals(scores, constraint))


def test_a_checkpoint_with_choices_and_a_used_processor_loads_with_weights_only():
    choices, file = itv.Choices([[1], [1, 2], [3]], 4, end=0), io.BytesIO()
    processor = ChoicesProcessor(choices, prompt_length=1)
    processor(torch.tensor([[3]]), torch.zeros(1, 4))
    torch.save([choices, processor], file)
    choices, processor = torch.load(io.BytesIO(file.getvalue()), weights_only=True)
    assert choices.allowed([1]).to_bool().tolist() == [True, False, True, False]
    assert processor(torch.tensor([[3, 1]]), torch.zeros(1, 4)).exp().tolist() == [[1, 0, 1, 0]]
