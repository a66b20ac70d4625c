"""Shuffling named rows or columns never changes a result, in any function."""

import pickle
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import itvcore as itv
from support.arrays import both_libraries

xr = pytest.importorskip("xarray")

N, NAMES = 12, ["cat", "dog", "émeu", "fox"]
RNG = np.random.default_rng(0)
LABELS = np.arange(N) % 4
TABLES = {
    "h": RNG.standard_normal((N, 4)),
    "g": RNG.standard_normal((N, 4)),
    "outcomes": np.tile([0, 1, 1, 0], (N, 1)),
    "p": RNG.dirichlet(np.ones(4), N),
    "a": (RNG.random((N, 4)) < 0.4) | np.eye(4, dtype=bool)[LABELS],
}
PER_ROW = {
    "y": LABELS,
    "t": RNG.random(N),
    "z": RNG.standard_normal(N),
    "seeds": np.arange(N),
    "odd": LABELS % 2,
}
WEIGHTS = np.array([1.0, 2.0, 3.0, 5.0])
PLAIN = SimpleNamespace(**TABLES, **PER_ROW, w=WEIGHTS, a2=TABLES["a"][:, :2])
RUN = {"n_samples": 64, "rng": 0}
REJECT = {"infeasible": "reject"}


def frames(rng, first, ids=tuple(f"id{i}" for i in range(N)), names=NAMES):
    """The input `first` keeps its order, and each other gets its own."""

    def shuffled(key, value):
        return value if key == first else value.iloc[tuple(map(rng.permutation, value.shape))]

    named = {key: pd.DataFrame(table, list(ids), names) for key, table in TABLES.items()}
    named |= {key: pd.Series(values, list(ids)) for key, values in PER_ROW.items()}
    named |= {"w": pd.Series(WEIGHTS, names), "a2": pd.DataFrame(PLAIN.a2, list(ids))}
    return {key: shuffled(key, value) for key, value in named.items()}


def split_frames(rng, first):
    return frames(rng, first, rng.choice(1000, N, replace=False), range(4))


def data_arrays(rng, first):
    arrays = {}
    for key, value in frames(rng, first).items():
        dims = ["label"] if key == "w" else ["row", "label"][: value.ndim]
        arrays[key] = xr.DataArray(value, dims=dims).transpose(*dims[:: 1 if key == first else -1])
    # These are never read beside another array with the same dimensions.
    return arrays | {key: arrays[key].T for key in ("a2", "outcomes")}


def without_row_names(make):
    def inputs(rng, first):
        orders = {key: range(4) if key == first else rng.permutation(4) for key in TABLES}
        tables = {key: make({NAMES[j]: TABLES[key][:, j] for j in orders[key]}) for key in TABLES}
        return vars(PLAIN) | tables | {"w": pd.Series(WEIGHTS, NAMES).iloc[rng.permutation(4)]}

    return inputs


def listed_rows(columns):
    """The first row is in the given order, and the others are in their own."""
    return [row.iloc[np.roll(range(4), i)] for i, row in pd.DataFrame(columns).iterrows()]


FORMS = {
    "pandas": frames,
    "split": split_frames,
    "xarray": data_arrays,
    "polars": without_row_names(lambda columns: pytest.importorskip("polars").DataFrame(columns)),
    "pyarrow": without_row_names(lambda columns: pytest.importorskip("pyarrow").table(columns)),
    "listed": without_row_names(listed_rows),
}


def learn(m):
    return getattr(m, "learn", m)


def field(result, name):
    return result[name] if isinstance(result, dict) else getattr(result, name)


