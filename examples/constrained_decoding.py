"""Make distilgpt2 name a country, and see what masking each step does to its distribution.

Needs `pip install torch transformers`. The first run downloads the model (350 MB).
"""

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import itvcore as itv
from itvcore.torch import ChoicesProcessor

MODEL = "distilbert/distilgpt2"
PROMPTS = ["Last summer we flew to", "The largest country in the Pacific is"]
COUNTRIES = [
    *("France", "Japan", "Guinea", "Guinea-Bissau", "New Zealand", "Papua New Guinea"),
    *("South Africa", "South Korea", "San Marino", "the Gambia", "the United States"),
]
N_SAMPLES = 200

tokenizer = AutoTokenizer.from_pretrained(MODEL)
model = AutoModelForCausalLM.from_pretrained(MODEL).eval()

# An answer ends where its sentence does, so the full stop is the end token.
(end,) = tokenizer.encode(".")
answers = [tokenizer.encode(f" {country}") for country in COUNTRIES]
choices = itv.Choices(answers, len(tokenizer), end=end)


@torch.inference_mode()
def score(prompt):
    def next_logits(prefixes):
        # Padding on the right can't affect the positions before it.
        rows = [torch.tensor([*prompt, *prefix]) for prefix in prefixes]
        logits = model(torch.nn.utils.rnn.pad_sequence(rows, batch_first=True)).logits
        return logits[range(len(rows)), [len(row) - 1 for row in rows]]

    return choices.score(next_logits)


def generate(prompt, **options):
    """The numbers of the answers that the model writes."""
    ids = torch.tensor([prompt])
    output = model.generate(
        ids,
        attention_mask=torch.ones_like(ids),
        logits_processor=[ChoicesProcessor(choices, prompt_length=len(prompt))],
        max_new_tokens=choices.max_length,
        eos_token_id=end,
        pad_token_id=tokenizer.eos_token_id,
        **options,
    )
    return [answers.index(row[: row.index(end)]) for row in output[:, len(prompt) :].tolist()]


torch.manual_seed(0)
for text in PROMPTS:
    prompt = tokenizer.encode(text)
    result = score(prompt)
    drawn = generate(prompt, do_sample=True, top_k=0, num_return_sequences=N_SAMPLES)
    sampled = np.bincount(drawn, minlength=len(choices)) / N_SAMPLES

    print(f"{text} ...\n  {'':<20}{'conditional':>12}{'local':>12}{'sampled':>12}")
    for i in np.argsort(-result.conditional):
        shares = (result.conditional[i], result.local[i], sampled[i])
        print(f"  {COUNTRIES[i]:<20}" + "".join(f"{share:12.3f}" for share in shares))
    print(f"  total variation {result.total_variation:.2f}, KL {result.kl:.2f} nats")
    print(f"  the model puts {np.exp(result.log_prob_allowed):.2%} on these answers")
    print(f"  greedy: {COUNTRIES[generate(prompt)[0]]}, foreseen as {COUNTRIES[result.greedy]}")
    (best,) = generate(prompt, num_beams=len(choices), length_penalty=0.0)
    print(f"  a beam for each answer: {COUNTRIES[best]}\n")
