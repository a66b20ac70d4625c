import itertools
import pickle

import numpy as np
import pytest

import itvcore as itv
from support.sweeps import figures, model


def test_each_cell_is_its_estimate_and_the_last_axis_runs_fastest():
    axes = {
        "loss": ["cross_entropy", "pairwise:ramp(0.5)"],
        "n_classes": range(3, 5),
        "probs": (itv.Dirichlet(1), "dirichlet(0.1)"),
        "scores": [itv.NoisyLogProbs(1), itv.NoisyOptimum(0.5)],
        "allowed": [itv.RandomSubset(2), None],
        "fill": [-np.inf, -5],
    }
    cells = [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]
    expected = [itv.estimate(**cell, n_samples=300, rng=7) for cell in cells]
    assert figures(itv.sweep(**axes, n_samples=300, rng=7)) == figures(expected)


@pytest.mark.usefixtures("short_batches")
@pytest.mark.parametrize("n_threads", [1, 3])
def test_a_cell_cut_into_batches_is_its_estimate(n_threads, computed):
    itv.set_num_threads(n_threads)
    s = itv.sweep("zero_one", n_samples=500_001, rng=1)
    assert len(computed) > 2
    assert figures(s) == figures([itv.estimate("zero_one", n_samples=500_001, rng=1)])


@pytest.mark.parametrize(
    ("allowed", "masks"),
    [
        ([True, False, True], ["[1, 0, 1]"]),
        ((1, 0, 1), ["[1, 0, 1]"]),
        (list(np.array([True, False, True])), ["[1, 0, 1]"]),
        (itv.Bitmask.from_bool([1, 0, 1]), ["[1, 0, 1]"]),
        ([[True, False], [True, True, False]], ["[1, 0]", "[1, 1, 0]"]),
        ([[True, False], itv.ForbidTop()], ["[1, 0]", "ForbidTop(1)"]),
    ],
)
def test_a_flat_list_is_one_mask(allowed, masks):
    s = itv.sweep("zero_one", allowed=allowed, n_samples=10)
    assert [e.settings["allowed"] for e in s] == masks


def test_a_numpy_vector_of_numbers_is_an_axis():
    s = itv.sweep("zero_one", n_classes=np.arange(3, 5), fill=np.array([-2.0, -3.0]), n_samples=9)
    found = [(r["n_classes"], r["fill"]) for r in s.to_records()]
    assert found == [(3, -2), (3, -3), (4, -2), (4, -3)]


def test_binary_losses_have_two_labels_beside_the_others():
    losses = ["zero_one", "binary:hinge", "cross_entropy", "binary:ramp"]
    expected = [itv.estimate(loss, n_samples=99, rng=0) for loss in losses]
    assert figures(itv.sweep(losses, n_samples=99, rng=0)) == figures(expected)


def test_real_models_as_arrays_rows_and_axes():
    arrays, other = model(), model(seed=1)["scores"]
    first, second = (
        itv.estimate("zero_one", probs=arrays["probs"], scores=scores, n_samples=99, rng=0)
        for scores in (arrays["scores"], other)
    )
    s = itv.sweep(
        "zero_one",
        probs=arrays["probs"].tolist(),
        scores=[arrays["scores"].tolist(), other],
        n_samples=99,
        rng=0,
    )
    assert figures(s) == figures([first, second])
    assert len({record["scores"] for record in s.to_records()}) == 2


def test_a_repeated_cell_is_computed_once(computed, path):
    s = itv.sweep(["zero_one", "margin:zero_one"], n_samples=100, checkpoint=path)
    assert computed == [100]
    assert figures(itv.load_sweep(path)) == figures(s) == figures([s[0], s[0]])


def test_the_seed_repeats_a_sweep():
    s = itv.sweep("zero_one", n_samples=100, rng=np.random.default_rng(3))
    assert figures(itv.sweep("zero_one", n_samples=100, rng=s.seed)) == figures(s)
    assert figures(pickle.loads(pickle.dumps(s))) == figures(s)


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"n_classes": range(2, 10**30)}, ValueError, "limit of 100,000 cells"),
        ({"n_classes": range(2, 402), "fill": range(-400, 0)}, ValueError, "400 n_classes x 400"),
        ({"n_classes": [10**6] * 51}, ValueError, "limit of 50,000,000"),
        ({"fill": []}, ValueError, "fill is an empty list"),
        ({"n_classes": {3, 4}}, TypeError, "a list, a tuple or a range, not a set"),
        ({"scores": map(itv.NoisyOptimum, [1])}, TypeError, "a list, a tuple or a range"),
        ({"scores": [0.1, 0.5]}, TypeError, r"scores must be NoisyLogProbs"),
        ({"n_classes": [5, 3], "allowed": itv.RandomSubset(4)}, ValueError, "cell 1: .*, 3, "),
        ({"loss": ["zero_one", "binary:hinge"], "n_classes": 3}, ValueError, "cell 1: binary"),
        ({"loss": ["zero_one", "hinje"]}, ValueError, "unknown loss 'hinje'"),
        ({"loss": itv.CustomLoss(np.square, name="mine")}, TypeError, "by its name.*CustomLoss"),
        ({"allowed": [False, False]}, itv.InfeasibleError, "forbids every label"),
        ({"n_samples": [10, 100]}, TypeError, "n_samples must be a number"),
        ({"rng": [0, 1, 2]}, TypeError, "rng must be one seed.*no axis"),
        ({"rng": range(3)}, TypeError, "rng must be one seed"),
        ({"rng": np.arange(3)}, TypeError, "rng must be one seed"),
        ({"stop_after_violations": 0}, ValueError, "stop_after_violations must be from 1"),
        ({"executor": "tcp://127.0.0.1:1"}, TypeError, "executor must be None"),
        ({"progress": "yes"}, TypeError, "progress must be True"),
        ({"checkpoint": 3}, TypeError, "by its path"),
    ],
)
def test_bad_settings_are_refused_before_any_work(settings, error, message, computed, path):
    with pytest.raises(error, match=message):
        itv.sweep(**{"loss": "zero_one", "checkpoint": path, **settings})
    assert not computed
    assert not path.exists()


def test_a_column_of_a_data_frame_is_an_axis():
    pytest.importorskip("pandas")
    call = {"n_samples": 100, "rng": 0}
    s = itv.sweep(["zero_one", "cross_entropy"], n_classes=[4, 3], **call)
    frame = s.to_pandas()
    again = itv.sweep(frame["loss"].unique(), n_classes=frame["n_classes"][2:], **call)
    assert figures(again) == figures(s)


def test_only_a_function_is_told_of_custom_losses():
    with pytest.raises(TypeError, match=r"must be a name.*not \['zero_one'\] \(in cell"):
        itv.sweep([["zero_one"]])
