import codecs
import gzip
import json

import numpy as np
import pytest

import itvcore as itv
from support.sweeps import figures, read_records, write_records


def run(path, **settings):
    settings = {"n_classes": [3, 4, 5], "n_samples": 200, "rng": 0, **settings}
    return itv.sweep("zero_one", checkpoint=path, **settings)


def assert_refused(path, message):
    before = path.read_bytes()
    for call in (itv.load_sweep, run):
        with pytest.raises(ValueError, match=message):
            call(path)
    assert path.read_bytes() == before


def test_a_changed_byte_is_found_wherever_it_is(path):
    run(path)
    whole = path.read_bytes()
    for position in np.random.default_rng(0).integers(len(whole) - 1, size=150):
        damaged = bytearray(whole)
        damaged[position] ^= 1
        path.write_bytes(damaged)
        line = whole.count(b"\n", 0, position) + 1
        assert_refused(path, f"damaged in line {line}:" if line > 1 else "checkpoint")


@pytest.mark.parametrize("order", [(0, 1, 3, 4), (0, 1, 3, 2, 4), (0, 1, 2, 2), (0, 1, 2, 0, 1)])
def test_lost_swapped_and_repeated_lines_are_found(path, order):
    run(path)
    lines = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(b"".join(lines[i] for i in order) + b'{"cut')
    assert_refused(path, "damaged in line [34]: its checksum")


@pytest.mark.parametrize("ending", [b"\r", b" ", b""])
def test_lines_that_lost_their_endings_are_not_taken_for_a_cut_one(path, ending):
    run(path)
    path.write_bytes(path.read_bytes().replace(b"\n", ending))
    assert_refused(path, "damaged in line 1: it has lost its line ending")


def test_a_missing_field_is_damage(path):
    run(path)
    records = read_records(path)
    del records[2]["summary"]["worst"]
    write_records(path, records)
    assert_refused(path, "damaged in line 3: a field is missing")


def test_another_seed_leaves_even_a_cut_line(path):
    run(path)
    path.write_bytes(cut := path.read_bytes()[:-9])
    with pytest.raises(ValueError, match="has the seed 0, not 1"):
        run(path, rng=1)
    assert path.read_bytes() == cut


def test_a_newer_format(path):
    path.write_text('{"format": "itvcore-checkpoint", "format_version": 4}\nanything')
    assert_refused(path, "newer format version 4.*upgrade")
    path.unlink()
    run(path)
    write_records(path, [*read_records(path), {"type": "format", "format_version": 4}])
    assert_refused(path, "newer format version 4.*upgrade")


@pytest.mark.parametrize(
    "content",
    [
        b"notes",
        b"a,b\n1,2\n",
        b'{"a": 1}',
        b"[1]\n",
        gzip.compress(b"{}", mtime=0),
        b"[" * 99_999,
        bytes(99),
    ],
    ids=lambda content: repr(content[:6]),
)
def test_a_file_that_is_no_checkpoint(path, content):
    path.write_bytes(content)
    assert_refused(path, "not an itvcore checkpoint")


def test_paths_that_are_no_files(tmp_path, computed):
    with pytest.raises(ValueError, match="must be an ordinary file"):
        run(tmp_path)
    with pytest.raises(FileNotFoundError, match="absent"):
        run(tmp_path / "absent" / "run.jsonl")
    with pytest.raises(FileNotFoundError, match="absent"):
        itv.load_sweep(tmp_path / "absent")
    assert (computed, list(tmp_path.iterdir())) == ([], [])


@pytest.mark.parametrize(
    "resave",
    [
        lambda data: codecs.BOM_UTF8 + data.replace(b"\n", b"\r\n"),
        lambda data: b"\n" + data.replace(b"\n", b" \n\n") + b"  ",
        lambda data: "\n".join(
            json.dumps(dict(reversed(json.loads(line).items()))) for line in data.splitlines()
        ).encode(),
    ],
)
def test_a_file_that_an_editor_saved_again_is_no_damage(path, resave, computed):
    run(path)
    path.write_bytes(resave(path.read_bytes()))
    computed.clear()
    wider = run(path, n_classes=[3, 4, 5, 6])
    assert computed == [200]
    assert figures(itv.load_sweep(path)) == figures(wider)
