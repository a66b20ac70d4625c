"""Audits and comparisons under a chain."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import log_softmax, logsumexp, softmax

import itvcore as itv
from itvcore._audit.report import report
from support.audit import values
from support.tagging import LETTERS, scheme_tags, seqeval_scheme

BIO = itv.Chain.from_tags(scheme_tags("BIO"), "BIO")


def tagged(n_sentences, length, chain=BIO, seed=0, skill=2.5, outside=1.0):
    """Scores and valid true tags, with gaps and padding. Some sentences are hard throughout."""
    rng = np.random.default_rng(seed)
    where = rng.random((n_sentences, length)) < 0.8
    where &= np.arange(length) < rng.integers(1, length + 1, (n_sentences, 1))
    prior = np.zeros((n_sentences, length, chain.n_tags))
    prior[..., 0] = outside + rng.normal(size=(n_sentences, 1))
    labels = chain.sample(prior, where=where, rng=rng)
    skills = skill + rng.normal(size=(n_sentences, 1, 1))
    scores = rng.normal(size=prior.shape) + skills * np.eye(chain.n_tags)[labels]
    return scores, np.where(where, labels, -100)


def audit(scores, labels, chain=BIO, **options):
    return itv.audit(scores, labels, chain, ignore_index=-100, **options)


def test_the_figures_agree_with_enumeration():
    scores, labels = tagged(80, 5, skill=0.5, outside=-1)
    labels[[4, 9], :2], labels[7] = [0, 2], -100
    scores[labels < 0] = np.nan
    rows, sentences = [], {}
    for i in np.flatnonzero((labels >= 0).any(axis=1)):
        log_q, truth = log_softmax(scores[i, labels[i] >= 0], axis=1), labels[i, labels[i] >= 0]
        paths = np.array(list(itertools.product(range(5), repeat=len(truth))))
        paths = paths[BIO.start[paths[:, 0]] & BIO.transitions[paths[:, :-1], paths[:, 1:]].all(1)]
        steps, before = np.arange(len(truth)), log_q.argmax(axis=1)
        totals = log_q[steps, paths].sum(axis=1)
        rows += zip(before == truth, paths[totals.argmax()] == truth, strict=True)
        is_valid = [(paths == tags).all(axis=1).any() for tags in (before, truth)]
        sentences[i] = [*is_valid, logsumexp(totals), -log_q[steps, truth].sum(), len(truth)]
    before, after = np.array(rows).T
    was_valid, is_kept, log_p, loss, length = np.array(list(sentences.values())).T
    expected = {
        "n_rows": len(rows),
        "n_sequences": len(sentences),
        "n_independent": len(sentences),
        "accuracy_before": before.mean(),
        "accuracy_after": after.mean(),
        "n_fixed": np.sum(after & ~before),
        "n_broken": np.sum(before & ~after),
        "n_invalid_before": np.sum(1 - was_valid),
        "prediction_forbidden_rate": 1 - was_valid.mean(),
        "allowed_mass": np.exp(log_p).mean(),
        "n_label_forbidden": 2,
        "label_forbidden_rate": 2 / len(sentences),
        "log_loss_before": is_kept @ loss / (is_kept @ length),
        "log_loss_after": is_kept @ (loss + log_p) / (is_kept @ length),
        "headroom": audit(scores, labels, None).headroom.value,
    }
    assert min(expected["n_fixed"], expected["n_broken"]) > 0
    for result in (audit(scores, labels), audit(softmax(scores, axis=-1), labels)):
        assert {name: values(result)[name] for name in expected} == pytest.approx(expected)
        assert result.label_forbidden_rows.tolist() == [4, 9]
        assert "The true tags break the chain in 2 sequences (4, 9)" in str(result)


@pytest.mark.parametrize("scheme", LETTERS)
def test_span_f1_is_that_of_seqevals_strict_mode(scheme):
    metrics, kind = pytest.importorskip("seqeval.metrics"), seqeval_scheme(scheme)
    chain = itv.Chain.from_tags(scheme_tags(scheme), scheme)
    scores, labels = tagged(80, 12, chain)

    def text(tags):
        names = np.char.replace(chain.tags, "M", "I")
        return [names[row[kept]].tolist() for row, kept in zip(tags, labels >= 0, strict=True)]

    result = audit(scores, labels, chain)
    outputs = scores.argmax(axis=-1), chain.predict(scores, where=labels >= 0)
    expected = [
        metrics.f1_score(text(labels), text(x), mode="strict", scheme=kind) for x in outputs
    ]
    assert_allclose([result.span_f1_before.value, result.span_f1_after.value], expected)
    assert_allclose(result.span_f1_change.value, expected[1] - expected[0])


def test_the_decoded_tags_do_not_depend_on_the_labels():
    scores, labels = tagged(50, 8)
    decoded = np.where(labels < 0, -100, BIO.predict(scores, where=labels >= 0))
    assert audit(scores, labels).accuracy_after.value == np.mean((decoded == labels)[labels >= 0])
    assert audit(scores, decoded).accuracy_after.value == 1


@pytest.mark.numerics
@pytest.mark.parametrize(
    ("n_sentences", "length", "skill", "outside"),
    [(12, 30, 2, 1), (60, 20, 2.5, 1), (60, 20, 6.5, 1), (60, 20, 3.5, 5)],
    ids=["few", "usual", "nearly perfect", "rare spans"],
)
def test_the_intervals_cover(n_sentences, length, skill, outside):
    n_samples = 200
    scores, labels = tagged(n_samples * n_sentences, length, skill=skill, outside=outside)
    other = scores + np.random.default_rng(1).normal(0, 0.4, scores.shape)

    def figures(rows):
        pair = itv.compare(
            {"a": scores[rows], "b": other[rows]}, labels[rows], BIO, ignore_index=-100
        )
        own = [x for x in vars(pair.models["a"]).values() if hasattr(x, "low")]
        return own + [x for gap in pair.differences for x in (gap.before, gap.after)]

    def of_audit(result):
        return [result.span_f1_change, result.allowed_mass, result.prediction_forbidden_rate]

    samples = np.arange(len(scores)).reshape(n_samples, -1)
    whole = audit(scores, labels, groups=np.arange(len(scores)) // n_sentences)
    truth = [x.value for x in figures(slice(None)) + of_audit(whole)]
    found = [figures(rows) + of_audit(whole.groups[i]) for i, rows in enumerate(samples)]
    low, high = np.transpose([[(x.low, x.high) for x in sample] for sample in found], (2, 0, 1))
    coverage = np.mean((low <= truth) & (truth <= high), axis=0)
    assert coverage.min() >= 0.9, coverage


def test_a_comparison_has_each_models_audit_and_judges_span_f1():
    (good, labels), noise = tagged(200, 12), np.random.default_rng(1).normal(size=(200, 12, 5))
    labels[3, :2] = [0, 2]
    models = {"noisy": good + noise, "good": good}
    result = itv.compare(models, labels, BIO, ignore_index=-100)
    for name, scores in models.items():
        own = audit(scores, labels)
        assert all(getattr(own, x) == value for x, value in vars(result.models[name]).items())
    gap = result.differences[2]
    assert (gap.metric, gap.verdict, gap.after.sign) == ("span_f1", "held", -1)
    assert (result.n_label_forbidden, result.label_forbidden_rate) == (1, own.label_forbidden_rate)
    for shown in (result, own):
        assert json.dumps(shown.to_dict(), allow_nan=False).count("span_f1_after") > 0
        for text in (str(shown), report(shown, [])):
            assert "span F1" in text
            assert "break the chain in 1 sequence" in text


def test_the_first_axis_holds_the_independent_texts():
    scores, labels = tagged(40, 6)
    labels[(labels < 0).all(axis=1), 0] = 0
    flat, nested = (
        audit(scores, labels),
        audit(scores.reshape(4, 10, 6, 5), labels.reshape(4, 10, 6)),
    )
    assert (nested.n_sequences, nested.n_independent) == (40, 4)
    assert nested.span_f1_after.value == flat.span_f1_after.value
    assert nested.span_f1_after != flat.span_f1_after
    alone = itv.audit(np.eye(5)[[1, 0, 1, 2]], [1, 0, 1, 2], BIO)
    assert (alone.n_independent, alone.span_f1_after.low, alone.accuracy_after.low) == (1, 0, 0)
    assert np.isnan(audit(scores, np.full_like(labels, -100)).span_f1_change.value)


def test_a_group_is_audited_as_if_the_other_sentences_were_ignored():
    scores, labels = tagged(30, 6)
    groups = np.array(["news", "chat", "law"] * 10)
    for given in (pd.Series(groups), np.where(labels < 0, "pad", groups[:, None])):
        for group, own in audit(scores, labels, groups=given).groups.items():
            alone = audit(scores, np.where(groups[:, None] == group, labels, -100))
            assert own.to_dict() == alone.to_dict() | {"n_ignored": 0}


def test_names_are_matched_to_the_chains_tags():
    scores, labels = tagged(30, 6)
    expected, order = audit(scores, labels).to_dict(), [3, 0, 4, 1, 2]
    names, text = (
        np.take(BIO.tags, order),
        np.where(labels < 0, "-100", np.take(BIO.tags, labels % 5)),
    )
    assert audit(scores, text).to_dict() == expected
    assert (
        audit([pd.DataFrame(x[:, order], columns=names) for x in scores], labels).to_dict()
        == expected
    )
    for own in (text, np.where(labels < 0, -100, np.argsort(order)[labels % 5])):
        assert audit(scores[..., order], own, class_names=names).to_dict() == expected


def test_an_infeasible_sentence_is_wrong_throughout():
    scores = np.eye(5)[[[1, 2], [1, 2]]]
    scores[1, 0] = -np.inf
    result = itv.audit(scores, [[1, 2], [1, 2]], BIO, scores_are="logits")
    assert (result.n_infeasible, result.n_broken, result.accuracy_after.value) == (1, 1, 0.5)
    assert result.log_loss_after.value == np.inf


def test_a_chain_without_a_scheme_has_all_but_span_f1():
    scores, labels = tagged(30, 6)
    result = audit(scores, labels, itv.Chain(BIO.transitions, start=BIO.start))
    assert (result.span_f1_after, result.n_fixed) == (None, audit(scores, labels).n_fixed)
    assert "from_tags" in str(result)


def test_the_wrong_scheme_gets_a_warning():
    with pytest.warns(UserWarning, match="scheme is probably wrong"):
        audit(*tagged(30, 20), itv.Chain.from_tags(BIO.tags, "IOB1"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"probs": np.full((2, 3, 5), 0.2)}, "with a Chain.*no probs"),
        ({"labels": None}, "with a Chain, pass the true tags"),
        ({"labels": [[0, 0, 0], [0, -100, 0]]}, "labels holds -100 in row 4"),
        ({"scores": np.zeros((2, 3, 4))}, r"shape \(\.\.\., T, 5\)"),
        ({"scores": np.full((2, 3, 5), np.nan)}, "NaN in row 0"),
        ({"groups": [[0, 0, 0], [0, 1, 1]]}, "sequence 1 in both 0 and 1"),
        ({"class_names": list("abcde")}, "the chain"),
    ],
)
def test_what_has_no_answer_is_refused(change, message):
    given = {"scores": np.zeros((2, 3, 5)), "labels": np.zeros((2, 3)), "allowed": BIO}
    with pytest.raises(ValueError, match=message):
        itv.audit(**given | change)
