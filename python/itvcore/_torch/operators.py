"""Registering operators with `torch.library`.

A tracer records an operator and doesn't look inside, so whatever reads a tensor's values belongs in
a kernel. `torch.library.custom_op` would do the same, but imports the compiler on its first call.

The dispatcher takes longer than a small call's work. So where it would only pass through autograd
to the kernel, the kernel is called directly.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import _C, Tensor
from torch._C._autograd import _profiler_enabled
from torch.autograd import forward_ad
from torch.overrides import has_torch_function

Rule = Callable[..., Any]

LIBRARY: Any = torch.library.Library("itvcore", "DEF")  # type: ignore[no-untyped-call,unused-ignore]

# The dispatch keys of a dense CPU tensor, and those that every thread starts with.
_PLAIN_KEYS = "CPU", "AutogradCPU", "AutocastCPU", "ADInplaceOrView", "BackendSelect"
_PLAIN_SETS = [_C.DispatchKeySet(getattr(_C.DispatchKey, name)) for name in _PLAIN_KEYS]
_PLAIN_BITS = functools.reduce(_C.DispatchKeySet.__or__, _PLAIN_SETS).raw_repr()


def is_direct(*arguments: object) -> bool:
    """Whether nothing but autograd would see a call of an operator with these arguments.

    The dispatcher routes a call by the keys of its tensors and of the thread. Every other device or
    layout, tracer, transform, dispatch mode and subclass adds a key.
    """
    if torch.compiler.is_compiling() or has_torch_function(arguments) or _profiler_enabled():
        return False
    bits = _C._dispatch_tls_local_include_set().raw_repr()
    for argument in arguments:
        if isinstance(argument, Tensor):
            bits |= _C._dispatch_keys(argument).raw_repr()
    return not bits & ~_PLAIN_BITS


def define(schema: str, kernel: Rule, fake: Rule, vmap: Rule) -> Rule:
    """An operator for every device, with no gradient.

    `fake` gives empty results of the right shapes, and `vmap(in_dims, *arguments)` results whose
    first axis is the batch.
    """
    operator = _register(schema, kernel, fake, vmap)
    return lambda *arguments: (kernel if is_direct(*arguments) else operator)(*arguments)


def _register(schema: str, kernel: Rule, fake: Rule, vmap: Rule) -> Any:
    name = LIBRARY.define(schema, tags=[torch.Tag.pt2_compliant_tag])
    LIBRARY.impl(name, kernel, "CompositeExplicitAutograd")
    torch.library.register_fake(f"itvcore::{name}", fake, lib=LIBRARY)

    def batched(_: object, in_dims: Sequence[int | None], *arguments: Any) -> tuple[Any, Any]:
        result = vmap(in_dims, *arguments)
        return result, None if result is None else 0

    torch.library.register_vmap(f"itvcore::{name}", batched, lib=LIBRARY)
    return getattr(torch.ops.itvcore, name).default


def define_flags(schema: str, kernel: Rule) -> Any:
    """An operator from scores and a mask to booleans, in the mask's rows and the scores' labels."""

    def fake(scores: Tensor, mask: Tensor, *_: object) -> Tensor:
        return scores.new_empty((*mask.shape[:-1], scores.shape[-1]), dtype=torch.bool)

    def vmap(dims: Sequence[int | None], scores: Tensor, mask: Tensor, *others: Any) -> Any:
        scores, mask = batch_first(dims, (scores, 1), (mask, 1))
        return operator(scores, mask.expand(max(len(scores), len(mask)), *mask.shape[1:]), *others)

    operator = define(schema, kernel, fake, vmap)
    return operator


def batch_first(in_dims: Sequence[int | None], *inputs: tuple[Tensor, int]) -> list[Tensor]:
    """Each tensor, given with the number of axes in its rows, as a batch that broadcasts."""
    tensors = [
        tensor[None] if dim is None else tensor.movedim(dim, 0)
        for dim, (tensor, _) in zip(in_dims, inputs, strict=False)
    ]
    leading = [tensor.ndim - n_axes for tensor, (_, n_axes) in zip(tensors, inputs, strict=True)]
    if min(leading) < 1:
        raise ValueError("under vmap, an argument has too few axes left for its labels")
    return [x[:, *[None] * (max(leading) - n)] for x, n in zip(tensors, leading, strict=True)]


def is_traced() -> bool:
    return torch.compiler.is_compiling() or torch.jit.is_tracing()  # type: ignore[attr-defined,no-untyped-call,no-any-return,unused-ignore]


def constant(function: Rule, *arguments: Any) -> Any:
    """Call a function that `torch.compile` can't trace, and takes as a constant."""
    if not torch.compiler.is_dynamo_compiling():
        return function(*arguments)
    from itvcore._torch.constants import evaluate

    return evaluate(function, *arguments)


