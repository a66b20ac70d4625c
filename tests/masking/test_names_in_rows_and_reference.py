"""Names are matched in lists of named rows, in a chain's transitions and in `reference` too."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import itvcore as itv
from itvcore import reference

NAMES = ["cat", "dog", "emu", "fox"]
ORDER = [2, 0, 3, 1]
RNG = np.random.default_rng(0)
SCORES = RNG.standard_normal((30, 4))
PROBS = RNG.dirichlet(np.ones(4), 30)
LABELS = np.arange(30) % 4
ALLOWED = (RNG.random((30, 4)) < 0.4) | np.eye(4, dtype=bool)[LABELS]
WEIGHTS = np.array([1.0, 2.0, 3.0, 5.0])
RUN = {"n_samples": 99, "rng": 0}


def frame(array, order=range(4)):
    return pd.DataFrame(array, columns=NAMES).iloc[:, list(order)]


def rows(array, order=range(4)):
    """The first row is in this order, and the others are in their own."""
    return [pd.Series(row, NAMES).iloc[np.roll(order, i)] for i, row in enumerate(array)]


def series(values, order=ORDER):
    return pd.Series(values, NAMES).iloc[order]


def rules_of(module):
    return module.Rules.from_clauses([[-1, 2]], 4)


def n_fixed(audit):
    return audit["n_fixed"] if isinstance(audit, dict) else audit.n_fixed


CALLS = {
    "mask": lambda m, h, p, a, w: m.mask(h, a),
    "softmax": lambda m, h, p, a, w: m.softmax(h, a),
    "no mask": lambda m, h, p, a, w: m.log_softmax(h),
    "log_prob_allowed": lambda m, h, p, a, w: m.log_prob_allowed(h, a),
    "top_k": lambda m, h, p, a, w: m.top_k(h, a, k=2),
    "sample": lambda m, h, p, a, w: m.sample(h, a, rng=0),
    "loss_and_grad": lambda m, h, p, a, w: getattr(m, "learn", m).loss_and_grad(h, a)[1],
    "descend": lambda m, h, p, a, w: getattr(m, "learn", m).descend(h, a, steps=2),
    "loss_values": lambda m, h, p, a, w: m.loss_values(h, LABELS, a, class_weights=w),
    "relative_error": lambda m, h, p, a, w: m.relative_error(h, p, a, class_weights=w).gap,
    "best_risk": lambda m, h, p, a, w: m.best_risk(frame(PROBS), a),
    "audit": lambda m, h, p, a, w: n_fixed(m.audit(h, LABELS, a)),
    "estimate": lambda m, h, p, a, w: (
        m.estimate("cross_entropy", scores=h, probs=p, allowed=a, class_weights=w, **RUN).gap.mean
    ),
    "samplers": lambda m, h, p, a, w: (
        m.estimate("zero_one", scores=h, probs=p, allowed=itv.Rows(a), **RUN).gap.mean
    ),
    "rules": lambda m, h, p, a, w: rules_of(m).marginals(h),
    "outcomes": lambda m, h, p, a, w: rules_of(m).relative_error(h, a, np.ones(30) / 30).gap,
    "sum": lambda m, h, p, a, w: m.SumRule(3).marginals([h[:2]]),
    "chain": lambda m, h, p, a, w: m.Chain(np.ones((4, 4))).marginals([h, h], [a, a]),
}


@pytest.mark.parametrize("module", [itv, reference], ids=["core", "reference"])
@pytest.mark.parametrize("named", [frame, rows])
@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_named_arguments_give_what_arrays_in_one_order_give(module, named, call):
    given = named(SCORES), named(PROBS, ORDER[::-1]), named(ALLOWED, ORDER), series(WEIGHTS)
    found, expected = call(module, *given), call(module, SCORES, PROBS, ALLOWED, WEIGHTS)
    assert_array_equal(found, expected)


@pytest.mark.parametrize("module", [itv, reference], ids=["core", "reference"])
def test_rows_are_matched_to_the_first_where_nothing_else_has_names(module):
    assert_array_equal(module.mask(SCORES, rows(ALLOWED)), np.where(ALLOWED, SCORES, -np.inf))


def test_a_plain_row_among_named_ones_goes_by_position():
    allowed = [ALLOWED[0].tolist(), *rows(ALLOWED[1:], ORDER)]
    assert_array_equal(itv.mask(frame(SCORES), allowed), np.where(ALLOWED, SCORES, -np.inf))


def test_a_classifier_matches_named_rows():
    pytest.importorskip("sklearn")
    from itvcore.sklearn import PartialLabelClassifier

    features = [pd.Series(row) for row in SCORES]
    found = PartialLabelClassifier(random_state=0).fit(features, rows(ALLOWED))
    expected = PartialLabelClassifier(random_state=0).fit(SCORES, ALLOWED)
    assert_array_equal(
        found.predict_proba(SCORES, rows(ALLOWED, ORDER)), expected.predict_proba(SCORES, ALLOWED)
    )


@pytest.mark.parametrize("module", [itv, reference], ids=["core", "reference"])
def test_a_chain_matches_its_rows_ends_and_scores_to_its_columns(module):
    # The only valid sequence of three tags is cat, dog, emu.
    steps, first, last = np.eye(4, k=1, dtype=bool), [1, 0, 0, 0], [0, 0, 1, 0]
    table = pd.DataFrame(steps, NAMES, NAMES)
    for transitions in (table, table.iloc[ORDER], frame(steps), rows(steps)):
        made = module.Chain(transitions, start=series(first), end=series(last, ORDER[::-1]))
        scores = frame(SCORES[:3], ORDER)
        for chain in (made, pickle.loads(pickle.dumps(made))):
            assert chain.predict(scores).tolist() == [0, 1, 2]
            expected = SCORES[:3].trace() - np.log(np.exp(SCORES[:3]).sum(axis=1)).sum()
            assert chain.log_prob_allowed(scores) == pytest.approx(expected, rel=1e-12)
