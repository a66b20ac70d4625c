"""Study files have no format number, so whatever one has meant, it still means."""

import re
import warnings

_WHOLE_NUMBERS = re.compile(r"([(=,]\s*-?\d+),(?=\d+\s*[,)])")


def upgrade_sampler(text: str) -> str:
    """In a study, "Zipf(1,2)" has two arguments. Elsewhere it is refused, as it could mean 1.2."""
    if "[" in text or not _WHOLE_NUMBERS.search(text):
        return text
    spaced = _WHOLE_NUMBERS.sub(r"\1, ", text)
    warnings.warn(
        f"{text!r:.80} is read as {spaced!r:.80}. Decimals take a point, as in 0.3", stacklevel=1
    )
    return spaced
