"""The model that a run starts from: a new head on an encoder, or a trained model to go on with."""

import copy
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from transformers import PreTrainedConfig, PreTrainedModel, set_seed

from ..data.examples import Examples
from ..errors import AdaptError
from ..models.configuration_adapt import AdaptVIBConfig, TokenVectorsConfig
from ..models.modeling_base import carry_over
from ..recipes.continued import with_merged_outputs
from ..recipes.methods import trained_head
from ..recipes.plan import Plan
from ..storage.loading import encoder_config, locate, read_config, read_weights, reading
from ..storage.record import Record
from ..storage.sentence_files import Usage, dense_weights, read_usage
from ..tasks.base import Base, Task, label_fields, names_of
from ..training.packing import STACKS
from .predicting.predictor import Predictor
from .token_vectors import new_tiny_model


def open_base(task: Task, name: str, rows: Examples, layers: int | None = None) -> Base:
    """Downloads no weights. A trained model may have been replaced on the Hub, so only that is checked for updates."""
    config = read_config(source := locate(name))
    if trained_head(task, config):
        config = read_config(source := locate(name, refresh=True))
    with reading(source, "tokenizer or feature extractor"):
        processor = task.load_processor(source, config)
    hub_id = getattr(Record.of(config), "base_model", None) if Path(name).expanduser().exists() else name
    usage = read_usage(name, source, config) if rows.kind in ("text", "pair") else Usage()
    base = Base(name, source, hub_id, config, processor, usage)
    return first_layers(task, base, layers) if layers else base


def first_layers(task: Task, base: Base, count: int) -> Base:
    """The encoder up to that layer. Its own pooling and dense layers suit its last alone."""
    encoder = encoder_config(base.config)
    if trained_head(task, base.config) or encoder.model_type not in STACKS:
        raise AdaptError(
            f"Only a plain encoder of the BERT family can be cut, and {base.name} is none. Leave out --layers."
        )
    if count > encoder.num_hidden_layers:
        raise AdaptError(f"layers is {count}, and {base.name} has {encoder.num_hidden_layers}. Give that many at most.")
    if count == encoder.num_hidden_layers:
        return base
    encoder.num_hidden_layers = count
    return base._replace(usage=replace(base.usage, config={}, dense_folders=()))


def skeleton(task: Task, config: PreTrainedConfig, continued: bool = False) -> Any:
    """The model without weights, for checking options against. Refuses an encoder that cannot take the head."""
    ours = isinstance(config, AdaptVIBConfig)
    try:
        with torch.device("meta"):
            model = task.model_class(config) if ours else task.stock_class.from_config(config)
    except ValueError as error:
        raise AdaptError(str(error).partition("\n")[0]) from error
    if ours:
        model.head.started = torch.tensor([continued])
    return model


def load_model(task: Task, base: Base, config: PreTrainedConfig, new_head: bool) -> PreTrainedModel:
    """The base's weights under this config."""
    if base.renamed and not new_head:
        (stored := copy.deepcopy(config)).update(label_fields(names_of(read_config(base.source))))
        return with_merged_outputs(load_model(task, base._replace(renamed=()), stored, False), config, base.renamed)
    ours = isinstance(config, AdaptVIBConfig)
    model_class = task.model_class if ours else task.stock_class
    model = read_weights(model_class, base.source, config, new_head=new_head, dtype=torch.float32)
    if ours and config.dense:
        for layer, folder in zip(model.dense, base.usage.dense_folders, strict=False):
            layer.load_state_dict(dense_weights(base.name, base.source, folder))
    classifier = any("Classification" in name for name in base.config.architectures or [])
    if new_head and (isinstance(base.config, AdaptVIBConfig) or (classifier and not ours)):
        # What was loaded of the checkpoint's own head was trained for other labels, or for their order.
        fresh = type(model)(copy.deepcopy(model.config)).state_dict()
        old_head = ("head.", "windows.") if ours else "classifier."
        model.load_state_dict({name: fresh[name] for name in fresh if name.startswith(old_head)}, strict=False)
    return model


def starting_model(plan: Plan, rows: Examples) -> Predictor:
    """The plan's model before its first step, with all of the plan's outputs."""
    set_seed(plan.seed)
    if isinstance(plan.base.config, TokenVectorsConfig):
        return Predictor(plan.task, new_tiny_model(plan, rows), plan.base.processor)
    model = load_model(plan.task, plan.base, config := plan.config(), new_head=not plan.continued)
    if new := plan.outputs[config.num_labels :]:
        if isinstance(config, AdaptVIBConfig):
            model.add_labels(new)
        else:
            model.config.update(label_fields(plan.outputs))
            learned, model = model.state_dict(), type(model)(model.config)
            carry_over(learned, model)
    processor = plan.task.prepare(model, plan.base.processor, rows)
    return Predictor(plan.task, model, processor)
