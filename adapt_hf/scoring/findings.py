"""What a report says beyond the scores: which classes are confused, and what each threshold of confidence gives."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..data.examples import Examples
from .intervals import wilson_interval
from .judging import (
    ACCURACY,
    ENTITY_F1,
    MEAN_ERROR,
    MICRO_F1,
    Call,
    Judgement,
    Prediction,
    headline_of,
    judge,
    truth_of,
)
from .scorecard import majority

THRESHOLDS = (0.0, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
EXAMPLES, MISTAKES, SHOWN_CHARACTERS = 3, 10, 400

Shown = dict[str, Any]


class Findings:
    """Of the rows that are added, only counts and a few mistakes are kept.

    Attributes:
        passed: For each threshold, the answers that reach it and how many of them were right.
        truths: For each threshold, how many of those rows had each label.
    """

    def __init__(self) -> None:
        self.headline = ACCURACY
        self.answers, self.passed = 0, np.zeros((len(THRESHOLDS), 2), int)
        self.truths: list[Counter[Any]] = [Counter() for _ in THRESHOLDS]
        self.counts: dict[tuple[str | None, str | None], int] = defaultdict(int)
        self.examples: dict[tuple[str | None, str | None], list[Shown]] = defaultdict(list)
        self.worst: list[tuple[float, Shown]] = []

    def add(self, examples: Examples, predictions: Sequence[Prediction]) -> "Findings":
        self.headline = headline_of(predictions[0])
        numeric = self.headline == MEAN_ERROR
        for index, (row, prediction) in enumerate(zip(examples.rows, predictions, strict=True)):
            judgement = judge(row, prediction)
            for confidence, right in _answers(prediction, judgement):
                self.answers += 1
                self.passed[confidence >= np.array(THRESHOLDS)] += 1, right
                for threshold, truths in zip(THRESHOLDS, self.truths, strict=True):
                    truths[truth_of(row)] += confidence >= threshold
            for call in (call for call in judgement.calls if call.truth != call.predicted):
                mistake = shown(examples, index, call)
                abstained = self.headline == ACCURACY and call.predicted is None
                self.worst.append((judgement.earned if numeric else 0 if abstained else call.confidence or 0, mistake))
                if not numeric:
                    self.counts[pair := (call.truth, call.predicted)] += 1
                    surest = sorted([*self.examples[pair], mistake], key=lambda one: -(one["confidence"] or 0))
                    self.examples[pair] = surest[:EXAMPLES]
        self.worst = sorted(self.worst, key=lambda one: -one[0])[:MISTAKES]
        return self

    def found(self) -> dict[str, Any]:
        """The commonest confusions come first, and the surest mistakes or the largest errors."""
        confusions = [
            {"truth": pair[0], "predicted": pair[1], "count": count, "examples": self.examples[pair]}
            for pair, count in sorted(self.counts.items(), key=lambda item: -item[1])
        ]
        thresholds = [
            {
                "threshold": threshold,
                "answered": count,
                "coverage": count / self.answers,
                "accuracy": right / count if count else None,
                "accuracy_interval": wilson_interval(right, count) if count else None,
                "majority_baseline": majority(truths)[1] if count and self.headline != ENTITY_F1 else None,
            }
            for threshold, (count, right), truths in zip(THRESHOLDS, self.passed.tolist(), self.truths, strict=True)
            if self.answers
        ]
        mistakes = [one for _, one in self.worst]
        return {
            "headline": self.headline.name,
            "thresholds": thresholds,
            "confusions": confusions,
            "mistakes": mistakes,
        }


def _answers(prediction: Prediction, judgement: Judgement) -> list[tuple[float, bool]]:
    """What a threshold passes or holds back: a row's answer, or each entity found. An abstention passes none."""
    headline, right = headline_of(prediction), all(call.truth == call.predicted for call in judgement.calls)
    if headline == MEAN_ERROR:
        return []
    if headline == ENTITY_F1:
        return [(call.confidence or 0, call.truth == call.predicted) for call in judgement.calls if call.predicted]
    if prediction["labels" if headline == MICRO_F1 else "label"] is None:
        return [(-1, False)]
    if headline == MICRO_F1:
        return [(min(p if name in prediction["labels"] else 1 - p for name, p in prediction["scores"].items()), right)]
    return [(prediction["score"], right)]


def shown(examples: Examples, index: int, call: Call) -> Shown:
    """A call with its row's place, and the start of its texts."""
    row = examples.rows[index]
    texts = filter(None, [row.get("text") or " ".join(row.get("tokens", [])), row.get("text_pair")])
    starts = [text[:SHOWN_CHARACTERS] + "…" * (len(text) > SHOWN_CHARACTERS) for text in texts]
    return {"place": examples.places[index], "texts": starts, **call._asdict()}
