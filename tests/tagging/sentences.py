"""Tagged rows that a tiny random encoder can learn, and a tiny model for them."""

import random

import torch

from adapt_hf import AdaptVIBTokenConfig, BertForAdaptVIBTokenClassification
from adapt_hf.data.examples import Examples
from adapt_hf.runtime.schemes import Entity, tag_names
from tests import tiny

NAMES = {"BILL": [["invoice"], ["refund", "card"]], "POST": [["parcel"], ["courier", "address"]]}
TAGS = tag_names(NAMES)


def rows(count=24, seed=0, longest=4, names=NAMES):
    rng = random.Random(seed)
    made = []
    for _ in range(count):
        tokens, tags = [], []
        for _ in range(rng.randint(1, longest)):
            label = rng.choice(list(names))
            fillers, words = rng.choices(tiny.FILLERS, k=rng.randint(0, 3)), rng.choice(names[label])
            tokens += fillers + words
            tags += ["O"] * len(fillers) + [f"B-{label}"] + [f"I-{label}"] * (len(words) - 1)
        made.append({"tokens": tokens, "tags": tags})
    return made


def examples(made):
    return Examples("rows", made, [f"row {i}" for i in range(len(made))], made, list(NAMES))


def model(family="bert", **settings):
    torch.manual_seed(0)
    config = AdaptVIBTokenConfig(encoder_config=tiny.encoder_config(family), id2label=dict(enumerate(TAGS)), **settings)
    return BertForAdaptVIBTokenClassification(config)


def random_entities(rng, length, labels=("PER", "LOC", "creative-work")):
    """Entities that do not overlap, and often touch."""
    entities, start = [], 0
    while (start := start + rng.choice([0, 0, 1, 3])) < length:
        entities.append(Entity(start, min(length, start + rng.randint(1, 3)), rng.choice(labels)))
        start = entities[-1].end
    return entities
