from itvcore._inputs.arrays import Array
from itvcore._inputs.batch import CoreBatch
from itvcore._inputs.masks import LabelLists

__all__ = [
    "entropy",
    "log_prob_allowed",
    "log_softmax",
    "mask",
    "mask_binary",
    "pack",
    "predict",
    "read_csr",
    "sample",
    "softmax",
    "top_k",
    "usual_shape",
]

def usual_shape(scores: object, allowed: object) -> tuple[int, ...] | None: ...
def read_csr(
    name: str, shape: tuple[int, int], indices: Array, data: Array, starts: Array, labels: Array
) -> None: ...
def pack(lists: LabelLists, out: Array) -> None: ...
def mask(batch: CoreBatch, fill: float, out: Array) -> None: ...
def mask_binary(batch: CoreBatch, fill: float, out: Array) -> None: ...
def softmax(batch: CoreBatch, out: Array) -> None: ...
def log_softmax(batch: CoreBatch, out: Array) -> None: ...
def entropy(batch: CoreBatch, out: Array) -> None: ...
def log_prob_allowed(batch: CoreBatch, out: Array) -> None: ...
def predict(batch: CoreBatch, out: Array) -> None: ...
def top_k(batch: CoreBatch, out: Array) -> None: ...
def sample(
    batch: CoreBatch,
    out: Array,
    *,
    temperature: float | Array,
    top_k: float | Array | None,
    top_p: float | Array | None,
    min_p: float | Array | None,
    seed: int | Array,
) -> None: ...
