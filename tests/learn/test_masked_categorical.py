"""`itvcore.torch.MaskedCategorical`, against mpmath and torch's own on the allowed columns."""

import copy
import math
import pickle

import mpmath
import pytest
import torch
from scipy import stats
from torch.distributions import Categorical, Independent, kl_divergence

import itvcore as itv
from itvcore.torch import MaskedCategorical
from support.arrays import MASK_FORMATS

DTYPES = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
ALLOWED = torch.tensor([[1, 0, 1, 1, 0], [0, 0, 0, 1, 0], [1, 1, 1, 1, 1], [0, 1, 0, 0, 1]]).bool()
ACTIONS = torch.tensor([2, 3, 0, 4])


def random_logits(seed, dtype=torch.float64):
    generator = torch.Generator().manual_seed(seed)
    return (3 * torch.randn(ALLOWED.shape, generator=generator)).to(dtype)


def figures(p, q, actions):
    return torch.stack([p.log_prob(actions), p.entropy(), kl_divergence(p, q)], -1)


def on_allowed_columns(logits, others):
    rows = []
    for own, other, flags, action in zip(logits, others, ALLOWED, ACTIONS, strict=True):
        p, q = Categorical(logits=own[flags]), Categorical(logits=other[flags])
        rows.append(figures(p, q, flags[:action].sum()))
    return torch.stack(rows)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("held", [0.0, math.nan, math.inf, -math.inf, "min", "max"])
def test_values_and_gradients_whatever_the_forbidden_logits_hold(dtype, held):
    held = getattr(torch.finfo(dtype), held) if isinstance(held, str) else held
    logits, others = (random_logits(s, dtype).where(ALLOWED, held).requires_grad_() for s in (0, 1))
    temperature = torch.tensor(0.5, dtype=dtype, requires_grad=True)
    p = MaskedCategorical(logits, ALLOWED, temperature=temperature)
    actual = figures(p, MaskedCategorical(others, ALLOWED), ACTIONS)
    scaled = logits.double().where(ALLOWED, 0) / temperature.double()
    expected = on_allowed_columns(scaled, others.double())
    assert actual.dtype == torch.promote_types(dtype, torch.float32)
    torch.testing.assert_close(actual, expected.to(actual.dtype))
    leaves = logits, others, temperature
    grads = [torch.autograd.grad(x.sum(), leaves) for x in (actual, expected)]
    torch.testing.assert_close(*grads)
    # The second row has one allowed action.
    assert not actual[1].any()
    for grad in grads[0][:2]:
        assert not grad[~ALLOWED].any()
        assert not grad[1].any()


def test_a_temperature_outside_is_the_same_for_finite_logits():
    logits, temperature = random_logits(0), torch.full((4, 1), 0.7).double().requires_grad_()
    inside = MaskedCategorical(logits, ALLOWED, temperature=temperature).entropy()
    outside = MaskedCategorical(logits / temperature, ALLOWED).entropy()
    torch.testing.assert_close(
        *(torch.autograd.grad(x.sum(), temperature) for x in (inside, outside))
    )


def test_against_mpmath_where_probabilities_underflow():
    rows = [[0.0, -200, 1e4, 1.5], [-300.0, 0, -1e4, 2]]
    p, q = (MaskedCategorical(torch.tensor(row) + 1e6, [1, 1, 0, 1]) for row in rows)
    weights = [[mpmath.exp(row[i]) for i in (0, 1, 3)] for row in rows]
    own, other = ([x / sum(row) for x in row] for row in weights)
    expected = [
        mpmath.log(own[1]),
        -sum(x * mpmath.log(x) for x in own),
        sum(x * mpmath.log(x / y) for x, y in zip(own, other, strict=True)),
    ]
    assert figures(p, q, torch.tensor(1)).tolist() == pytest.approx(list(map(float, expected)))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_the_largest_logits_leave_gradients_finite(dtype):
    logits = (torch.finfo(dtype).max * torch.tensor([[1, -1, 0], [-1, 0, 1]], dtype=dtype)).clone()
    policy = MaskedCategorical(logits.requires_grad_(), [1, 1, 0])
    total = 1024 * (policy.entropy() + kl_divergence(policy, policy)).sum()
    total.backward()
    assert total == 0
    assert not logits.grad.any()


