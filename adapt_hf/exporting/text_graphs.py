"""The graphs of models that read text, and the settings that `runtime/` runs them by."""

import inspect
from functools import partial
from typing import Any

import onnx_ir as ir
import torch
from torch import Tensor

from ..data.limits import MAX_ROW_CHARS
from ..errors import AdaptError
from ..models.alignment import aligned_features
from ..runs.predicting.predictor import Predictor
from ..tasks.tagging import takes_shapes, window_length
from ..training.features import backbone
from . import arranging
from .nodes import tidy
from .tracing import Inputs, answered, headed, outputs_of, trace


def text_settings(source: Predictor) -> dict[str, Any]:
    tokenizer, config, record = source.processor, source.model.config, source.record
    if not tokenizer.is_fast:
        raise AdaptError("An export needs a tokenizer.json, and this encoder's tokenizer has no such form.")
    settings = {
        "max_characters": MAX_ROW_CHARS,
        "max_length": tokenizer.model_max_length,
        "pad_token_id": tokenizer.pad_token_id,
    }
    if source.task.reader.name == "tagging":
        return settings | {
            "padding_side": "right",
            "framed": dict(tokenizer("a", return_special_tokens_mask=True)),
            "unk_token_id": tokenizer.unk_token_id,
            "window_length": window_length(tokenizer, config),
            "entity_calibration": getattr(config, "entity_calibration", None),
        }
    return settings | {
        "padding_side": tokenizer.padding_side,
        "added_tokens": len(tokenizer("a", "a")["input_ids"]),
        "pairs": record.task == "pair" if record else False if getattr(config, "window_tokens", None) else None,
        "label_thresholds": getattr(config, "label_thresholds", None),
    }


def of_windows(model: Any, input_ids: Tensor, attention_mask: Tensor, owners: Tensor) -> dict[str, Tensor]:
    vectors = model.text_features(input_ids=input_ids, attention_mask=attention_mask)[0]
    relevance = torch.where(owners, (vectors * model.windows.relevance).sum(-1), -torch.inf)
    return headed(model, model.scaled(relevance.softmax(1) @ vectors))


def of_sentences(model: Any, input_ids: Tensor, attention_mask: Tensor) -> dict[str, Tensor]:
    ids, mask = input_ids.flatten(0, 1), attention_mask.flatten(0, 1)
    return headed(model, aligned_features(model.base_model(input_ids=ids, attention_mask=mask)[0], mask))


def of_rows(model: Any, **inputs: Tensor) -> dict[str, Tensor]:
    return answered(model(**inputs))


def input_names(source: Predictor) -> list[str]:
    if source.task.reader.name == "tagging":
        more = {"word_shapes": takes_shapes(source.processor, source.model.config)}
    else:
        typed = "token_type_ids" in inspect.signature(backbone(source.model).forward).parameters
        more = {"token_type_ids": typed and "token_type_ids" in source.processor("a")}
    return ["input_ids", "attention_mask", *filter(more.get, more)]


def text_graph(source: Predictor) -> ir.Model:
    model, config, encoder = source.model, source.model.config, backbone(source.model)
    names, arrangement = ["input_ids", "attention_mask"], None
    work: Any = of_rows

    def examples(shape: tuple[int, ...], *free: str | None) -> Inputs:
        return {name: (torch.full(shape, int(name == "attention_mask")), free) for name in names}

    if getattr(config, "pooling", None) == "aligned":
        inputs, arrangement, work = examples((2, 3, 7), None, "batch", "tokens"), arranging.sentences, of_sentences
    elif getattr(model, "windows", None) is not None:
        inputs, arrangement, work = examples((5, 7), "windows", "tokens"), arranging.windows, of_windows
        inputs["owners"] = torch.ones(3, 5, dtype=torch.bool), ("batch", "windows")
    else:
        names = input_names(source)
        inputs = examples((3, 7), "batch", "length")
    encoder.set_attn_implementation("eager")
    traced = trace(model, partial(work, model), inputs, outputs_of(model))
    if arrangement:
        arranging.arrange_inputs(traced.graph, arrangement, config)
    tidy(traced)
    return traced
