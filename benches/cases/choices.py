"""Building `Choices` from 100,000 answers. It should take at most two seconds."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import itvcore as itv
from itvcore._bench.case import Case, Contender

N_TOKENS = 128_256
END = N_TOKENS - 1


def cases(quick: bool) -> Iterator[Case]:
    n_answers = 1000 if quick else 100_000
    builders = {"itvcore": partial(itv.Choices, n_tokens=N_TOKENS, end=END), "nested dicts": _trie}
    yield Case(
        "choices/build",
        f"The trie of {n_answers:,} answers of 4 to 16 tokens, out of {N_TOKENS:,}, from lists.",
        [Contender(name, partial(_setup, x, n_answers), threads=1) for name, x in builders.items()],
        items=n_answers,
        unit="answer",
        agree=None,
    )


def _setup(build, n_answers: int):
    rng = np.random.default_rng(0)
    rows, lengths = rng.integers(END, size=(n_answers, 16)), rng.integers(4, 17, n_answers)
    return partial(build, [row[:n].tolist() for row, n in zip(rows, lengths, strict=True)])


def _trie(answers: list[list[int]]) -> dict:
    root = {}
    for answer in answers:
        node = root
        for token in (*answer, END):
            node = node.setdefault(token, {})
    return root
