"""Audit a real tagger: what does decoding under BIO fix, and what does it break?

    python examples/tag_entities.py [FILE]

FILE is in the CoNLL format: a line for each word, with its tag last, and a blank line after each
sentence. Without it, the sentences below are used. They are model-labelled and meant to be hard,
so they show how the audit works, and not how good the tagger is.

Needs `pip install torch transformers`, and downloads dslim/bert-base-NER (about 430 MB).
"""

import re
import sys
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModelForTokenClassification, AutoTokenizer

import itvcore as itv

MODEL = "dslim/bert-base-NER"
IGNORED = -100
BATCH_SIZE = 32
SENTENCES = """\
The night train from [LOC Vienna] reaches [LOC Hamburg] shortly after eight .
She left the [ORG Royal Bank of Scotland] to teach at the [ORG University of Cape Town] .
We took the [LOC Golden Gate Bridge] shuttle to [LOC Sausalito] .
The [MISC Rio de Janeiro Winter Chess Open] was won by a schoolgirl from [LOC Porto Alegre] .
He still quotes [MISC Leonardo da Vinci Airport Express] timetables from memory .
Tickets for the [MISC Isle of Man Steam Railway Gala] went on sale in [LOC Douglas] .
The [ORG new york times] sent two reporters to [LOC Lake tahoe] .
A [MISC Martin Luther King Day] parade closed [LOC Fifth Avenue] .
[PER Marie Curie] was born in [LOC Warsaw] and worked in [LOC Paris] .
The [ORG bank of England] held rates while the [ORG European central bank] cut them .
Ferries to the [LOC isle of Skye] leave [LOC Mallaig] twice a day .
[PER Ludwig van Beethoven] moved from [LOC Bonn] to [LOC Vienna] .
The [MISC Tour de France] climbed [LOC Mont Ventoux] in fog .
A [MISC Dutch] crew won the [MISC Sydney to Hobart Yacht Race] .
The [ORG museum of Modern art] lent a [PER van Gogh] to the [ORG Tate] .
Snow shut the road from [LOC salt Lake city] to [LOC Jackson hole] ."""


def read_brackets(line):
    pieces = re.findall(r"\[(\w+) (.+?)\]|(\S+)", line)
    return [
        (word, f"{'I' if i else 'B'}-{kind}" if kind else "O")
        for kind, span, other in pieces
        for i, word in enumerate((span or other).split())
    ]


def read_conll(block):
    """Some files begin a span with I, as IOB1 does. The model begins every span with B."""
    words, previous = [], "O"
    for word, *_, tag in map(str.split, block.splitlines()):
        words.append((word, tag if tag[1:] == previous[1:] else tag.replace("I-", "B-", 1)))
        previous = tag
    return words


if len(sys.argv) > 1:
    blocks = re.split(r"\n\s*\n", Path(sys.argv[1]).read_text(encoding="utf-8").strip())
    sentences = [read_conll(block) for block in blocks if not block.startswith("-DOCSTART-")]
else:
    sentences = [read_brackets(line) for line in SENTENCES.splitlines()]

tokenizer = AutoTokenizer.from_pretrained(MODEL)
model = AutoModelForTokenClassification.from_pretrained(MODEL).eval()
chain = itv.Chain.from_tags(model.config.id2label, scheme="BIO")

words = [[word for word, _ in sentence] for sentence in sentences]
batch = tokenizer(
    words, is_split_into_words=True, padding=True, truncation=True, return_tensors="pt"
)
with torch.inference_mode():
    parts = zip(
        batch.input_ids.split(BATCH_SIZE), batch.attention_mask.split(BATCH_SIZE), strict=True
    )
    scores = torch.cat([model(ids, attention_mask=mask).logits for ids, mask in parts]).numpy()

# A word's tag goes on its first piece. [CLS], [SEP], the other pieces and padding have none.
labels = np.full(scores.shape[:-1], IGNORED)
for row, sentence in enumerate(sentences):
    for word, (_, tag) in enumerate(sentence):
        if pieces := batch.word_to_tokens(row, word):
            labels[row, pieces.start] = chain.tags.index(tag)

print(itv.audit(scores, labels, chain, ignore_index=IGNORED))

where = labels != IGNORED
stages = {"true": labels, "before": scores.argmax(-1), "after": chain.predict(scores, where=where)}
for row in np.flatnonzero(~chain.check(stages["before"], where=where))[:5]:
    print("\n" + " ".join(words[row]))
    word_at = batch.word_ids(row)
    for name, tags in stages.items():
        spans = [
            f"[{kind} {' '.join(words[row][word_at[start] : word_at[stop - 1] + 1])}]"
            for kind, start, stop in chain.spans(tags[row], where=where[row])
        ]
        print(f"  {name:<7}", *spans)
