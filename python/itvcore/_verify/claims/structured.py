"""The claim of Nishino, Nakamura and Yasuda (2024) on structured outputs."""

from collections.abc import Iterator

import numpy as np

from itvcore._inputs.arrays import Array
from itvcore._rules import Rules
from itvcore._verify.claim import Claim, evidence
from itvcore._verify.result import Evidence

_LABEL_COUNTS = (2, 3, 5)
_INSTANCES_PER_RULE_SET = 5_000


def _against_the_best_joint(n_samples: int, seed: int) -> Iterator[Evidence]:
    rng = np.random.default_rng(seed)
    for n_labels in _LABEL_COUNTS:
        outcomes = _every_vector(n_labels)
        n_violations, max_gap = 0, -np.inf
        for start in range(0, n_samples, _INSTANCES_PER_RULE_SET):
            n = min(_INSTANCES_PER_RULE_SET, n_samples - start)
            probs = rng.dirichlet(np.ones(len(outcomes)), n)
            # Near the best factorised model, where a violation would be likeliest.
            scores = _marginal_logits(outcomes, probs) + rng.normal(0, 0.5, (n, n_labels))
            errors = _random_rules(rng, outcomes).relative_error(scores, outcomes, probs)
            n_violations += int(errors.violated.sum())
            max_gap = max(max_gap, float(errors.gap.max()))
        figures = {"n_samples": n_samples, "n_violations": n_violations, "max_gap": max_gap}
        finding = "{n_violations:,} violations in {n_samples:,} random instances"
        yield evidence(f"random rules over {n_labels} labels", not n_violations, finding, **figures)


def _against_the_best_factorised(n_samples: int, seed: int) -> Iterator[Evidence]:
    rules, outcomes = Rules.from_clauses([[-1, -2]]), _every_vector(2)
    probs = np.array([0.4, 0.05, 0.15, 0.4])
    scores = _marginal_logits(outcomes, probs)
    # The marginals are the best factorised model. Under the rule, the odds of 10 and 01 to 00 are.
    best_under_the_rule = np.log(probs[[2, 1]] / probs[0])
    errors = rules.relative_error([scores, best_under_the_rule], outcomes, probs)
    u = float(errors.unconstrained[0] - _total_correlation(outcomes, probs))
    c = float(errors.constrained[0] - errors.constrained[1])
    subject = "p = (0.4, 0.05, 0.15, 0.4) on 00, 01, 10, 11, with 11 forbidden"
    finding = f"the model with p's marginals has u = {abs(u):.5f} and c = {c:.5f}"
    figures = {"probs": probs.tolist(), "scores": scores.tolist()}
    yield evidence(subject, c - u <= 1e-9, finding, **figures, unconstrained=u, constrained=c)


def _every_vector(n_labels: int) -> Array:
    return np.array(list(np.ndindex(*[2] * n_labels)))


def _random_rules(rng: np.random.Generator, outcomes: Array) -> Rules:
    """A clause against each of some outcomes, but never against all."""
    forbidden = rng.permutation(outcomes)[: rng.integers(1, len(outcomes))]
    return Rules.from_clauses((1 - 2 * forbidden) * np.arange(1, outcomes.shape[1] + 1))


def _marginal_logits(outcomes: Array, probs: Array) -> Array:
    return np.asarray(np.log(probs @ outcomes) - np.log(probs @ (1 - outcomes)))


def _total_correlation(outcomes: Array, probs: Array) -> float:
    """How far the best factorised model's risk lies above the best joint distribution's."""
    marginals = np.concatenate([probs @ outcomes, probs @ (1 - outcomes)])
    return float(probs @ np.log(probs) - marginals @ np.log(marginals))


CLAIMS = [
    Claim(
        "Section 4.3",
        "With many binary labels under logical rules, conditioning on the rules never raises the "
        "relative error of binary cross-entropy.",
        {
            "against the best joint distribution": _against_the_best_joint,
            "against the best factorised model": _against_the_best_factorised,
        },
        "The model's labels are independent, but the proof compares it with every "
        "distribution over label vectors. Against models of its own kind the claim fails.",
    ),
]
