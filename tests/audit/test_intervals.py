"""Every interval covers at its stated rate, for rows and for texts, in hard cases too.

A case is a large population of rows or texts. Its figures, by plain numpy, are the truth for the
samples that are drawn from it.
"""

import numpy as np
import pytest
from scipy import stats
from scipy.special import log_softmax, rel_entr, softmax

import itvcore as itv

pytestmark = pytest.mark.numerics
IGNORED = -100


def population(shape, lead, *, scale=1.0, noise=0.5, p_forbidden=0.1, lengths=None):
    """One label leads the true logits by `lead`. `lead` and `p_forbidden` may vary by text."""
    rng = np.random.default_rng(0)
    size = (*shape, 3)
    lead, p_forbidden = (x(rng, (shape[0], 1)) if callable(x) else x for x in (lead, p_forbidden))
    logits = np.asarray(lead)[..., None] * np.eye(3)[rng.integers(3, size=shape)]
    labels = (logits + rng.gumbel(size=size)).argmax(-1)
    allowed = rng.random(size) < 0.7
    is_kept = rng.random(shape) >= p_forbidden
    np.put_along_axis(allowed, labels[..., None], is_kept[..., None], -1)
    if lengths is not None:
        labels[np.arange(shape[1]) >= lengths(rng, (shape[0], 1))] = IGNORED
    first, second = (logits + noise * rng.standard_normal(size) for _ in range(2))
    return scale * first, second, labels, allowed, softmax(logits, axis=-1)


def truths(scores, labels, allowed, probs):
    h, y, mask, p = (x[labels != IGNORED] for x in (scores, labels, allowed, probs))
    rows = np.arange(len(y))
    kept, feasible = mask[rows, y], mask.any(axis=1)
    masked = np.where(mask | ~feasible[:, None], h, -np.inf)
    figures = {
        "accuracy_before": h.argmax(1) == y,
        "accuracy_after": kept & (masked.argmax(1) == y),
        "log_loss_before": -log_softmax(h, axis=1)[rows, y][kept],
        "log_loss_after": -log_softmax(masked, axis=1)[rows, y][kept],
        "prediction_forbidden_rate": ~mask[rows, h.argmax(1)],
        "label_forbidden_rate": ~kept,
        "allowed_mass": (softmax(h, axis=1) * mask).sum(axis=1),
    }
    figures["accuracy_change"] = 1.0 * figures["accuracy_after"] - figures["accuracy_before"]
    best = (p * mask).sum(axis=1, keepdims=True) * softmax(masked, axis=1)
    entropy_errors = rel_entr(p, softmax(h, axis=1)).sum(1), rel_entr(p * mask, best).sum(1)
    r = itv.reference.relative_error(h, p, mask, loss="zero_one", infeasible="reject")
    for loss, (u, c) in {
        "cross_entropy": entropy_errors,
        "zero_one": (r.unconstrained, r.constrained),
    }.items():
        own = {"unconstrained": u, "constrained": c, "gap": c - u, "violation_rate": c > u + 1e-9}
        figures |= {f"{loss} {key}": x for key, x in own.items()}
    return {key: x.mean() for key, x in figures.items()}


def intervals(audit):
    return vars(audit) | {
        f"{loss} {key}": x
        for loss, errors in audit.relative_error.items()
        for key, x in vars(errors).items()
    }


def coverages(arrays, n_units, n_repeats):
    """Of each figure of an audit, and each difference of a comparison."""
    first, second, *shared = arrays
    truth, other = truths(first, *shared), truths(second, *shared)
    rng, hits = np.random.default_rng(1), {}
    for _ in range(n_repeats):
        units = rng.integers(len(first), size=n_units)
        a, b, labels, allowed, probs = (x[units] for x in arrays)
        options = {"scores_are": "logits", "ignore_index": IGNORED if labels.ndim > 1 else None}
        found = intervals(itv.audit(a, labels, allowed, probs=probs, **options))
        pairs = {key: (found[key], x) for key, x in truth.items()}
        for d in itv.compare({"a": a, "b": b}, labels, allowed, **options).differences:
            for when in ("before", "after"):
                key = f"{d.metric}_{when}"
                pairs[f"difference in {key}"] = getattr(d, when), truth[key] - other[key]
        for key, (interval, x) in pairs.items():
            hits.setdefault(key, []).append(interval.low <= x <= interval.high)
    return {key: np.mean(x) for key, x in hits.items()}


def by_text(low, high):
    return lambda rng, size: rng.uniform(low, high, size)


def rarely(chance, usual, rare):
    return lambda rng, size: np.where(rng.random(size) < chance, rare, usual)


def long_tailed(rng, size):
    return 1 + 6 * np.exp(1.2 * rng.standard_normal(size))


ROWS, TEXTS = (50_000,), (2000, 40)
CASES = {
    "many rows": (500, ROWS, 1.0, {"scale": 2, "noise": 1}),
    "few rows": (8, ROWS, 1.0, {"scale": 2}),
    "two rows": (2, ROWS, 1.0, {"scale": 2}),
    "rare and costly errors": (100, ROWS, 5.0, {"scale": 4, "p_forbidden": 0.002}),
    "no variance without an error": (60, ROWS, 4.5, {"scale": 2, "noise": 0, "p_forbidden": 0}),
    "a few rare errors": (300, ROWS, 5.5, {"scale": 4, "p_forbidden": 0.002}),
    "many texts": (
        40,
        TEXTS,
        by_text(0, 3),
        {"scale": 2, "noise": 1, "p_forbidden": by_text(0, 0.3)},
    ),
    "few texts": (5, TEXTS, by_text(0, 3), {"scale": 2, "p_forbidden": by_text(0, 0.3)}),
    "two texts": (2, TEXTS, by_text(0, 3), {"scale": 2}),
    "ignored tokens": (20, TEXTS, by_text(0, 3), {"scale": 2, "lengths": long_tailed}),
    "rare texts that are all wrong": (30, TEXTS, 30.0, {"p_forbidden": rarely(0.04, 0, 1)}),
}


