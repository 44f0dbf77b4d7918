"""The options of the mixups."""

import math
from dataclasses import dataclass

from ...errors import AdaptError, UnusedOption
from ...options import option
from ..arguments import AdaptArguments

DISTANCES = ["hyperbolic", "euclidean"]
MIX_LAYERS_HELP = "The layers that may be mixed; 0 is the embeddings. By default 10 and 12, scaled to the depth."


@dataclass
class PartnerArguments(AdaptArguments):
    """What every mixup's arguments check in the same way."""

    def __post_init__(self) -> None:
        self.check_mixing()
        super().__post_init__()

    def check_mixing(self) -> None:
        """Refuse values that are out of range, or that the other settings would leave without effect."""

    def require_range(self, name: str, low: float, high: float, ends: str = "[]") -> None:
        value = getattr(self, name)
        if value is None:
            return
        if not low <= value <= high or (value == low and ends[0] == "(") or (value == high and ends[1] == ")"):
            raise AdaptError(f"{name} is {value}; give a number in {ends[0]}{low:g}, {high:g}{ends[1]}.")

    def refuse_unused(self, names: list[str], reason: str) -> None:
        for name in names:
            if getattr(self, name) is not None:
                raise UnusedOption(f"{name} would have no effect, because {reason}. Leave it out.", [name])


@dataclass
class MixupArguments(PartnerArguments):
    """The options of the baselines `wordmix`, `sentmix`, `tmix` and `hypmix`."""

    trainer_name = "MixupTrainer"

    mix_at: str = option("layers", "Where the rows are mixed.", choices=["embeddings", "layers", "pooled"])
    mix_layers: list[int] | None = option(None, MIX_LAYERS_HELP)
    mobius_mixing: bool = option(False, "Blend by Möbius operations, as HypMix does.")
    mix_alpha: float = option(1.0, "The partner's weight is the smaller of λ and 1 - λ, with λ ~ Beta(α, α).")

    def check_mixing(self) -> None:
        self.require_range("mix_alpha", 0, math.inf, "()")
        if self.mix_at != "layers":
            self.refuse_unused(["mix_layers"], f"this mixup (mix_at={self.mix_at}) does not choose among layers")


@dataclass
class SSMixArguments(PartnerArguments):
    """`AdaptArguments` with the settings of span mixup. The defaults are the method `ssmix`."""

    trainer_name = "SSMixTrainer"

    saliency_curvature: str = option(
        "none",
        "none: Euclidean saliency (ssmix). one: c = 1 (hsmix). data: the data's c (hsmix-c). adaptive: the "
        "head's trained c, or else the data's, estimated again each epoch (adapt-ssmix).",
        choices=["none", "one", "data", "adaptive"],
    )
    span_share: float = option(0.1, "The share of each sentence that is replaced.")
    plain_steps: float | None = option(None, "Steps without mixing at the start; below 1, their share (default 0.8).")
    printed_form: bool = option(False, "ADAPT's eqs. 16 and 18 as printed: unscaled gradients, λ on the own label.")
    show_mixed: int = option(0, "Show this many of the first mixed rows as text.")

    def check_mixing(self) -> None:
        self.require_range("span_share", 0, 1, "(]")
        self.require_range("plain_steps", 0, math.inf, "[)")
        self.require_range("show_mixed", 0, math.inf, "[)")
        if self.plain_steps and self.plain_steps > 1 and self.plain_steps % 1:
            raise AdaptError(f"plain_steps is {self.plain_steps}; give a whole number of steps, or a share below 1.")


@dataclass
class CIAugArguments(PartnerArguments):
    """`AdaptArguments` with the settings of curriculum mixup. The defaults are the method `ciaug`."""

    trainer_name = "CIAugTrainer"

    mix_layers: list[int] | None = option(None, MIX_LAYERS_HELP)
    thresholds: str = option(
        "share", "T and τ as shares of neighbours, or as distances.", choices=["share", "absolute"]
    )
    diversity_threshold: float = option(0.1, "T: nearer rows are never partners.")
    curriculum: bool = option(True, "Admit distant partners only in later epochs.")
    curriculum_start: float | None = option(None, "τ in the first epoch (default 0.1): farther rows wait their turn.")
    curriculum_step: float | None = option(None, "α, which τ grows by each epoch. By default τ ends at 1.")
    diversity_distance: str = option("hyperbolic", "The distance that T applies to.", choices=DISTANCES)
    curriculum_distance: str = option("hyperbolic", "The distance of τ and of the first weights.", choices=DISTANCES)
    min_mix_weight: float = option(0.05, "The weight of a partner at distance 0.")
    max_mix_weight: float = option(0.5, "The weight of the most distant partner.")
    train_mix_weights: bool = option(True, "Train the matrix of distances and weights.")
    mix_learning_rate: float | None = option(None, "How far an entry of that matrix moves at each use (default 0.05).")

    def check_mixing(self) -> None:
        self.require_range("diversity_threshold", 0, 1, "[)")
        for name in ("curriculum_start", "max_mix_weight", "mix_learning_rate"):
            self.require_range(name, 0, 1, "(]")
        self.require_range("curriculum_step", 0, 1)
        self.require_range("min_mix_weight", 0, self.max_mix_weight)
        if not self.curriculum:
            self.refuse_unused(["curriculum_start", "curriculum_step"], "this mixup has no curriculum")
        if not self.train_mix_weights:
            self.refuse_unused(["mix_learning_rate"], "this mixup does not train its weights")