def may_reuse_saved(*tensors: Tensor) -> bool:
    """In a backward pass, whether these hold values and nothing will read the saved ones again."""
    if is_traced() or torch.is_grad_enabled() or _C._len_torch_dispatch_stack():
        return False
    # A batched tensor has no storage. torch.compile asks about the graph in the same way.
    are_plain = all(type(x) is Tensor and _C._has_storage(x) for x in tensors)
    return are_plain and not _C._autograd._get_current_graph_task_keep_graph()


def transforms() -> set[str]:
    """The `torch.func` transforms in force: "Grad", "Jvp", "Vmap" or "Functionalize"."""
    # torch has no public way to ask.
    return {layer.key().name for layer in _C._functorch.get_interpreter_stack() or ()}


def is_tracked(scores: Tensor) -> bool:
    """Whether autograd records what is done with them."""
    return scores.requires_grad and _C.is_grad_enabled() and not _C.is_inference_mode_enabled()


def has_tangent(scores: Tensor) -> bool:
    return forward_ad._current_level >= 0 and forward_ad.unpack_dual(scores).tangent is not None  # type: ignore[no-untyped-call,unused-ignore]


def define_differentiable(
    schema: str, kernel: Rule, fake: Rule, vmap: Rule, setup_context: Rule, backward: Rule
) -> Rule:
    """As `define`, with a gradient in the first argument.

    A registered formula fails under `torch.func.grad`, so there it runs as a Function. It would
    also drop forward-mode tangents silently, so those are refused.
    """
    operator = _register(schema, kernel, fake, vmap)
    torch.library.register_autograd(operator, backward, setup_context=setup_context, lib=LIBRARY)

    def forward(ctx: Any, *arguments: Any) -> Any:
        output = kernel(*arguments)
        setup_context(ctx, arguments, output)
        return output

    name, bases = operator.name().partition("::")[2], (torch.autograd.Function,)
    # A Function with its own `setup_context`, which `torch.func` needs, is slower to call.
    direct: Any = type(name, bases, {"forward": forward, "backward": backward})
    members = {"setup_context": setup_context, "backward": backward, "generate_vmap_rule": True}
    transformable: Any = type(name, bases, members | {"forward": lambda *inputs: operator(*inputs)})

    def call(scores: Tensor, *others: Any) -> Any:
        if is_direct(scores, *others) and not has_tangent(scores):
            return (direct.apply if is_tracked(scores) else kernel)(scores, *others)
        if is_traced():
            return operator(scores, *others)
        active = transforms()
        if "Jvp" in active or (not active and has_tangent(scores)):
            raise NotImplementedError(
                "this function has no forward-mode derivative: use backward, grad or jacrev"
            )
        return (transformable.apply if "Grad" in active else operator)(scores, *others)

    return call


def first_order(gradient: Tensor, *inputs: Tensor) -> Tensor:
    """A gradient whose derivative in `inputs` is an error, where autograd would take it for 0."""
    return _FirstOrder.apply(gradient, *inputs) if torch.is_grad_enabled() else gradient  # type: ignore[no-untyped-call,no-any-return,unused-ignore]


class _FirstOrder(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(gradient: Tensor, *_: Tensor) -> Tensor:
        return gradient.clone()

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        pass

    @staticmethod
    def backward(ctx: Any, *_: Tensor) -> None:
        raise RuntimeError(
            "itvcore.torch has no second derivatives: for those, write the function in torch "
            "operations"
        )