def test_second_derivatives_as_trust_region_methods_need():
    def divergence(logits):
        old = MaskedCategorical(random_logits(1), ALLOWED)
        return kl_divergence(old, MaskedCategorical(logits, ALLOWED))

    assert torch.autograd.gradgradcheck(divergence, random_logits(0).requires_grad_())


def test_what_is_impossible_is_infinite_and_has_no_gradient():
    logits = torch.tensor([1.0, 2.0, 3.0], requires_grad=True)
    narrow, wide = MaskedCategorical(logits, [1, 0, 1]), MaskedCategorical(logits, None)
    results = torch.stack([-narrow.log_prob(torch.tensor(1)), kl_divergence(wide, narrow)])
    assert results.tolist() == [math.inf] * 2
    assert not torch.autograd.grad(results.sum(), logits)[0].any()
    kept = logits.softmax(-1)[[0, 2]].sum()
    torch.testing.assert_close(kl_divergence(narrow, wide), -kept.log())


@pytest.mark.parametrize("given", ["logits", "probs"])
def test_divergence_from_and_to_a_plain_categorical(given):
    def plain(*probs):
        probs = torch.tensor(probs)
        return Categorical(**{given: probs if given == "probs" else probs.log()})

    masked = MaskedCategorical(torch.zeros(3), [1, 0, 1])
    assert kl_divergence(masked, plain(0.25, 0.5, 0.25)) == pytest.approx(math.log(2))
    assert kl_divergence(plain(1.0, 0, 0), masked) == pytest.approx(math.log(2))
    assert kl_divergence(masked, plain(0.5, 0.5, 0)) == math.inf
    assert kl_divergence(plain(0.5, 0.5, 0), masked) == math.inf
    with pytest.raises(ValueError, match="3 actions, but q has 1"):
        kl_divergence(masked, plain(1.0))


def test_samples_follow_the_probabilities():
    torch.manual_seed(0)
    logits = random_logits(0, torch.bfloat16) / 4
    actions = MaskedCategorical(logits.where(ALLOWED, math.inf), ALLOWED).sample((100, 200))
    assert actions.shape == (100, 200, 4)
    counts = torch.nn.functional.one_hot(actions, 5).sum((0, 1))
    assert not counts[~ALLOWED].any()
    for row in (0, 2, 3):
        expected = 20_000 * logits[row, ALLOWED[row]].double().softmax(-1)
        assert stats.chisquare(counts[row, ALLOWED[row]], expected).pvalue > 1e-3


def test_no_forbidden_action_even_if_torch_draws_one(monkeypatch):
    monkeypatch.setattr(torch, "multinomial", lambda p, n, _: torch.zeros(len(p), n).long())
    actions = MaskedCategorical(random_logits(0), ALLOWED).sample()
    assert ALLOWED[torch.arange(4), actions].all()


def test_shapes_and_the_usual_properties():
    logits = random_logits(0)[0]
    policy = pickle.loads(pickle.dumps(MaskedCategorical(logits, ALLOWED)))
    masked = logits.where(ALLOWED, -math.inf)
    assert (policy.batch_shape, policy.event_shape, policy.param_shape) == ((4,), (), (4, 5))
    assert policy.mode.equal(masked.argmax(-1))
    torch.testing.assert_close(policy.probs, masked.softmax(-1))
    torch.testing.assert_close(policy.log_prob(policy.enumerate_support()).T, policy.logits)
    torch.testing.assert_close(policy.perplexity(), policy.entropy().exp())
    larger = policy.expand((2, 4))
    assert type(larger) is MaskedCategorical
    assert larger.sample((3,)).shape == (3, 2, 4)
    assert larger.entropy().equal(policy.entropy().expand(2, 4))
    assert MaskedCategorical(torch.zeros(0, 5), ALLOWED[0]).entropy().shape == (0,)


@pytest.mark.parametrize("held", MASK_FORMATS.values(), ids=MASK_FORMATS)
def test_mask_formats(held):
    policy = MaskedCategorical(random_logits(0), held(ALLOWED.numpy()))
    assert (policy.probs > 0).equal(ALLOWED)


def test_padded_heads_equal_separate_distributions():
    sizes = [2, 5, 3, 1]
    logits = random_logits(0)
    joint = Independent(MaskedCategorical(logits, torch.arange(5) < torch.tensor([sizes]).T), 1)
    heads = [Categorical(logits=row[:size]) for row, size in zip(logits, sizes, strict=True)]
    action = joint.sample()
    torch.testing.assert_close(
        joint.log_prob(action), sum(map(Categorical.log_prob, heads, action))
    )
    torch.testing.assert_close(joint.entropy(), sum(head.entropy() for head in heads))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
