"""Study files have no format number, so whatever one has meant, it still means."""

import re
import warnings

# As in NoisyLogProbs(0,3), which much of the world would write for 0.3.
_DECIMAL_COMMA = re.compile(r"([(=,]\s*-?\d+),(?=\d+\s*[,)])")


def space_commas(text: str) -> str:
    """A sampler's text, with a space after each comma that could be taken for a decimal point."""
    return text if "[" in text else _DECIMAL_COMMA.sub(r"\1, ", text)


def upgrade_sampler(text: str) -> str:
    """In a study, "Zipf(1,2)" has two arguments. Elsewhere it is refused, as it could mean 1.2."""
    if (spaced := space_commas(text)) == text:
        return text
    warnings.warn(
        f"{text!r:.80} is read as {spaced!r:.80}. Decimals take a point, as in 0.3", stacklevel=1
    )
    return spaced
