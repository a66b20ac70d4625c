"""Bitmasks that llguidance fills, against its own way of applying them."""

import itertools
import json

import numpy as np
import pytest

import itvcore as itv
from support.arrays import FLOAT_DTYPES, assert_same_bits

llguidance = pytest.importorskip("llguidance")
llg_numpy = pytest.importorskip("llguidance.numpy")

SCHEMA = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "maxLength": 6},
        "legs": {"type": "integer", "minimum": 0, "maximum": 8},
        "diet": {"enum": ["plants", "meat"]},
    },
    "required": ["name", "legs", "diet"],
    "additionalProperties": False,
    "x-guidance": {"whitespace_flexible": False},
}


class Vocabulary:
    """Every byte, some pairs, and an end token: 698 in all, so the last word has spare bits."""

    def __init__(self):
        pairs = itertools.product(b'aeglmnpst0123{}":, \\[', repeat=2)
        self.tokens = [*(bytes([b]) for b in range(256)), *map(bytes, pairs), b"<end>"]
        self.eos_token_id, self.bos_token_id = len(self.tokens) - 1, None
        self.special_token_ids = [self.eos_token_id]

    def __call__(self, text):
        return list(text)


@pytest.mark.parametrize("dtype", FLOAT_DTYPES.values(), ids=FLOAT_DTYPES)
@pytest.mark.parametrize("padding", [0, 3, 70])
def test_decoding_a_batch_of_json(padding, dtype):
    tokenizer = llguidance.LLTokenizer(llguidance.TokenizerWrapper(Vocabulary()))
    grammar = llguidance.LLMatcher.grammar_from_json_schema(SCHEMA)
    matchers = [llguidance.LLMatcher(tokenizer, grammar) for _ in range(3)]
    words = llg_numpy.allocate_token_bitmask(len(matchers), tokenizer.vocab_size)
    bitmask = itv.Bitmask(words, tokenizer.vocab_size)
    rng, steps = np.random.default_rng(padding), []

    while not all(matcher.is_stopped() for matcher in matchers):
        for row, matcher in enumerate(matchers):
            llg_numpy.fill_next_token_bitmask(matcher, words, row)
        scores = rng.normal(size=(len(matchers), tokenizer.vocab_size + padding)).astype(dtype)
        expected = scores.copy()
        llg_numpy.apply_token_bitmask_inplace(expected, words)
        steps.append(itv.sample(scores, bitmask, rng=rng).tolist())
        assert_same_bits(itv.mask(scores, bitmask), expected)
        assert_same_bits(itv.mask(scores, bitmask, out=scores), expected)
        for matcher, token in zip(matchers, steps[-1], strict=True):
            assert matcher.is_stopped() or matcher.consume_token(token)

    for tokens in zip(*steps, strict=True):
        text = tokenizer.decode_bytes([token for token in tokens if token != tokenizer.eos_token])
        animal = json.loads(text)
        assert list(animal) == SCHEMA["required"]
        assert 0 <= animal["legs"] <= 8
        assert animal["diet"] in ("plants", "meat")
