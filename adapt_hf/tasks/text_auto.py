"""What `auto` adds to the recipe for one class a text or pair. docs/benchmarks.md says what each part gave."""

import math
import re

from transformers import PreTrainedConfig

from ..data.examples import Examples
from .base import BATCH_SIZE, Recipe

# With more pairs than this, the encoder is left to learn how to compare the two sentences.
MOST_ALIGNED_ROWS = 5_000
# More classes than this are topics, as of a title and its body, and not relations between two sentences.
MOST_RELATIONS = 5
# A name is repeated for every ten rows of a class, up to this many times.
MOST_NAME_ROWS = 4
FEW_CLASSES = 8


def depth_share(encoder: PreTrainedConfig) -> float:
    """Each layer takes a step of the same size, so a deeper encoder needs a lower rate to move as far."""
    return min(1, 6 / encoder.num_hidden_layers)


def for_texts(recipe: Recipe, examples: Examples, encoder: PreTrainedConfig) -> None:
    classes = len(examples.labels)
    recipe.training["max_steps"] = 16 + 4 * math.ceil((len(examples) + classes) / BATCH_SIZE)
    recipe.training["learning_rate"] *= depth_share(encoder)
    # Among many classes a batch has hardly two rows of one, and the few pairs are only noise.
    recipe.training["contrast"] = round(10 * min(1, FEW_CLASSES / classes) ** 2, 2)
    if classes <= FEW_CLASSES and depth_share(encoder) == 1:
        # Dropout and a long memory of gradients slow such a run down. Deeper encoders and more classes need them.
        recipe.training.update(dropout=False, adam_beta1=0.5, adam_beta2=0.9)


def aligns_well(examples: Examples, encoder: PreTrainedConfig) -> bool:
    """A checkpoint that was trained as a classifier may already know how to compare, as an NLI model does."""
    classifier = any(name.endswith("ForSequenceClassification") for name in encoder.architectures or [])
    return len(examples) <= MOST_ALIGNED_ROWS and len(examples.labels) <= MOST_RELATIONS and not classifier


def for_pairs(recipe: Recipe, examples: Examples, encoder: PreTrainedConfig) -> None:
    recipe.training["max_steps"] = max(16, 2 * math.ceil(len(examples) / BATCH_SIZE))
    recipe.training["learning_rate"] *= depth_share(encoder) / 2
    recipe.config, recipe.freeze, recipe.tunes_probe = {"pooling": "aligned"}, "embeddings", True


def rows_of_names(examples: Examples) -> Examples | None:
    """`card_arrival` and `CardArrival` read `card arrival`. Names such as `0`, `B` or `LABEL_2` give no rows."""
    names = sorted(set(examples.column("label")))
    texts = [re.sub(r"(?<=[a-z])(?=[A-Z])|[\s_/-]+", " ", name).strip().lower() for name in names]
    words = {re.sub(r"\d|\b[a-z]\b|\W", "", text) for text in texts}
    if "" in words or len(words) < len(names):
        return None
    repeats = min(MOST_NAME_ROWS, max(1, len(examples) // (10 * len(names))))
    rows = [{"text": text, "label": name} for text, name in zip(texts, names, strict=True)] * repeats
    places = [f"the name of {row['label']}" for row in rows]
    return Examples(examples.source, rows, places, rows, examples.labels, examples.columns)
