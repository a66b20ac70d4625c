"""Running code and commands in a fresh interpreter."""

import os
import subprocess
import sys
import textwrap


def run_python(*arguments, **environment):
    return subprocess.run(
        [sys.executable, *arguments],
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )


def output_of(code, **environment):
    """What the code prints. It can import whatever the tests can."""
    environment = {"PYTHONPATH": os.pathsep.join(sys.path), **environment}
    done = run_python("-c", textwrap.dedent(code), **environment)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
