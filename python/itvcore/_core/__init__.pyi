from . import audit, learn, losses, masking, montecarlo, rules, runtime, search, train

__all__ = [
    "MAX_LABELS",
    "VERSION",
    "audit",
    "learn",
    "losses",
    "masking",
    "montecarlo",
    "rules",
    "runtime",
    "search",
    "train",
]

VERSION: str
MAX_LABELS: int
