"""A teacher's answers for unlabelled rows, as labels to train on."""

import math
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace
from typing import Any, NamedTuple

from accelerate import PartialState

from ..data.examples import Examples
from ..data.spelling import label_key
from ..runtime.answers import Prediction
from ..scoring.judging import tags_of
from .answering import BasePredictor
from .sharing import SharedPredictor


class Guess(NamedTuple):
    """A row's label or tags. Its `sureness` is held only against those of the same `kind`."""

    fields: dict[str, Any]
    kind: Hashable
    sureness: float


def guess_of(row: dict[str, Any], answer: Prediction, ours: dict[str, str]) -> Guess | None:
    """`ours` has the student's labels by their keys. The teacher's other labels are none of its business."""
    if "value" in answer:
        return Guess({"label": answer["value"]}, None, 0)
    if "entities" in answer:
        found = [one for one in answer["entities"] if label_key(one["label"]) in ours]
        tags = tags_of(row, [one | {"label": ours[label_key(one["label"])]} for one in found])
        kind = min((one["label"] for one in found), default=None)
        return Guess({"tags": tags}, kind, min((one["score"] for one in found), default=1))
    if "labels" in answer:
        labels = [ours[key] for name in answer["labels"] if (key := label_key(name)) in ours]
        given = [answer["scores"][name] for name in answer["labels"]]
        others = [score for name, score in answer["scores"].items() if name not in answer["labels"]]
        return Guess({"label": labels}, tuple(labels), min(given, default=1) - max(others, default=0))
    if (key := label_key(answer["label"])) not in ours:
        return None
    second, best = sorted(answer["scores"].values())[-2:]
    return Guess({"label": ours[key]}, key, best - second)


def surest(guesses: list[Guess | None], share: float) -> list[int]:
    """The same share of each kind, so that the classes keep the shares that the teacher gave them."""
    kinds = defaultdict(list)
    for index, guess in enumerate(guesses):
        if guess:
            kinds[guess.kind].append((-guess.sureness, index))
    return sorted(index for own in kinds.values() for _, index in sorted(own)[: math.ceil(share * len(own))])


def label_pool(teacher: BasePredictor, pool: Examples, labels: list[str], share: float) -> Examples:
    """The rows that the teacher is surest of. Processes share the work, and all end with the same labels."""
    answers, ours = SharedPredictor(teacher, PartialState()).answer(pool), {label_key(name): name for name in labels}
    guesses = [guess_of(row, answer, ours) for row, answer in zip(pool.rows, answers, strict=True)]
    rows = [row | guess.fields if guess else row for row, guess in zip(pool.rows, guesses, strict=True)]
    return replace(pool, rows=rows).select(surest(guesses, share))