CALLS = {
    "mask": lambda m, x: m.mask(x.h, x.a),
    "softmax": lambda m, x: m.softmax(x.h, x.a),
    "log_softmax": lambda m, x: m.log_softmax(x.h, x.a),
    "no mask": lambda m, x: m.log_softmax(x.h),
    "entropy": lambda m, x: m.entropy(x.h, x.a),
    "log_prob_allowed": lambda m, x: m.log_prob_allowed(x.h, x.a),
    "predict": lambda m, x: m.predict(x.h, x.a),
    "top_k": lambda m, x: m.top_k(x.h, x.a, k=2),
    "sample": lambda m, x: m.sample(x.h, x.a, temperature=x.t, top_p=x.t, seeds=x.seeds),
    "loss_and_grad": lambda m, x: learn(m).loss_and_grad(x.h, x.a)[1],
    "descend": lambda m, x: learn(m).descend(x.h, x.a, steps=2),
    "loss_values": lambda m, x: m.loss_values(x.h, x.y, x.a, class_weights=x.w),
    "risk": lambda m, x: m.risk(x.h, x.p, x.a, class_weights=x.w),
    "supervised": lambda m, x: itv.loss_and_grad(
        x.h, x.y, x.a, class_weights=x.w, forbidden_label="skip"
    )[1],
    "risk_and_grad": lambda m, x: itv.risk_and_grad(x.h, x.p, x.a, class_weights=x.w)[1],
    "relative_error": lambda m, x: m.relative_error(x.h, x.p, x.a, class_weights=x.w).gap,
    "p:best_risk": lambda m, x: m.best_risk(x.p, x.a, fill=-3, class_weights=x.w),
    "p:best_scores": lambda m, x: m.best_scores(x.p, class_weights=x.w),
    "implied_probs": lambda m, x: itv.implied_probs(x.h, x.a, class_weights=x.w),
    "worst_mask": lambda m, x: itv.worst_mask(x.h, x.p),
    "z:mask_binary": lambda m, x: m.mask_binary(x.z, x.a2, **REJECT),
    "z:binary risk": lambda m, x: m.risk(x.z, x.t, x.a2, loss="binary:logistic", **REJECT),
    "audit": lambda m, x: field(m.audit(x.h, x.y, x.a), "n_fixed"),
    "groups": lambda m, x: [
        part.n_fixed for part in itv.audit(x.h, x.y, x.a, probs=x.p, groups=x.odd).groups.values()
    ],
    "compare": lambda m, x: str(itv.compare({"one": x.h, "other": x.g}, x.y, x.a)),
    "draw": lambda m, x: itv.draw("brier", scores=x.h, probs=x.p, allowed=x.a, **RUN).allowed,
    "Rules": lambda m, x: (
        m.Rules.from_clauses([[-1, 2]], 4).relative_error(x.h, x.outcomes, np.ones(N) / N).gap
    ),
    "Dataset": lambda m, x: itv.Dataset(x.h, x.y, [True] * 4).labels,
    "SumRule": lambda m, x: itv.SumRule(3).marginals([x.h]),
    "estimate": lambda m, x: (
        (
            m.estimate(
                "cross_entropy", scores=x.h, probs=x.p, allowed=x.a, class_weights=x.w, **RUN
            )
        ).gap.mean
    ),
    "Rows": lambda m, x: (
        (
            m.estimate("zero_one", scores=x.h, probs=x.p, allowed=itv.Rows(x.outcomes), **RUN)
        ).gap.mean
    ),
    "Chain": lambda m, x: m.Chain(np.ones((4, 4))).marginals(x.h, x.a),
    "Chain of lists": lambda m, x: m.Chain(np.ones((4, 4))).marginals([x.h, x.h], [x.a, x.a]),
}


CORE_ONLY = {"implied_probs", "worst_mask", "groups", "compare", "draw", "Dataset", "SumRule"}
CASES = {name: (name, itv) for name in CALLS} | {
    f"reference {name}": (name, itv.reference) for name in CALLS if name not in CORE_ONLY
}


@pytest.mark.parametrize(("name", "library"), CASES.values(), ids=CASES)
def test_named_inputs_give_what_arrays_in_one_order_give(name, library):
    call, first = CALLS[name], name.split(":")[0] if ":" in name else "h"
    expected = call(library, PLAIN)
    for seed, (form, make) in enumerate(FORMS.items(), list(CALLS).index(name)):
        inputs = SimpleNamespace(**make(np.random.default_rng(seed), first))
        assert_array_equal(call(library, inputs), expected, err_msg=form)


