import csv
import io
import json
import math

import pytest

import itvcore as itv
from itvcore._sweep.show.exports import as_csv
from support.sweeps import model, read_records, write_records


@pytest.fixture(scope="module")
def s():
    return itv.sweep(["cross_entropy", "zero_one"], n_classes=[3, 5], n_samples=1000, rng=0)


def test_it_is_a_sequence(s):
    assert (len(s), s[-1], s[1:3], list(s)[3]) == (4, s[3], [s[1], s[2]], s[3])
    assert type(s[0]) is type(itv.estimate("zero_one", n_samples=1))
    with pytest.raises(IndexError, match="no cell 4 among 4"):
        s[4]
    with pytest.raises(TypeError, match="by a cell's number"):
        s["loss"]


def test_records_hold_the_estimates_figures(s):
    e = itv.estimate("zero_one", n_classes=5, n_samples=1000, rng=0)
    means = {
        f"{name}_{part}": getattr(getattr(e, name), part)
        for name in ("unconstrained", "constrained", "gap")
        for part in ("mean", "stderr")
    }
    same = ("n_samples", "seed", "n_infinite", "n_violations", "violation_rate", "max_gap")
    assert s.to_records()[3] == {
        "violation_evidence": "observed",
        **e.settings,
        **means,
        **{name: getattr(e, name) for name in same},
        "numerics_version": e.to_dict()["numerics_version"],
        "violation_low": e.violation_interval()[0],
        "violation_high": e.violation_interval()[1],
        "worst_index": e.worst.index,
        "finished": True,
        "partial": False,
        "stale": "",
        "dominated": False,
        "n_raised": 0,
        "stopped_early": False,
        **{f"gap_q{name}": e.gap.quantile(float(f"0.{name}")) for name in ("50", "99", "999")},
        "loss_given": "zero_one",
        "probs_alpha": 1.0,
        "scores_noise": 1.0,
        "scores_scale": 1.0,
        "allowed_p_allow": 0.5,
    }


def test_a_data_frame_and_the_csv_hold_the_records(s):
    pandas = pytest.importorskip("pandas")
    assert s.to_pandas().to_dict("records") == s.to_records()
    pytest.importorskip("pandas", "3", reason="pandas 2.1 reads -1e999 as text")
    read = pandas.read_csv(io.StringIO(as_csv(s.to_records())), keep_default_na=False)
    pandas.testing.assert_frame_equal(read, s.to_pandas(), rtol=1e-12, atol=0)
    assert read["fill"][0] == -math.inf


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1+2", "@SUM(A1)", "\t=1", ' =A("x",\n1)'])
def test_a_name_stays_text_in_the_csv(s, name):
    text = as_csv([{**s.to_records()[0], "loss": name}])
    (row,) = csv.DictReader(io.StringIO(text))
    assert row["loss"] == f"'{name}"
    assert float(row["gap_mean"]) == s[0].gap.mean < 0


def test_the_dict_is_strict_json(s):
    cells = json.loads(json.dumps(s.to_dict(), allow_nan=False))["cells"]
    assert cells == [e.to_dict() for e in s]


def test_the_table_has_shared_settings_once_and_a_line_for_each_cell(s):
    lines = [line.split() for line in str(s).splitlines()]
    assert str(s).count("Dirichlet(1.0)") == 1
    assert ["3", "margin:zero_one", "5", str(s[3].n_violations)] in [line[:4] for line in lines]
    assert str(s).startswith("Masking raised the relative error in 2 of 4 cells.")
    # Each loss has its own version, which is no figure.
    assert "numerics_version" not in str(itv.sweep(["brier", "zero_one"], n_samples=10))


@pytest.mark.parametrize(
    ("loss", "settings", "evidence"),
    [
        ("cross_entropy", {}, "proven"),
        ("cross_entropy", {"class_weights": [1, 2, 3]}, "proven"),
        ("cross_entropy", {"fill": -10}, "unobserved"),
        ("one_vs_rest:hinge", {"fill": -10}, "proven"),
        ("pairwise:sigmoid", {"class_weights": [1, 2, 3], "fill": -10}, "unobserved"),
        ("sparsemax", {}, "unobserved"),
        (itv.CustomLoss(lambda h: -itv.log_softmax(h), "cross_entropy", key="1"), {}, "unobserved"),
    ],
)
def test_a_zero_is_proven_only_where_the_theorem_applies(loss, settings, evidence):
    # A mask that forbids nothing has no violations under any loss.
    call = {"n_classes": 3, "allowed": [1, 1, 1], "judge": "zero_one", "n_samples": 20, "rng": 0}
    s = itv.sweep(loss, **call, **settings)
    (record,) = s.to_records()
    assert record["violation_evidence"] == evidence
    assert record["judged_violation_evidence"] == "unobserved"
    for text in str(s), str(s[0]):
        assert ("proven" in text) == (evidence == "proven")
    # Wilson's limit for 0 of 20 is z² / (20 + z²).
    assert ("none seen: < 16.1%" in str(s)) == (evidence == "unobserved")


