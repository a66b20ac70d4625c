import numpy as np
import pytest

import itvcore as itv
from itvcore._core import montecarlo
from support.sweeps import figures, model, read_records, write_records

BLOCK = montecarlo.block_size(10)


def run(path, loss="zero_one", n_samples=200_001, rng=0, **settings):
    return itv.sweep(loss, n_samples=n_samples, rng=rng, checkpoint=path, **settings)


def test_the_same_call_computes_and_writes_nothing(path, computed):
    losses = ["binary:logistic", "margin:hinge", "pairwise:exponential"]
    settings = {"n_samples": 999, "scores": ["NoisyLogProbs(1)", "NoisyLogProbs(1e3)"]}
    first, before = run(path, losses, **settings), path.read_bytes()
    assert any(e.n_infinite for e in first)
    computed.clear()
    assert figures(run(path, losses, **settings)) == figures(first)
    assert figures(itv.load_sweep(path)) == figures(first)
    assert (computed, path.read_bytes()) == ([], before)


def test_more_samples_compute_only_what_is_missing(path, computed):
    run(path)
    before = path.read_bytes()
    computed.clear()
    s = run(path, n_samples=300_000)
    assert sum(computed) == 300_000 - 200_001 // BLOCK * BLOCK
    assert figures(s) == figures([itv.estimate("zero_one", n_samples=300_000, rng=0)])
    assert path.read_bytes().startswith(before)


def test_a_wider_grid_computes_only_the_new_cells(path, computed):
    run(path, n_samples=500, n_classes=[4])
    computed.clear()
    wide = run(path, n_samples=500, n_classes=[3, 4, 5])
    assert computed == [500, 500]
    assert figures(wide) == figures(run(None, n_samples=500, n_classes=[3, 4, 5]))
    assert itv.load_sweep(path).to_records() == wide.to_records()


def test_asking_for_less_gives_less_and_loses_nothing(path):
    wide = run(path, n_samples=5000, n_classes=[3, 4])
    narrow = run(path, n_samples=700, n_classes=[4])
    assert figures(narrow) == figures(run(None, n_samples=700, n_classes=4))
    other = run(path, n_samples=700, n_classes=[5])
    assert figures(itv.load_sweep(path)) == figures([*wide, *other])


@pytest.mark.parametrize("seed", [None, 2**80])
def test_no_seed_adopts_the_checkpoints(path, seed):
    first = run(path, n_samples=100, rng=seed)
    assert figures(run(path, n_samples=100, rng=None)) == figures(first)


def test_arrays_are_known_by_their_content(path, computed):
    arrays = {**model(), "allowed": np.tile([True, True, False, True], (50, 1))}
    first = run(path, n_samples=100, **arrays)
    computed.clear()
    laid_out_otherwise = {
        "probs": np.asfortranarray(arrays["probs"]),
        "scores": arrays["scores"].astype(">f8"),
        "allowed": itv.Bitmask.from_bool(arrays["allowed"]),
    }
    assert figures(run(path, n_samples=100, **laid_out_otherwise)) == figures(first)
    assert not computed
    for name, value in (("scores", 9.0), ("allowed", False)):
        arrays[name][-1, -1] = value
        changed = run(path, n_samples=100, **arrays)
        assert figures(changed) == figures(
            [itv.estimate("zero_one", n_samples=100, rng=0, **arrays)]
        )
    assert computed == [100, 100]


@pytest.mark.usefixtures("short_batches")
def test_the_worst_instance_is_written_only_when_it_changes(path):
    run(path, n_samples=2e6)
    results = [record["summary"] for record in read_records(path)[2:]]
    n_written = sum(r["worst"] != "same" for r in results)
    assert n_written == len({r["worst_index"] for r in results}) < len(results)


@pytest.mark.usefixtures("short_batches")
def test_another_numerics_version_keeps_finished_cells_and_restarts_the_rest(path, computed):
    fresh = run(path, ["margin:hinge", "zero_one"])
    records = read_records(path)[:-1]
    for record in records[2:]:
        record["numerics_version"] -= 1
        record["summary"]["n_violations"] += 1
    write_records(path, records)
    old = itv.load_sweep(path)
    assert [r["finished"] for r in old.to_records()] == [True, False]

    computed.clear()
    with pytest.warns(UserWarning, match=r"from the start \(1 of 2\).*numerics version"):
        s = run(path, ["margin:hinge", "zero_one"])
    assert sum(computed) == 200_001
    assert s[0].n_violations == fresh[0].n_violations + 1
    assert figures(s) == figures([old[0], fresh[1]]) == figures(itv.load_sweep(path))
    current = montecarlo.NUMERICS_VERSION
    assert [r["numerics_version"] for r in s.to_records()] == [current - 1, current]
