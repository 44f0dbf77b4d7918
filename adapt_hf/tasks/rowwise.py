"""What the tasks with one answer a row share: logits in, predictions and scores out."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from transformers import EvalPrediction, PreTrainedConfig, PreTrainedModel

from ..data.examples import Examples
from ..runtime.answers import row_answers, softmax
from .base import Prediction, Task


def names_of(config: PreTrainedConfig) -> list[str]:
    return [config.id2label[index] for index in range(config.num_labels)]


def label_fields(names: Sequence[str]) -> dict[str, Any]:
    return {"id2label": dict(enumerate(names)), "label2id": {name: index for index, name in enumerate(names)}}


class RowTask(Task):
    """One class a row, unless a subclass overrides `problem_type`, `targets` and `chances`."""

    prediction_batch_size = 32

    def targets(self, examples: Examples, config: PreTrainedConfig) -> list[Any]:
        """The rows' labels as the model's loss takes them."""
        index = {name: position for position, name in enumerate(names_of(config))}
        return [index[label] for label in examples.column("label")]

    def chances(self, logits: np.ndarray) -> np.ndarray:
        return softmax(logits)

    @abstractmethod
    def forward(self, model: PreTrainedModel, processor: Any, examples: Examples) -> Iterator[tuple[Any, Any]]:
        """The indices of each batch's rows, and the model's output for them."""

    @torch.inference_mode()
    def predict(self, model: PreTrainedModel, processor: Any, examples: Examples) -> list[Prediction]:
        names, thresholds = names_of(model.config), getattr(model.config, "label_thresholds", None)
        answers: dict[int, Prediction] = {}
        for indices, output in self.forward(model, processor, examples):
            own = {name: output[name].float().cpu().numpy() for name in ("logits", "familiarity") if name in output}
            found = row_answers(own["logits"], names, self.problem_type, own.get("familiarity"), thresholds)
            answers.update(zip(indices, found, strict=True))
        return [answers[index] for index in range(len(examples))]

    def compute_metrics(self, prediction: EvalPrediction, config: PreTrainedConfig) -> dict[str, Any]:
        chances = self.chances(prediction.predictions)
        return self.metric().compute(predictions=chances, references=prediction.label_ids, names=names_of(config))
