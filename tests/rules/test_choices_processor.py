"""`ChoicesProcessor` in transformers' `generate`, on tiny models with random weights."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import itvcore as itv

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

END, PAD = 9, 8
ANSWERS = [[1], [1, 2], [1, 2, 3], [4, 4, 4, 4], [5, 1], [5, 2], []]
# The models have two more columns.
CHOICES = itv.Choices(ANSWERS, 10, end=END)
PROMPTS = torch.tensor([[3, 7, 6], [PAD, PAD, 2], [PAD, 5, 1]])
TOKENS = {"vocab_size": 12, "eos_token_id": END, "pad_token_id": PAD}


@pytest.fixture(scope="module")
def gpt():
    torch.manual_seed(0)
    sizes = {"n_embd": 8, "n_layer": 1, "n_head": 1, "n_positions": 16, "initializer_range": 0.3}
    config = transformers.GPT2Config(**sizes, **TOKENS, bos_token_id=0)
    return transformers.GPT2LMHeadModel(config).eval()


def generate(model, prompts=PROMPTS, start=3, before=(), after=(), choices=CHOICES, **options):
    """The number of each output's answer. It fails if an output is none."""
    torch.manual_seed(1)
    output = model.generate(
        prompts,
        attention_mask=prompts != PAD,
        logits_processor=[*before, itv.torch.ChoicesProcessor(choices, start), *after],
        **{"max_new_tokens": choices.max_length, **options},
    )
    return [ANSWERS.index(row[: row.index(END)]) for row in output[:, start:].tolist()]


def score(model, prompt, dtype=torch.float32):
    def logits(prefixes):
        rows = [model(torch.tensor([[*prompt[prompt != PAD], *x]])).logits for x in prefixes]
        return torch.stack([row[0, -1] for row in rows]).to(dtype)

    return CHOICES.score(logits)


def forbidding(*tokens):
    return lambda _, scores: scores.index_fill(1, torch.tensor(tokens), -torch.inf)


def test_sampling_has_the_local_distribution_and_not_the_conditional_one(gpt):
    drawn = generate(gpt, do_sample=True, top_k=0, num_return_sequences=2000)
    for prompt, own in zip(PROMPTS, np.reshape(drawn, (3, -1)), strict=True):
        result, counts = score(gpt, prompt), np.bincount(own, minlength=len(ANSWERS))
        assert stats.chisquare(counts, 2000 * result.local).pvalue > 0.001
        assert stats.chisquare(counts, 2000 * result.conditional).pvalue < 1e-20


def test_greedy_decoding_gives_the_greedy_answer(gpt):
    assert generate(gpt) == [score(gpt, prompt).greedy for prompt in PROMPTS]


@pytest.mark.parametrize(("n_beams", "eos"), [(7, END), (20, END), (7, 11)])
def test_enough_beams_without_a_length_penalty_rank_as_the_conditional_does(gpt, n_beams, eos):
    options = {"num_return_sequences": 7, "length_penalty": 0.0, "eos_token_id": eos}
    found = generate(gpt, num_beams=n_beams, **options)
    expected = [np.argsort(-score(gpt, prompt).conditional) for prompt in PROMPTS]
    assert found == np.concatenate(expected).tolist()


@pytest.mark.parametrize("do_sample", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {"num_beams": 2},
        {"num_beams": 12, "num_return_sequences": 7},
        {"num_beams": 5, "num_return_sequences": 5, "renormalize_logits": True},
        {"repetition_penalty": 2.0, "remove_invalid_values": True},
    ],
)
def test_every_output_is_an_answer(gpt, options, do_sample):
    found = generate(gpt, do_sample=do_sample, **options)
    assert len(found) == 3 * options.get("num_return_sequences", 1)


