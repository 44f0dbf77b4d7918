"""Texts: one class, several labels or a number for each. benchmarks/texts/ says what each part of `auto` gave."""

import math
from dataclasses import replace

from .base import BATCH_SIZE, PRINTED_BOTTLENECK, Brief, Recipe, schedule

FEW_CLASSES = 8
# Dropout and a long memory of gradients slow a short run down. Many layers or many classes need them.
QUICK = {"dropout": False, "adam_beta1": 0.5, "adam_beta2": 0.9}


def plain(brief: Brief) -> Recipe:
    """The named methods, and what `auto` starts from."""
    training = schedule(brief)
    if brief.head_type in ("prototype", "linear"):
        return Recipe(brief.head, training, freeze=brief.freeze)
    # A head that starts at random gains as much from higher rates as from twice the steps. Many classes need both.
    share = min(brief.depth_share, 384 / brief.encoder.hidden_size)
    steps = max(training["max_steps"], 5 * len(brief.rows.labels))
    training.update(learning_rate=2e-4 * share**2, head_learning_rate=3e-3, max_steps=steps)
    return Recipe(brief.head, training, {"pooling": "cls", "bottleneck_size": PRINTED_BOTTLENECK})


def one_class(brief: Brief) -> Recipe:
    recipe, classes = plain(brief), len(brief.rows.labels)
    if brief.head_type not in ("prototype", "linear"):
        return recipe
    training = dict(recipe.training)
    if brief.auto and brief.head_type == "prototype":
        training["max_steps"] = 16 + 4 * math.ceil((len(brief.rows) + classes) / BATCH_SIZE)
        training["learning_rate"] *= brief.depth_share
        # Among many classes a batch has hardly two rows of one, and the few pairs are only noise.
        training["contrast"] = round(10 * min(1, FEW_CLASSES / classes) ** 2, 2)
        if classes <= FEW_CLASSES and (brief.depth_share == 1 or brief.frozen_layers):
            training.update(QUICK)
    return replace(recipe, training=training, extras={"calibrate": brief.auto, "name_rows": brief.auto})


def several_labels(brief: Brief) -> Recipe:
    recipe = replace(plain(brief), extras=brief.calibration)
    if brief.head_type != "prototype" or brief.rows.kind == "pair":
        return recipe
    tuned = brief.auto and brief.preset != "fast"
    training = recipe.training | (QUICK if brief.frozen_layers else {})
    return replace(recipe, training=training, extras=recipe.extras | {"name_rows": tuned}, lifts_rare_labels=tuned)
