"""Entities."""

import math

from .base import BATCH_SIZE, PRINTED_BOTTLENECK, Brief, Recipe, schedule

WORDS_A_WINDOW = 300


def recipe(brief: Brief) -> Recipe:
    windows = sum(math.ceil(len(words) / WORDS_A_WINDOW) for words in brief.rows.column("tokens"))
    epoch = math.ceil(windows / BATCH_SIZE)
    steps = min(max(100, 16 * epoch), 200)
    if brief.head_type == "linear":
        return Recipe(brief.head, schedule(brief), extras=brief.calibration)
    if brief.head_type == "prototype":
        halved = brief.frozen_layers and brief.preset == "balanced"
        training = schedule(brief, max_steps=max(100 if halved else steps, 4 * epoch))
        training["learning_rate"] *= 2 if brief.frozen_layers else 1
        return Recipe(brief.head, training, {"word_shapes": brief.auto}, brief.freeze, brief.calibration)
    # A head that starts at random needs longer.
    training = schedule(brief, max_steps=max(3 * steps // 2, 4 * epoch))
    return Recipe(brief.head, training, {"bottleneck_size": PRINTED_BOTTLENECK})
