from itvcore._inputs.arrays import Array

__all__ = ["MAX_CLASSES", "check_limits", "fit_linear"]

MAX_CLASSES: int

def check_limits(inputs: object) -> None: ...
def fit_linear(inputs: object, weights: Array, intercepts: Array, converged: Array) -> None: ...
