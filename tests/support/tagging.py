"""Tagging schemes by their definitions: the tags that each writes for a set of spans."""

import pytest

LETTERS = {
    "BIO": "BI",
    "IOB1": "BI",
    "IOE1": "IE",
    "IOE2": "IE",
    "BIOES": "BIES",
    "BILOU": "BILU",
    "BMES": "BMES",
}


def annotations(n_tokens):
    """Every way to cover the tokens with spans of a type and a length, and with O."""
    if n_tokens == 0:
        yield []
    for length in range(1, n_tokens + 1):
        for kind in ["T0", "T1", None][: 3 if length == 1 else 2]:
            yield from ([(kind, length), *rest] for rest in annotations(n_tokens - length))


def write(spans, scheme):
    kinds = [None, *(kind for kind, _ in spans), None]
    for (kind, length), before, after in zip(spans, kinds, kinds[2:], strict=False):
        letters = ["M" if scheme == "BMES" else "I"] * length
        if scheme not in ("IOB1", "IOE1", "IOE2") or (scheme == "IOB1" and before == kind):
            letters[0] = "B"
        if scheme not in ("BIO", "IOB1", "IOE1") or (scheme == "IOE1" and after == kind):
            letters[-1] = "L" if scheme == "BILOU" else "E"
        if length == 1 and len(LETTERS[scheme]) == 4:
            letters = [LETTERS[scheme][-1]]
        yield from (f"{letter}-{kind}" if kind else "O" for letter in letters)


def scheme_tags(scheme):
    return ["O", *(f"{letter}-{kind}" for kind in ("T0", "T1") for letter in LETTERS[scheme])]


def seqeval_scheme(scheme):
    """Its class for the scheme. For BMES that is IOBES, and the tags must have I for M."""
    seqeval = pytest.importorskip("seqeval.scheme")

    class IOE1(seqeval.IOE1):
        # Without this it loses a span that is a lone E, as in the valid O E-X I-X.
        lone_e = (seqeval.Prefix.ANY, seqeval.Prefix.E, seqeval.Tag.ANY)
        start_patterns = seqeval.IOE1.start_patterns | {lone_e}

    others = {"BIO": seqeval.IOB2, "BIOES": seqeval.IOBES, "BMES": seqeval.IOBES, "IOE1": IOE1}
    return others.get(scheme) or getattr(seqeval, scheme)
