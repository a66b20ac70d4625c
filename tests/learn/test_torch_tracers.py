"""Under each of torch's tracers, a function gives its eager result on inputs that it never saw."""

import io
import math

import numpy as np
import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.overrides import TorchFunctionMode
from torch.testing._internal.two_tensor import TwoTensor
from torch.utils._python_dispatch import TorchDispatchMode

import itvcore as itv
from itvcore.torch import marginals, mask_, masked_loss, partial_label_loss

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit", "ignore::torch.jit.TracerWarning")

RULES = itv.Rules.from_clauses([[-1, 2], [-2, -3]], n_labels=4)
SUMS = itv.SumRule([0, 4, 9])
CHAIN = itv.Chain(~np.eye(4, dtype=bool), start=[1, 1, 0, 1])


def inputs(seed, requires_grad=False):
    generator = torch.Generator().manual_seed(seed)
    scores = torch.randn(3, 5, 4, generator=generator, dtype=torch.float64)
    allowed = torch.rand(3, 5, 4, generator=generator) < 0.4
    allowed[..., seed] = True
    return scores.requires_grad_(requires_grad), allowed


def words(allowed):
    return (allowed * 2 ** torch.arange(4)).sum(-1, keepdim=True).int()


def masking(scores, allowed):
    """The results of mask_ are dropped, so that only its writes count."""
    first, second, third = scores.clone(), scores.clone(), scores.clone()
    mask_(first, allowed)
    mask_(second.mT, itv.Bitmask(words(allowed), 4), dim=-2)
    mask_(third[..., 1:, :], [True, False, True, True])
    return torch.stack([first, second, third]).exp()


def losses(scores, allowed):
    where, tags = allowed[..., 3], allowed | (torch.arange(4) < 2)
    labels, probs = (
        allowed.long().argmax(-1).where(where, -100),
        allowed.double() / allowed.sum(-1, True),
    )
    return (
        masked_loss(scores, labels, allowed, loss="focal(2)", class_weights=[1, 2, 3, 4])
        + masked_loss(scores.mT, probs.mT, allowed.mT, dim=-2, reduction="none").square().sum()
        + masked_loss(scores, labels * 0, itv.Bitmask(words(allowed), 4), forbidden_label="skip")
        + masked_loss(scores[..., 0], where, loss="binary:logistic", reduction="sum")
        + partial_label_loss(scores, allowed)
        + partial_label_loss(scores, allowed, loss="merit(0.3)", where=where.long())
        + partial_label_loss(scores, RULES, where=where, check_finite=False)
        + partial_label_loss(scores, SUMS, reduction="none")
        + partial_label_loss(scores, CHAIN, where=where)
        + partial_label_loss(scores, CHAIN, where=where, allowed_tags=tags)
        + marginals(scores, CHAIN, allowed_tags=itv.Bitmask(words(tags), 4)).square().sum()
        + mask_(scores.clone(), allowed).exp().sum()
        + (marginals(scores, CHAIN, where=where) * marginals(scores, RULES)).sum()
    )


class Module(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, scores, allowed):
        return self.function(scores, allowed)


def exported(function, example):
    file = io.BytesIO()
    torch.export.save(torch.export.export(Module(function), example), file)
    return torch.export.load(io.BytesIO(file.getvalue())).module()


def compiled(function, example):
    result = torch.compile(function, fullgraph=True, backend="aot_eager")
    result(*example)
    return result


TRACERS = {
    "compile": compiled,
    "export": exported,
    "functionalize": lambda function, _: torch.func.functionalize(function),
    "make_fx": lambda function, example: make_fx(function)(*example),
    "fake": lambda function, example: make_fx(function, tracing_mode="fake")(*example),
    "pre_dispatch": lambda function, example: make_fx(function, pre_dispatch=True)(*example),
    "symbolic": lambda function, example: make_fx(function, tracing_mode="symbolic")(*example),
    # Recent versions of torch keep it only under this name.
    "jit": torch.jit._trace.trace,
}


@pytest.mark.parametrize(("function", "requires_grad"), [(masking, False), (losses, True)])
@pytest.mark.parametrize("tracer", TRACERS)
def test_a_traced_function_gives_the_eager_result(tracer, function, requires_grad):
    traced = TRACERS[tracer](function, inputs(0, requires_grad))
    scores, allowed = inputs(1, requires_grad)
    results = traced(scores, allowed), function(scores, allowed)
    torch.testing.assert_close(*results)
    if requires_grad:
        torch.testing.assert_close(
            *(torch.autograd.grad(x.square().sum(), scores) for x in results)
        )


