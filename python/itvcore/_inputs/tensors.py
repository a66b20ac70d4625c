"""Reading torch tensors. torch is never imported here."""

import sys
from typing import Any

from numpy.typing import NDArray


def is_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def conversion_advice(tensor: Any, name: str) -> str | None:
    """What to pass instead, if numpy can't read the tensor as it is."""
    if tensor.is_nested:
        return "it is nested, so pad its rows to one length"
    torch = sys.modules["torch"]
    is_sparse = tensor.layout != torch.strided
    steps = (
        ".detach()" * tensor.requires_grad
        + ".to_dense()" * is_sparse
        + ".float()" * (tensor.dtype == torch.bfloat16)
        + ".cpu()" * (not tensor.is_cpu)
    )
    others = "" if is_sparse else ". Only the functions of itvcore.torch take it as it is"
    return f"pass {name}{steps}{others}" if steps else None


def tensor_view(tensor: Any) -> NDArray[Any]:
    """A writeable view of a CPU tensor, which is valid only until the tensor is resized.

    `Tensor.numpy` marks the storage as never to be resized, so it is called on an alias.
    """
    torch = sys.modules["torch"]
    if not tensor.data_ptr() and tensor.numel():
        raise RuntimeError("it is being traced, and has no values: use itvcore.torch")
    if tensor.is_conj() or tensor.is_neg():
        tensor = tensor.resolve_conj().resolve_neg()
    view: NDArray[Any] = torch._C._from_dlpack(torch.to_dlpack(tensor)).numpy()
    return view
