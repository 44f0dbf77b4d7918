"""Any number of labels for each text or pair."""

from typing import Any

import numpy as np
from scipy.special import expit
from transformers import PreTrainedConfig

from ..data import readers
from ..data.examples import Examples
from ..models.losses import MULTI_LABEL
from .base import Prediction
from .judging import Call, Headline, Judgement
from .rowwise import names_of
from .text import TextTask


class MultiLabelTask(TextTask):
    reader = readers.MULTILABEL
    problem_type = MULTI_LABEL
    headline = Headline("micro_f1", "micro F1")

    def targets(self, examples: Examples, config: PreTrainedConfig) -> list[Any]:
        names = names_of(config)
        return [[float(name in labels) for name in names] for labels in examples.column("label")]

    def describe(self, logits: np.ndarray, names: list[str]) -> Prediction:
        scores = dict(zip(names, expit(logits).tolist(), strict=True))
        return {"labels": [name for name in names if scores[name] > 0.5], "scores": scores}

    def judge(self, row: dict[str, Any], prediction: Prediction) -> Judgement:
        truth, given, scores = row["label"], prediction["labels"], prediction["scores"]
        calls = [Call(name if name in truth else None, name, scores[name]) for name in given]
        return Judgement.by_f1(calls + [Call(name, None, 1 - scores[name]) for name in truth if name not in given])

    def metric(self) -> Any:
        from .metrics import MultiLabel

        return MultiLabel()

    def chances(self, logits: np.ndarray) -> np.ndarray:
        return expit(logits)
