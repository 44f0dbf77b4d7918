"""A trained model in torch, with its processor."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from accelerate import PartialState
from transformers import PreTrainedModel

from ...console import notice
from ...data.examples import Examples
from ...errors import AdaptError
from ...models.configuration_adapt import AdaptVIBConfig
from ...runtime.answers import Prediction
from ...storage.loading import encoder_config, locate, read_config, read_weights, reading
from ...storage.record import Record
from ...tasks import task_of_model
from ...tasks.base import Task, names_of
from ..machine import gains_from_bf16
from .base import BasePredictor


@dataclass
class Predictor(BasePredictor):
    task: Task
    model: PreTrainedModel
    processor: Any
    bf16: bool = field(default=False, kw_only=True)

    @property
    def record(self) -> Record | None:
        return Record.of(self.model.config)

    @property
    def outputs(self) -> list[str]:
        return names_of(self.model.config)

    def cut_rows(self, examples: Examples) -> list[str]:
        return self.task.cut_rows(examples, self.processor)

    def answer(self, examples: Examples) -> list[Prediction]:
        with self.precision():
            parts = (self.task.predict(self.model, self.processor, part) for part in examples.in_parts())
            return [prediction for part in parts for prediction in part]

    def precision(self) -> AbstractContextManager[Any]:
        return torch.autocast(self.model.device.type, torch.bfloat16) if self.bf16 else nullcontext()


def summary(scores: dict[str, Any]) -> dict[str, Any]:
    """The scores without those by class."""
    return {name: value for name, value in scores.items() if isinstance(value, int | float)}


def load(model: str | Path, bf16: bool = False) -> Predictor:
    """Open a trained model by folder or Hub id, on the best device. Code in the checkpoint is never run.

    With `bf16` it answers faster on a device that has that precision, and its probabilities differ slightly.
    """
    source = locate(model, refresh=True)
    config = read_config(source)
    task = task_of_model(config)
    if task is None:
        raise AdaptError(
            f"{model} is not a trained classifier. Train one on it first: adapt-hf train DATA --model {model}"
        )
    model_class = task.model_class if isinstance(config, AdaptVIBConfig) else task.stock_class
    with reading(source, "tokenizer or feature extractor"):
        processor = task.load_processor(source, config)
    loaded = read_weights(model_class, source, config, new_head=False)
    device = PartialState().device
    if bf16 and not gains_from_bf16(device.type, encoder_config(config).hidden_size):
        notice("bf16 is unlikely to be faster for this model on this device, and may be slower.")
    return Predictor(task, loaded.to(device), processor, bf16=bf16)
