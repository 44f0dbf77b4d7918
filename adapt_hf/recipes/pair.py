"""One class for each sentence pair."""

import math
from dataclasses import replace

from .base import BATCH_SIZE, Brief, Recipe, schedule
from .text import plain

# What `auto` becomes: a linear head on two sentences whose tokens are matched, trained together with the encoder.
ALIGNED = "aligned"
ALIGNED_CONFIG = {"pooling": "aligned", "head_type": "linear", "curvature": 0.0, "train_curvature": False}
# With more pairs than this, the encoder is left to learn how to compare the two sentences.
MOST_ALIGNED_ROWS = 5_000
# More classes than this are topics, as of a title and its body, and not relations between two sentences.
MOST_RELATIONS = 5


def aligns_well(brief: Brief) -> bool:
    """A checkpoint that was trained as a classifier may already know how to compare, as an NLI model does."""
    classifier = any(name.endswith("ForSequenceClassification") for name in brief.encoder.architectures or [])
    return len(brief.rows) <= MOST_ALIGNED_ROWS and len(brief.rows.labels) <= MOST_RELATIONS and not classifier


def recipe(brief: Brief) -> Recipe:
    if brief.auto and (brief.head_type == "linear" or (brief.any_head and aligns_well(brief))):
        training = schedule(brief, max_steps=max(16, 2 * math.ceil(len(brief.rows) / BATCH_SIZE)))
        training["learning_rate"] *= brief.depth_share / 2
        return Recipe(ALIGNED, training, ALIGNED_CONFIG, brief.freeze, {"calibrate": True})
    return replace(plain(brief), extras={"calibrate": brief.auto} if brief.head_type in ("prototype", "linear") else {})
