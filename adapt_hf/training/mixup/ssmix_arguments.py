"""The options of `SSMixTrainer`."""

import math
from dataclasses import dataclass, field

from ...errors import AdaptError
from .arguments import PartnerArguments


@dataclass
class SSMixArguments(PartnerArguments):
    """`AdaptArguments` with the settings of span mixup. The defaults are the method `ssmix`."""

    trainer_name = "SSMixTrainer"

    saliency_curvature: str = field(
        default="none",
        metadata={
            "help": "none: Euclidean saliency (ssmix). one: c = 1 (hsmix). data: the data's c (hsmix-c). adaptive: the "
            "head's trained c, or else the data's, estimated again each epoch (adapt-ssmix).",
            "choices": ["none", "one", "data", "adaptive"],
        },
    )
    span_share: float = field(default=0.1, metadata={"help": "The share of each sentence that is replaced."})
    plain_steps: float = field(
        default=0, metadata={"help": "Steps without mixing at the start; below 1, their share of all steps."}
    )
    printed_form: bool = field(
        default=False,
        metadata={"help": "ADAPT's eqs. 16 and 18 as printed: unscaled gradients, and λ on the row's own label."},
    )
    show_mixed: int = field(default=0, metadata={"help": "Show this many of the first mixed rows as text."})

    def check_mixing(self) -> None:
        self.require_range("span_share", 0, 1, "(]")
        self.require_range("plain_steps", 0, math.inf, "[)")
        self.require_range("show_mixed", 0, math.inf, "[)")
        if self.plain_steps > 1 and self.plain_steps % 1:
            raise AdaptError(f"plain_steps is {self.plain_steps}; give a whole number of steps, or a share below 1.")
