"""The ONNX graphs of text, pair and entity models, and the settings that `runtime/` needs to run them."""

from typing import Any

import onnx_ir as ir
import torch
from torch import Tensor

from ..data.limits import MAX_ROW_CHARS
from ..errors import AdaptError
from ..models.alignment import aligned_features
from ..runs.predicting.predictor import Predictor
from . import arranging
from .tracing import Inputs, graph_outputs, head_outputs, trace


def text_settings(source: Predictor) -> dict[str, Any]:
    tokenizer = source.processor
    if not tokenizer.is_fast:
        raise AdaptError("An export needs a tokenizer.json, and this encoder's tokenizer has no such form.")
    settings = {
        "max_characters": MAX_ROW_CHARS,
        "max_length": tokenizer.model_max_length,
        "pad_token_id": tokenizer.pad_token_id,
    }
    return settings | source.task.export_settings(tokenizer, source.model.config)


def on_windows(model: Any, input_ids: Tensor, attention_mask: Tensor, owners: Tensor) -> dict[str, Tensor]:
    vectors = model.text_features(input_ids=input_ids, attention_mask=attention_mask)[0]
    relevance = torch.where(owners, (vectors * model.windows.relevance).sum(-1), -torch.inf)
    return head_outputs(model, model.scaled(relevance.softmax(1) @ vectors))


def on_sentences(model: Any, input_ids: Tensor, attention_mask: Tensor) -> dict[str, Tensor]:
    ids, mask = input_ids.flatten(0, 1), attention_mask.flatten(0, 1)
    return head_outputs(model, aligned_features(model.base_model(input_ids=ids, attention_mask=mask)[0], mask))


def on_rows(model: Any, **inputs: Tensor) -> dict[str, Tensor]:
    return graph_outputs(model(**inputs))


def text_graph(source: Predictor) -> ir.Model:
    model, config = source.model, source.model.config
    names, arrangement = ["input_ids", "attention_mask"], None
    forward: Any = on_rows

    def examples(shape: tuple[int, ...], *axes: str | None) -> Inputs:
        return {name: (torch.full(shape, int(name == "attention_mask")), axes) for name in names}

    if getattr(config, "pooling", None) == "aligned":
        inputs, arrangement, forward = examples((2, 3, 7), None, "batch", "tokens"), arranging.sentences, on_sentences
    elif getattr(model, "windows", None) is not None:
        inputs, arrangement, forward = examples((5, 7), "windows", "tokens"), arranging.windows, on_windows
        inputs["owners"] = torch.ones(3, 5, dtype=torch.bool), ("batch", "windows")
    else:
        names += source.task.further_inputs(model, source.processor)
        inputs = examples((3, 7), "batch", "length")
    traced = trace(model, forward, inputs)
    if arrangement:
        arranging.arrange_inputs(traced.graph, arrangement, config)
    return traced