@pytest.mark.parametrize("tracer", TRACERS)
def test_a_traced_function_writes_its_argument_and_checks_it(tracer):
    traced = TRACERS[tracer](lambda z, a: mask_(z, a).exp(), inputs(0))
    scores, allowed = inputs(1)
    expected = scores.where(allowed, -math.inf)
    traced(scores, allowed)
    assert scores.equal(expected)
    allowed[1, 2] = False
    with pytest.raises(RuntimeError if tracer == "jit" else itv.InfeasibleError, match="row 7"):
        traced(scores, allowed)


@pytest.mark.parametrize("function", [masking, losses])
@pytest.mark.parametrize("mask_dim", [0, None])
def test_vmap_and_per_sample_gradients(function, mask_dim):
    scores, allowed = inputs(0, True)
    allowed = allowed[0] if mask_dim is None else allowed
    expected = torch.stack(list(map(function, scores, allowed.expand(3, 5, 4))))
    (grads,) = torch.autograd.grad(expected.sum(), scores)
    batched = torch.vmap(function, (1, mask_dim))

    values = batched(scores.transpose(0, 1), allowed)
    torch.testing.assert_close(values, expected)
    torch.testing.assert_close(torch.autograd.grad(values.sum(), scores)[0], grads)
    scores = scores.detach()
    per_sample = torch.vmap(torch.func.grad(lambda *x: function(*x).sum()), (0, mask_dim))
    torch.testing.assert_close(per_sample(scores, allowed), grads)
    of_batch = torch.func.grad(lambda z: batched(z.transpose(0, 1), allowed).sum())
    torch.testing.assert_close(of_batch(scores), grads)


@pytest.mark.parametrize("function", [masking, losses])
def test_transforms_of_a_graph_and_of_each_other(function):
    scores, allowed = inputs(1)
    expected = function(scores, allowed)
    for inner in (function, make_fx(function)(*inputs(0))):
        batched = torch.vmap(inner)
        torch.testing.assert_close(torch.func.functionalize(inner)(scores, allowed), expected)
        for outer in (batched, torch.func.functionalize(batched)):
            torch.testing.assert_close(outer(scores[None], allowed[None])[0], expected)


@pytest.mark.parametrize("is_traced_first", [True, False])
def test_a_symbolic_graph_takes_other_shapes(is_traced_first):
    chain, rules = itv.Chain(CHAIN.transitions), itv.Rules.from_clauses([[1, 4]])

    def function(scores):
        return partial_label_loss(scores, chain) + marginals(scores, rules)

    scores = torch.arange(56.0).reshape(2, 7, 4).sin()
    if not is_traced_first:
        function(scores)
    graph = make_fx(function, tracing_mode="symbolic")(inputs(0)[0].float())
    torch.testing.assert_close(graph(scores), function(scores))


def test_vmap_over_the_masks_alone():
    scores, allowed = inputs(0)
    expected = torch.stack([partial_label_loss(scores, mask) for mask in allowed])
    torch.testing.assert_close(torch.vmap(partial_label_loss, (None, 0))(scores, allowed), expected)


def test_vmap_over_the_labels_alone():
    scores, allowed = inputs(0, True)
    labels = allowed[..., 1].long() - 100 * allowed[..., 2] * ~allowed[..., 1]
    batched = torch.vmap(masked_loss, (None, 0))(scores[0], labels)
    results = (
        batched,
        torch.stack([torch.nn.functional.cross_entropy(scores[0], x) for x in labels]),
    )
    torch.testing.assert_close(*results)
    torch.testing.assert_close(*(torch.autograd.grad(x.square().sum(), scores) for x in results))


def test_a_traced_backward_pass_follows_its_incoming_gradient():
    def gradient(scores, upstream):
        return torch.autograd.grad(masked_loss(scores, [[1] * 5] * 3), scores, upstream)[0]

    scores, one = inputs(0, True)[0], torch.ones((), dtype=torch.float64)
    graph = make_fx(gradient)(scores, one)
    torch.testing.assert_close(graph(scores, 3 * one), 3 * gradient(scores, one))


def test_vmap_over_a_chain_s_masks_alone():
    scores, allowed = inputs(0, True)

    def function(tags):
        loss = partial_label_loss(scores[0], CHAIN, allowed_tags=tags)
        return loss + marginals(scores[0], CHAIN, allowed_tags=tags).square().sum()

    allowed[..., 1] = True
    results = torch.vmap(function)(allowed), torch.stack(list(map(function, allowed)))
    torch.testing.assert_close(*results)
    torch.testing.assert_close(*(torch.autograd.grad(x.square().sum(), scores) for x in results))


def test_a_compiled_function_follows_its_constraint():
    function = torch.compile(lambda z, c: partial_label_loss(z, c), fullgraph=True, backend="eager")
    scores = inputs(0)[0]
    other = itv.Rules.from_clauses([[1, 4]])
    masks = [np.arange(4) < 2, np.arange(4) > 0]
    for allowed in [
        RULES,
        other,
        SUMS,
        itv.SumRule([1, 2, 3]),
        *masks,
        itv.Bitmask.from_bool(masks[0]),
    ]:
        torch.testing.assert_close(function(scores, allowed), partial_label_loss(scores, allowed))


