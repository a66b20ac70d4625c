"""Estimates as pickles hold them."""

import base64
import io
import pickle
import pickletools
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import itvcore as itv

FIXTURES = Path(__file__).parents[1] / "fixtures"


def load(name):
    return pickle.loads((FIXTURES / f"{name}.pickle").read_bytes())


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("pickles-2/brier-estimate", "brier"),
        ("pickles-2/keeps-label-estimate", "KeepsLabel"),
        ("pickles/binary-estimate", "raised"),
        ("pickles/custom-estimate", "scale"),
    ],
)
def test_a_result_under_a_corrected_definition_is_marked(name, cause):
    e = pickle.loads(pickle.dumps(load(name)))
    assert cause in e.stale
    assert e.to_dict()["stale"] == e.stale
    assert e.stale in " ".join(str(e).split())
    assert "Stale" in repr(e)
    assert e.plot().texts[0].get_text().startswith("Stale")


@pytest.mark.parametrize("name", ["pickles/estimate", "pickles-2/estimate"])
def test_other_results_hold_and_the_default_samplers_give_them_again(name):
    e = load(name)
    again = itv.estimate(**e.settings, n_samples=e.n_samples, rng=e.seed)
    assert e.stale == again.stale == ""
    for figure in ("unconstrained", "constrained", "gap", "n_violations", "max_gap"):
        assert getattr(again, figure) == getattr(e, figure)


def test_a_pickle_names_nothing_private():
    e = itv.estimate("zero_one", allowed=itv.Rows([[1, 0], [1, 1]]), judge="brier", n_samples=99)
    values = [e, e.gap, e.worst, e.transfer, e.across_rows, itv.Zipf(1), itv.Rows([[1, 0]])]
    texts = [str(argument) for _, argument, _ in pickletools.genops(pickle.dumps(values))]
    assert not [text for text in texts if text.startswith("itvcore._")]
    assert pickle.loads(pickle.dumps(e.gap)).quantile(0.1) == e.gap.quantile(0.1)


def read_groups(text):
    """As docs/reference/summary-state.md describes them."""
    data = io.BytesIO(base64.b64decode(text))

    def number():
        (byte,) = data.read(1)
        return byte if byte < 128 else byte - 128 + 128 * number()

    def total():
        if not (length := number()):
            return 0.0
        code = number()
        exponent = -(code + 1) // 2 if code % 2 else code // 2
        mantissa = int.from_bytes(data.read(length), "little", signed=True)
        return float(mantissa * Fraction(256) ** exponent)

    columns = zip(*([number(), number(), total(), total()] for _ in range(32)), strict=True)
    names = "n_infinite", "n_violations", "unconstrained", "constrained"
    return dict(zip(names, map(list, columns), strict=True))


@pytest.mark.parametrize(("n_classes", "n_samples"), [(3, 9001), (3000, 77)])
def test_the_state_has_sums_by_the_index_modulo_32(n_classes, n_samples):
    call = {
        "n_classes": n_classes,
        "n_samples": n_samples,
        "scores": "NoisyLogProbs(200)",
        "rng": 0,
    }
    d = itv.draw("margin:exponential", **call)
    r = itv.relative_error(d.scores, d.probs, d.allowed, loss="margin:exponential")
    e = itv.estimate("margin:exponential", **call)
    state = e.__getstate__()["summary"]
    assert pickle.loads(pickle.dumps(e)).__getstate__()["summary"] == state
    groups = read_groups(state["groups"])
    finite = np.isfinite(r.unconstrained) & np.isfinite(r.constrained)
    index = np.arange(n_samples) % 32
    assert groups["n_infinite"] == np.bincount(index, ~finite).tolist()
    assert groups["n_violations"] == np.bincount(index, r.violated).tolist()
    for name in ("unconstrained", "constrained"):
        expected = np.bincount(index, np.where(finite, getattr(r, name), 0))
        np.testing.assert_allclose(groups[name], expected, rtol=1e-12)


@pytest.mark.parametrize(
    "damage",
    [
        {"version": 2},
        {"n_infinite": 10**6},
        {"n_samples": -1},
        {"sums": ["1p99999999"] * 6},
        {"histogram": [1]},
        {"groups": "AAAA"},
        {"gap_counts": "/w=="},
        {"worst": ["", "", ""]},
        {"scale": "0"},
    ],
)
def test_a_damaged_summary_is_refused(damage):
    state = itv.estimate("zero_one", n_samples=99, rng=0).__getstate__()
    state["summary"] |= damage
    with pytest.raises(ValueError, match="damaged"):
        itv.Estimate.__new__(itv.Estimate).__setstate__(state)
