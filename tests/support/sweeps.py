"""What the tests of sweeps share."""

import json
import time
import zlib

import numpy as np

import itvcore as itv
from support.linear import problem


def figures(estimates):
    """Text that is equal only if every figure has the same bits."""
    return [json.dumps(estimate.to_dict()) for estimate in estimates]


def model(n_rows=50, n_classes=4, seed=0):
    rng = np.random.default_rng(seed)
    return {
        "probs": rng.dirichlet(np.ones(n_classes), n_rows),
        "scores": rng.normal(size=(n_rows, n_classes)),
    }


def curve_call(**changes):
    """The arguments of a small learning curve, with both kinds of task."""
    tasks = [itv.Teacher(2, 3, masks="obeyed"), itv.Dataset(*problem(50, 2, 3))]
    call = {"loss": "cross_entropy", "task": tasks, "n_train": [12, 30], "n_test": 19}
    return call | {"n_trials": 41, "rng": 0} | changes


def read_records(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def write_records(path, records):
    """With the checksums that docs/reference/checkpoint-format.md describes."""
    checksum, lines = 0, []
    for record in records:
        fields = {key: value for key, value in record.items() if key != "checksum"}
        text = json.dumps(fields, sort_keys=True, separators=(",", ":"))
        checksum = zlib.crc32(text.encode(), checksum)
        lines.append(json.dumps({**fields, "checksum": f"{checksum:08x}"}) + "\n")
    path.write_bytes("".join(lines).encode())


def samples_saved(path):
    try:
        return sum(estimate.n_samples for estimate in itv.load_sweep(path))
    except FileNotFoundError:
        return 0
    except ValueError as error:
        if "is empty" not in str(error):
            raise
        return 0


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


def stored_part(found, stored):
    """What `found` has in the places that `stored` has. Later releases may add keys."""
    if isinstance(stored, dict):
        return {key: stored_part(found[key], value) for key, value in stored.items()}
    if isinstance(stored, list):
        return [stored_part(*pair) for pair in zip(found, stored, strict=True)]
    return found
