import contextlib
import errno
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import itvcore as itv
from support.sweeps import figures, samples_saved, wait_until

if os.name == "posix":
    import fcntl
posix_only = pytest.mark.skipif(os.name != "posix", reason="Windows has only the lease")

CALL = {"loss": "zero_one", "n_samples": 100, "rng": 0}
WITHOUT_LOCKS = """
import errno, os, sys
def unsupported(*_):
    raise OSError(errno.ENOLCK, "No locks available")
if os.name == "posix":
    import fcntl
    fcntl.flock = fcntl.lockf = unsupported
import itvcore as itv
from itvcore._engine.run import execution, grid
from itvcore._engine.store import lock
execution.BATCH_SECONDS, grid.SAVE_SECONDS, lock.LEASE_SECONDS = 0.01, 0.0, float(sys.argv[2])
itv.sweep("zero_one", n_samples=1e14, rng=0, checkpoint=sys.argv[1])
"""


@pytest.fixture
def no_locks(monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    for name in ("flock", "lockf") if os.name == "posix" else ():
        monkeypatch.setattr(fcntl, name, unsupported)


@contextlib.contextmanager
def sweep_in_a_thread(path):
    """It has opened the checkpoint, and waits until the block ends."""
    started, proceed = threading.Event(), threading.Event()
    waiting = ThreadPoolExecutor(1, initializer=lambda: (started.set(), proceed.wait()))
    with waiting, ThreadPoolExecutor(1) as background:
        first = background.submit(itv.sweep, **CALL, checkpoint=path, executor=waiting)
        try:
            assert started.wait(60)
            yield
        finally:
            proceed.set()
    assert figures(itv.load_sweep(path)) == figures(first.result())


@contextlib.contextmanager
def sweep_in_a_process(path, lease_seconds):
    command = [sys.executable, "-c", WITHOUT_LOCKS, path, str(lease_seconds)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_until(lambda: samples_saved(path))
            yield process
        finally:
            process.kill()


def assert_refused(call, *arguments, **options):
    with pytest.raises(ValueError, match="another sweep is writing"):
        call(*arguments, **options)


@posix_only
def test_a_second_writer_is_refused_under_any_name_but_a_reader_is_not(path, tmp_path):
    itv.sweep(**CALL, checkpoint=tmp_path / "part")
    with sweep_in_a_thread(path):
        before = path.read_bytes()
        os.symlink(path, tmp_path / "soft")
        os.link(path, tmp_path / "hard")
        for name in ("soft", "hard"):
            assert_refused(itv.sweep, "brier", checkpoint=tmp_path / name)
        assert_refused(itv.merge, [tmp_path / "part"], path)
        assert (itv.load_sweep(path).n_unfinished, path.read_bytes()) == (1, before)


@pytest.mark.usefixtures("no_locks")
def test_without_locks_a_lone_sweep_works_and_a_second_is_refused(path):
    with sweep_in_a_thread(path):
        assert_refused(itv.sweep, "brier", checkpoint=path)
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.usefixtures("no_locks")
def test_without_locks_a_killed_sweep_resumes_before_its_lease_ends(path, monkeypatch):
    monkeypatch.setattr("itvcore._engine.store.lock.LEASE_SECONDS", 1e4)
    with sweep_in_a_process(path, 1e4):
        assert_refused(itv.sweep, **CALL, checkpoint=path)
    call = {**CALL, "n_samples": samples_saved(path) + 1}
    assert figures(itv.sweep(**call, checkpoint=path)) == figures([itv.estimate(**call)])


@pytest.mark.skipif(os.name != "posix", reason="needs SIGSTOP")
@pytest.mark.usefixtures("no_locks")
def test_without_locks_a_silent_holder_is_replaced_and_never_writes_again(path, monkeypatch):
    """From outside, a suspended sweep looks like one that died on another machine."""
    monkeypatch.setattr("itvcore._engine.store.lock.LEASE_SECONDS", 0.6)
    with sweep_in_a_process(path, 0.6) as first:
        first.send_signal(signal.SIGSTOP)
        os.waitpid(first.pid, os.WUNTRACED)
        second = itv.sweep("brier", n_samples=100, checkpoint=path)
        after = path.read_bytes()
        first.send_signal(signal.SIGCONT)
        assert "another sweep is writing" in first.communicate(timeout=60)[1]
    assert path.read_bytes() == after
    assert figures(itv.load_sweep(path))[0] == figures(second)[0]


@pytest.fixture(params=["refused", "busy"] if os.name == "posix" else ["busy"])
def unwritable_folder(request, path, monkeypatch):
    """Permissions don't bind root, so the refusal is mocked."""
    itv.sweep(**CALL, checkpoint=path)
    if request.param == "busy":  # On Windows, filelock takes a refusal for a holder.
        monkeypatch.setattr("filelock.SoftFileLease._acquire", lambda _: None)
        return
    real_open = os.open

    def refusing(name, flags, *arguments, **options):
        if flags & os.O_CREAT:
            raise PermissionError(errno.EACCES, "Permission denied", name)
        return real_open(name, flags, *arguments, **options)

    monkeypatch.setattr(os, "open", refusing)


@posix_only
@pytest.mark.usefixtures("unwritable_folder")
def test_in_an_unwritable_folder_the_lock_on_the_file_serves(path):
    assert itv.sweep(**CALL | {"n_samples": 200}, checkpoint=path)[0].n_samples == 200
    with path.open() as other:
        fcntl.flock(other, fcntl.LOCK_EX)
        assert_refused(itv.sweep, **CALL, checkpoint=path)


def test_with_no_way_to_lock_it_is_only_read(path, unwritable_folder, no_locks):
    with pytest.raises(PermissionError, match="folder isn't writable"):
        itv.sweep(**CALL, checkpoint=path)
    assert len(itv.load_sweep(path)) == 1
