"""Options that several mixups share, and those of the plain hidden-state mixups."""

from dataclasses import dataclass, field

from ...errors import AdaptError, UnusedOption
from ..arguments import AdaptArguments

MIX_LAYERS_HELP = (
    "The layers whose output may be mixed, from 1; 0 is the embeddings. By default 3 4 6 7 9 12, scaled to the depth."
)


@dataclass
class PartnerArguments(AdaptArguments):
    """What every mixup's arguments check in the same way."""

    def __post_init__(self) -> None:
        for name, option in self.__dataclass_fields__.items():
            choices = option.metadata.get("choices")
            if choices and name not in AdaptArguments.__dataclass_fields__ and getattr(self, name) not in choices:
                raise AdaptError(f"{name} is {getattr(self, name)!r}; choose one of {', '.join(choices)}.")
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

    mix_at: str = field(
        default="layers",
        metadata={"help": "Where the rows are mixed.", "choices": ["embeddings", "layers", "pooled"]},
    )
    mix_layers: list[int] | None = field(default=None, metadata={"help": MIX_LAYERS_HELP})
    mobius_mixing: bool = field(default=False, metadata={"help": "Blend by Möbius operations, as HypMix does."})
    mix_alpha: float = field(
        default=1.0, metadata={"help": "The partner's weight is the smaller of λ and 1 - λ, with λ ~ Beta(α, α)."}
    )

    def check_mixing(self) -> None:
        self.require_range("mix_alpha", 0, float("inf"), "()")
        if self.mix_at != "layers":
            self.refuse_unused(["mix_layers"], f"this mixup (mix_at={self.mix_at}) does not choose among layers")