def test_an_encoder_decoder_model():
    torch.manual_seed(0)
    sizes = {"d_model": 8, "d_kv": 4, "d_ff": 8, "num_layers": 1, "num_heads": 1}
    config = transformers.T5Config(**sizes, **TOKENS, decoder_start_token_id=PAD)
    t5 = transformers.T5ForConditionalGeneration(config).eval()
    assert len(generate(t5, start=1, num_beams=9)) == 3
    assert len(set(generate(t5, start=1, do_sample=True, num_return_sequences=50))) > 2
    with pytest.raises(ValueError, match="prompt_length is the decoder's"):
        generate(t5, start=3)


def test_what_other_processors_forbid_stays_forbidden(gpt):
    options = {"do_sample": True, "num_return_sequences": 100}
    assert set(generate(gpt, before=[forbidding(1, 4)], **options)) == {5, 6}
    assert set(generate(gpt, after=[forbidding(1, 4)], **options)) == {5, 6}


@pytest.mark.parametrize("extra", [{}, {"num_beams": 3}, {"remove_invalid_values": True}])
def test_it_raises_if_other_processors_leave_a_live_row_nothing(gpt, extra):
    with pytest.raises(itv.InfeasibleError, match=r"row 0, after the prefix \[4, 4\]"):
        generate(gpt, suppress_tokens=[1, 5], min_new_tokens=1, no_repeat_ngram_size=2, **extra)


@pytest.mark.parametrize("do_sample", [False, True])
@pytest.mark.parametrize("extra", [{}, {"remove_invalid_values": True}])
def test_a_dead_beam_that_is_left_nothing_is_no_error(gpt, extra, do_sample):
    # Spare beams take the banned 4, and are stuck at once or after some allowed steps.
    def forbid_4_at(*steps):
        return lambda ids, x: forbidding(4)(ids, x) if ids.shape[1] - 3 in steps else x

    options = {"num_beams": 40, "num_return_sequences": 6, "do_sample": do_sample, **extra}
    assert 3 not in generate(gpt, bad_words_ids=[[4]], **options)
    assert 3 not in generate(gpt, before=[forbid_4_at(0, 2)], **options)


@pytest.mark.parametrize("n_beams", [1, 3])
def test_a_forced_end_cuts_no_answer(gpt, n_beams):
    options = {"forced_eos_token_id": END, "num_beams": n_beams}
    assert len(generate(gpt, **options)) == 3
    with pytest.raises(itv.InfeasibleError, match="forced_eos_token_id"):
        generate(gpt, max_new_tokens=3, begin_suppress_tokens=[1, 5, END], **options)


def test_a_row_that_has_left_the_answers_is_an_error(gpt):
    def forbid_all_in_one_row(_, scores):
        return scores.index_fill(0, torch.tensor([1]), -torch.inf)

    with pytest.raises(ValueError, match=r"row 1 has generated \[0\].*comes last"):
        generate(gpt, after=[forbid_all_in_one_row])
    with pytest.raises(ValueError, match=r"row 0 has generated \[6\].*prompt_length"):
        generate(gpt, start=2)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_finished_and_dead_rows_get_end_and_the_inputs_stay(dtype):
    ids = torch.tensor([[7, 1, 2], [7, END, PAD], [7, 6, 6]])
    scores = forbidding(END)(ids, torch.ones(3, 12, dtype=dtype))
    kept = scores.clone()
    masked = itv.torch.ChoicesProcessor(CHOICES, 1)(ids, scores)
    assert masked.isfinite().nonzero().tolist() == [[0, 3], [1, END], [2, END]]
    assert masked.dtype == dtype
    assert torch.equal(scores, kept)


def test_a_used_processor_pickles_as_a_new_one():
    processor = itv.torch.ChoicesProcessor(CHOICES, 3)
    unused = pickle.dumps(processor)
    processor(PROMPTS, torch.zeros(3, 12))
    assert pickle.dumps(processor) == unused


def test_score_takes_bfloat16_logits_that_require_gradients(gpt):
    rounded, exact = (score(gpt, PROMPTS[0], x).local for x in (torch.bfloat16, torch.float64))
    assert_allclose(rounded, exact, rtol=0.03)
