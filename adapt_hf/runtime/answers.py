"""From the logits of rows with one answer each to those answers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

Prediction = dict[str, Any]


def softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(-1, keepdims=True))
    return odds / odds.sum(-1, keepdims=True)


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -logits))


def one_class(logits: np.ndarray, names: Sequence[str]) -> list[Prediction]:
    return [
        {"label": names[best], "score": chances[best], "scores": dict(zip(names, chances, strict=True))}
        for best, chances in zip(logits.argmax(-1).tolist(), softmax(logits).tolist(), strict=True)
    ]


def any_labels(logits: np.ndarray, names: Sequence[str]) -> list[Prediction]:
    rows = (dict(zip(names, chances, strict=True)) for chances in sigmoid(logits).tolist())
    return [{"labels": [name for name in names if scores[name] > 0.5], "scores": scores} for scores in rows]


def one_value(logits: np.ndarray, names: Sequence[str]) -> list[Prediction]:
    return [{"value": row.item()} for row in logits]


ANSWERS = {"single_label_classification": one_class, "multi_label_classification": any_labels, "regression": one_value}


def row_answers(logits: np.ndarray, names: Sequence[str], problem: str) -> list[Prediction]:
    """`logits` is (rows, labels), and `problem` a config's `problem_type`."""
    return ANSWERS[problem](logits.astype(float), names)
