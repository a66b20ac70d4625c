"""One of each object that users pickle, and what must be the same after loading it.

`python tests/support/stored_objects.py FOLDER` stores them as the installed release does.
"""

import functools
import json
import pickle
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import itvcore as itv

SCORES = np.array([[2.0, -1.0, 0.5], [0.0, 1.0, 3.0], [1.0, 0.5, 0.0], [0.3, 0.2, 0.1]])
PROBS = np.array([[0.5, 0.25, 0.25], [0.125, 0.125, 0.75], [0.5, 0.5, 0.0], [0.25, 0.25, 0.5]])
ALLOWED = np.array([[0, 1, 1], [1, 0, 1], [1, 1, 1], [0, 1, 1]], bool)
LABELS = [1, 2, 0, 2]
NAMES = ["cat", "dog", "eel"]


def _loaded_sweep():
    with tempfile.TemporaryDirectory() as folder:
        itv.sweep("zero_one", n_classes=[3, 4], n_samples=500, rng=3, checkpoint=f"{folder}/run")
        return itv.load_sweep(f"{folder}/run")


def _visited(sweep):
    """A sweep keeps the estimates that it has handed out."""
    list(sweep)
    return sweep


def _classifier():
    return itv.sklearn.PartialLabelClassifier("nll", (2,), 0, max_iter=3).fit(SCORES, ALLOWED)


def _judged():
    return itv.estimate(
        "focal(2)",
        probs=itv.Zipf(1),
        scores=itv.NoisyOptimum(0.5),
        class_weights=[1, 2, 4],
        judge="misclassification",
        n_samples=500,
        rng=1,
    )


def _merged_without_a_shard():
    with tempfile.TemporaryDirectory() as folder:
        itv.sweep("zero_one", n_samples=30_000, rng=3, shard=(0, 2), checkpoint=f"{folder}/part")
        return itv.merge([f"{folder}/part"], f"{folder}/whole")


def _named_audit():
    labels, groups = ["dog", "eel", "cat", "?"], ["x", "y", "x", "y"]
    return itv.audit(SCORES, labels, ALLOWED, class_names=NAMES, ignore_index="?", groups=groups)


def _choices():
    return itv.Choices([[1, 2], [], [1]], 3, end=0)


def _next_logits(prefixes):
    return SCORES[[len(prefix) for prefix in prefixes]]


def _tagger_audits():
    chain = itv.Chain.from_tags(["O", "B", "I"], "BIO")
    scores, tags = SCORES.reshape(2, 2, 3), [[1, 2], [0, 1]]
    return [itv.audit(scores, tags, chain), itv.compare({"a": scores, "b": -scores}, tags, chain)]


def _audit_parts():
    audit = itv.audit(SCORES, LABELS, ALLOWED, probs=PROBS)
    comparison = itv.compare({"a": SCORES, "b": -SCORES}, LABELS, ALLOWED)
    return [
        audit.accuracy_after,
        audit.labels_gaining,
        audit.relative_error,
        comparison.models,
        comparison.differences,
    ]


def _verification_parts():
    entry = itv.verify(n_samples=10)[0]
    return [entry, entry.other_readings, entry.evidence]


def _public_functions():
    modules = (itv, itv.learn, itv.reference, itv.torch)
    return [getattr(m, name) for m in modules for name in m.__all__ if not name.isupper()]


def _learning_curve():
    tasks = [itv.Teacher(2, 3, masks="obeyed"), itv.Dataset(SCORES, LABELS, ALLOWED)]
    curve = itv.learning_curve("brier", tasks, 2, n_trials=3, n_test=5, rng=1)
    return [curve, curve[0], *tasks]


