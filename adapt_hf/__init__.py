"""Few-shot fine-tuning for Hugging Face models. Importing the package registers its models with the Auto classes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import AdaptError
from .models import (
    AdaptVIBAudioConfig,
    AdaptVIBConfig,
    AdaptVIBTokenConfig,
    BertForAdaptVIB,
    BertForAdaptVIBTokenClassification,
    Wav2Vec2ForAdaptVIB,
)
from .models.modeling_base import HeadedModel
from .storage.pushing import push_to_hub
from .version import __version__

if TYPE_CHECKING:
    from .comparing.workflow import compare
    from .geometry.adapted import adapt
    from .geometry.curvature import estimate_curvature
    from .geometry.hyperbolicity import delta_hyperbolicity, noise_reference
    from .runs.fitting import Run, fit
    from .runs.predictor import load
    from .training.arguments import AdaptArguments
    from .training.mixup.ciaug import CIAugTrainer
    from .training.mixup.ciaug_arguments import CIAugArguments
    from .training.mixup.collators import CIAugCollator, SSMixCollator
    from .training.mixup.ssmix import SSMixTrainer
    from .training.mixup.ssmix_arguments import SSMixArguments
    from .training.trainer import AdaptTrainer

# Set from here, because the models' own files ship inside checkpoints and cannot import it.
HeadedModel.push_to_hub = push_to_hub

# Imported on first use: Trainer, datasets and geoopt would double the start-up time of a script that only predicts.
_LAZY = {
    "AdaptArguments": "training.arguments",
    "AdaptTrainer": "training.trainer",
    "CIAugArguments": "training.mixup.ciaug_arguments",
    "CIAugCollator": "training.mixup.collators",
    "CIAugTrainer": "training.mixup.ciaug",
    "Run": "runs.fitting",
    "SSMixArguments": "training.mixup.ssmix_arguments",
    "SSMixCollator": "training.mixup.collators",
    "SSMixTrainer": "training.mixup.ssmix",
    "adapt": "geometry.adapted",
    "compare": "comparing.workflow",
    "delta_hyperbolicity": "geometry.hyperbolicity",
    "estimate_curvature": "geometry.curvature",
    "fit": "runs.fitting",
    "load": "runs.predictor",
    "noise_reference": "geometry.hyperbolicity",
}

__all__ = [
    "AdaptArguments",
    "AdaptError",
    "AdaptTrainer",
    "AdaptVIBAudioConfig",
    "AdaptVIBConfig",
    "AdaptVIBTokenConfig",
    "BertForAdaptVIB",
    "BertForAdaptVIBTokenClassification",
    "CIAugArguments",
    "CIAugCollator",
    "CIAugTrainer",
    "Run",
    "SSMixArguments",
    "SSMixCollator",
    "SSMixTrainer",
    "Wav2Vec2ForAdaptVIB",
    "__version__",
    "adapt",
    "compare",
    "delta_hyperbolicity",
    "estimate_curvature",
    "fit",
    "load",
    "noise_reference",
]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_LAZY[name]}", __name__), name)