@pytest.mark.filterwarnings("ignore:the mask forbids")
@pytest.mark.parametrize("case", CASES)
def test_every_interval_covers(case):
    n_units, shape, lead, options = CASES[case]
    found = coverages(population(shape, lead, **options), n_units, 250)
    assert {key: x for key, x in found.items() if x < 0.9} == {}
    if case.startswith("many"):
        # The intervals are no wider than they need be.
        assert np.median(list(found.values())) < 0.97


@pytest.mark.parametrize("n_rows", [10, 100, 1000])
def test_a_rare_rate_is_covered_whatever_it_is(n_rows):
    counts = np.arange(min(n_rows, 40) + 1)
    labels = np.arange(n_rows) < counts[:, None]
    found = [
        itv.audit([0.0, 2.0], 1 * y, np.ones((n_rows, 2), bool)).accuracy_before for y in labels
    ]
    for rate in np.geomspace(0.01, 5, 200) / n_rows:
        covers = [x.low <= rate <= x.high for x in found]
        assert stats.binom.pmf(counts, n_rows, rate) @ covers > 0.9


@pytest.mark.parametrize("shape", [(600,), (30,), (40, 30), (5, 30)])
def test_headroom_covers_what_a_temperature_gains(shape):
    spread = by_text(0, 3) if len(shape) > 1 else 1.5
    scores, _, labels, _, probs = population(
        (800 if shape[1:] else 20_000, *shape[1:]), spread, scale=3, noise=0
    )
    gains = np.log(probs) - log_softmax(scores, axis=-1)
    truth = np.take_along_axis(gains, labels[..., None], -1).mean()
    samples = np.random.default_rng(1).integers(len(scores), size=(200, shape[0]))
    found = [itv.audit(scores[x], labels[x], None, scores_are="logits").headroom for x in samples]
    assert np.mean([x.low <= truth <= x.high for x in found]) >= 0.9


def models_of(rng, shape, leads):
    """Each model has good and bad texts of its own."""
    labels = rng.integers(3, size=shape)
    allowed = (rng.random((*shape, 3)) < 0.6) | np.eye(3, dtype=bool)[labels]
    luck = rng.uniform(-0.7, 0.7, (len(leads), shape[0], *[1] * len(shape)))
    models = [
        (lead + own) * np.eye(3)[labels] + rng.standard_normal(allowed.shape)
        for lead, own in zip(leads, luck, strict=True)
    ]
    return dict(enumerate(models)), labels, allowed


@pytest.mark.parametrize(
    ("n_models", "shape"), [(8, (300,)), (8, (30, 20)), (2, (300,)), (8, (12,))]
)
def test_equally_good_models_seldom_have_a_winner(n_models, shape):
    rng = np.random.default_rng(0)
    results = [itv.compare(*models_of(rng, shape, [1] * n_models)) for _ in range(200)]
    has_winner = [any(d.verdict != "tied" for d in x.differences) for x in results]
    assert np.mean(has_winner) <= 0.07
    assert has_winner == ["All models tie" not in str(x) for x in results]
    for result, named in zip(results, has_winner, strict=True):
        assert named == any(d.joint_before.sign or d.joint_after.sign for d in result.differences)


@pytest.mark.parametrize("shape", [(2000,), (150, 20)])
def test_a_better_model_is_found_among_eight(shape):
    result = itv.compare(*models_of(np.random.default_rng(0), shape, [1.4] + [1] * 7))
    assert {d.verdict for d in result.differences if d.first == "0"} == {"held"}


@pytest.mark.parametrize("shape", [(300,), (30, 10)])
def test_rows_that_are_all_alike_prove_nothing_exactly(shape):
    scores, labels = np.zeros((*shape, 3)), np.ones(shape, int)
    found = intervals(itv.audit(scores, labels, None, probs=softmax(scores, axis=-1))).values()
    pairs = itv.compare({"a": scores, "b": scores}, labels, None).differences
    widths = [x.high - x.low for x in (*found, *(d.after for d in pairs)) if hasattr(x, "high")]
    assert len(widths) == 19
    assert min(widths) > 3 / shape[0]


def test_a_small_but_steady_difference_is_found():
    scores, _, labels, _, _ = population((1000,), 1.0, scale=3)
    result = itv.compare({"a": scores, "b": 1.001 * scores}, labels, None)
    assert [d.verdict for d in result.differences] == ["tied", "held"]


@pytest.mark.parametrize("n_rows", [2, 3, 4, 6, 30, 100_000])
def test_rows_without_a_long_tail_get_students_interval(n_rows):
    losses = 100 + np.arange(n_rows)
    figure = itv.audit(
        losses[:, None] * [0, 1], [0] * n_rows, None, scores_are="logits"
    ).log_loss_before
    expected = stats.t.ppf(0.975, n_rows - 1) * stats.sem(losses)
    assert figure.high - figure.value == pytest.approx(expected, rel=1e-6)
