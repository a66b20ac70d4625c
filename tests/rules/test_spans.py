"""`Chain.spans`, against the schemes' definitions and seqeval's strict mode."""

import itertools
import pickle
from pathlib import Path

import numpy as np
import pytest

import itvcore as itv
from support.tagging import LETTERS, annotations, scheme_tags, seqeval_scheme, write

BIO = itv.Chain.from_tags(["O", "B-PER", "I-PER", "X"], "BIO", unused=["X"])


@pytest.mark.parametrize("scheme", LETTERS)
def test_every_valid_sequence_gives_back_the_spans_that_it_was_written_from(scheme):
    chain = itv.Chain.from_tags(scheme_tags(scheme), scheme)
    tags, expected = [], []
    for pieces in annotations(5):
        tags.append([chain.tags.index(tag) for tag in write(pieces, scheme)])
        stops = itertools.accumulate(length for _, length in pieces)
        ends = zip(pieces, stops, strict=True)
        expected.append([(kind, stop - length, stop) for (kind, length), stop in ends if kind])
    assert chain.spans(tags) == expected


@pytest.mark.parametrize("scheme", LETTERS)
def test_any_sequence_has_the_spans_that_seqeval_finds(scheme):
    seqeval = pytest.importorskip("seqeval.scheme")
    names = scheme_tags(scheme)
    chain = itv.Chain.from_tags(names, scheme)
    kind = seqeval_scheme(scheme)
    tags = list(itertools.product(range(len(names)), repeat=4 if len(names) == 5 else 3))
    for row, found in zip(tags, chain.spans(tags), strict=True):
        text = [names[tag].replace("M", "I") for tag in row]
        expected = [(x.tag, x.start, x.end) for x in seqeval.Tokens(text, kind).entities]
        assert found == expected, text


def test_spans_nest_as_the_sequences_do_and_count_all_positions():
    assert BIO.spans([1, 2, 3, 2]) == [("PER", 0, 2)]
    assert BIO.spans([[[1, 2]], [[-1, -1]]]) == [[[("PER", 0, 2)]], [[]]]
    assert BIO.spans([1, 2, 1], lengths=[1, 0]) == [[("PER", 0, 1)], []]
    assert BIO.spans([-100, 1, 0, 2, 2], where=[0, 1, 0, 1, 0]) == [("PER", 1, 4)]
    assert BIO.spans(np.zeros((2, 0))) == [[], []]
    assert BIO.spans(np.zeros((0, 2))) == []
    with pytest.raises(ValueError, match=r"holds -100 in row 1, at position 0.*where"):
        BIO.spans([[0, 1], [-100, 1]])


def test_a_pickle_keeps_the_scheme():
    copy = pickle.loads(pickle.dumps(BIO))
    assert (copy.scheme, copy.spans([1, 3, 1])) == ("BIO", [("PER", 0, 1), ("PER", 2, 3)])


def test_a_chain_without_a_scheme_says_how_to_get_one():
    path = Path(__file__).parents[1] / "fixtures" / "rules" / "chain-and-hierarchy.pickle"
    stored = pickle.loads(path.read_bytes())[0]
    for chain in (stored, itv.Chain(BIO.transitions)):
        with pytest.raises(ValueError, match=r"no tagging scheme.*from_tags"):
            chain.spans([1, 2])
    assert itv.Chain.from_tags(stored.tags, "BIO").spans([1, 2]) == [("PER", 0, 2)]
