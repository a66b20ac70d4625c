"""`top_k`, `top_p` and `min_p`, settings for each row, and `seeds`."""

import numpy as np
import pytest
from scipy import special

import itvcore as itv
from itvcore import reference
from masking.oracle import (
    INF,
    NAN,
    assert_fits,
    random_case,
    repeated,
    short_and_long,
)
from support.arrays import assert_same_bits, both_libraries

SETTINGS = [
    {"top_k": 3},
    {"top_p": 0.6},
    {"min_p": 0.2},
    {"temperature": 2.0, "top_k": 4, "top_p": 0.8},
    {"temperature": 3.0, "top_k": 30, "top_p": 0.9, "min_p": 0.6},
]


def probs_by_definition(scores, allowed, temperature=1.0, top_k=None, top_p=1.0, min_p=0.0):
    probs = special.softmax(np.where(allowed, scores.astype(float) / temperature, -INF))
    ranked = sorted(range(len(probs)), key=lambda label: -probs[label])[:top_k]
    kept, total = [], probs[ranked].sum()
    while len(kept) < len(ranked) and probs[kept].sum() < top_p * total:
        kept.append(ranked[len(kept)])
    left = probs * np.isin(range(len(probs)), kept) * (probs >= min_p * probs.max())
    return left / left.sum()


def drawn_set(library, scores, allowed=None, n=2000, **settings):
    return set(library.sample(repeated(scores, n), allowed, rng=0, **settings).tolist())


@both_libraries
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_labels", [12, 128, 300])
@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_goodness_of_fit(settings, n_labels, dtype, library):
    scores, allowed = random_case(n_labels, (n_labels,), dtype, scale=0.7, p_allow=0.8)
    n = 20_000 if library is itv else 1000
    draws = library.sample(repeated(scores, n), allowed, rng=1, **settings)
    assert_fits(draws, probs_by_definition(scores, allowed, **settings))


def test_the_kept_labels_are_those_of_transformers():
    process = pytest.importorskip("transformers.generation.logits_process")
    torch = pytest.importorskip("torch")
    warpers = {
        "temperature": process.TemperatureLogitsWarper,
        "top_k": process.TopKLogitsWarper,
        "top_p": process.TopPLogitsWarper,
        "min_p": process.MinPLogitsWarper,
    }
    for seed, n_labels in enumerate([12, 100, 129, 1000]):
        scores, allowed = random_case(seed, (n_labels,), scale=2)
        for settings in SETTINGS:
            theirs = torch.from_numpy(np.where(allowed, scores, -INF))[None]
            for name, value in settings.items():
                theirs = warpers[name](value)(None, theirs)
            expected = set(np.flatnonzero(theirs[0].isfinite()).tolist())
            for library in (itv, reference):
                assert drawn_set(library, scores, allowed, **settings) == expected


