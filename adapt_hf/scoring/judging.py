"""A prediction beside its row's label, in one form for every task. A prediction's fields say which task it is of."""

from typing import Any, NamedTuple

from ..runtime.answers import Prediction as Prediction
from ..runtime.entities import text_and_offsets
from ..runtime.schemes import OUTSIDE, entities_of


class Headline(NamedTuple):
    """A task's main metric. It is a ratio of two sums over the rows, so resampling them is one product.

    Attributes:
        name: Its key in what `evaluate` prints.
        is_error: Whether it is in the labels' own units and lower is better. Otherwise it is a share.
    """

    name: str
    title: str
    is_error: bool = False


ACCURACY = Headline("accuracy", "accuracy")
MICRO_F1 = Headline("micro_f1", "micro F1")
ENTITY_F1 = Headline("f1", "entity F1")
MEAN_ERROR = Headline("mae", "mean absolute error", is_error=True)
HEADLINES = {one.name: one for one in (ACCURACY, MICRO_F1, ENTITY_F1, MEAN_ERROR)}


class Call(NamedTuple):
    """A true label beside the predicted one. With `None` on one side, it is a false positive or a false negative.

    Attributes:
        confidence: The probability that the model gave to its side of the call, where it states one.
        words: The part of the row that the call is about, if not all of it.
    """

    truth: str | None
    predicted: str | None
    confidence: float | None = None
    words: str = ""


class Judgement(NamedTuple):
    """What one row adds to the headline's numerator and denominator, and the calls behind that."""

    earned: float
    possible: float
    calls: list[Call]

    @classmethod
    def by_f1(cls, calls: list[Call]) -> "Judgement":
        hits = sum(call.truth == call.predicted for call in calls)
        return cls(2 * hits, sum((call.truth is not None) + (call.predicted is not None) for call in calls), calls)


def headline_of(prediction: Prediction) -> Headline:
    by_field = {"entities": ENTITY_F1, "labels": MICRO_F1, "value": MEAN_ERROR, "label": ACCURACY}
    return next(headline for name, headline in by_field.items() if name in prediction)


def judge(row: dict[str, Any], prediction: Prediction) -> Judgement:
    """A labelled row's part in the headline score."""
    headline = headline_of(prediction)
    if headline == ENTITY_F1:
        return Judgement.by_f1(_entity_calls(row, prediction["entities"]))
    truth = row["label"]
    if headline == MEAN_ERROR:
        return Judgement(abs(prediction["value"] - truth), 1, [Call(f"{truth:g}", f"{prediction['value']:g}")])
    if headline == MICRO_F1:
        given, scores = prediction["labels"], prediction["scores"]
        calls = [Call(name if name in truth else None, name, scores[name]) for name in given]
        return Judgement.by_f1(calls + [Call(name, None, 1 - scores[name]) for name in truth if name not in given])
    return Judgement(int(truth == prediction["label"]), 1, [Call(truth, prediction["label"], prediction["score"])])


def truth_of(row: dict[str, Any]) -> Any:
    """The row's label or labels in a form that can be counted; `None` for entities."""
    return tuple(sorted(label)) if isinstance(label := row.get("label"), list) else label


def tags_of(row: dict[str, Any], entities: list[dict[str, Any]]) -> list[str]:
    """Predicted entities as a tag for each of the row's words."""
    tags = [OUTSIDE] * len(offsets := text_and_offsets(row)[1])
    for one in entities:
        words = [index for index, (start, _) in enumerate(offsets) if one["start"] <= start < one["end"]]
        for index in words:
            tags[index] = f"{'B' if index == words[0] else 'I'}-{one['label']}"
    return tags


def _entity_calls(row: dict[str, Any], entities: list[dict[str, Any]]) -> list[Call]:
    text, offsets = text_and_offsets(row)
    truth = {(offsets[first][0], offsets[after - 1][1]): label for first, after, label in entities_of(row["tags"])}
    calls = [
        Call(truth.pop((one["start"], one["end"]), None), one["label"], one["score"], one["text"]) for one in entities
    ]
    return calls + [Call(label, None, None, text[start:end]) for (start, end), label in truth.items()]
