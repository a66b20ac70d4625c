import pickle

import numpy as np
import pytest

import itvcore as itv
from support.figures import assert_legible, tick_labels
from support.sweeps import model

matplotlib = pytest.importorskip("matplotlib")
matplotlib.use("Agg")
pyplot = pytest.importorskip("matplotlib.pyplot")


@pytest.fixture(scope="module")
def s():
    noises = [itv.NoisyLogProbs(noise) for noise in (2, 0.5, 1)]
    losses = ["zero_one", "margin:sigmoid", "cross_entropy"]
    return itv.sweep(losses, n_classes=[3, 4, 6, 9], scores=noises, n_samples=500, rng=0)


def drawn(ax, number):
    """The points of a line, and the ends of their intervals."""
    line, _, (bars,) = ax.containers[number]
    return line.get_xydata().tolist(), [bar[:, 1] for bar in bars.get_segments()]


def test_rates_with_their_intervals_in_a_panel_for_each_loss(s):
    figure = s.plot()
    assert [ax.get_title() for ax in figure.axes] == [s[i].settings["loss"] for i in (0, 12, 24)]
    points, intervals = drawn(figure.axes[1], 2)
    cells = s[14:24:3]
    assert points == [[e.settings["n_classes"], e.violation_rate] for e in cells]
    np.testing.assert_allclose(intervals, [e.violation_interval() for e in cells], atol=1e-15)
    assert figure.legends[0].get_texts()[2].get_text() == "NoisyLogProbs(1.0)"
    assert figure.axes[1].get_xlabel() == "number of labels"
    assert_legible(figure)


def test_proven_and_unseen_zeros_differ_on_a_log_axis_in_a_column():
    s = itv.sweep(
        ["cross_entropy", "pairwise:hinge", "brier"], n_classes=[3, 20, 21], n_samples=3000, rng=0
    )
    figure = s.plot(width=3.3)
    assert_legible(figure)
    (ax,) = figure.axes
    assert (figure.get_figwidth(), ax.get_yscale()) == (3.3, "log")
    proven, rare = (np.array(drawn(ax, number)[0])[:, 1].tolist() for number in (0, 1))
    assert rare == [s[3].violation_rate, *(e.violation_interval()[1] for e in s[4:6])]
    (hollow,) = (x for x in ax.lines if x.get_markerfacecolor() == "white" and len(x.get_ydata()))
    assert hollow.get_ydata().tolist() == rare[1:]
    ticks = {label.get_text(): label.get_position()[1] for label in tick_labels(ax.yaxis)}
    assert proven == [ticks.pop("proven 0")] * 3
    assert ax.get_ylim()[0] < proven[0] < min(*ticks.values(), *rare)


def test_a_loss_is_not_joined_to_another_where_cells_are_no_grid():
    s = itv.sweep(["binary:hinge", "zero_one"], n_samples=100, rng=0)
    names = [label.get_text() for label in s.plot().axes[0].get_xticklabels()]
    assert names == ["binary:hinge, 2 labels", "margin:zero_one, 10 labels"]
    labels = [line.get_label() for line in s.plot("n_classes").axes[0].containers]
    assert labels == ["binary:hinge", "margin:zero_one"]
    cells = [{"loss": f"focal({n})", "n_classes": 3 + n, "fill": -9 - n} for n in range(9)]
    (ax,) = itv.sweep(cells=cells, n_samples=8, rng=0).plot("n_classes").axes
    assert ax.containers[8].get_label() == "focal(8.0), fill -17"


@pytest.mark.parametrize("axes", [["n_classes"], ["loss"], ["n_classes", "loss"]])
def test_many_and_long_names_fit_a_column(axes):
    formulas = [f"softmax:(1 - q)**2 - log(q) + (1 - q)**3 / 4 + (1 - q)**4 / {n}" for n in (8, 9)]
    s = itv.sweep([*itv.LOSSES[:10], *formulas], n_classes=2, n_samples=8, rng=0)
    figure = s.plot(*axes, width=3.3)
    assert_legible(figure)
    names = figure.axes[0].get_yticklabels() if "loss" in axes else figure.legends[0].get_texts()
    assert len({name.get_text() for name in names[:12]}) == 12


@pytest.mark.parametrize(("y", "width"), [(None, 3.3), ("loss", 5)])
def test_a_legend_stays_off_the_data_on_given_axes(s, y, width):
    figure, ax = pyplot.subplots(figsize=(width, 3))
    s.plot("n_classes", y, ax=ax, scores="NoisyLogProbs(1)")
    assert_legible(figure)
    with pytest.raises(ValueError, match="ax or width"):
        s.plot(ax=ax, width=3.3)


def test_the_gap_against_a_samplers_parameter_on_given_axes(s):
    _, ax = pyplot.subplots()
    assert s.plot("scores", value="gap", ax=ax, loss="Zero-One", n_classes=[3]) is ax.figure
    points, intervals = drawn(ax, 0)
    assert ax.get_xlabel() == "noise of NoisyLogProbs"
    assert points == [[0.5, s[1].gap.mean], [1, s[2].gap.mean], [2, s[0].gap.mean]]
    np.testing.assert_allclose(np.diff(intervals[2]) / 2, 1.96 * s[0].gap.stderr, rtol=1e-4)


def test_a_heat_map(s):
    ax = s.plot("n_classes", "loss", scores="noisylogprobs(.5)").axes[0]
    rates = np.reshape([e.violation_rate for e in s], (3, 4, 3))[:, :, 1]
    image = ax.images[0]
    np.testing.assert_array_equal(image.get_array(), rates)
    assert ax.get_yticklabels()[2].get_text() == "cross_entropy"
    np.testing.assert_array_equal((image.to_rgba(rates) == 1).all(axis=-1), rates == 0)