@both_libraries
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_labels", [100, 200])
def test_of_tied_labels_the_first_stay(n_labels, dtype, library):
    scores = np.zeros(n_labels, dtype)
    scores[::3] = -0.0
    assert drawn_set(library, scores, top_k=5, n=200) == set(range(5))
    # 0.07 * 100 is a little over 7.
    assert drawn_set(library, scores, top_p=0.07, n=400) == set(range(7 * n_labels // 100))
    assert drawn_set(library, scores, np.arange(n_labels) > 0, top_k=4, top_p=0.5, n=99) == {1, 2}
    assert drawn_set(library, scores, np.arange(n_labels) < 3, min_p=1, n=99) == {0, 1, 2}


@short_and_long
@pytest.mark.parametrize("temperature", [1e-300, 1.0, 1e300])
@pytest.mark.parametrize("tightest", [{"top_k": 1}, {"top_p": 5e-324}])
def test_the_tightest_filter_is_greedy(tightest, temperature, n_labels):
    scores, allowed = random_case(2, (50, n_labels))
    allowed[7] = False
    options = {"temperature": temperature, "infeasible": "reject", **tightest}
    expected = itv.predict(scores, allowed, infeasible="reject")
    assert_same_bits(itv.sample(scores, allowed, **options), expected)


@short_and_long
def test_filters_that_keep_every_label_keep_the_draws(n_labels):
    scores, allowed = random_case(3, (500, n_labels))
    draws = itv.sample(scores, allowed, top_k=n_labels, top_p=1, min_p=0, rng=3)
    assert_same_bits(draws, itv.sample(scores, allowed, rng=3))
    allowed[:, 3:], allowed[:, 0] = False, True
    assert_same_bits(
        itv.sample(scores, allowed, top_k=4, rng=3), itv.sample(scores, allowed, rng=3)
    )


def test_a_vocabulary_under_a_bitmask():
    scores, allowed = random_case(4, (50_304,), scale=4)
    allowed[50_257:] = False
    packed = itv.Bitmask.from_bool(allowed[:50_257])
    draws = itv.sample(repeated(scores, 600), packed, top_p=0.8, rng=4)
    assert_fits(draws, probs_by_definition(scores, allowed, top_p=0.8))


@both_libraries
@short_and_long
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_with_seeds_a_row_draws_the_same_in_any_batch(dtype, n_labels, library):
    scores, allowed = random_case(5, (37, n_labels), dtype, scale=1)
    rng = np.random.default_rng(5)
    per_row = {
        "temperature": rng.choice([1e-200, 0.5, 1, 3, 1e200], 37),
        "top_k": rng.choice([1, 2, 4, 10**9], 37),
        "top_p": rng.choice([0.1, 0.7, 1], 37),
        "min_p": rng.choice([0, 0.3], 37),
        "seeds": rng.integers(2**64, size=37, dtype=np.uint64),
    }
    alone = [
        library.sample(scores[i], allowed[i], **{name: v[i] for name, v in per_row.items()})
        for i in range(37)
    ]
    assert_same_bits(alone, library.sample(scores, allowed, **per_row))


@short_and_long
def test_neighbouring_seeds_follow_the_distribution(n_labels):
    scores, allowed = random_case(6, (n_labels,), scale=0.3, p_allow=0.9)
    draws = itv.sample(repeated(scores, 10_000), allowed, top_p=0.5, seeds=range(10_000))
    assert_fits(draws, probs_by_definition(scores, allowed, top_p=0.5))


def test_settings_broadcast_over_the_leading_axes():
    scores = np.broadcast_to([2.0, 1.0, 0.0], (3, 500, 3))
    assert itv.sample(scores, top_k=[[1], [2], [3]], rng=0).max(axis=1).tolist() == [0, 1, 2]
    assert itv.sample(np.zeros((0, 3)), top_p=[], seeds=[]).shape == (0,)


def test_seeds_of_any_integer_type():
    scores = np.zeros((2, 1000))
    expected = [itv.sample(scores[0], rng=seed) for seed in (2**64 - 1, 5)]
    assert itv.sample(scores, seeds=[2**64 - 1, 5]).tolist() == expected
    assert itv.sample(scores, seeds=np.int8(5)).tolist() == [expected[1]] * 2


@both_libraries
@pytest.mark.parametrize(
    ("name", "bad"),
    [
        *(("temperature", bad) for bad in (-1, INF, NAN)),
        *(("top_k", bad) for bad in (-2, 1.5, NAN)),
        *(("top_p", bad) for bad in (0, 1.01, NAN)),
        *(("min_p", bad) for bad in (-0.1, 2, NAN)),
    ],
)
def test_a_setting_out_of_range_names_its_row(name, bad, library):
    values = np.ones((2, 20))
    values[1, 17] = bad
    with pytest.raises(ValueError, match=f"{name} .* row 37"):
        library.sample(np.zeros((2, 20, 3)), **{name: values})
    with pytest.raises(ValueError, match=name):
        library.sample(np.zeros(3), **{name: bad})


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"top_p": [0.5] * 3}, r"top_p .* one for each row"),
        ({"top_p": [[0.5], [0.5]]}, r"top_p .* one for each row"),
        ({"top_k": True}, "top_k must be a number"),
        ({"top_k": [1, None]}, "top_k .* row 1"),
        ({"min_p": "low"}, "min_p must be a number"),
        ({"seeds": [1, -1]}, "seeds .* row 1"),
        ({"seeds": [1, 2**64]}, "seeds .* row 1"),
        ({"seeds": [1.0, 2.0]}, "seeds must be integers"),
        ({"seeds": [1, 2, 3]}, "seeds .* one for each row"),
        ({"seeds": [1, 2], "rng": 0}, "only one"),
    ],
)
def test_bad_settings(options, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        itv.sample(np.zeros((2, 3)), **options)


@both_libraries
@short_and_long
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("filters", [{}, {"top_k": 3, "top_p": 0.9, "min_p": 0.1}], ids=str)
def test_temperature_0_is_greedy_in_its_own_rows(filters, dtype, n_labels, library):
    scores, allowed = random_case(5, (41, n_labels), dtype)
    scores, allowed[6] = scores.round(), False
    options = {"seeds": np.arange(41), "infeasible": "reject", **filters}
    best = np.where(allowed.any(axis=1), np.where(allowed, scores, -INF).argmax(axis=1), -1)
    assert_same_bits(library.sample(scores, allowed, temperature=0, **options), best)
    is_warm = np.arange(41) % 3 > 0
    drawn = library.sample(scores, allowed, temperature=2, **options)
    found = library.sample(scores, allowed, temperature=2 * is_warm, **options)
    assert_same_bits(found, np.where(is_warm, drawn, best))


@both_libraries
@short_and_long
def test_top_k_of_0_or_minus_1_is_off(n_labels, library):
    scores, allowed = random_case(6, (42, n_labels))
    drawn, best = library.sample(scores, allowed, rng=0), library.predict(scores, allowed)
    for top_k in (0, -1, np.tile([0, -1, 1], 14)):
        found = library.sample(scores, allowed, top_k=top_k, rng=0)
        assert_same_bits(found, np.where(np.equal(top_k, 1), best, drawn))
