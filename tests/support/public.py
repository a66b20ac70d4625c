"""The public interface, found by walking the public modules."""

import importlib
import inspect

import itvcore as itv

SUBMODULES = ("learn", "reference", "results", "sklearn", "torch")
MODULES = ("itvcore", *(f"itvcore.{name}" for name in SUBMODULES))
RESULT_CLASSES = (
    "Audit",
    "Comparison",
    "Counterexample",
    "Estimate",
    "LinearFit",
    "LossInfo",
    "RareEstimate",
    "RelativeError",
    "Sweep",
    "LearningCurve",
    *(f"reference.{name}" for name in ("Estimate", "Instance", "Mean", "RelativeError")),
    *(f"results.{name}" for name in itv.results.__all__),
)


def own_members(cls):
    """The public attributes that a class has from this package, not from other libraries."""
    for base in cls.__mro__:
        if base.__module__.startswith("itvcore"):
            yield from (name for name in vars(base) if not name.startswith("_"))


def results():
    """One of each kind of result, for the attributes that its class does not show."""
    rows = [[2.0, 1.0, 0.0], [0.0, 1.0, 2.0]], [0, 2], [True, False, True]
    estimate = itv.estimate("zero_one", n_samples=10, rng=0)
    claims = itv.verify(n_samples=100)
    return {
        "audit": itv.audit(*rows),
        "compare": itv.compare({"a": rows[0], "b": rows[0]}, *rows[1:]),
        "draw": itv.draw("zero_one", n_samples=1),
        "estimate": estimate,
        "estimate.gap": estimate.gap,
        "estimate.worst": estimate.worst,
        "find_counterexample": itv.find_counterexample("zero_one", rng=0),
        "relative_error": itv.relative_error([0, 0], [1, 0], None),
        "sweep": itv.sweep("zero_one", n_samples=10),
        "verify": claims,
        "verify[0]": claims[0],
    }


def public_objects():
    """Each function, class, method and constant, by its dotted name."""
    found = {}
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            path = f"{module.__name__}.{name}"
            found[path] = value = getattr(module, name)
            if inspect.isclass(value):
                for member in own_members(value):
                    found[f"{path}.{member}"] = getattr(value, member)
    for name, result in results().items():
        kind = type(result).__name__
        for member in {*own_members(type(result)), *getattr(result, "__dict__", ())}:
            if not member.startswith("_") and f"itvcore.{kind}.{member}" not in found:
                found[f"<{name}>.{member}"] = getattr(type(result), member, None)
    return dict(sorted(found.items()))


def describe(path, value):
    """A name with its parameters and their defaults, without annotations."""
    # Users read results, and never construct them.
    if not callable(value) or path.removeprefix("itvcore.") in RESULT_CLASSES:
        return path
    signature = inspect.signature(value)
    parameters = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
    return f"{path}{inspect.Signature(parameters)}"


if __name__ == "__main__":
    print(*(describe(*item) for item in public_objects().items()), sep="\n")
