"""The options of `AdaptTrainer`."""

import copy
import math
from dataclasses import MISSING, dataclass, fields
from typing import Self

from transformers import TrainingArguments

from ..errors import AdaptError
from ..options import option

RATES = ("learning_rate", "head_learning_rate", "curvature_learning_rate")


@dataclass
class AdaptArguments(TrainingArguments):
    """`TrainingArguments`, where `learning_rate` is the encoder's, with the settings for a head."""

    head_learning_rate: float | None = option(None, "By default 1e-3 for our heads, learning_rate for a stock one.")
    curvature_learning_rate: float | None = option(None, "That of a trained curvature's logarithm (default 1e-2).")
    curvature_texts: str | None = option(None, "A file of unlabelled texts to estimate curvature from.")
    beta: float | None = option(None, "The KL term's weight in the first epoch; by default the model's (1e-5).")
    beta_annealing: bool = option(True, "Weigh the KL term by min(1, epoch x beta), with epochs counted from 1.")
    contrast: float = option(0.0, "The weight of a loss that draws rows of one class together and others apart.")
    dropout: bool = option(True, "Keep the model's dropout. Off, its rates are set to 0.")
    class_weights: str | None = option(None, "Give every class the same total weight.", choices=["balanced"])

    def __post_init__(self) -> None:
        for name in [*RATES, "beta", "contrast", "weight_decay"]:
            if (value := getattr(self, name)) is not None and not value >= 0:
                raise AdaptError(f"{name} is {value}; give a number that is 0 or more.")
        for one in fields(self):
            choices, value = one.metadata.get("choices"), getattr(self, one.name, None)
            no_clipping = one.name == "max_grad_norm" and value == math.inf
            if isinstance(value, float) and not math.isfinite(value) and not no_clipping:
                raise AdaptError(f"{one.name} is {value}; give a finite number.")
            if choices and not hasattr(TrainingArguments, one.name) and value not in (one.default, *choices):
                raise AdaptError(f"{one.name} is {value!r}; choose one of {', '.join(choices)}.")
        if not 0 <= self.label_smoothing_factor < 1:
            raise AdaptError(f"label_smoothing_factor is {self.label_smoothing_factor}; give a share below 1.")
        super().__post_init__()

    @classmethod
    def extending(cls, args: TrainingArguments | None) -> Self:
        """`args` with this class's defaults for the options that it lacks, so a script need only swap its trainer."""
        if args is None:
            return cls(output_dir="tmp_trainer")
        if (needed := getattr(args, "trainer_name", None)) not in (None, getattr(cls, "trainer_name", None)):
            raise AdaptError(f"This trainer would ignore the mixup settings of {type(args).__name__}. Use {needed}.")
        if isinstance(args, cls):
            return args
        # Not built anew: running __post_init__ a second time would reset accelerate's state.
        extended = copy.copy(args)
        extended.__class__ = cls
        for one in fields(cls):
            if one.default_factory is not MISSING and not hasattr(extended, one.name):
                setattr(extended, one.name, one.default_factory())
        return extended
