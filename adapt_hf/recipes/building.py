"""The model that a run starts from: a new head on an encoder, or a trained model to go on with."""

import copy
from typing import Any

import torch
from transformers import PreTrainedConfig, PreTrainedModel

from ..console import notice
from ..data.labels import label_key
from ..errors import AdaptError, UnusedOption, listed
from ..models.configuration_adapt import AdaptVIBConfig
from ..models.modeling_base import carry_over
from ..storage.loading import read_weights
from ..storage.record import Record
from ..tasks.base import Task
from ..tasks.rowwise import names_of
from .methods import HEADS


def encoder_config(config: PreTrainedConfig) -> PreTrainedConfig:
    return config.encoder_config if isinstance(config, AdaptVIBConfig) else config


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


def continued_model(task: Task, source: str, config: PreTrainedConfig, outputs: list[str]) -> PreTrainedModel:
    """A trained model with its head, its curvature and its labels, and any new labels after them."""
    ours = isinstance(config, AdaptVIBConfig)
    model_class = task.model_class if ours else task.stock_class
    model = read_weights(model_class, source, config, new_head=False, dtype=torch.float32)
    known = names_of(config)
    if new := _others(outputs, known):
        if ours:
            model.add_labels(new)
        else:
            model = _with_more_labels(model, [*known, *new])
        notice(f"Adding the labels {listed(new)} to the model's {len(known)}.")
    if absent := _others(known, outputs):
        notice(f"The model keeps {listed(absent)}, but may forget them: the training rows have none. Add a few.")
    return model


def _others(names: list[str], among: list[str]) -> list[str]:
    keys = set(map(label_key, among))
    return [name for name in names if label_key(name) not in keys]


def _label_fields(names: list[str]) -> dict[str, Any]:
    return {"id2label": dict(enumerate(names)), "label2id": {name: index for index, name in enumerate(names)}}


def _with_more_labels(stock: PreTrainedModel, names: list[str]) -> PreTrainedModel:
    stock.config.update(_label_fields(names))
    grown = type(stock)(stock.config)
    carry_over(stock.state_dict(), grown)
    return grown


def new_model(
    task: Task, source: str, config: PreTrainedConfig, outputs: list[str], head: dict[str, Any]
) -> PreTrainedModel:
    """A new head with the config fields `head`, or the stock head if there are none, on the checkpoint's encoder."""
    labels = {**_label_fields(outputs), "problem_type": task.problem_type}
    encoder = copy.deepcopy(encoder_config(config))
    vars(encoder).pop("adapt_hf", None)
    encoder.name_or_path = ""
    if head:
        model_class, new_config = (
            task.model_class,
            task.model_class.config_class(encoder_config=encoder, **labels, **head),
        )
        with torch.device("meta"):
            _check_buildable(model_class, new_config)
    else:
        model_class, new_config = task.stock_class, encoder
        new_config.update(labels)
    model = read_weights(model_class, source, new_config, new_head=True, dtype=torch.float32)
    if isinstance(config, AdaptVIBConfig) or any("Classification" in name for name in config.architectures or []):
        # What was loaded of the checkpoint's classifier was trained for other labels, or for their order.
        fresh, old_head = type(model)(copy.deepcopy(model.config)).state_dict(), "head." if head else "classifier."
        model.load_state_dict({name: fresh[name] for name in fresh if name.startswith(old_head)}, strict=False)
    return model


def _check_buildable(model_class: type[PreTrainedModel], config: PreTrainedConfig) -> None:
    try:
        model_class(copy.deepcopy(config))
    except ValueError as error:
        raise AdaptError(str(error)) from error


def head_settings(name: str, recipe: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """A new head's config fields: the recipe's, then the method's, then the user's. Refuses what it would ignore."""
    own = HEADS[name]
    unusable = set(given) if not own else set(given) - {"pooling"} if own["head_type"] == "linear" else set()
    if "curvature" in given and own.get("curvature") == 0:
        unusable.add("curvature")
    if given.get("curvature") == 0 and not unusable:
        raise AdaptError(f"A curvature of 0 would make {name} Euclidean. Use the method vib for that.")
    if unusable:
        raise UnusedOption(
            f"The method {name} has no use for {listed(sorted(unusable))}. Leave it out, or use adapt-vib.", unusable
        )
    return {**recipe, **own, **given} if own else {}
