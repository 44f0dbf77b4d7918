"""The method table: every name that `--method` takes, and its settings."""

from dataclasses import dataclass, field
from typing import Any

from transformers import PreTrainedConfig

from ..errors import AdaptError, UnusedOption, listed
from ..models.configuration_adapt import AdaptVIBConfig
from ..storage.record import Record
from ..tasks.base import Task
from ..training.arguments import AdaptArguments
from ..training.mixup.ciaug import CIAugTrainer
from ..training.mixup.hidden_trainers import MixupTrainer
from ..training.mixup.ssmix import SSMixTrainer
from ..training.trainer import AdaptTrainer

# ADAPT's four bottlenecks. A curvature of None is estimated from the training rows.
BOTTLENECKS: dict[str, dict[str, Any]] = {
    "vib": {"curvature": 0.0, "train_curvature": False},
    "hvib": {"curvature": 1.0, "train_curvature": False},
    "hvib-c": {"curvature": None, "train_curvature": False},
    "adapt-vib": {"curvature": None, "train_curvature": True},
}

# Each head's config fields. `finetune` is the stock head, which has none of ours.
HEADS: dict[str, dict[str, Any]] = {
    "probe": {"head_type": "linear", "curvature": 0.0, "train_curvature": False},
    "finetune": {},
    **{name: {"head_type": "prototype", **own} for name, own in BOTTLENECKS.items()},
    **{f"{name}-paper": {"head_type": "printed", **own} for name, own in BOTTLENECKS.items()},
}
# The head that `auto` usually takes.
AUTO_HEAD = "adapt-vib"
# And for most pairs: a linear head on two sentences whose tokens are matched, trained together with the encoder.
ALIGNED = "aligned"
ALIGNED_CONFIG = {"pooling": "aligned", **HEADS["probe"]}
# Or a linear head on an entailment model, which reads both sentences at once.
ENTAILMENT = "entailment"
# And for entities: a linear head on each token and its neighbours, also trained together with the encoder.
TAGGER = "tagger"
TAGGER_CONFIG = {"split_tags": True, "neighbours": True, "word_shapes": True, **HEADS["probe"]}


@dataclass(frozen=True)
class Mixup:
    """A trainer, and the fields of its arguments that make it this mixup."""

    trainer: type[AdaptTrainer] = AdaptTrainer
    settings: dict[str, Any] = field(default_factory=dict)


_EUCLIDEAN = {"diversity_distance": "euclidean", "curriculum_distance": "euclidean"}

MIXUPS: dict[str, Mixup] = {
    "ssmix": Mixup(SSMixTrainer, {"saliency_curvature": "none"}),
    "hsmix": Mixup(SSMixTrainer, {"saliency_curvature": "one"}),
    "hsmix-c": Mixup(SSMixTrainer, {"saliency_curvature": "data"}),
    "adapt-ssmix": Mixup(SSMixTrainer, {"saliency_curvature": "adaptive"}),
    "ciaug": Mixup(CIAugTrainer),
    "ciaug-nt": Mixup(CIAugTrainer, {"train_mix_weights": False}),
    "ciaug-nc": Mixup(CIAugTrainer, {"curriculum": False}),
    "euc-ciaug": Mixup(CIAugTrainer, _EUCLIDEAN),
    "euc-ciaug-nt": Mixup(CIAugTrainer, {**_EUCLIDEAN, "train_mix_weights": False}),
    "wordmix": Mixup(MixupTrainer, {"mix_at": "embeddings"}),
    "sentmix": Mixup(MixupTrainer, {"mix_at": "pooled"}),
    "tmix": Mixup(MixupTrainer, {"mix_at": "layers"}),
    "hypmix": Mixup(MixupTrainer, {"mix_at": "layers", "mobius_mixing": True}),
}


@dataclass(frozen=True)
class Method:
    """A head (or `auto`), and perhaps a mixup."""

    head: str
    mixup_name: str | None = None

    @property
    def mixup(self) -> Mixup:
        return MIXUPS[self.mixup_name] if self.mixup_name else Mixup()

    @property
    def arguments_class(self) -> type[AdaptArguments]:
        return self.mixup.trainer.arguments_class

    def name(self, head: str | None = None) -> str:
        """The method's full name, or what it would be with another head."""
        return "+".join(filter(None, [head or self.head, self.mixup_name]))


def parse_method(name: str) -> Method:
    """`head`, `mixup` (on the stock head, as in the papers) or `head+mixup`."""
    parts = [part.strip() for part in name.lower().split("+")]
    heads = [part for part in parts if part in HEADS or part == "auto"]
    mixups = [part for part in parts if part in MIXUPS]
    if len(heads) > 1 or len(mixups) > 1 or len(heads) + len(mixups) < len(parts):
        raise AdaptError(
            f"There is no method {name!r}. Give a head, a mixup, or both as head+mixup. "
            f"Heads: auto, {', '.join(HEADS)}. Mixups: {', '.join(MIXUPS)}."
        )
    return Method(heads[0] if heads else "finetune", mixups[0] if mixups else None)


def head_fields(name: str, defaults: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """A new head's config: the user's fields over the method's over the `defaults`. Refuses what it would ignore."""
    own = HEADS.get(name, defaults)
    unusable = set(given) if not own else set(given) - {"pooling"} if own["head_type"] == "linear" else set()
    if "curvature" in given and own.get("curvature") == 0:
        unusable.add("curvature")
    if given.get("curvature") == 0 and not unusable:
        raise AdaptError(f"A curvature of 0 would make {name} Euclidean. Use the method vib for that.")
    if unusable:
        raise UnusedOption(
            f"The method {name} has no use for {listed(sorted(unusable))}. Leave it out, or use adapt-vib.", unusable
        )
    return {**defaults, **own, **given} if own else {}


def trained_head(task: Task, config: PreTrainedConfig) -> str | None:
    """The name of the head in one of our models for this task; `None` for any other checkpoint."""
    if not task.supports_config(config):
        return None
    if not isinstance(config, AdaptVIBConfig):
        return "finetune" if Record.of(config) else None
    curvature = config.curvature if config.curvature == 0 or config.curvature == 1 else None
    stored = {"head_type": config.head_type, "curvature": curvature, "train_curvature": config.train_curvature}
    if config.curvature == 0 or config.head_type == "linear":
        stored.update(curvature=0.0, train_curvature=False)
    elif config.train_curvature:
        stored.update(curvature=None)
    return next(name for name, settings in HEADS.items() if settings == stored)