def test_ppo_steps_with_a_kl_penalty_leave_the_weights_finite(dtype):
    torch.manual_seed(0)
    network, states = torch.nn.Linear(3, 5), torch.randn(4, 3)
    log_temperature, before = torch.zeros((), requires_grad=True), copy.deepcopy(network)
    optimiser = torch.optim.SGD([*network.parameters(), log_temperature], lr=0.1)
    with torch.no_grad():
        old = MaskedCategorical(network(states), ALLOWED)
    for _ in range(5):
        with torch.autocast("cpu", dtype):
            new = MaskedCategorical(network(states), ALLOWED, temperature=log_temperature.exp())
            ratio = (new.log_prob(ACTIONS) - old.log_prob(ACTIONS)).exp()
            loss = -ratio.clamp(max=1.2) + kl_divergence(old, new) + kl_divergence(new, old)
        optimiser.zero_grad()
        (loss - 0.01 * new.entropy()).mean().backward()
        optimiser.step()
    assert all(x.isfinite().all() for x in (*network.parameters(), log_temperature))
    assert not network.weight.equal(before.weight)
    assert ratio.mean() > 1


def test_everything_stays_on_another_device():
    logits = torch.empty(4, 5, device="meta", dtype=torch.float16, requires_grad=True)
    policy = MaskedCategorical(logits, itv.Bitmask.from_bool(ALLOWED), temperature=2)
    results = figures(policy, policy, policy.sample())
    assert (results.is_meta, results.shape) == (True, (4, 3))
    assert torch.autograd.grad(results.sum(), logits)[0].is_meta


@pytest.mark.parametrize(
    "transform", [torch.vmap, lambda f: torch.compile(f, fullgraph=True, backend="aot_eager")]
)
def test_compiled_and_batched(transform):
    def function(logits, allowed, actions):
        policy = MaskedCategorical(logits, allowed, temperature=2.0)
        return policy.log_prob(actions) + policy.entropy()

    inputs, transformed = (random_logits(0), ALLOWED, ACTIONS), transform(function)
    torch.testing.assert_close(transformed(*inputs), function(*inputs))
    with pytest.raises(itv.InfeasibleError, match="row 1"):
        transformed(inputs[0], ALLOWED & (torch.arange(5) != 3), ACTIONS)


@pytest.mark.parametrize(
    ("logits", "allowed", "options", "error", "message"),
    [
        ([[0, 0], [0, 0]], [[1, 0], [0, 0]], {}, itv.InfeasibleError, "row 1"),
        ([[0, 0], [-math.inf, 0]], [1, 0], {}, itv.InfeasibleError, "row 1"),
        ([[0, 0], [0, math.nan]], [1, 1], {}, ValueError, "NaN.*row 1"),
        ([[0, 0], [0, math.inf]], [1, 1], {}, ValueError, "NaN.*row 1"),
        ([[0, 0], [0, 0]], [1, 1], {"temperature": [[1], [-1]]}, ValueError, "row 1.*positive"),
        ([0, 1], [1, 1], {"temperature": 0}, ValueError, "positive"),
        ([[0, 0], [0, 0]], [1, 1], {"temperature": [1, 2]}, ValueError, r"\(\.\.\., 1\)"),
        ([0, 0], [0, -math.inf], {}, ValueError, "mask == 0"),
        ([[0, 0], [0, 0]], [[1, 1]] * 3, {}, ValueError, "don't line up"),
    ],
)
def test_bad_input(logits, allowed, options, error, message):
    with pytest.raises(error, match=message):
        MaskedCategorical(torch.tensor(logits).float(), allowed, **options)


def test_an_action_out_of_range_is_refused():
    with pytest.raises(ValueError, match="support"):
        MaskedCategorical(torch.zeros(2), [1, 0]).log_prob(torch.tensor(2))


def test_without_validation_an_overflow_reaches_the_gradient():
    logits = torch.tensor([[0, 1], [0, math.inf]], requires_grad=True)
    policy = MaskedCategorical(logits, [1, 1], validate_args=False)
    policy.log_prob(torch.tensor([0, 0])).sum().backward()
    assert logits.grad.isnan().any(-1).tolist() == [False, True]
