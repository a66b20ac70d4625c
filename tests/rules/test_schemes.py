"""Tagging schemes, against the tags that their definitions write for every set of spans."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import itvcore as itv
from itvcore import reference
from support.rules import tag_names
from support.tagging import LETTERS, annotations, write


def same_chain(chain, other):
    flags = ("transitions", "start", "end")
    return all(np.array_equal(getattr(chain, x), getattr(other, x)) for x in flags)


@pytest.mark.parametrize("scheme", LETTERS)
def test_a_scheme_permits_exactly_what_it_writes(scheme):
    rng = np.random.default_rng(0)
    tags = rng.permutation([*tag_names(2, LETTERS[scheme]), "[PAD]"])
    chain = itv.Chain.from_tags(tags, scheme.lower(), unused={"[PAD]"})
    paths = np.array(list(np.ndindex(*[len(tags)] * 4)))
    valid = set(map(tuple, tags[paths[chain.check(paths)]]))
    assert valid == {tuple(write(spans, scheme)) for spans in annotations(4)}
    scores = rng.normal(size=(5, len(tags)))
    slow = reference.Chain.from_tags(tags, scheme, unused=["[PAD]"])
    np.testing.assert_allclose(chain.marginals(scores), slow.marginals(scores), atol=1e-14)


@pytest.mark.parametrize("scheme", ["BIOES", "BILOU", "BMES"])
def test_the_names_may_settle_the_scheme(scheme):
    tags = tag_names(2, LETTERS[scheme])
    assert same_chain(itv.Chain.from_tags(tags), itv.Chain.from_tags(tags, scheme))
    assert same_chain(itv.Chain.from_tags(tags[1:]), itv.Chain.from_tags(tags[1:], scheme))


@pytest.mark.parametrize(
    ("tags", "choices"),
    [
        (["O", "B-PER", "I-PER"], "'BIO' if .*'IOB1' if"),
        (["O", "B-LOC", "I-LOC", "I-PER"], "'BIO' if .*'IOB1' if"),
        (["O", "I", "E"], "'IOE2' if .*'IOE1' if"),
    ],
)
def test_names_that_fit_two_schemes_are_refused(tags, choices):
    with pytest.raises(ValueError, match=f"don't settle the scheme.*{choices}"):
        itv.Chain.from_tags(tags)


def test_iob1_keeps_spans_that_begin_with_i():
    chain = itv.Chain.from_tags(["O", "I-PER", "B-LOC", "I-LOC"], "IOB1")
    assert chain.predict(5 * np.eye(4)[[0, 1, 0, 3]]).tolist() == [0, 1, 0, 3]


@pytest.mark.parametrize("form", ["{0}_{1}", "{1}-{0}", "{1}_{0}"])
@pytest.mark.parametrize("kinds", [("PER", "WORK_OF-ART"), ("PER", "I"), ("B", "S-BAR")])
def test_the_letter_may_come_first_or_last(form, kinds):
    tags = ["O", *(form.format(x, kind) for kind, x in itertools.product(kinds, "BI"))]
    assert same_chain(itv.Chain.from_tags(tags, "BIO"), itv.Chain.from_tags(tag_names(2), "BIO"))


@pytest.mark.parametrize(
    ("tags", "scheme", "tag"),
    [
        (["O", "B-LOC", "I-LOC", "I-PER"], "BIO", "I-PER"),
        (["O", "B", "S"], "BIOES", "B"),
        (["O", "I-LOC", "B-PER"], "IOB1", "B-PER"),
        (["O", "B-LOC", "I-LOC", "X"], "BIO", "X"),
        (["<START>", "B-NAME", "M-NAME", "E-NAME", "S-NAME"], None, "<START>"),
    ],
)
def test_a_tag_that_can_not_occur_must_be_listed_as_unused(tags, scheme, tag):
    with pytest.raises(ValueError, match=f"'{tag}'.* unused"):
        itv.Chain.from_tags(tags, scheme)
    with pytest.raises(ValueError, match=f"'{tag}'.* unused"):
        reference.Chain.from_tags(tags, scheme)
    chain, place = itv.Chain.from_tags(tags, scheme, unused=[tag]), tags.index(tag)
    scores = np.random.default_rng(0).normal(size=(6, len(tags)))
    scores[:, place] = 50
    assert chain.tags == tags
    assert_array_equal(chain.marginals(scores)[:, place], 0)
    assert place not in chain.predict(scores)


@pytest.mark.parametrize(
    ("tags", "options", "message"),
    [
        (["O", "PER"], {}, "the tag 'PER' is not one of the scheme BIO"),
        (["O", "B-"], {}, "the tag 'B-'"),
        (["O", "O-X"], {}, "the tag 'O-X'"),
        (["O", ""], {}, "the tag ''"),
        (["O", "S-X"], {"scheme": "BIO"}, "'S-X' .* scheme='BIOES'"),
        (["O", "O"], {}, "tags has 'O' twice"),
        ([], {}, "tags must have from 1"),
        (tag_names(50_000), {}, "tags is past the limit of 4096 names: use fewer"),
        ({"O": 0}, {}, "id2label does, but it has no 0"),
        (["O"], {"scheme": "IO"}, "scheme must be one of"),
        (["O"], {"unused": ["X"]}, "unused names 'X', which is not among the tags"),
        (["O"], {"unused": ["O"]}, "unused names every tag"),
        (["O", "B", "I"], {"scheme": "BIO", "unused": ["B"]}, "no valid BIO sequence has 'I'"),
    ],
    ids=lambda x: str(x)[:30],
)
def test_bad_tags_are_named(tags, options, message):
    with pytest.raises(ValueError, match=message):
        itv.Chain.from_tags(tags, **options)


@pytest.mark.parametrize("key", [int, str])
def test_tags_may_be_an_id2label(key):
    id2label = {key(2): "O", key(0): "I-WORK-OF-ART", key(1): "B-WORK-OF-ART"}
    chain = itv.Chain.from_tags(id2label, "BIO")
    assert (chain.n_tags, chain.tags) == (3, ["I-WORK-OF-ART", "B-WORK-OF-ART", "O"])
    assert chain.start.tolist() == [False, True, True]


def test_a_type_may_spell_its_accents_either_way():
    assert itv.Chain.from_tags(["O", "B-\xe9", "I-e\u0301"], "BIO").check([1, 2])
