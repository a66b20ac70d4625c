"""Tensors as arguments: their memory stays usable, and one that is refused gets advice."""

import math
import re

import numpy as np
import pytest
import torch

import itvcore as itv
from itvcore._montecarlo.run_settings import Settings
from itvcore.torch import MaskedCategorical, mask_, masked_loss, partial_label_loss


def test_a_list_of_rows_that_track_gradients_is_refused_by_name():
    with pytest.raises(ValueError, match=r"scores.*detach"):
        itv.softmax([torch.zeros(2, requires_grad=True)])


@pytest.mark.parametrize(
    "call",
    [
        itv.softmax,
        lambda scores, allowed: itv.softmax([scores], [allowed]),
        mask_,
        partial_label_loss,
        lambda scores, allowed: masked_loss(scores, 0, allowed),
        lambda scores, _: partial_label_loss(scores, itv.Rules.from_clauses([[1, 2]])),
    ],
)
def test_a_tensor_can_still_be_resized(call):
    scores, allowed = torch.zeros(2), torch.ones(2, dtype=torch.bool)
    result = call(scores, allowed)
    for tensor in filter(torch.is_tensor, (scores, allowed, result)):
        assert tensor.resize_(1000).shape == (1000,)


def test_a_bitmask_follows_its_tensor_to_new_memory():
    words = torch.tensor([1], dtype=torch.int32)
    bitmask = itv.Bitmask(words, 2)
    assert itv.predict([0, 0], bitmask) == 0
    words.resize_(100_000).fill_(2)
    assert itv.predict([0, 0], bitmask) == 1


@pytest.mark.parametrize(
    "tensor",
    [
        torch.ones(2, requires_grad=True),
        torch.ones(2).bfloat16().requires_grad_(),
        torch.ones(2).to_sparse(),
    ],
)
def test_the_advice_for_a_tensor_works_when_followed(tensor):
    with pytest.raises(TypeError, match="pass scores") as caught:
        itv.softmax(tensor)
    for method in re.findall(r"\.(\w+)\(\)", str(caught.value)):
        tensor = getattr(tensor, method)()
    assert itv.softmax(tensor).tolist() == [0.5, 0.5]


@pytest.mark.filterwarnings("ignore:Sparse CSR tensor support")
@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr])
@pytest.mark.parametrize(
    "call",
    [
        itv.predict,
        mask_,
        partial_label_loss,
        MaskedCategorical,
        lambda scores, allowed: masked_loss(scores, [0, 1], allowed),
    ],
)
def test_a_sparse_tensor_as_the_mask_is_told_to_become_dense(call, layout):
    allowed = torch.eye(2, dtype=torch.bool).to_sparse(layout=layout)
    with pytest.raises(TypeError, match=r"pass allowed\.to_dense\(\)$"):
        call(torch.zeros(2, 2), allowed)


@pytest.mark.parametrize("call", [itv.predict, mask_])
def test_a_nested_tensor_as_the_mask_is_told_to_be_padded(call):
    allowed = torch.nested.nested_tensor([torch.ones(2), torch.ones(1)], layout=torch.jagged)
    with pytest.raises(TypeError, match=r"allowed.*nested.*pad its rows"):
        call(torch.zeros(2, 2), allowed)


def test_words_on_another_device_are_not_told_to_become_floats():
    words = torch.zeros(1, dtype=torch.int32, device="meta")
    with pytest.raises(TypeError, match=r"pass words\.cpu\(\)\. "):
        itv.predict([0, 0], itv.Bitmask(words, 2))


def test_a_result_keeps_no_view_of_a_tensor_that_may_be_resized():
    scores, probs = torch.randn(5, 3), torch.full((5, 3), 1 / 3)
    settings = Settings.of("cross_entropy", None, probs, scores, None, -math.inf)
    assert not np.shares_memory(settings.scores, scores.numpy())
