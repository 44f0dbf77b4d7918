"""What a recipe is told and what it answers, and the schedule that all of them start from."""

import math
from dataclasses import dataclass, field
from typing import Any

from transformers import PreTrainedConfig

from ..data.examples import Examples
from ..training.packing import STACKS
from .methods import HEADS

BATCH_SIZE = 16
PRINTED_BOTTLENECK = 384
SHALLOW = 6
# The encoders that are known to have one stack of distinct layers.
LAYERED = (*STACKS, "deberta-v2", "modernbert")


@dataclass(frozen=True)
class Brief:
    """
    Attributes:
        head: The head that was asked for or is already trained; otherwise the one that `auto` usually takes.
        auto: Whether the method is `auto`, which may differ from the named method with the same head.
        any_head: Whether nothing ties the run to `head`: no mixup, head option or trained model.
        first_format: As in `Request`.
    """

    rows: Examples
    encoder: PreTrainedConfig
    head: str
    auto: bool = False
    any_head: bool = False
    preset: str = "balanced"
    asked_freeze: str | None = None
    first_format: bool = False

    @property
    def head_type(self) -> str:
        return HEADS[self.head].get("head_type", "stock")

    @property
    def calibration(self) -> dict[str, bool]:
        """The extras of multi-label, entities and speech, which runs of the first format did not calibrate."""
        return {"calibrate": self.auto and not self.first_format} if self.head_type in ("prototype", "linear") else {}

    @property
    def frozen_layers(self) -> int:
        """Past the fast preset, `auto` trains only the upper half of a deep encoder: as good, in 0.6 of the time."""
        depth = self.encoder.num_hidden_layers
        ours = self.auto and self.head_type in ("prototype", "linear") and self.preset != "fast"
        free = self.asked_freeze is None or str(self.asked_freeze) == str(depth // 2)
        halved = ours and free and depth > SHALLOW and self.encoder.model_type in LAYERED
        return depth // 2 if halved else 0

    @property
    def freeze(self) -> str:
        """A few hundred rows touch few words, yet Adam would update their whole table in every step."""
        return str(self.frozen_layers or "embeddings")

    @property
    def depth_share(self) -> float:
        """Each layer takes a step of the same size, so more of them need a lower rate to move as far."""
        return min(1, SHALLOW / (self.encoder.num_hidden_layers - self.frozen_layers))


@dataclass(frozen=True)
class Recipe:
    """The defaults for one run. The user's options override them.

    Attributes:
        head: What the run becomes.
        training: Fields of the trainer's arguments.
        config: Fields of a new model's config.
        freeze: What `Task.freeze` keeps fixed.
        extras: The fields of `ExtraOptions` that this run can take, and whether each is on.
        lifts_rare_labels: Whether a multi-label model's biases are moved towards even odds, if it is not calibrated.
    """

    head: str
    training: dict[str, Any]
    config: dict[str, Any] = field(default_factory=dict)
    freeze: str = "none"
    extras: dict[str, bool] = field(default_factory=dict)
    lifts_rare_labels: bool = False


def schedule(brief: Brief, **changes: Any) -> dict[str, Any]:
    epoch = math.ceil(len(brief.rows) / BATCH_SIZE)
    return {
        # A probe starts at its fit, so one pass is enough.
        "max_steps": epoch if brief.head_type == "linear" else max(60, 4 * epoch),
        "per_device_train_batch_size": BATCH_SIZE,
        "per_device_eval_batch_size": 2 * BATCH_SIZE,
        "learning_rate": 1e-4 * min(1, 384 / brief.encoder.hidden_size),
        "head_learning_rate": 1e-3,
        "warmup_steps": 0.1,
        **changes,
    }
