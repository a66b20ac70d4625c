"""Samplers as they are written on the command line and in files. None is run as code."""

import ast
import inspect
import warnings

from itvcore._inputs.errors import suggest
from itvcore._montecarlo.samplers import SAMPLERS, Sampler
from itvcore._stored.studies import space_commas

MAX_LENGTH = 1_000_000


def samplers_help(argument: str) -> str:
    return "; ".join(
        f"{entry['name']}({', '.join(p['name'] for p in entry['parameters'])}) for {entry['help']}"
        for entry in (kind._entry for kind in SAMPLERS[argument])
    )


def parse_sampler(text: str, argument: str, array: object = None) -> Sampler | list[object]:
    """Read "Dirichlet(0.1)", or a mask such as "[True, False, True]" or a row of probabilities.

    `argument` is "probs", "scores" or "allowed". Letter case and underscores don't matter.
    `array` takes the place of a sampler's argument "...".
    """
    known = {kind.__name__.lower(): kind for kind in SAMPLERS[argument]}
    example = f"{SAMPLERS[argument][0].__name__}(0.5)"
    malformed = ValueError(f"{argument} must be written like {example!r}, not {text!r:.80}")
    if len(text) > MAX_LENGTH:
        raise ValueError(f"{argument} has over {MAX_LENGTH:,} characters: pass it as an array")
    spelling = text.strip().lower().replace("true", "True").replace("false", "False")

    def value_of(node: ast.expr) -> object:
        value = ast.literal_eval(node)
        return array if value is ... else value

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            node = ast.parse(
                spelling.removeprefix("itvcore.").removeprefix("itv."), mode="eval"
            ).body
        if argument != "scores" and isinstance(node, ast.List):
            return list(ast.literal_eval(node))
        call = node if isinstance(node, ast.Call) else ast.Call(node, [], [])
        positional = list(map(value_of, call.args))
        named = {str(word.arg): value_of(word.value) for word in call.keywords}
    except (SyntaxError, TypeError, ValueError, RecursionError, MemoryError):
        raise malformed from None
    if not isinstance(call.func, ast.Name):
        raise malformed
    kind = known.get(call.func.id.replace("_", ""))
    if kind is None:
        nearest = suggest(text.partition("(")[0].strip(), [k.__name__ for k in known.values()])
        raise ValueError(f"unknown sampler {text!r:.80} for {argument}. {nearest}")
    if space_commas(text) != text:
        raise ValueError(
            f"{argument} is {text!r:.80}, which could be one number or two. Decimals take a point, "
            "as in 0.3, and two whole numbers a space after their comma"
        )
    try:
        bound = inspect.signature(kind).bind(*positional, **named).arguments
    except TypeError as error:
        raise ValueError(f"{argument} is {text!r:.80}, but {kind.__name__}: {error}") from None
    return kind(**bound)
