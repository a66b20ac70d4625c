"""What a worker runs first. Its global `release` is another itvcore's folder, or None."""

import importlib.util
import multiprocessing
import os
import signal
import sys
import threading


def _exit_with_parent() -> None:
    """A pool's process would wait for ever after its parent was killed."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    os.dup2(2, 1)  # What a peer prints mustn't reach the report.
    if release := globals()["release"]:
        # The other release takes the place of all but this package.
        for name in [name for name in sys.modules if name.partition(".")[0] == "itvcore"]:
            del sys.modules[name]
        sys.path.insert(0, release)
        package = os.path.join(os.path.dirname(__file__), "__init__.py")
        spec = importlib.util.spec_from_file_location("itvcore._bench", package)
        assert spec is not None
        sys.modules[spec.name] = importlib.util.module_from_spec(spec)
