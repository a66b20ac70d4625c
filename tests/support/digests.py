"""Hashes of what the kernels compute, to compare between threads, processes and SIMD levels."""

import hashlib
import itertools
import json

import numpy as np

import itvcore as itv
from support.losses import is_binary, random_rows, results

# Partial vectors, and K on both sides of the layout switch.
SMALL_SHAPES = [(37, k) for k in (2, 3, 10, 11, 33, 45, 128, 129, 133, 300, 5000)]
# Enough work for four threads.
LARGE_SHAPES = [(100_003, 3), (60_001, 10), (6669, 45), (2255, 133), (601, 1000), (5, 128_256)]


def digest(*arrays):
    return hashlib.sha256(b"".join(np.asarray(a).tobytes() for a in arrays)).hexdigest()[:16]


def _batches(shapes, dtypes):
    """Named scores, flat in some rows and steep in others, and masks that are never empty."""
    rng = np.random.default_rng(0)
    for shape in shapes:
        # Not normals, whose tails come from the platform's logarithm.
        scores = (rng.random(shape) - rng.random(shape)) * rng.choice([2.5, 7, 70], (shape[0], 1))
        allowed = rng.random(shape) < 0.5
        allowed[np.arange(shape[0]), rng.integers(shape[1], size=shape[0])] = True
        for dtype in dtypes:
            yield f"{shape} {dtype}", scores.astype(dtype), allowed


def _masking(scores, allowed):
    plain = itv.mask, itv.softmax, itv.log_softmax, itv.entropy, itv.log_prob_allowed, itv.predict
    return digest(
        *(function(scores, allowed) for function in plain),
        itv.top_k(scores, allowed, k=4),
        *(itv.sample(scores, allowed, temperature=t, rng=0) for t in (1, 7)),
    )


def of_masking(shapes):
    batches = _batches(shapes, ("float32", "float64"))
    return {name: _masking(scores, allowed) for name, scores, allowed in batches}


def of_masking_formats(shapes):
    return {
        name: [_masking(scores, allowed), _masking(scores, itv.Bitmask.from_bool(allowed))]
        for name, scores, allowed in _batches(shapes, ("float16", "float32", "float64"))
    }


def of_learning(shapes):
    found = {}
    for name, scores, allowed in _batches(shapes, ("float32", "float64")):
        allowed[3] = False
        for loss in itv.learn.LOSSES:
            both = itv.learn.loss_and_grad(scores, allowed, loss=loss, infeasible="reject")
            found[f"{loss} {name}"] = digest(*both)
    return found


def of_losses():
    found = {}
    for loss in itv.LOSSES:
        for k in [2] if is_binary(loss) else [5, 131]:
            rows = random_rows(13, k)
            found[f"{loss} {k}"] = digest(
                itv.best_scores(rows.arguments(loss)[1], loss=loss),
                *results(itv, rows, loss, -np.inf).values(),
                *results(itv, rows.above(-10.0), loss, -10.0).values(),
            )
    return found


def of_gradients():
    found = {}
    for loss in (loss for loss in itv.LOSSES if itv.loss_info(loss).differentiable):
        for k, dtype in itertools.product([2] if is_binary(loss) else [5, 131], "fd"):
            scores, probs, allowed = random_rows(19, k).arguments(loss)
            scores, labels = scores.astype(dtype), allowed.argmax(axis=1)
            found[f"{loss} {k} {dtype}"] = digest(
                *itv.loss_and_grad(scores, labels, allowed, loss=loss),
                *itv.risk_and_grad(scores, probs, allowed, loss=loss),
            )
    return found


def of_fits():
    rng, found = np.random.default_rng(0), {}
    x, allowed = rng.random((2, 21, 2)) * [1, 1e3], rng.random((2, 21, 8)) < 0.7
    labels = rng.integers(8, size=(2, 21))
    for loss in ("cross_entropy", "brier", "one_vs_rest:hinge"):
        fit = itv.fit_linear(x, labels, allowed, loss=loss, forbidden_label="skip")
        found[loss] = digest(fit.weights, fit.intercepts, fit.converged)
    return found


def of_curves():
    rng = np.random.default_rng(0)
    allowed = (rng.random((50, 3)) < 0.6) | [True, False, False]
    kinds = "random", "keeps_label", "halfspaces", "obeyed"
    tasks = [itv.Teacher(3, 5, masks=masks, nonlinearity=0.3) for masks in kinds]
    tasks.append(itv.Dataset(rng.random((50, 2)), rng.integers(3, size=50), allowed))
    curve = itv.learning_curve("cross_entropy", tasks, 21, n_trials=8, n_test=19, rng=0)
    figures = [(x.n_unconverged, x.inference, x.training, x.difference) for x in curve]
    return digest(json.dumps(figures).encode())


def of_monte_carlo(n_values):
    """Each run and each draw has about `n_values` values."""
    found = {}
    samplers = [("Dirichlet(1)", "RandomMask(0.5)"), ("Dirichlet(0.01)", "ForbidTop(2)")]
    for k, (probs, allowed) in itertools.product((3, 10, 45, 300), samplers):
        n = n_values // k + 3
        d = itv.draw("zero_one", n_classes=k, n_samples=n, probs=probs, allowed=allowed, rng=0)
        found[f"draw {k} {probs}"] = digest(d.scores, d.probs, d.allowed)
    for loss, fill in itertools.product(itv.LOSSES, (-np.inf, -8.0)):
        for k in {"binary": [2], "pairwise": [5]}.get(loss.partition(":")[0], [5, 130]):
            e = itv.estimate(loss, n_classes=k, n_samples=n_values // k, fill=fill, rng=0)
            found[f"{loss} {k} {fill}"] = digest(json.dumps(e.to_dict()).encode())
    samplers = {"probs": itv.Zipf(1), "scores": itv.NoisyLogProbs(0.3)}
    for loss in ("misclassification", "sparsemax"):
        r = itv.estimate_rare(loss, n_classes=4, max_evaluations=1, rng=0, **samplers)
        found[f"rare {loss}"] = digest(json.dumps(r.to_dict()).encode())
    return found


def of_sequences(n_sentences):
    rng, chain = np.random.default_rng(0), itv.Chain.from_tags(["O", "B", "I"], "BIO")
    scores, where = rng.normal(size=(n_sentences, 30, 3)), rng.random((n_sentences, 30)) < 0.7
    tags = chain.sample(scores, where=where, rng=1)
    logits = rng.normal(size=(64, 10 * n_sentences))
    choices = itv.Choices(np.arange(1, 200).reshape(-1, 1), 200, end=0)
    result = choices.score(lambda prefixes: logits[: len(prefixes)])
    audit = itv.audit(scores, tags, chain, ignore_index=-1)
    return [audit.to_dict(), result.log_conditional.tolist(), result.kl]


def of_small_calls():
    return {
        "masking": of_masking_formats(SMALL_SHAPES),
        "learning": of_learning(SMALL_SHAPES),
        "losses": of_losses(),
        "gradients": of_gradients(),
        "fits": of_fits(),
        "sequences": of_sequences(40),
        "curves": of_curves(),
        "monte_carlo": of_monte_carlo(20_000),
    }
