from . import audit, learn, losses, masking, montecarlo, rules, search

__all__ = [
    "MAX_LABELS",
    "MAX_THREADS",
    "VERSION",
    "audit",
    "get_num_threads",
    "learn",
    "losses",
    "masking",
    "montecarlo",
    "rules",
    "search",
    "set_num_threads",
    "simd_level",
]

VERSION: str
MAX_LABELS: int
MAX_THREADS: int

def get_num_threads() -> int: ...
def set_num_threads(threads: int) -> None: ...
def simd_level() -> str: ...
