"""Clauses and hierarchies, label orders, and the limits of compilation."""

import _thread
import itertools
import math
import re
import threading

import numpy as np
import pytest

import itvcore as itv
from itvcore import reference

TREES = {
    "binary": lambda rng, label: (label - 1) // 2,
    "wide": lambda rng, label: (label - 1) // 22,
    "random": lambda rng, label: rng.integers(label),
    "stringy": lambda rng, label: rng.integers(max(0, label - 5), label),
    "chain": lambda rng, label: label - 1,
    "star": lambda rng, label: 0,
}


def make_tree(shape, n_labels):
    rng = np.random.default_rng(0)
    return np.array([-1, *(TREES[shape](rng, label) for label in range(1, n_labels))])


def count_subtrees(parents):
    """A label that is on lets each child be off, or on with any subtree of its own."""
    ways = [1] * len(parents)
    for label in range(len(parents) - 1, 0, -1):
        ways[parents[label]] *= 1 + ways[label]
    return 1 + ways[0]


def shuffled(parents):
    new_number = np.random.default_rng(1).permutation(len(parents))
    return np.where(parents < 0, -1, new_number[parents])[np.argsort(new_number)]


def hard_clauses(n_labels=150):
    rng = np.random.default_rng(0)
    labels = np.array([rng.choice(n_labels, 3, replace=False) for _ in range(2 * n_labels)])
    return (labels + 1) * rng.choice([-1, 1], labels.shape)


@pytest.mark.parametrize("shape", TREES)
def test_a_shuffled_tree_stays_small(shape):
    parents = make_tree(shape, 500)
    rules = itv.Rules.from_hierarchy(shuffled(parents), max_nodes=5000)
    assert rules.count == count_subtrees(parents)


def test_a_rule_over_all_leaves_does_not_hide_the_tree():
    parents = shuffled(make_tree("random", 500))
    names = [f"x{label}" for label in range(500)]
    leaves = [names[label] for label in range(500) if label not in parents]
    lines = [f"x{label} -> x{parent}" for label, parent in enumerate(parents) if parent >= 0]
    text = "\n".join([f"exactly_one({', '.join(leaves)})", *lines])
    rules = itv.Rules.parse(text, names, max_nodes=10_000)
    on = rules.predict(np.random.default_rng(0).standard_normal(500))
    assert on[[names.index(leaf) for leaf in leaves]].sum() == 1
    assert (on[parents] >= on)[parents >= 0].all()


def test_one_long_formula_is_ordered_as_written():
    text = " or ".join(f"(x{j} and x{j + 30})" for j in range(30))
    rules = itv.Rules.parse(text, [f"x{j}" for j in range(60)], max_nodes=1000)
    assert rules.count == 4**30 - 3**30


def test_a_shuffled_grid_is_swept():
    """Independent sets of the 10 × 10 grid: OEIS A006506."""
    cells = np.random.default_rng(0).permutation(100).reshape(10, 10) + 1
    pairs = [np.stack([grid[1:], grid[:-1]], -1).reshape(-1, 2) for grid in (cells, cells.T)]
    rules = itv.Rules.from_clauses(-np.vstack(pairs), max_nodes=50_000)
    assert rules.count == 2_030_049_051_145_980_050


def count_bio(n_tokens, n_types):
    outside, inside = 1, 0
    for _ in range(n_tokens):
        outside, inside = outside + inside, n_types * (outside + inside) + inside
    return outside + inside


