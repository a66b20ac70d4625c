"""The public interface, found by walking the public modules."""

import importlib
import inspect

MODULES = ("itvcore", "itvcore.learn", "itvcore.reference", "itvcore.sklearn", "itvcore.torch")


def own_members(cls):
    """The public attributes that a class has from this package, not from other libraries."""
    for base in cls.__mro__:
        if base.__module__.startswith("itvcore"):
            yield from (name for name in vars(base) if not name.startswith("_"))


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
    return dict(sorted(found.items()))


def describe(path, value):
    """A name with its parameters and their defaults, without annotations."""
    if not callable(value):
        return path
    signature = inspect.signature(value)
    parameters = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
    return f"{path}{inspect.Signature(parameters)}"


if __name__ == "__main__":
    print(*(describe(*item) for item in public_objects().items()), sep="\n")
