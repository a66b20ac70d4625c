"""What a module of cases needs. `benches.cases` says what such a module is."""

from benches.harness.case import (
    NUMPY,
    OURS,
    OURS_ALONE,
    PEERS,
    REFERENCE,
    THREADS,
    Case,
    Contender,
    Neighbours,
    Size,
    Skip,
    Target,
    close,
    ours_at_every_level,
)
from benches.harness.memory import extra_memory

__all__ = [
    "NUMPY",
    "OURS",
    "OURS_ALONE",
    "PEERS",
    "REFERENCE",
    "THREADS",
    "Case",
    "Contender",
    "Neighbours",
    "Size",
    "Skip",
    "Target",
    "close",
    "extra_memory",
    "ours_at_every_level",
]
