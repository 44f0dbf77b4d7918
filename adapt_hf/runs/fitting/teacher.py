"""`Teacher`: whatever turns unlabelled rows into probabilities or spans, and those into labels to train on."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from accelerate import PartialState

from ...data.examples import Examples
from ...data.spelling import label_key
from ...runtime.answers import Prediction
from ...scoring.judging import tags_of
from ..predicting.base import BasePredictor
from ..predicting.distributed import SharedPredictor


class PseudoLabel(NamedTuple):
    """A row's label or tags. Its `confidence` is only compared with those of the same `predicted` class."""

    fields: dict[str, Any]
    predicted: Hashable
    confidence: float


def pseudo_label_of(row: dict[str, Any], answer: Prediction, spelled: dict[str, str]) -> PseudoLabel | None:
    """`spelled` has the student's labels by their keys; any other is dropped. Confidence is the margin, for classes."""
    if "value" in answer:
        return PseudoLabel({"label": answer["value"]}, None, 0)
    if "entities" in answer:
        found = [one for one in answer["entities"] if label_key(one["label"]) in spelled]
        tags = tags_of(row, [one | {"label": spelled[label_key(one["label"])]} for one in found])
        kind = min((one["label"] for one in found), default=None)
        return PseudoLabel({"tags": tags}, kind, min((one["score"] for one in found), default=1))
    if "labels" in answer:
        labels = [spelled[key] for name in answer["labels"] if (key := label_key(name)) in spelled]
        given = [answer["scores"][name] for name in answer["labels"]]
        others = [score for name, score in answer["scores"].items() if name not in answer["labels"]]
        return PseudoLabel({"label": labels}, tuple(labels), min(given, default=1) - max(others, default=0))
    if (key := label_key(answer["label"])) not in spelled:
        return None
    second, best = sorted(answer["scores"].values())[-2:]
    return PseudoLabel({"label": spelled[key]}, key, best - second)


def most_confident(labels: list[PseudoLabel | None], share: float) -> list[int]:
    """The same share of each class, so that the classes keep the shares that the teacher gave them."""
    by_class = defaultdict(list)
    for index, label in enumerate(labels):
        if label:
            by_class[label.predicted].append((-label.confidence, index))
    return sorted(index for own in by_class.values() for _, index in sorted(own)[: math.ceil(share * len(own))])


@dataclass
class Teacher:
    """A trained model. Another kind of teacher overrides `answer`.

    Attributes:
        labels: The student's classes or entity types. The teacher may spell them otherwise, and have more.
    """

    model: BasePredictor
    labels: list[str]

    def answer(self, rows: Examples) -> Sequence[Prediction | None]:
        """Each row's probabilities or spans, as `predict` gives them or `None` for no answer, in every process."""
        return SharedPredictor(self.model, PartialState()).answer(rows)

    def pseudo_label(self, rows: Examples, share: float = 1) -> Examples:
        """The most confident `share` of each predicted class, with the teacher's labels."""
        spelled = {label_key(name): name for name in self.labels}
        pairs = zip(rows.rows, self.answer(rows), strict=True)
        found = [pseudo_label_of(row, answer, spelled) if answer else None for row, answer in pairs]
        labelled = [row | one.fields if one else row for row, one in zip(rows.rows, found, strict=True)]
        return replace(rows, rows=labelled).select(most_confident(found, share))