@pytest.mark.parametrize("form", ["as written", "reversed", "pairwise"])
def test_a_good_given_order_compiles_though_its_parts_are_large(form):
    """Without "one tag a token", the 18 implications between two tokens have 2¹⁸ states."""
    tags = ["O", *(f"{prefix}{kind}" for kind in range(18) for prefix in "BI")]
    tokens = [[f"{tag}.{token}" for tag in tags] for token in range(12)]
    lines = [f"not I{kind}.0" for kind in range(18)]
    for t, names in enumerate(tokens):
        if form == "pairwise":
            lines += [f"not ({x} and {y})" for x, y in itertools.combinations(names, 2)]
        lines.append(
            " or ".join(names) if form == "pairwise" else f"exactly_one({','.join(names)})"
        )
        lines += [f"I{k}.{t} -> B{k}.{t - 1} or I{k}.{t - 1}" for k in range(18) if t]
    labels = np.ravel(tokens)[:: -1 if form == "reversed" else 1]
    rules = itv.Rules.parse("\n".join(lines), labels, max_nodes=20_000)
    assert rules.count == count_bio(12, 18) == 3_784_780_734_111_721


def test_a_count_tames_rules_that_have_no_small_diagram():
    pairs = np.random.default_rng(0).integers(60, size=(400, 2))
    names = [f"x{label}" for label in range(60)]
    lines = [f"not (x{x} and x{y})" for x, y in pairs if x != y]
    text = "\n".join([*lines, f"at_most(2, {', '.join(names)})"])
    n_forbidden = len({frozenset(pair) for pair in pairs.tolist() if pair[0] != pair[1]})
    assert itv.Rules.parse(text, names, max_nodes=2000).count == 61 + math.comb(60, 2) - n_forbidden


def test_a_long_compilation_shows_its_progress(capsys):
    with pytest.raises(ValueError, match="max_nodes"):
        itv.Rules.from_clauses(hard_clauses(), max_nodes=150_000, progress=True)
    shown = [int(percent) for percent in re.findall(r"(\d+)%\|", capsys.readouterr().err)]
    assert shown == sorted(shown)
    assert any(0 < percent < 100 for percent in shown)
    itv.Rules.from_clauses([[1, 2]])
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("seed", range(10))
def test_a_label_may_have_several_parents(seed):
    rng = np.random.default_rng(seed)
    parents = [rng.choice(label, min(label, rng.integers(4))).tolist() for label in range(10)]
    every_vector = np.array(list(np.ndindex(*[2] * 10)))
    expected = reference.Rules.from_hierarchy(parents).check(every_vector)
    np.testing.assert_array_equal(itv.Rules.from_hierarchy(parents).check(every_vector), expected)


def test_parents_come_in_many_forms():
    forms = [None, -1, [], np.int8(0), (0, 1), {2}, np.array([3, -1])]
    plain = [-1, -1, -1, 0, [0, 1], 2, 3]
    assert itv.Rules.from_hierarchy(forms).count == reference.Rules.from_hierarchy(plain).count


def test_the_deepest_diagram_and_the_longest_clause_need_no_stack():
    n = 65_000
    chain = itv.Rules.from_hierarchy(np.arange(n) - 1)
    assert chain.count == n + 1
    assert chain.log_prob_allowed(np.zeros(n)) == pytest.approx(math.log(n + 1) - n * math.log(2))
    clause = itv.Rules.from_clauses([range(1, n + 1)])
    assert clause.count == 2**n - 1
    assert clause.predict(np.full(n, -1.0)).sum() == 1
    assert "n_labels=65000" in repr(clause)


@pytest.mark.parametrize(
    ("parents", "labels", "message"),
    [
        ([-1, 2, 3, 1], None, "cycle: 1 -> 2 -> 3 -> 1"),
        ([0], None, "cycle: 0 -> 0"),
        ([-1, [0, 2], 1], ["a", "b", "c"], "cycle: 'b' -> 'c' -> 'b'"),
        (np.roll(np.arange(60_000), 1), None, r"cycle: 0 -> 59999 .* \.\.\. -> 0"),
        ([-1, 2], None, r"parents\[1\] names the label 2"),
        ([-2], None, r"parents\[0\] names the label -2"),
        ([], None, "no labels"),
        ([-1] * 65_001, None, "limit of 65000"),
        ([-1, 0], ["a"], "labels has 1 names"),
        ([-1, 0], ["a", "a"], "labels has 'a' twice"),
    ],
)
def test_a_bad_hierarchy_is_named(parents, labels, message):
    with pytest.raises(ValueError, match=message):
        itv.Rules.from_hierarchy(parents, labels=labels)