MAKERS = {
    "estimate": lambda: itv.estimate("pairwise:ramp(0.5)", n_classes=3, n_samples=500, rng=1),
    "binary-estimate": lambda: itv.estimate("binary:hinge", n_samples=500, fill=-9, rng=1),
    "custom-estimate": lambda: itv.estimate(
        itv.CustomLoss(np.square), n_classes=3, n_samples=5, rng=1
    ),
    "estimate-parts": lambda: [
        getattr(itv.estimate("zero_one", n_samples=100, rng=1), name) for name in ("gap", "worst")
    ],
    "rare-estimate": lambda: itv.estimate_rare("zero_one", n_classes=3, rng=1),
    "draw": lambda: itv.draw("zero_one", n_classes=3, n_samples=2, rng=1),
    "sweep": lambda: _visited(
        itv.sweep(
            ["cross_entropy", "margin:ramp(0.5)"],
            n_classes=3,
            scores=[itv.NoisyLogProbs(1.0), itv.NoisyOptimum(0.5)],
            allowed=[itv.ForbidTop(), [True, False, True]],
            n_samples=500,
            rng=2,
        )
    ),
    "model-sweep": lambda: itv.sweep(
        "zero_one", probs=PROBS, scores=SCORES, allowed=ALLOWED, n_samples=500, rng=2
    ),
    "stopped-sweep": lambda: itv.sweep("zero_one", n_samples=1e5, stop_after_violations=5, rng=2),
    "loaded-sweep": _loaded_sweep,
    "samplers": lambda: [
        itv.Dirichlet(0.5),
        itv.Dirichlet([1, 2, 3]),
        itv.NoisyLogProbs(0.5, scale=2),
        itv.NoisyOptimum(0.25),
        itv.RandomMask(0.75),
        itv.RandomSubset(2),
        itv.ForbidTop(2),
    ],
    "rules": lambda: [
        itv.Rules.parse("dog -> animal", labels=["animal", "dog", "cat"]),
        itv.SumRule([1, 2]),
    ],
    "relative-error": lambda: itv.relative_error(SCORES, PROBS, ALLOWED, loss="zero_one"),
    "counterexample": lambda: itv.find_counterexample("zero_one", rng=0),
    "audit": lambda: itv.audit(SCORES, LABELS, ALLOWED, probs=PROBS),
    "comparison": lambda: itv.compare({"a": SCORES, "b": -SCORES}, LABELS, ALLOWED),
    "verification": lambda: itv.verify(n_samples=10),
    "bitmask": lambda: itv.Bitmask.from_bool(ALLOWED),
    "custom-loss": lambda: itv.CustomLoss(np.square, "square"),
    "functions": lambda: [
        functools.partial(itv.softmax, allowed=ALLOWED),
        *(getattr(itv, name) for name in itv.__all__ if name.islower()),
        *(getattr(itv.learn, name) for name in itv.learn.__all__ if name.islower()),
    ],
    "classifier": _classifier,
    "judged-estimate": _judged,
    "judged-parts": lambda: [
        getattr(_judged(), name) for name in ("constrained", "gap_histogram", "judged", "transfer")
    ],
    "judged-sweep": lambda: _visited(
        itv.sweep(
            ["sparsemax", "softmax:(1-q)**2"],
            probs=itv.Dirichlet(pd.Series([1, 2, 3], NAMES)),
            allowed=[itv.Rows(ALLOWED), itv.WorstMask()],
            class_weights=pd.Series([1, 2, 4], NAMES),
            judge="misclassification",
            n_samples=500,
            rng=2,
        )
    ),
    "custom-sweep": lambda: itv.sweep(
        itv.CustomLoss(np.square, key="1"), n_classes=3, n_samples=5, rng=1
    ),
    "shard": lambda: itv.sweep("zero_one", n_samples=30_000, rng=3, shard=(1, 2)),
    "merged-sweep": _merged_without_a_shard,
    "brier-estimate": lambda: itv.estimate("brier", n_classes=3, n_samples=500, rng=1),
    "keeps-label-estimate": lambda: itv.estimate(
        "misclassification", allowed=itv.KeepsLabel(0.3), n_samples=500, rng=1
    ),
    "smoothing-counterexample": lambda: itv.find_counterexample("label_smoothing", rng=0),
    "more-samplers": lambda: [
        itv.Zipf(1, concentration=2),
        itv.NoisySoftmax(0.5, temperature=2),
        itv.KeepsLabel(0.5, error_rate=0.1),
        itv.Rows(ALLOWED),
        itv.WorstMask(),
        itv.Dirichlet(pd.Series([1, 2, 3], NAMES)),
    ],
    "loss-info": lambda: [itv.loss_info("focal(2)"), itv.loss_info("brier")],
    "chain": lambda: itv.Chain.from_tags(["O", "B-PER", "I-PER"], "BIO"),
    "choices": lambda: [_choices(), _choices().score(_next_logits)],
    "choices-processor": lambda: itv.torch.ChoicesProcessor(_choices(), 2),
    "tagger-audits": _tagger_audits,
    "named-audit": _named_audit,
    "audit-parts": _audit_parts,
    "verification-parts": _verification_parts,
    "keyed-loss": lambda: itv.CustomLoss(np.square, "square", key="1"),
    "error": lambda: itv.InfeasibleError("nothing is allowed", 3),
    "reference-results": lambda: [
        itv.reference.relative_error(SCORES, PROBS, ALLOWED),
        itv.reference.estimate("zero_one", n_classes=3, n_samples=50, rng=1),
        itv.reference.SumRule([1, 2]),
        itv.reference.Chain(np.ones((3, 3), bool)),
    ],
    "public-functions": _public_functions,
    "custom-sampler": lambda: [itv.CustomSampler(np.add, key="1"), itv.NoisyBelief(0.5)],
    "difference": lambda: itv.difference(_judged(), _judged()),
    "learning-curve": _learning_curve,
    "linear-fit": lambda: [itv.fit_linear(SCORES, y, ALLOWED) for y in (LABELS, [LABELS] * 2)],
}


