"""The form that a loss has in a sweep pickled by the first release."""

from itvcore._losses.parsing import as_loss


class Loss(tuple[str, float]):
    def __new__(cls, name: str, parameter: float) -> object:  # type: ignore[misc]
        return as_loss(f"{name}({parameter!r})" if parameter else name)
