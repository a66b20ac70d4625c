"""Names with parameters, as users type them."""

import re
from collections.abc import Mapping

from itvcore._inputs.errors import suggest


def letters(name: str) -> str:
    """In lower case and without separators, for comparing names."""
    return re.sub(r"[-_\s]", "", name.lower())


def parse_call(text: str, parameters: Mapping[str, Mapping[str, float]]) -> tuple[str, list[float]]:
    """Read "name", "name(2)" or "name(gamma=2)". Letter case, spaces, and - for _ don't matter.

    `parameters` has each name's parameters with their defaults.
    """
    match = re.fullmatch(r"([^()]*)(?:\(([^()]*)\))?", "".join(text.lower().split()))
    written, arguments = match.groups() if match else (text, None)
    by_letters = {letters(name): name for name in parameters}
    name = by_letters.get(letters(written))
    if name is None:
        nearest = suggest(written.replace("-", "_"), parameters)
        raise ValueError(f"unknown loss {text!r:.80}. {nearest}")
    values, unset = dict(parameters[name]), list(parameters[name])
    if arguments and not values:
        raise ValueError(f"the loss {name} takes no parameter, but is given {arguments!r:.60}")
    for argument in arguments.split(",") if arguments else ():
        keyword, _, number = argument.rpartition("=")
        try:
            values[unset.pop(unset.index(keyword) if keyword else 0)] = float(number)
        except (IndexError, ValueError):
            example = ", ".join(f"{key}={value:g}" for key, value in parameters[name].items())
            raise ValueError(
                f"the parameter of the loss {name} must be a number, as in {name}({example}), not "
                f"{arguments!r:.60}"
            ) from None
    return name, list(values.values())
