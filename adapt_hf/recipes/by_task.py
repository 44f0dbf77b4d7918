"""Each task's recipe. benchmarks/ says what each part of `auto` gave."""

import math
from dataclasses import replace

from ..models.modeling_speech import middle_layers
from .base import Context, Recipe, epoch_steps, schedule
from .methods import ALIGNED, ALIGNED_CONFIG, ENTAILMENT, HEADS, TAGGER, TAGGER_CONFIG

FEW_CLASSES = 8
# Dropout and Adam's long averages slow a short run down. Runs with many trained layers or many classes need them.
SHORT_RUN = {"dropout": False, "adam_beta1": 0.5, "adam_beta2": 0.9}
# The widths of the `-paper` heads, as in ADAPT.
PAPER_TEXT_WIDTH, PAPER_SPEECH_WIDTH = 384, 512
# With more pairs than this, the encoder is left to learn how to compare the two sentences.
MOST_LINEAR_ROWS = 5_000
# With more than this, an entailment model is fine-tuned too.
MOST_FROZEN_ROWS = 1_000
# More classes than this are topics, as of a title and its body, and not relations between two sentences.
MOST_RELATIONS = 5
# A long tagged row is split into training rows of about this many words.
WORDS_A_WINDOW = 300
# Up to this many such rows, a tagger takes smaller batches.
FEW_WINDOWS = 1_000


def text(context: Context) -> Recipe:
    """For regression, and what the other recipes for texts start from."""
    training = schedule(context)
    if context.starts_from_data:
        return Recipe(context.head, training, freeze=context.freeze)
    # A head that starts at random gains as much from higher rates as from twice the steps. Many classes need both.
    scale = min(context.depth_scale, context.width_scale)
    steps = max(training["max_steps"], 5 * len(context.rows.labels))
    training.update(learning_rate=2e-4 * scale**2, head_learning_rate=3e-3, max_steps=steps)
    return Recipe(context.head, training, {"pooling": "cls", "bottleneck_size": PAPER_TEXT_WIDTH})


def one_class(context: Context) -> Recipe:
    if context.rows.kind == "pair":
        return pair(context)
    recipe, classes = text(context), len(context.rows.labels)
    if not context.starts_from_data:
        return recipe
    training = dict(recipe.training)
    if context.auto and context.head_type == "prototype":
        training["max_steps"] = 16 + 4 * epoch_steps(len(context.rows) + classes)
        training["learning_rate"] *= context.depth_scale
        # Among many classes a batch has hardly two rows of one, so the contrastive loss is mostly noise.
        training["contrast"] = round(10 * min(1, FEW_CLASSES / classes) ** 2, 2)
        if classes <= FEW_CLASSES and (context.depth_scale == 1 or context.frozen_layers):
            training.update(SHORT_RUN)
    extras = context.calibration | {"name_rows": context.auto}
    return replace(recipe, training=training, extras=extras, lifts_rare_labels=context.auto)


def multilabel(context: Context) -> Recipe:
    recipe = replace(text(context), extras=context.calibration)
    if context.head_type != "prototype" or context.rows.kind == "pair":
        return recipe
    tuned = context.auto and context.preset != "fast"
    training = recipe.training | (SHORT_RUN if context.frozen_layers else {})
    return replace(recipe, training=training, extras=recipe.extras | {"name_rows": tuned}, lifts_rare_labels=tuned)


def pair(context: Context) -> Recipe:
    rows, encoder = context.rows, context.encoder
    entailment = any("entail" in name.lower() for name in encoder.id2label.values())
    # Any other classifier may compare in its own way, which aligning would throw away.
    classifier = any(name.endswith("ForSequenceClassification") for name in encoder.architectures or [])
    few = len(rows) <= MOST_LINEAR_ROWS and len(rows.labels) <= MOST_RELATIONS
    new_linear = context.any_head and few and (entailment or not classifier)
    if not (context.auto and (new_linear or context.head_type == "linear")):
        return replace(text(context), extras=context.calibration)
    training = schedule(context, max_steps=max(16, 2 * epoch_steps(len(rows))))
    training["learning_rate"] *= context.depth_scale / 2
    if not entailment:
        return Recipe(ALIGNED, training, ALIGNED_CONFIG, context.freeze, context.calibration)
    # An entailment model ends with its verdict in the first token. Lower down, all tokens say how well they match.
    config, freeze = HEADS["probe"] | {"pooling": "mean" if context.cut else "cls"}, context.freeze
    quick = len(rows) <= MOST_FROZEN_ROWS and context.preset != "best"
    if new_linear and quick and context.asked_freeze in (None, "encoder"):
        training["max_steps"], freeze = 1, "encoder"  # the head starts at its fit, and nothing else trains
    return Recipe(ENTAILMENT, training, config, freeze, context.calibration)


