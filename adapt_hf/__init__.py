"""Few-shot fine-tuning for Hugging Face models. Importing the package registers its models with the Auto classes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import AdaptError
from .importing import install_hooks
from .version import __version__

# ruff: noqa: F401
if TYPE_CHECKING:
    from .comparing.workflow import compare
    from .geometry.adapted import adapt
    from .geometry.curvature import estimate_curvature
    from .geometry.hyperbolicity import delta_hyperbolicity, noise_reference
    from .models import *  # noqa: F403
    from .runs.fitting import fit
    from .runs.predictor import load
    from .runs.training import Run
    from .training.arguments import AdaptArguments
    from .training.mixup.ciaug import CIAugTrainer
    from .training.mixup.ciaug_arguments import CIAugArguments
    from .training.mixup.collators import CIAugCollator, SSMixCollator
    from .training.mixup.ssmix import SSMixTrainer
    from .training.mixup.ssmix_arguments import SSMixArguments
    from .training.trainer import AdaptTrainer

# Imported on first use, so that the command line starts without torch.
_MODULES = {
    "comparing.workflow": ["compare"],
    "geometry.adapted": ["adapt"],
    "geometry.curvature": ["estimate_curvature"],
    "geometry.hyperbolicity": ["delta_hyperbolicity", "noise_reference"],
    "models.configuration_adapt": ["AdaptVIBConfig", "AdaptVIBTokenConfig"],
    "models.configuration_speech": ["AdaptVIBAudioConfig"],
    "models": ["BertForAdaptVIB", "BertForAdaptVIBTokenClassification", "Wav2Vec2ForAdaptVIB"],
    "runs.fitting": ["fit"],
    "runs.predictor": ["load"],
    "runs.training": ["Run"],
    "training.arguments": ["AdaptArguments"],
    "training.mixup.ciaug": ["CIAugTrainer"],
    "training.mixup.ciaug_arguments": ["CIAugArguments"],
    "training.mixup.collators": ["CIAugCollator", "SSMixCollator"],
    "training.mixup.ssmix": ["SSMixTrainer"],
    "training.mixup.ssmix_arguments": ["SSMixArguments"],
    "training.trainer": ["AdaptTrainer"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}
__all__ = ["AdaptError", "__version__", *_HOMES]

install_hooks()


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)