def contents(value):
    """All that users can read of a value, as JSON."""
    if isinstance(value, type):
        return value.__name__
    if isinstance(value, Exception):
        return [str(value), value.row]
    if isinstance(value, itv.Dataset):
        return contents([repr(value), value.x, value.labels, value.allowed])
    if isinstance(value, itv.Chain):
        return contents([value.tags, value.marginals(SCORES)])
    if isinstance(value, itv.Choices):
        return contents(value.score(_next_logits))
    if hasattr(value, "prompt_length"):
        return contents(vars(value))
    if hasattr(value, "to_records"):
        return {**value.to_dict(), "records": contents(value.to_records())}
    if hasattr(value, "to_dict"):
        return value.to_dict()
    if isinstance(value, np.ndarray | np.generic):
        return contents(value.tolist())
    if isinstance(value, list | tuple):
        return list(map(contents, value))
    if isinstance(value, dict):
        return {key: contents(item) for key, item in value.items()}
    if isinstance(value, itv.Rules):
        return contents([value.labels, value.count, value.marginals(SCORES)])
    if isinstance(value, itv.SumRule):
        return contents(value.marginals(SCORES.reshape(2, 2, 3)))
    if isinstance(value, itv.Bitmask):
        return contents(value.to_bool())
    if isinstance(value, itv.CustomLoss):
        return contents([value.name, itv.risk(SCORES, PROBS, ALLOWED, loss=value, fill=-9)])
    if isinstance(value, functools.partial):
        return contents(value(SCORES))
    if hasattr(value, "predict_proba"):
        return contents(value.predict_proba(SCORES).round(6))
    if callable(value):
        return value.__name__
    if hasattr(value, "__dict__"):
        fields = {name: x for name, x in vars(value).items() if name != "_text"}  # A cache.
        return {"class": type(value).__name__, **contents(fields)}
    return value if not isinstance(value, float) or np.isfinite(value) else repr(value)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    objects = {name: make() for name, make in MAKERS.items()}
    for name, value in objects.items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(value))
    lines = (f"{json.dumps(name)}: {json.dumps(contents(x))}" for name, x in objects.items())
    (folder / "contents.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
