"""A recipe's input and output, and the schedule that all recipes start from."""

import math
from dataclasses import dataclass, field
from typing import Any

from transformers import PreTrainedConfig

from ..data.examples import Examples
from ..training.packing import STACKS

BATCH_SIZE = 16
# Learning rates are tuned for an encoder of this depth and width, and scaled for others.
REFERENCE_LAYERS, REFERENCE_WIDTH = 6, 384
# The encoders that are known to have one stack of distinct layers, so that the lower ones can be frozen.
LAYERED = (*STACKS, "modernbert")


@dataclass(frozen=True)
class Context:
    """What a recipe may base its defaults on.

    Attributes:
        head: The head that was asked for or is already trained; otherwise the one that `auto` usually takes.
        head_type: That head's `head_type`, or `stock`.
        auto: Whether the method is `auto`, which may differ from the named method with the same head.
        any_head: Whether the recipe may pick another head: there is no mixup, head option or trained model.
        asked_freeze: The user's `freeze`.
        cut: Whether only the encoder's first `layers` are kept.
    """

    rows: Examples
    encoder: PreTrainedConfig
    head: str
    head_type: str
    auto: bool
    any_head: bool
    preset: str
    asked_freeze: str | None
    cut: bool = False

    @property
    def starts_from_data(self) -> bool:
        """Whether the head is initialised from the rows' features. Stock and `-paper` heads start at random."""
        return self.head_type in ("prototype", "linear")

    @property
    def calibration(self) -> dict[str, bool]:
        """For `Recipe.extras`: such a head can be calibrated, and `auto` does so."""
        return {"calibrate": self.auto} if self.starts_from_data else {}

    @property
    def frozen_layers(self) -> int:
        """Past the fast preset, `auto` trains only the upper half of a deep encoder: as good, in 0.6 of the time."""
        depth = self.encoder.num_hidden_layers
        wanted = self.auto and self.starts_from_data and self.preset != "fast"
        allowed = self.asked_freeze is None or str(self.asked_freeze) == str(depth // 2)
        possible = depth > REFERENCE_LAYERS and self.encoder.model_type in LAYERED
        return depth // 2 if wanted and allowed and possible else 0

    @property
    def freeze(self) -> str:
        """At least the embeddings: a few hundred rows touch few of them, yet Adam would update all in every step."""
        return str(self.frozen_layers or "embeddings")

    @property
    def depth_scale(self) -> float:
        """A factor for the learning rate. Adam moves every layer as far, so more trained layers need a lower rate."""
        return min(1, REFERENCE_LAYERS / (self.encoder.num_hidden_layers - self.frozen_layers))

    @property
    def width_scale(self) -> float:
        """A factor for the learning rate, which is lower for a wider encoder."""
        return min(1, REFERENCE_WIDTH / self.encoder.hidden_size)


@dataclass(frozen=True)
class Recipe:
    """The defaults for one run. The user's options override them.

    Attributes:
        head: The name of the head to train.
        training: Fields of the trainer's arguments.
        config: Fields of a new model's config.
        freeze: What `Task.freeze` keeps fixed.
        extras: The fields of `ExtraOptions` that this run can take, and whether each is on.
        lifts_rare_labels: Whether biases are moved towards even odds: by calibration with one class a row, and in
            its place with several.
    """

    head: str
    training: dict[str, Any]
    config: dict[str, Any] = field(default_factory=dict)
    freeze: str = "none"
    extras: dict[str, bool] = field(default_factory=dict)
    lifts_rare_labels: bool = False


def epoch_steps(rows: int) -> int:
    return math.ceil(rows / BATCH_SIZE)


def schedule(context: Context, **changes: Any) -> dict[str, Any]:
    """The usual training arguments, with these `changes`."""
    epoch = epoch_steps(len(context.rows))
    return {
        # A linear head starts at its fit to the rows, so one epoch is enough.
        "max_steps": epoch if context.head_type == "linear" else max(60, 4 * epoch),
        "per_device_train_batch_size": BATCH_SIZE,
        "per_device_eval_batch_size": 2 * BATCH_SIZE,
        "learning_rate": 1e-4 * context.width_scale,
        "head_learning_rate": 1e-3,
        "warmup_steps": 0.1,
        **changes,
    }
