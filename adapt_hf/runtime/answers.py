"""From the logits of rows with one answer each to those answers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

Prediction = dict[str, Any]


def unless_empty(row: dict[str, Any], prediction: Prediction) -> Prediction:
    """A blank text, or a pair with one, has no answer: every field stays, with `None` for its value."""
    if "entities" in prediction or all(row[name].strip() for name in ("text", "text_pair") if name in row):
        return prediction
    return {name: dict.fromkeys(value) if name == "scores" else None for name, value in prediction.items()}


def softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(-1, keepdims=True))
    return odds / odds.sum(-1, keepdims=True)


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -logits))


def log_odds(chances: np.ndarray) -> np.ndarray:
    chances = np.clip(chances, 1e-6, 1 - 1e-6)
    return np.log(chances / (1 - chances))


def one_class(logits: np.ndarray, names: Sequence[str], familiarity: np.ndarray | None = None) -> list[Prediction]:
    more = [{}] * len(logits) if familiarity is None else [{"familiarity": one} for one in familiarity.tolist()]
    return [
        {"label": names[best], "score": chances[best], **own, "scores": dict(zip(names, chances, strict=True))}
        for best, chances, own in zip(logits.argmax(-1).tolist(), softmax(logits).tolist(), more, strict=True)
    ]


def any_labels(logits: np.ndarray, names: Sequence[str], thresholds: Sequence[float] | None = None) -> list[Prediction]:
    """Labels that were added after the `thresholds` were set have one half."""
    limits = dict(zip(names, thresholds or (), strict=False))
    rows = (dict(zip(names, chances, strict=True)) for chances in sigmoid(logits).tolist())
    return [{"labels": [name for name in names if row[name] > limits.get(name, 0.5)], "scores": row} for row in rows]


def row_answers(
    logits: np.ndarray,
    names: Sequence[str],
    problem: str,
    familiarity: np.ndarray | None = None,
    thresholds: Sequence[float] | None = None,
) -> list[Prediction]:
    """`logits` is (rows, labels) and `familiarity` (rows,). `problem` and `thresholds` are from the config."""
    if problem == "regression":
        return [{"value": row.item()} for row in logits.astype(float)]
    if problem == "multi_label_classification":
        return any_labels(logits.astype(float), names, thresholds)
    return one_class(logits.astype(float), names, familiarity)