class Recording:
    def __init__(self):
        super().__init__()
        self.names = set()

    def record(self, function, _, arguments=(), options=None):
        self.names.add(str(function))
        return function(*arguments, **options or {})


class FunctionRecorder(Recording, TorchFunctionMode):
    __torch_function__ = Recording.record


class DispatchRecorder(Recording, TorchDispatchMode):
    __torch_dispatch__ = Recording.record


@pytest.mark.parametrize("recorder", [FunctionRecorder, DispatchRecorder])
def test_a_mode_sees_the_operators_and_changes_no_bit(recorder):
    """Without one, a call skips the dispatcher."""
    scores, allowed = inputs(0, True)
    with recorder() as mode:
        recorded = losses(scores, allowed), masking(scores.detach(), allowed)
    names = "mask_", "mask_loss", "masked_loss", "constraint_loss", "marginals"
    assert mode.names >= {f"itvcore.{name}.default" for name in names}
    plain = losses(scores, allowed), masking(scores.detach(), allowed)
    torch.testing.assert_close(recorded, plain, rtol=0, atol=0)
    grads = [torch.autograd.grad(x[0].sum(), scores) for x in (recorded, plain)]
    torch.testing.assert_close(*grads, rtol=0, atol=0)


def test_a_profiler_and_a_subclass_see_the_operators():
    (scores, allowed), other = inputs(0), inputs(1)[0]
    with torch.autograd.profiler.profile() as profile:
        partial_label_loss(scores, allowed)
    assert "itvcore::mask_loss" in {event.name for event in profile.function_events}
    both = partial_label_loss(TwoTensor(scores, other), allowed)
    assert (both.a, both.b) == tuple(partial_label_loss(x, allowed) for x in (scores, other))


def test_inference_mode_records_nothing_even_with_gradients_enabled():
    scores, allowed = inputs(0, True)
    with torch.inference_mode(), torch.enable_grad():
        result = losses(scores, allowed)
    assert not result.requires_grad
    assert result.equal(losses(scores, allowed))


def test_forward_mode_is_an_error_and_not_zero():
    scores, allowed = inputs(0)
    for function in (partial_label_loss, torch.vmap(partial_label_loss)):
        with pytest.raises(RuntimeError, match="no forward-mode"):
            torch.func.jvp(lambda z, f=function: f(z, allowed), (scores,), (scores,))


def test_a_numpy_function_refuses_a_tensor_without_values():
    for run in (torch.func.functionalize, torch.vmap, lambda f: make_fx(f, tracing_mode="fake")):
        with pytest.raises(ValueError, match="numpy can't read"):
            run(lambda z: itv.softmax(z))(torch.zeros(2, 2))


def operands(scores, constraint):
    """The arguments with which a graph calls the operator for marginals."""
    graph = make_fx(lambda z: marginals(z, constraint))(scores)
    interpreter = torch.fx.Interpreter(graph, garbage_collect_values=False)
    interpreter.run(scores)
    (node,) = (x for x in graph.graph.nodes if x.target is torch.ops.itvcore.marginals.default)
    return scores, *interpreter.fetch_args_kwargs_from_env(node)[0][1:]


def test_opcheck():
    scores, allowed = inputs(0, True)
    narrow = scores.detach().bfloat16().transpose(0, 1).requires_grad_()
    rules, sums, chain = (operands(scores, x) for x in (RULES, SUMS, CHAIN))
    ops, labels = torch.ops.itvcore, allowed.long().argmax(-1, keepdim=True).transpose(0, 1)
    options = 0, "focal", -100, False, True, True
    for operator, arguments in [
        (ops.booleans, (allowed.long(),)),
        (ops.forbidden, (scores.detach(), words(allowed), 4, False)),
        (ops.mask_, (scores.detach(), allowed, 0, False)),
        (ops.mask_loss, (narrow, allowed[0, 0], 0, "nll", False, True)),
        (ops.constraint_loss, (*rules, "libra", True, None)),
        (ops.constraint_loss, (*sums, "nll", True, None)),
        (ops.constraint_loss, (*chain, "nll", False, allowed | (torch.arange(4) < 2))),
        (ops.masked_loss, (narrow, labels, allowed.transpose(0, 1), None, 1, *options)),
        (ops.policy_flags, (scores.detach(), allowed)),
        (ops.flags, (scores.detach(), allowed, 0)),
        (ops.flags, (scores.detach(), words(allowed), 4)),
        (ops.marginals, chain),
        (ops.covariance, (scores.detach(), *sums[1:], scores.detach())),
    ]:
        torch.library.opcheck(operator.default, arguments)
