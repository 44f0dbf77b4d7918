"""From a method's name to a head's config fields, and back."""

from typing import Any

from transformers import PreTrainedConfig

from ..errors import AdaptError, UnusedOption, listed
from ..models.configuration_adapt import AdaptVIBConfig
from ..storage.record import Record
from ..tasks.base import Task
from .base import Recipe
from .methods import HEADS


def head_fields(recipe: Recipe, given: dict[str, Any]) -> dict[str, Any]:
    """A new head's config fields: the recipe's, then the method's, then the user's. Refuses what it would ignore."""
    name, own = recipe.head, HEADS.get(recipe.head, recipe.config)
    unusable = set(given) if not own else set(given) - {"pooling"} if own["head_type"] == "linear" else set()
    if "curvature" in given and own.get("curvature") == 0:
        unusable.add("curvature")
    if given.get("curvature") == 0 and not unusable:
        raise AdaptError(f"A curvature of 0 would make {name} Euclidean. Use the method vib for that.")
    if unusable:
        raise UnusedOption(
            f"The method {name} has no use for {listed(sorted(unusable))}. Leave it out, or use adapt-vib.", unusable
        )
    return {**recipe.config, **own, **given} if own else {}


def trained_head(task: Task, config: PreTrainedConfig) -> str | None:
    """The name of the head in one of our models for this task; `None` for any other checkpoint."""
    if not task.made(config):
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
