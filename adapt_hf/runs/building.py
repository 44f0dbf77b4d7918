"""The model that a plan starts from: a new head on an encoder, or a trained model to go on with."""

import copy
from typing import Any

import torch
from transformers import PreTrainedModel, set_seed

from ..errors import AdaptError
from ..models.configuration_adapt import AdaptVIBConfig
from ..models.modeling_base import carry_over
from ..recipes.plan import Plan
from ..storage.loading import read_weights
from ..storage.sentence_files import dense_weights
from ..tasks.rowwise import label_fields


def skeleton(plan: Plan) -> Any:
    """The model without weights, for checking options against."""
    config = plan.config()
    ours = isinstance(config, AdaptVIBConfig)
    try:
        with torch.device("meta"):
            model = plan.task.model_class(config) if ours else plan.task.stock_class.from_config(config)
    except ValueError as error:
        raise AdaptError(str(error).partition("\n")[0]) from error
    if ours:
        model.head.started = torch.tensor([plan.continued])
    return model


def build_model(plan: Plan) -> PreTrainedModel:
    set_seed(plan.seed)
    config, base = plan.config(), plan.base.config
    ours = isinstance(config, AdaptVIBConfig)
    model_class = plan.task.model_class if ours else plan.task.stock_class
    model = read_weights(model_class, plan.base.source, config, new_head=not plan.continued, dtype=torch.float32)
    if ours and config.dense and plan.base.usage:
        for layer, folder in zip(model.dense, plan.base.usage.dense_folders, strict=False):
            layer.load_state_dict(dense_weights(plan.base.name, plan.base.source, folder))
    if new := plan.outputs[config.num_labels :]:
        if ours:
            model.add_labels(new)
        else:
            model.config.update(label_fields(plan.outputs))
            learned, model = model.state_dict(), type(model)(model.config)
            carry_over(learned, model)
    had_head = isinstance(base, AdaptVIBConfig) or any("Classification" in name for name in base.architectures or [])
    if had_head and not plan.continued:
        # What was loaded of the checkpoint's classifier was trained for other labels, or for their order.
        fresh = type(model)(copy.deepcopy(model.config)).state_dict()
        old_head = ("head.", "windows.") if ours else "classifier."
        model.load_state_dict({name: fresh[name] for name in fresh if name.startswith(old_head)}, strict=False)
    return model