@pytest.mark.parametrize("x", ["loss", "n_classes", "probs", "scores", "allowed", "fill"])
def test_any_axis_even_with_infinite_and_missing_figures(x):
    s = itv.sweep(
        ["binary:exponential", "margin:exponential"],
        scores=["NoisyLogProbs(1e4)", "NoisyOptimum(1)"],
        fill=[-np.inf, -3],
        n_samples=1,
        rng=0,
    )
    figure = s.plot(x, value="max_gap")
    figure.canvas.draw()
    assert sum(len(line.get_xdata()) for ax in figure.axes for line, *_ in ax.containers) == len(s)


def test_a_picture_says_what_it_leaves_out():
    s = itv.sweep("zero_one", n_classes=[3, 4], fill=range(-40, 0), n_samples=1)
    figure = s.plot("n_classes")
    assert figure.get_suptitle() == "Only the first 30 of 40 lines"
    lines = [line for line, *_ in figure.axes[0].containers]
    assert len({(line.get_marker(), line.get_linestyle()) for line in lines}) == len(lines) == 30


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x": "n_class"}, "Did you mean 'n_classes'"),
        ({"noise": 1}, "no axis 'noise'"),
        ({"x": "loss", "y": "loss"}, "two different axes"),
        ({"value": "gaps"}, "Did you mean 'gap'"),
        ({"width": 240}, "width is in inches"),
        ({"width": np.nan}, "width"),
        ({"n_classes": 5}, "no cell has n_classes = 5: choose from 3, 4, 6, 9"),
    ],
)
def test_bad_arguments(s, arguments, message):
    with pytest.raises(ValueError, match=message):
        s.plot(**arguments)


@pytest.mark.parametrize(
    ("loss", "settings"),
    [("zero_one", {"fill": -4}), ("binary:hinge", {"allowed": [0, 1]}), ("zero_one", model())],
)
def test_an_estimate_shows_its_histogram_and_its_own_instances(loss, settings):
    (e,) = itv.sweep(loss, n_samples=700, rng=1, **settings)
    histogram, scatter = e.plot().axes
    heights = [bar.get_height() for bar in histogram.patches]
    assert np.trim_zeros(heights) == np.trim_zeros(e.gap_histogram[0].tolist())
    place = next(x.get_position()[0] for x in histogram.get_xticklabels() if "1" in x.get_text())
    size = float(histogram.xaxis.get_major_formatter()(place))
    counts, edges = e.gap_histogram
    assert np.searchsorted(edges, size) - 1 - len(counts) // 2 == pytest.approx(place, abs=0.5)
    calm, violating = (points.get_offsets().reshape(-1, 2) for points in scatter.collections)
    assert len(violating) == e.n_violations
    means = np.concatenate([calm, violating]).mean(axis=0)
    np.testing.assert_allclose(means, [e.unconstrained.mean, e.constrained.mean])
    assert scatter.lines[0].get_label() == "c = u"


def test_an_estimate_with_heavy_tails_and_a_judge_fits_a_column():
    settings = {"scores": itv.NoisyOptimum(4), "judge": "misclassification"}
    e = itv.estimate("one_vs_rest:exponential", **settings, n_samples=300, rng=0)
    figure = e.plot(width=3.3)
    assert_legible(figure)
    assert figure.get_suptitle().endswith("violation rate: proven 0")


def test_samplers_are_read_back_from_their_names_but_arrays_are_not():
    assert len(itv.estimate("zero_one", n_samples=10).plot().axes) == 2
    assert len(itv.estimate("zero_one", n_samples=10, **model(50)).plot().axes) == 2
    (e,) = itv.sweep("zero_one", n_samples=10, **model(10_000))
    assert len(pickle.dumps(e)) < 5000
    assert len(pickle.loads(pickle.dumps(e)).plot().axes) == 1


def test_cells_are_chosen_by_arrays_and_masks_as_sweep_takes_them():
    arrays = model()
    scores = [arrays["scores"], -arrays["scores"].astype(np.float32)]
    flags = arrays["probs"] > 0.1
    masks = [None, flags, itv.Bitmask.from_bool([True, False, True, True])]
    s = itv.sweep(
        "zero_one", probs=arrays["probs"], scores=scores, allowed=masks, n_samples=500, rng=0
    )
    for i, estimate in enumerate(s):
        figure = s.plot(value="gap", scores=scores[i // 3], allowed=masks[i % 3])
        assert figure.axes[0].lines[0].get_ydata().tolist() == [estimate.gap.mean]


def test_a_quantity_given_as_y_is_pointed_to_value(s):
    with pytest.raises(ValueError, match="pass value='gap'"):
        s.plot(x="n_classes", y="gap")
    with pytest.raises(ValueError, match="value can't be"):
        s.plot(value=["gap"])


def test_any_figure_against_any_parameter():
    scores = [itv.NoisyLogProbs(noise, scale) for noise in (10, 3) for scale in (1, 2)]
    s = itv.sweep("cross_entropy", scores=scores, judge=[None, "zero_one"], n_samples=99, rng=0)
    (ax,) = s.plot("scores_noise", value="judged_constrained_mean").axes
    points, intervals = drawn(ax, 1)
    assert points == [[3, s[7].judged.constrained.mean], [10, s[3].judged.constrained.mean]]
    assert np.diff(intervals[0]) / 2 == pytest.approx(1.96 * s[7].judged.constrained.stderr, 1e-4)
    assert ax.containers[1].get_label() == "NoisyLogProbs(scale=2)"
    image = s.plot("scores_noise", "scores_scale", value="gap_q99", judge=None).axes[0].images[0]
    assert image.get_array()[0].tolist() == [s[i].gap.quantile(0.99) for i in (4, 0)]
    assert len(s[1].judged.plot().axes) == 2
