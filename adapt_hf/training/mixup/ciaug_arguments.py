"""The options of `CIAugTrainer`."""

from dataclasses import dataclass, field

from .arguments import MIX_LAYERS_HELP, PartnerArguments

DISTANCES = ["hyperbolic", "euclidean"]


@dataclass
class CIAugArguments(PartnerArguments):
    """`AdaptArguments` with the settings of curriculum mixup. The defaults are the method `ciaug`."""

    trainer_name = "CIAugTrainer"

    mix_layers: list[int] | None = field(default=None, metadata={"help": MIX_LAYERS_HELP})
    thresholds: str = field(
        default="share",
        metadata={
            "help": "Whether T and τ are shares of a row's neighbours, or distances as printed in CIAug's eq. 6.",
            "choices": ["share", "absolute"],
        },
    )
    diversity_threshold: float = field(default=0.1, metadata={"help": "T: nearer rows are never partners."})
    curriculum: bool = field(default=True, metadata={"help": "Admit distant partners only in later epochs."})
    curriculum_start: float | None = field(
        default=None, metadata={"help": "τ in the first epoch (default 0.1): farther rows are not yet partners."}
    )
    curriculum_step: float | None = field(
        default=None, metadata={"help": "α, which τ grows by each epoch. By default τ reaches 1 in the last epoch."}
    )
    diversity_distance: str = field(
        default="hyperbolic", metadata={"help": "The distance that T applies to.", "choices": DISTANCES}
    )
    curriculum_distance: str = field(
        default="hyperbolic",
        metadata={"help": "The distance that τ applies to, and that weights start from.", "choices": DISTANCES},
    )
    min_mix_weight: float = field(default=0.05, metadata={"help": "The weight of a partner at distance 0."})
    max_mix_weight: float = field(default=0.5, metadata={"help": "The weight of the most distant partner."})
    train_mix_weights: bool = field(default=True, metadata={"help": "Train the matrix of distances and weights."})
    mix_learning_rate: float | None = field(
        default=None,
        metadata={"help": "How far an entry of that matrix (0 to 1) moves each time that it is used (default 0.05)."},
    )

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
