"""Bounds on how many labels are on, and joining rules with &."""

import itertools
import math
import operator

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

import itvcore as itv
from itvcore import reference
from support.rules import random_clauses

LABELS = list("abcdef")
EVERY_VECTOR = np.array(list(np.ndindex(*[2] * 6)), dtype=bool)
a, b, c, d, e, f = EVERY_VECTOR.T
RELATIONS = {"at_most": operator.le, "at_least": operator.ge, "EXACTLY": operator.eq}
OPERANDS = {
    "labels": {"e": e, "a": a, "c": c, "b": b, "d": d},
    "literals": {"not d": ~d, "a": a, "not b": ~b, "c": c},
    "repeats": {"a": a, "(a)": a, "not a": ~a, "b": b},
    "formulas": {
        "a or e": a | e,
        "b": b,
        "c -> a": ~c | a,
        "d <-> e": d == e,
        "a and not a": a & ~a,
    },
}


@pytest.mark.parametrize("operands", OPERANDS.values(), ids=OPERANDS)
@pytest.mark.parametrize("name", RELATIONS)
def test_a_count_has_its_truth_table(name, operands):
    for bound in [*range(7), 10**30]:
        rules = itv.Rules.parse(f"f <-> {name}({bound}, {', '.join(operands)})", LABELS)
        holds = RELATIONS[name](sum(operands.values()), min(bound, 99))
        assert_array_equal(rules.check(EVERY_VECTOR), f == holds)


def test_a_label_may_be_named_like_a_count_or_a_number():
    rules = itv.Rules.parse("exactly -> exactly(1, 2, at_most)", ["exactly", "at_most", "2"])
    assert rules.count == 6


def test_from_count_has_its_truth_table():
    for low, high in itertools.combinations_with_replacement(range(7), 2):
        rules = itv.Rules.from_count(6, at_least=low, at_most=high)
        counts = EVERY_VECTOR.sum(axis=1)
        assert_array_equal(rules.check(EVERY_VECTOR), (low <= counts) & (counts <= high))
    assert itv.Rules.from_count(6).count == itv.Rules.from_count(6, at_most=10**12).count == 64


def test_a_count_takes_a_node_for_each_label_and_count():
    rules = itv.Rules.from_count(499, at_most=3, max_nodes=499 * 4)
    assert rules.count == sum(math.comb(499, k) for k in range(4))
    scores = np.random.default_rng(0).standard_normal((5, 499))
    assert_array_equal(rules.predict(scores), scores >= np.sort(scores)[:, [-3]])
    assert itv.Rules.from_count(5000, at_least=4999, max_nodes=10_000).count == 5001
    assert_allclose(itv.Rules.from_count(99, at_least=9, at_most=9).marginals(np.ones(99)), 1 / 11)


@pytest.mark.parametrize("seed", range(20))
def test_and_is_the_intersection(seed):
    rng = np.random.default_rng(seed)
    vectors = np.array(list(np.ndindex(*[2] * 9)))
    sides = [itv.Rules.from_clauses(random_clauses(rng, 9, rng.integers(8)), 9) for _ in range(2)]
    sides.append(itv.Rules.from_count(9, at_least=seed % 4, at_most=3 + seed % 7))
    scores = rng.standard_normal(9)
    for left, right in itertools.permutations(sides, 2):
        expected = left.check(vectors) & right.check(vectors)
        if not expected.any():
            with pytest.raises(ValueError, match="contradictory"):
                left & right
            continue
        both = left & right
        assert_array_equal(both.check(vectors), expected)
        marginals = special.softmax(vectors[expected] @ scores) @ vectors[expected]
        assert_allclose(both.marginals(scores), marginals, atol=1e-14)
        # Loading validates the diagram.
        both.__setstate__(both.__getstate__())


def test_and_matches_labels_by_name():
    left, right = itv.Rules.parse("a -> b", LABELS), itv.Rules.parse("b -> f", LABELS[::-1])
    assert (left & right).labels == (itv.Rules.from_count(6) & left).labels == LABELS
    assert_array_equal((left & right).check(EVERY_VECTOR), (~a | b) & (~b | f))


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (["\xe9", "b", *"cdef"], ["b", "e\u0301", *"cdef"]),
        (["e\u0301", "b", *"cdef"], ["b", "\xe9", *"cdef"]),
        (["\xe9", "e\u0301", *"cdef"], ["e\u0301", "\xe9", *"cdef"]),
    ],
)
def test_and_composes_accents_unless_they_tell_labels_apart(left, right):
    both = itv.Rules.from_count(6, labels=left) & itv.Rules.from_clauses([[-1, 2]], labels=right)
    assert both.labels == left
    assert_array_equal(both.check(EVERY_VECTOR), ~b | a)


def test_a_tree_with_a_count():
    rng = np.random.default_rng(0)
    parents = [-1, *rng.integers(np.arange(1, 499)).tolist()]
    # Each label's subtrees, by their size.
    ways = [np.eye(11, dtype=object)[1] for _ in parents]
    for label in range(498, 0, -1):
        ways[label][0] = 1
        ways[parents[label]] = np.convolve(ways[parents[label]], ways[label])[:11]
    names = [f"x{label}" for label in range(499)]
    lines = [f"x{label} -> x{parent}" for label, parent in enumerate(parents) if label]
    written = itv.Rules.parse("\n".join([f"at_most(10, {', '.join(names)})", *lines]), names)
    joined = itv.Rules.from_count(499, at_most=10) & itv.Rules.from_hierarchy(parents)
    assert written.count == joined.count == 1 + ways[0].sum()


def test_and_finds_an_order_for_rules_on_separate_labels():
    """Each side's order is a bad one for the other."""
    left, right = (
        itv.Rules.from_clauses([[j, j + 30] for j in range(start, start + 30)], 120, max_nodes=999)
        for start in (1, 61)
    )
    assert (left & right).count == 3**60


SIX = itv.Rules.from_count(6, at_most=2, labels=LABELS)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: itv.Rules.parse("at_most(a, b)", LABELS), "column 9: expected a whole number"),
        (lambda: itv.Rules.parse("at_most(1.5, b)", LABELS), "column 9: expected a whole number"),
        (lambda: itv.Rules.parse("at_most(-1, b)", LABELS), "column 9: .* can't be negative"),
        (lambda: itv.Rules.parse("at_most(2)", LABELS), "column 10: expected ','"),
        (lambda: itv.Rules.parse("atleast(1, b)", LABELS), "Did you mean 'at_least'"),
        (lambda: itv.Rules.parse("a\nat_least(3, a, b)", LABELS), "contradictory.* line 2"),
        (lambda: itv.Rules.from_count(3, at_least=4), "at_least must be from 0 to 3"),
        (lambda: itv.Rules.from_count(3, at_least=2, at_most=1), "at_least=2, but at_most=1"),
        (lambda: itv.Rules.from_count(3, at_most=-1), "at_most must be"),
        (lambda: itv.Rules.from_count(3, labels=LABELS), "labels has 6 names"),
        (lambda: itv.Rules.from_count(5000, at_most=2500, max_nodes=9999), "max_nodes=9999"),
        (lambda: SIX & itv.Rules.from_count(5), "they have 6 and 5"),
        (lambda: SIX & itv.Rules.from_count(6, labels=list("abcdez")), "only in the right: 'z'"),
        (lambda: SIX & itv.Rules.from_count(6, at_least=3), "contradictory"),
    ],
)
def test_bad_counts_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_and_takes_only_rules():
    with pytest.raises(TypeError, match="unsupported operand"):
        SIX & reference.Rules.from_clauses([], 6)