def test_a_checkpoint_tells_what_is_unfinished(path):
    itv.sweep("zero_one", fill=[-7, -8, -9], n_samples=100_001, checkpoint=path)
    records = read_records(path)
    write_records(path, records[:-3])
    loaded = itv.load_sweep(path)
    assert [record["finished"] for record in loaded.to_records()] == [True, False]
    assert "Unfinished cells: 2" in str(loaded)
    write_records(path, records[:2])
    loaded = itv.load_sweep(path)
    assert (len(loaded), loaded.n_unfinished) == (0, 3)
    assert "No cell has results yet" in str(loaded)


def test_there_is_one_bar_with_the_time_left_and_it_resumes(path, capsys):
    itv.sweep("zero_one", fill=[-7, -8], n_samples=1000, checkpoint=path)
    assert capsys.readouterr() == ("", "")
    itv.sweep("zero_one", fill=[-6, -7, -8, -9], n_samples=1000, checkpoint=path, progress=True)
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert err.lstrip().startswith("50%")
    assert "100%" in err
    assert "<00:00" in err


def test_the_csv_keeps_the_fill_and_a_long_seed_from_spreadsheets():
    for rng, start in ((2**53 - 1, "'"), (None, "")):
        s = itv.sweep("zero_one", n_samples=1, rng=rng)
        (row,) = csv.DictReader(io.StringIO(as_csv(s.to_records())))
        assert (row["seed"], row["fill"]) == (f"{start}{s.seed}", "-1e999")


def test_parameters_are_numbers_and_long_labels_stay_apart():
    alphas = [itv.Dirichlet([1] * 500 + [a] + [1] * 499) for a in (2, 3)]
    s = itv.sweep(["pairwise:ramp(10)", "Zero-One"], probs=alphas, n_samples=1)
    columns = [(r["loss_given"], r["loss_t"]) for r in s.to_records()[1:3]]
    assert columns == [("pairwise:ramp(10)", 10), ("Zero-One", None)]
    assert max(map(len, f"{s}\n{s[0]}".splitlines())) < 160
    assert len({line.partition("#")[2][:6] for line in str(s).splitlines() if "#" in line}) == 2


def test_a_dataset_has_the_grids_axes_in_order(path):
    pytest.importorskip("xarray")
    scores = [itv.NoisyLogProbs(noise) for noise in (10, 3, 0.5)]
    grid = {"scores": scores, "fill": [-9], "judge": [None, "zero_one"], "checkpoint": path}
    s = itv.sweep(["zero_one", "binary:hinge"], **grid, n_samples=99)
    data = s.to_xarray()
    assert data.identical(itv.load_sweep(path).to_xarray())
    assert list(data.sizes.items()) == [("loss", 2), ("scores", 3), ("fill", 1), ("judge", 2)]
    assert data["gap_mean"].values.ravel().tolist() == [e.gap.mean for e in s]
    assert data.coords["scores_noise"].values.tolist() == [10, 3, 0.5]
    assert data["n_classes"].values.ravel().tolist() == [10] * 6 + [2] * 6
    assert data["judged_gap_mean"].dims == data["gap_mean"].dims
    assert data["judged_gap_mean"].sel(judge="none").isnull().all()
    write_records(path, read_records(path)[:-1])
    assert itv.load_sweep(path).to_xarray()["gap_mean"].isnull().sum() == 1


@pytest.mark.parametrize("rng", [None, 7, 2**53 - 1, 2**80])
def test_a_dataset_survives_netcdf_3_with_any_seed(path, rng):
    xarray = pytest.importorskip("xarray")
    s = itv.sweep(["zero_one", "brier"], judge=[None, "brier"], n_samples=99, rng=rng)
    s.to_xarray().to_netcdf(path, engine="scipy")
    read = xarray.load_dataset(path, engine="scipy")
    assert int(read["seed"]) == s.seed
    assert read["gap_mean"].values.ravel().tolist() == [e.gap.mean for e in s]


def test_what_limits_a_figure_is_in_the_table_and_the_plot():
    ax = pytest.importorskip("matplotlib.figure").Figure().subplots()
    rows = itv.sweep("zero_one", **model(), n_samples=5000, rng=0)
    across = rows[0].across_rows.gap.stderr
    assert f" {across:.2g} " in next(x for x in str(rows).splitlines() if x.startswith("0 "))
    _, _, (bars,) = rows.plot(value="gap", ax=ax).axes[0].containers[0]
    (low, high) = bars.get_segments()[0][:, 1]
    assert high - low == pytest.approx(2 * 1.96 * across, rel=1e-4)

    call = {"scores": itv.NoisyOptimum(5), "n_samples": 1000, "rng": 0}
    s = itv.sweep("one_vs_rest:exponential", fill=[-math.inf, -3], **call)
    assert (s[0].gap.stderr, s[1].n_raised > 0) == (math.inf, True)
    first, second = (line.split("  ") for line in str(s).splitlines() if line[:2] in ("0 ", "1 "))
    assert "dominated" in first[-1]
    assert f"{s[1].n_raised:,} raised" in second[-1]
    assert "No interval" in s.plot(value="gap", ax=ax).axes[0].get_title()
