from itvcore._inputs.arrays import Array
from itvcore._inputs.batch import CoreBatch

__all__ = ["loss_and_grad"]

def loss_and_grad(
    batch: CoreBatch, loss: tuple[str, float], values: Array, grads: Array
) -> None: ...
