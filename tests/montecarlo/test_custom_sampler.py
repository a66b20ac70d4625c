"""`CustomSampler` in `estimate`, `draw` and `sweep`."""

import multiprocessing
import pickle
import tracemalloc
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
import pytest

import itvcore as itv
from itvcore import reference
from support.instances import noisy


def changed(**changes):
    """A sampler whose arrays pass through these functions."""

    def function(rng, n, k):
        arrays = zip(("scores", "probs", "allowed"), noisy(rng, n, k), strict=True)
        return [changes.get(name, np.asarray)(array) for name, array in arrays]

    return itv.CustomSampler(function, key="noisy")


def state_of(rng):
    return str(rng.bit_generator.state)


OWN = itv.CustomSampler(noisy, key="noisy")
RUN = {"n_classes": 20, "n_samples": 3500, "rng": 4}


@pytest.mark.parametrize(("loss", "k"), [("zero_one", 20), ("brier", 131), ("binary:ramp", 2)])
def test_each_instance_is_used_once_and_in_order(loss, k):
    blocks = {}
    recorded = itv.CustomSampler(lambda rng, *s: blocks.setdefault(state_of(rng), noisy(rng, *s)))
    settings = RUN | {"n_classes": k}
    e = itv.estimate(loss, instances=recorded, **settings)
    h, p, allowed = (np.concatenate(part)[:3500] for part in zip(*blocks.values(), strict=True))
    assert len(np.unique(h[:, 0])) == 3500
    if k == 2:
        h, p = h[:, 1] - h[:, 0], p[:, 1]
    r = itv.relative_error(h, p, allowed, loss=loss)
    assert e.gap == pytest.approx((r.gap.mean(), r.gap.std(ddof=1) / np.sqrt(3500)))
    assert (e.n_violations, e.worst.index) == (r.violated.sum(), r.gap.argmax())
    np.testing.assert_array_equal(e.worst.scores, h[e.worst.index])
    assert e.across_rows is None

    d = itv.draw(loss, instances=OWN, start=1001, **settings | {"n_samples": 2000})
    np.testing.assert_array_equal(d.scores, h[1001:3001])
    np.testing.assert_array_equal(d.allowed, allowed[1001:3001])
    plain = reference.estimate(loss, instances=OWN, **settings)
    assert plain.gap.mean == pytest.approx(e.gap.mean)


def test_any_form_of_the_same_arrays_gives_the_same_result():
    buffer = np.empty((1024, 20))
    expected = itv.estimate("zero_one", instances=OWN, **RUN).to_dict()
    for changes in (
        {"scores": lambda h: np.positive(h, out=buffer), "allowed": itv.Bitmask.from_bool},
        {"probs": np.asfortranarray, "allowed": np.ndarray.tolist},
        {
            "scores": lambda h: pd.DataFrame(h).add_prefix("c"),
            "probs": lambda p: pd.DataFrame(p).add_prefix("c").iloc[:, ::-1],
            "allowed": lambda a: pd.DataFrame(a).add_prefix("c"),
        },
    ):
        assert itv.estimate("zero_one", instances=changed(**changes), **RUN).to_dict() == expected
    for mask in None, [True] * 20:
        own = changed(allowed=lambda _, mask=mask: mask)
        assert itv.estimate("zero_one", instances=own, **RUN).max_gap == 0


def test_it_stops_early_where_a_plain_run_would_end():
    settings = {"loss": "zero_one", "instances": OWN, "rng": 0}
    stopped = itv.estimate(**settings, stop_after_violations=1000)
    assert stopped.gap == itv.estimate(**settings, n_samples=stopped.n_samples).gap
    assert stopped.n_samples < 10_000


def test_memory_does_not_grow_with_the_run():
    tracemalloc.start()
    itv.estimate("zero_one", n_classes=16, instances=OWN, n_samples=3e5)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 45e6