def tagging(context: Context) -> Recipe:
    windows = sum(math.ceil(len(words) / WORDS_A_WINDOW) for words in context.rows.column("tokens"))
    if (context.any_head and context.cut) or (context.auto and context.head_type == "linear"):
        return tagger(context, windows)
    epoch = epoch_steps(windows)
    steps = min(max(100, 16 * epoch), 200)
    if context.head_type == "linear":
        return Recipe(context.head, schedule(context), extras=context.calibration)
    if context.head_type == "prototype":
        shorter = context.frozen_layers and context.preset == "balanced"
        training = schedule(context, max_steps=max(100 if shorter else steps, 4 * epoch))
        training["learning_rate"] *= 2 if context.frozen_layers else 1
        return Recipe(context.head, training, {"word_shapes": context.auto}, context.freeze, context.calibration)
    # A head that starts at random needs longer.
    training = schedule(context, max_steps=max(3 * steps // 2, 4 * epoch))
    return Recipe(context.head, training, {"bottleneck_size": PAPER_TEXT_WIDTH})


def tagger(context: Context, windows: int) -> Recipe:
    """For an encoder that is cut at a middle layer. There the head's first fit is good, and few steps are needed."""
    few = windows <= FEW_WINDOWS
    too_wide = context.preset == "fast" and context.cut and context.width_scale < 1
    if too_wide and context.asked_freeze in (None, "encoder"):
        training = schedule(context, max_steps=1 if few else epoch_steps(windows))
        return Recipe(TAGGER, training, TAGGER_CONFIG, "encoder", context.calibration)
    batch = 8 if few else 16
    steps = int(max(150, 4 * math.ceil(windows / batch)) * {"fast": 0.5, "best": 2}.get(context.preset, 1))
    training = schedule(context, max_steps=steps, per_device_train_batch_size=batch)
    if context.preset != "fast":
        # The rate falls with the number of trained layers. It is halved for many rows, and for a trained tagger.
        trained = max(4, context.encoder.num_hidden_layers - context.frozen_layers)
        training["learning_rate"] *= (24 if few and context.cut else 12) / trained
    return Recipe(TAGGER, training, TAGGER_CONFIG, context.freeze, context.calibration)


def speech(context: Context) -> Recipe:
    training = schedule(context, per_device_eval_batch_size=8, learning_rate=5e-5)
    depth, steps = context.encoder.num_hidden_layers, training["max_steps"]
    if context.head_type == "linear":
        return Recipe(context.head, training, extras=context.calibration)
    if context.head_type != "prototype":
        training.update(per_device_train_batch_size=8, max_steps=2 * steps)
        sizes = {"bottleneck_size": PAPER_SPEECH_WIDTH, "classifier_hidden_size": PAPER_SPEECH_WIDTH}
        return Recipe(context.head, training, {"pooled_layers": [depth, depth], **sizes}, "embeddings")
    training["head_learning_rate"] = 3e-3
    if not context.auto:
        # A hidden-state mixup needs the lowest pooled layer to run.
        return Recipe(context.head, training, freeze=str(middle_layers(depth)[0] - 1), extras=context.calibration)
    # With the encoder's output cached, steps cost next to nothing. They make many epochs of a few clips, over which an
    # annealed KL weight would grow too large.
    training.update(max_steps=max(300, 2 * steps), beta_annealing=False)
    return Recipe(context.head, training, freeze="encoder", extras=context.calibration)


RECIPES = {"text": one_class, "multilabel": multilabel, "regression": text, "tagging": tagging, "speech": speech}
