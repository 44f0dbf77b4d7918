"""What a recipe is told and what it answers, and the schedule that all of them start from."""

import math
from dataclasses import dataclass, field
from typing import Any

from transformers import PreTrainedConfig

from ..data.examples import Examples
from .methods import HEADS

BATCH_SIZE = 16
PRINTED_BOTTLENECK = 384


@dataclass(frozen=True)
class Brief:
    """
    Attributes:
        head: The head that was asked for or is already trained; otherwise the one that `auto` usually takes.
        auto: Whether the method is `auto`, which may differ from the named method with the same head.
        any_head: Whether nothing ties the run to `head`: no mixup, head option or trained model.
    """

    rows: Examples
    encoder: PreTrainedConfig
    head: str
    auto: bool = False
    any_head: bool = False
    preset: str = "balanced"

    @property
    def head_type(self) -> str:
        return HEADS[self.head].get("head_type", "stock")


@dataclass(frozen=True)
class Recipe:
    """The defaults for one run. The user's options override them.

    Attributes:
        head: What the run becomes.
        training: Fields of the trainer's arguments.
        config: Fields of a new model's config.
        freeze: What `Task.freeze` keeps fixed.
        extras: The fields of `ExtraOptions` that this run can take, and whether each is on.
    """

    head: str
    training: dict[str, Any]
    config: dict[str, Any] = field(default_factory=dict)
    freeze: str = "none"
    extras: dict[str, bool] = field(default_factory=dict)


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
