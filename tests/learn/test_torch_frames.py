"""Data frames beside a tensor follow the rule of the numpy functions."""

import pandas as pd
import pytest
import torch
from torch.nn.functional import cross_entropy

from itvcore.torch import mask_, masked_loss, partial_label_loss

LOGITS = torch.arange(6.0).reshape(2, 3).sin().double()
PROBS = torch.tensor([[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]], dtype=torch.float64)
NAMES = ["cat", "dog", "fox"]
ALLOWED = pd.DataFrame([[True, True, False], [False, True, True]], ["a", "b"], NAMES)


def test_probabilities_whose_columns_are_label_numbers_are_put_in_order():
    shuffled = pd.DataFrame(PROBS.numpy())[[2, 0, 1]]
    torch.testing.assert_close(masked_loss(LOGITS, shuffled), cross_entropy(LOGITS, PROBS))


def test_frames_in_one_order_are_read_as_they_are():
    weights = torch.tensor([1.0, 2.0, 3.0], dtype=torch.float64)
    masked = LOGITS.masked_fill(~torch.tensor(ALLOWED.to_numpy()), -torch.inf)
    labels, named = pd.Series([0, 2], ["a", "b"]), pd.Series(weights.numpy(), NAMES)
    expected = cross_entropy(masked, torch.tensor([0, 2]), weights)
    for given in named, weights:
        found = masked_loss(LOGITS, labels, ALLOWED, class_weights=given)
        torch.testing.assert_close(found, expected)


@pytest.mark.parametrize(
    "call",
    [
        lambda: masked_loss(LOGITS, pd.Series([1, 1], ["b", "a"]), ALLOWED),
        lambda: masked_loss(LOGITS, pd.DataFrame(PROBS.numpy(), ["a", "b"], NAMES[::-1]), ALLOWED),
        lambda: masked_loss(LOGITS, [1, 1], ALLOWED, class_weights=pd.Series(1.0, NAMES[::-1])),
        lambda: partial_label_loss(LOGITS, ALLOWED, where=pd.Series([True, False], ["b", "a"])),
    ],
    ids=["labels", "probabilities", "weights", "where"],
)
def test_frames_in_different_orders_are_refused(call):
    with pytest.raises(ValueError, match="different orders"):
        call()


@pytest.mark.parametrize(
    "call",
    [
        lambda: mask_(LOGITS.T.clone(), ALLOWED.T, dim=0),
        lambda: masked_loss(LOGITS.T, [1, 1], ALLOWED.T, dim=0),
        lambda: masked_loss(LOGITS.T, pd.DataFrame(PROBS.numpy())[[2, 0, 1]].T, dim=0),
        lambda: partial_label_loss(LOGITS.T, ALLOWED.T, where=pd.Series([True, False]), dim=0),
    ],
    ids=["mask", "mask of a loss", "probabilities", "candidates"],
)
def test_a_frame_is_refused_where_the_labels_are_not_last(call):
    with pytest.raises(ValueError, match=r"dim is 0.*numpy\.asarray"):
        call()


def test_a_series_is_matched_on_any_axis():
    allowed = pd.Series({2: True, 0: False, 1: True})
    masked = LOGITS.masked_fill(torch.tensor([True, False, False]), -torch.inf)
    found = masked_loss(LOGITS.T, pd.Series([1, 2]), allowed, dim=0)
    torch.testing.assert_close(found, cross_entropy(masked, torch.tensor([1, 2])))
    weights = pd.Series(1.0, NAMES[::-1])
    with pytest.raises(ValueError, match="different orders"):
        masked_loss(LOGITS.T, [1, 1], ALLOWED.iloc[0], class_weights=weights, dim=0)
