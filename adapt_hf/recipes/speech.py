"""One class for each sound clip."""

from ..models.modeling_speech import middle_layers
from .base import Brief, Recipe, schedule

PRINTED_SIZE = 512


def recipe(brief: Brief) -> Recipe:
    training = schedule(brief, per_device_eval_batch_size=8, learning_rate=5e-5)
    depth, steps = brief.encoder.num_hidden_layers, training["max_steps"]
    if brief.head_type == "linear":
        return Recipe(brief.head, training, extras=brief.calibration)
    if brief.head_type != "prototype":
        training.update(per_device_train_batch_size=8, max_steps=2 * steps)
        sizes = {"bottleneck_size": PRINTED_SIZE, "classifier_hidden_size": PRINTED_SIZE}
        return Recipe(brief.head, training, {"pooled_layers": [depth, depth], **sizes}, "embeddings")
    training["head_learning_rate"] = 3e-3
    if not brief.auto:
        # A hidden-state mixup needs the lowest pooled layer to run.
        return Recipe(brief.head, training, freeze=str(middle_layers(depth)[0] - 1), extras=brief.calibration)
    # With the encoder's output cached, steps cost next to nothing. They make many epochs of a few clips, over which an
    # annealed KL weight would grow too large.
    training.update(max_steps=max(300, 2 * steps), beta_annealing=False)
    return Recipe(brief.head, training, freeze="encoder", extras=brief.calibration)
