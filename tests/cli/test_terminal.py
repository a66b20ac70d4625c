"""What the commands print is safe for any terminal."""

import errno
import io
import os
import subprocess
import sys

import numpy as np
import pytest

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


def test_a_closed_pipe_ends_quietly():
    command = [sys.executable, "-m", "itvcore", "losses"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


@pytest.mark.parametrize(("number", "status"), [(errno.EINVAL, 0), (errno.ENOSPC, 2)])
def test_a_pipe_closed_on_windows_is_told_from_a_full_disk(tmp_path, monkeypatch, number, status):
    class Failing(io.TextIOWrapper):
        def write(self, _):
            raise OSError(number, os.strerror(number))

    with Failing(io.FileIO(tmp_path / "output", "w"), "utf-8") as output:
        monkeypatch.setattr("sys.stdout", output)
        assert main(["losses"]) == status


def test_another_broken_pipe_is_an_error(monkeypatch):
    def lose_a_connection(_):
        raise BrokenPipeError(errno.EPIPE, "Broken pipe")

    monkeypatch.setattr("itvcore._cli.commands.losses.run", lose_a_connection)
    assert main(["losses"]) == 2