@pytest.mark.parametrize(
    ("changes", "error", "cause"),
    [
        ({"scores": lambda h: h[1:]}, ValueError, r"scores must have the shape \(n, K\)"),
        ({"probs": lambda p: p[0]}, ValueError, "probs must have the shape"),
        ({"allowed": lambda _: itv.RandomMask(0.5)}, ValueError, "allowed must have the shape"),
        ({"scores": lambda h: h * np.nan}, ValueError, "scores holds NaN"),
        ({"scores": lambda h: h.astype(complex)}, TypeError, "scores"),
        ({"scores": lambda h: h - 100}, ValueError, "not above fill"),
        ({"probs": lambda p: 2 * p}, ValueError, "sum"),
        ({"probs": np.negative}, ValueError, "probs holds"),
        ({"allowed": np.zeros_like}, itv.InfeasibleError, "forbids every label"),
        ({"allowed": lambda a: a / 2}, ValueError, "allowed"),
        (
            {
                x: lambda a, x=x: pd.DataFrame(a).add_prefix(x[0]).add_suffix(x)
                for x in ("scores", "probs")
            },
            ValueError,
            "probs",
        ),
    ],
)
def test_bad_arrays_are_refused_with_their_block(changes, error, cause):
    settings = RUN | {"instances": changed(**changes), "fill": -50}
    with pytest.raises(error, match=f"block 2 of CustomSampler.*{cause}"):
        itv.draw("zero_one", start=2048, **settings)
    for run in itv.estimate, itv.sweep:
        with pytest.raises(error, match=f"block 0 of CustomSampler.*{cause}"):
            run("zero_one", **settings)


@pytest.mark.parametrize("run", [itv.estimate, itv.draw, itv.sweep])
def test_its_exceptions_come_through_and_bad_settings_are_refused(run):
    def fail(*_):
        raise ValueError("mine")

    with pytest.raises(ValueError, match=r"^mine$"):
        run("brier", instances=itv.CustomSampler(fail, "fail"))
    with pytest.raises(TypeError, match=r"block 0.*return \(scores, probs, allowed\)"):
        run("brier", instances=itv.CustomSampler(lambda *_: None, "none"))
    with pytest.raises(ValueError, match="probs and allowed can't be given too"):
        run("brier", instances=OWN, probs=itv.Dirichlet(1), allowed=None)
    with pytest.raises(TypeError, match=r"CustomSampler\(function\)"):
        run("brier", instances=noisy)
    with pytest.raises(TypeError, match="pass it as instances"):
        run("brier", scores=OWN)
    with pytest.raises(ValueError, match="class_weights has names"):
        run("brier", instances=OWN, class_weights=pd.Series({"b": 1, "a": 2}))


def test_a_sweep_resumes_shards_and_runs_on_workers(tmp_path):
    study = RUN | {"loss": ["zero_one", "brier"], "instances": [OWN, None], "judge": "sparsemax"}
    whole = itv.sweep(**study)
    alone = itv.estimate("brier", instances=OWN, judge="sparsemax", **RUN)
    assert whole[2].to_dict() == alone.to_dict()
    assert [r["instances"] for r in whole.to_records()[:2]] == ["CustomSampler(key='noisy')", None]
    assert "CustomSampler" in str(whole)

    itv.sweep(**study | {"n_samples": 1500}, checkpoint=tmp_path / "run")
    results = [itv.sweep(**study, checkpoint=tmp_path / "run"), pickle.loads(pickle.dumps(whole))]
    parts = [tmp_path / f"part{i}" for i in range(3)]
    for i, part in enumerate(parts):
        itv.sweep(**study, shard=(i, 3), checkpoint=part)
    results.append(itv.merge(parts, tmp_path / "all"))
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        results.append(itv.sweep(**study, executor=executor))
    assert all(found.to_dict() == whole.to_dict() for found in results)


