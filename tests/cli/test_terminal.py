"""What the commands print is safe for any terminal."""

import io

import numpy as np

from itvcore._cli import main


def test_a_name_that_the_encoding_lacks_is_escaped(tmp_path, monkeypatch):
    path = tmp_path / "Łódź.npz"
    for name in (path, tmp_path / "other.npz"):
        np.savez(name, scores=np.eye(3) * 2, labels=[0, 1, 2], allowed=[True] * 3)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.stdout", terminal := io.TextIOWrapper(io.BytesIO(), "ascii"))
    assert main(["audit", path.name, "other.npz"]) == 0
    assert rb"\u0141\xf3d\u017a.npz" in terminal.buffer.getvalue()


def test_an_error_is_one_line_without_control_characters(refusal):
    assert "\x1b" not in refusal("a.npz", "--\x1b[2J\nflag")