@pytest.mark.parametrize(
    ("clauses", "options", "message"),
    [
        ([[1], [1, 0]], {}, r"clauses\[1\] has the literal 0"),
        ([[-4]], {"n_labels": 3}, r"clauses\[0\] has the literal -4"),
        ([[10**30]], {}, r"clauses\[0\] holds"),
        ([[10**9]], {}, "limit of 65000"),
        ([], {}, "no labels"),
        ([[1]], {"n_labels": -1}, "n_labels must be"),
        ([[1]], {"max_nodes": 0}, "max_nodes must be"),
        ([[1, 2], [-1], [3], [-2], [4]], {}, "contradictory.* clause 3"),
        ([[1], []], {}, "contradictory.* clause 1 is empty"),
    ],
)
def test_bad_clauses_are_named(clauses, options, message):
    with pytest.raises(ValueError, match=message):
        itv.Rules.from_clauses(clauses, **options)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: itv.Rules.from_clauses([1, 2]), r"clauses\[0\] must be a list of whole numbers"),
        (lambda: itv.Rules.from_clauses([[1.5]]), r"clauses\[0\] holds 1.5"),
        (lambda: itv.Rules.from_clauses([[True]]), r"clauses\[0\] holds True"),
        (lambda: itv.Rules.from_clauses("1 2 0"), "clauses must be"),
        (lambda: itv.Rules.from_hierarchy({-1, 0}), "parents must be"),
        (lambda: itv.Rules.from_hierarchy([-1, "dog"]), r"parents\[1\] holds 'dog'.* needs labels"),
        (lambda: itv.Rules.from_hierarchy([-1, 0.5]), r"parents\[1\] holds 0.5"),
        (lambda: itv.Rules.parse(b"a", ["a"]), "text must be"),
        (lambda: itv.Rules.parse("a", "ab"), "labels must be"),
        (lambda: itv.Rules.parse("a", {"a", "b"}), "labels must be"),
        (lambda: itv.Rules.parse("a", ["a", 1]), r"labels\[1\] must be a string"),
        (lambda: itv.Rules([[1]]), "from_clauses"),
    ],
)
def test_wrong_types_are_named(call, message):
    with pytest.raises(TypeError, match=message):
        call()


def test_names_may_be_the_keys_of_a_dict():
    assert itv.Rules.parse("a", {"b": 0, "a": 1}.keys()).labels == ["b", "a"]


def test_a_parent_may_be_an_array_without_axes():
    """Iterating over a tensor gives these."""
    assert itv.Rules.from_hierarchy([np.array(-1), np.array(0), np.array(0)]).count == 5


def test_max_nodes_is_kept_with_advice():
    with pytest.raises(ValueError, match=r"more than max_nodes=5000 nodes\. Raise max_nodes"):
        itv.Rules.from_clauses(hard_clauses(), max_nodes=5000)
    # One node decides the first label, and two each of the others.
    assert itv.Rules.from_clauses([range(1, 51)], max_nodes=99).count == 2**50 - 1
    with pytest.raises(ValueError, match="max_nodes=98"):
        itv.Rules.from_clauses([range(1, 51)], max_nodes=98)


def test_ctrl_c_stops_a_compilation():
    timer = threading.Timer(0.2, _thread.interrupt_main)
    timer.start()
    with pytest.raises(KeyboardInterrupt) as caught:
        itv.Rules.from_clauses(hard_clauses(), max_nodes=10**7)
    timer.join()
    # Had it run to the limit first, the interrupt would have landed on that error.
    assert caught.value.__context__ is None
    assert itv.Rules.from_clauses([[1, 2]]).count == 3