@both_libraries
def test_the_result_has_the_order_of_the_scores(library):
    rng = np.random.default_rng(0)
    x = frames(rng, None)
    expected = pd.DataFrame(library.softmax(PLAIN.h, PLAIN.a), *frames(rng, "h")["h"].axes)
    found = library.softmax(x["h"], x["a"])
    np.testing.assert_allclose(found, expected.reindex_like(x["h"]), rtol=1e-14)


def test_a_sweep_matches_each_cell():
    def run(x):
        arrays = {"scores": [x.h, -x.h], "probs": x.p, "allowed": x.a}
        return [cell.gap.mean for cell in itv.sweep("zero_one", **arrays, **RUN, progress=False)]

    assert run(SimpleNamespace(**frames(np.random.default_rng(0), "h"))) == run(PLAIN)


@pytest.mark.parametrize("form", FORMS)
def test_the_classifier(form):
    pytest.importorskip("sklearn")

    def run(x, y):
        features = PLAIN.h if form == "listed" else x.h
        model = itv.sklearn.PartialLabelClassifier(random_state=0, max_iter=2).fit(features, y)
        model = pickle.loads(pickle.dumps(model))
        score = model.score(features, x.a, sample_weight=x.t)
        return [*model.predict_proba(features, x.a).flat, score]

    x = SimpleNamespace(**FORMS[form](np.random.default_rng(0), "h"))
    y = FORMS[form](np.random.default_rng(0), "a")["a"]
    if form in ("pandas", "split"):
        y = y.iloc[::-1]
    np.testing.assert_allclose(run(x, y), run(PLAIN, PLAIN.a), rtol=1e-12)


@both_libraries
@pytest.mark.parametrize("seed", range(3))
def test_a_constraint_with_names_sets_the_order_of_the_columns(seed, library):
    x = frames(np.random.default_rng(seed), None)
    rows = pd.Index(frames(RNG, "h")["h"].index).get_indexer(x["h"].index)
    chain = library.Chain(pd.DataFrame(np.ones((4, 4)), NAMES, NAMES))
    found = chain.marginals(x["h"], x["a"])
    assert_array_equal(found, chain.marginals(PLAIN.h[rows], PLAIN.a[rows]))
    with pytest.raises(ValueError, match="allowed has no names"):
        chain.predict(x["h"][NAMES[::-1]], PLAIN.a)


@both_libraries
def test_the_lengths_of_sequences_and_the_totals_of_sums(library):
    order, texts = [2, 0, 1], {"text": list("abc")}
    scores = xr.DataArray(PLAIN.h.reshape(3, 4, 4), texts, ["text", "token", "tag"])
    numbers = pd.Series([1, 2, 4], texts["text"])
    chain = library.Chain(np.triu(np.ones((4, 4))))
    expected = chain.predict(scores.values, lengths=numbers.values)
    for lengths in (numbers.iloc[order], xr.DataArray(numbers, dims="text")[order]):
        assert_array_equal(chain.predict(scores, lengths=lengths), expected)
    expected = library.SumRule(numbers.values).predict(scores.values)
    assert_array_equal(library.SumRule(numbers.iloc[order]).predict(scores), expected)


def test_label_numbers_where_there_are_no_scores():
    def results(w, p):
        found = itv.find_counterexample("cross_entropy", class_weights=w, fill=-1, rng=0)
        samplers = {"probs": itv.Dirichlet(w), "allowed": itv.RandomMask(p)}
        return found.class_weights, itv.estimate("brier", class_weights=w, **samplers, **RUN).gap

    w, p = pd.Series(WEIGHTS).iloc[[2, 0, 3, 1]], pd.Series(WEIGHTS / 6)[::-1]
    assert results(w, p) == results(WEIGHTS, WEIGHTS / 6)