@pytest.mark.parametrize(
    "changes",
    [
        {"scores": lambda h: 1.001 * h},
        {"probs": lambda p: p[:, ::-1]},
        {"allowed": lambda a: a | (np.arange(20) == 3)},
    ],
)
def test_a_changed_function_gets_no_old_cells(tmp_path, changes):
    itv.sweep("brier", instances=OWN, checkpoint=tmp_path / "run", **RUN)
    with pytest.warns(UserWarning, match="changed under the same key"):
        (e,) = itv.sweep("brier", instances=changed(**changes), checkpoint=tmp_path / "run", **RUN)
    assert e.gap == itv.estimate("brier", instances=changed(**changes), **RUN).gap


def test_a_sweep_refuses_what_it_could_not_recognise():
    with pytest.raises(TypeError, match="give it a key"):
        itv.sweep("brier", instances=itv.CustomSampler(noisy))
    with pytest.raises(ValueError, match="different functions"):
        itv.sweep("brier", instances=[OWN, changed()])
    rng = np.random.default_rng(0)
    with pytest.raises(ValueError, match="other instances for the same rng"):
        itv.sweep("brier", instances=itv.CustomSampler(lambda _, n, k: noisy(rng, n, k), "own"))


def seeds_itself(_, n, k):
    return noisy(np.random.default_rng(0), n, k)


def seeds_its_choice_of_rows(rng, n, k):
    rows = np.random.default_rng(0).integers(3, size=n)
    return [array[rows] for array in seeds_itself(rng, 3, k)]


def seeds_all_but_its_masks(rng, n, k):
    return *seeds_itself(rng, n, k)[:2], noisy(rng, n, k)[2]


@pytest.mark.parametrize("run", [itv.estimate, itv.sweep, reference.estimate])
@pytest.mark.parametrize(
    "function", [seeds_itself, seeds_its_choice_of_rows, seeds_all_but_its_masks]
)
def test_a_function_that_seeds_itself_is_refused(run, function):
    with pytest.raises(ValueError, match=r"the same scores and probs.* for every block"):
        run("brier", instances=itv.CustomSampler(function, "own"), **RUN)


def test_copies_are_refused_where_blocks_are_computed_one_at_a_time(tmp_path):
    settings = RUN | {"instances": itv.CustomSampler(seeds_itself, "own")}
    with pytest.raises(ValueError, match="for every block"):
        itv.estimate("zero_one", stop_after_violations=300, **settings)
    with pytest.raises(ValueError, match="for every block"):
        itv.sweep("zero_one", shard=(3, 4), checkpoint=tmp_path / "part", **settings)


def test_two_blocks_may_be_equal_by_chance():
    def rarely_wrong(rng, n, k):
        scores = np.zeros((n, k))
        scores[:, 1] = rng.random(n) < 1 / 8
        return scores, np.full((n, k), 1 / k), None

    settings = {"n_classes": 5000, "n_samples": 16, "rng": 4}
    own = itv.CustomSampler(rarely_wrong)
    first, second = itv.draw("brier", instances=own, **settings).scores[:, 1].reshape(2, 8)
    assert first.any()
    np.testing.assert_array_equal(first, second)
    assert itv.estimate("brier", instances=own, **settings).n_samples == 16


def test_a_function_may_return_one_instance_throughout():
    h, p, allowed = [0.0, 1.0, 2.0], [0.3, 0.2, 0.5], [True, True, False]
    own = itv.CustomSampler(lambda _, n, k: (np.tile(h, (n, 1)), np.tile(p, (n, 1)), allowed))
    e = itv.estimate("zero_one", n_classes=3, instances=own, n_samples=1e4)
    assert e.gap.mean == pytest.approx(0.1)


def test_plots_draw_its_instances_while_they_have_the_function():
    pytest.importorskip("matplotlib")
    s = itv.sweep("zero_one", instances=[OWN, None], **RUN)
    assert [len(e.plot().axes) for e in (s[0], pickle.loads(pickle.dumps(s))[0])] == [2, 1]
    assert s.plot(instances=OWN).axes
