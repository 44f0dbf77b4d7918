"""From the logits of rows with one answer each to those answers."""

from collections.abc import Callable, Sequence
from itertools import repeat
from typing import Any

import numpy as np

Row = dict[str, Any]
Prediction = dict[str, Any]


def unless_empty(row: Row, prediction: Prediction) -> Prediction:
    """A blank text, or a pair with one, has no answer: every field stays, with `None` for its value."""
    if "entities" in prediction or all(row[name].strip() for name in ("text", "text_pair") if name in row):
        return prediction
    return {name: dict.fromkeys(value) if name == "scores" else None for name, value in prediction.items()}


def finished(
    rows: list[Row], answers: list[Prediction], given: list[Row], abstention: Callable[[Prediction], Prediction]
) -> list[Prediction]:
    """The `answers` to checked `rows` as the user gets them, each with the row as it was `given`."""
    answers = list(map(abstention, answers)) if abstention else answers  # type: ignore[truthy-function]
    for index, row in enumerate(rows):
        if len(row) > 1 or not row.get("text", "").strip():
            answers[index] = unless_empty(row, answers[index])
    for answer, row in zip(answers, given, strict=True):
        answer["input"] = row
    return answers


def softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(-1, keepdims=True))
    return odds / odds.sum(-1, keepdims=True)


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -logits))


def log_odds(chances: np.ndarray) -> np.ndarray:
    chances = np.clip(chances, 1e-6, 1 - 1e-6)
    return np.log(chances / (1 - chances))


def one_class(logits: np.ndarray, names: Sequence[str], familiarity: np.ndarray | None = None) -> list[Prediction]:
    chances, best = softmax(logits), logits.argmax(-1)
    labels, highest = map(names.__getitem__, best.tolist()), chances[np.arange(len(best)), best].tolist()
    rows = zip(labels, highest, by_name(names, chances), strict=True)
    if familiarity is None:
        return [{"label": label, "score": score, "scores": scores} for label, score, scores in rows]
    return [
        {"label": label, "score": score, "familiarity": familiar, "scores": scores}
        for (label, score, scores), familiar in zip(rows, familiarity.tolist(), strict=True)
    ]


def by_name(names: Sequence[str], chances: np.ndarray) -> list[dict[str, float]]:
    return list(map(dict, map(zip, repeat(names), chances.tolist())))


def any_labels(logits: np.ndarray, names: Sequence[str], thresholds: Sequence[float] | None = None) -> list[Prediction]:
    """Labels that were added after the `thresholds` were set have one half."""
    limits = dict(zip(names, thresholds or (), strict=False))
    rows = by_name(names, sigmoid(logits))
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
