"""How each task's answers are held against its labels. It needs no model, so exports are scored without torch."""

from collections import Counter
from typing import Any

from ..console import notice
from ..data import readers
from ..data.cells import quoted
from ..data.entities.rows import with_types
from ..data.examples import Examples
from ..data.matching import match_labels
from ..data.spelling import label_key
from ..errors import AdaptError, listed
from ..runtime.answers import Prediction
from ..runtime.entities import Decoder, text_and_offsets
from ..runtime.schemes import Entity, entities_of, tags_of
from .judging import Call, Headline, Judgement


class Scoring:
    """Of one class a text, unless a subclass says otherwise."""

    reader = readers.TEXT
    headline = Headline("accuracy", "accuracy")

    def conform(self, examples: Examples, outputs: list[str]) -> Examples:
        """Labelled rows in the terms of a model with these outputs; refuses labels that it does not know."""
        return match_labels(examples, outputs)

    def judge(self, row: dict[str, Any], prediction: Prediction) -> Judgement:
        """A labelled row's part in the `headline` score."""
        call = Call(row["label"], prediction["label"], prediction["score"])
        return Judgement(int(call.truth == call.predicted), 1, [call])

    def metric(self) -> Any:
        """A new metric. It is imported here, because `predict` does not need its libraries."""
        from .metrics import Classification

        return Classification()

    def tally(self, predictions: list[Prediction], examples: Examples, names: list[str], metric: Any) -> dict[str, Any]:
        """Add the rows to `metric`, for the scores that `adapt-hf evaluate --json` prints (without `rows`)."""
        index = {name: position for position, name in enumerate(names)}
        truth = [index[label] for label in examples.column("label")]
        return metric.compute(predictions=chances_in(predictions, names), references=truth, names=names)


class SpeechScoring(Scoring):
    reader = readers.SPEECH


class MultiLabelScoring(Scoring):
    reader = readers.MULTILABEL
    headline = Headline("micro_f1", "micro F1")

    def judge(self, row: dict[str, Any], prediction: Prediction) -> Judgement:
        truth, given, scores = row["label"], prediction["labels"], prediction["scores"]
        calls = [Call(name if name in truth else None, name, scores[name]) for name in given]
        return Judgement.by_f1(calls + [Call(name, None, 1 - scores[name]) for name in truth if name not in given])

    def metric(self) -> Any:
        from .metrics import MultiLabel

        return MultiLabel()

    def tally(self, predictions: list[Prediction], examples: Examples, names: list[str], metric: Any) -> dict[str, Any]:
        truth = [[float(name in labels) for name in names] for labels in examples.column("label")]
        return metric.compute(predictions=chances_in(predictions, names), references=truth, names=names)


class RegressionScoring(Scoring):
    reader = readers.REGRESSION
    headline = Headline("mae", "mean absolute error", is_error=True)

    def conform(self, examples: Examples, outputs: list[str]) -> Examples:
        return examples

    def judge(self, row: dict[str, Any], prediction: Prediction) -> Judgement:
        truth, value = row["label"], prediction["value"]
        return Judgement(abs(value - truth), 1, [Call(f"{truth:g}", f"{value:g}")])

    def metric(self) -> Any:
        from .metrics import Regression

        return Regression()

    def tally(self, predictions: list[Prediction], examples: Examples, names: list[str], metric: Any) -> dict[str, Any]:
        return metric.compute(predictions=[one["value"] for one in predictions], references=examples.column("label"))


class EntityScoring(Scoring):
    reader = readers.TAGGING
    headline = Headline("f1", "entity F1")

    def conform(self, examples: Examples, outputs: list[str]) -> Examples:
        """A small training set often lacks a rare type, so an unknown one is scored and reported, not refused."""
        types = Decoder(outputs).types
        known = {label_key(name): name for name in types}
        counts = Counter(name for row in examples.rows for name in self.reader.classes_of(row))
        unknown = [f"{quoted(name)} ({count})" for name, count in counts.items() if label_key(name) not in known]
        if unknown and len(unknown) == len(counts):
            raise AdaptError(
                f"{examples.source} has only entity types unknown to the model: {listed(unknown)}. "
                f"The known types are {listed(types, 20)}. Rename them, or train with such entities."
            )
        if unknown:
            notice(
                f"{examples.source} has entity types unknown to the model, which count as missed: {listed(unknown)}."
            )
        return with_types(examples, {name: known.get(label_key(name), name) for name in counts if name not in types})

    def judge(self, row: dict[str, Any], prediction: Prediction) -> Judgement:
        text, offsets = text_and_offsets(row)
        truth = {(offsets[first][0], offsets[after - 1][1]): label for first, after, label in entities_of(row["tags"])}
        calls = [
            Call(truth.pop((found["start"], found["end"]), None), found["label"], found["score"], found["text"])
            for found in prediction["entities"]
        ]
        return Judgement.by_f1(calls + [Call(label, None, None, text[a:b]) for (a, b), label in truth.items()])

    def metric(self) -> Any:
        from .metrics import Entities

        return Entities()

    def tally(self, predictions: list[Prediction], examples: Examples, names: list[str], metric: Any) -> dict[str, Any]:
        found = [tags_in(*pair) for pair in zip(predictions, examples.rows, strict=True)]
        return metric.compute(predictions=found, references=examples.column("tags"))


SCORINGS = {
    kind.reader.name: kind() for kind in (Scoring, SpeechScoring, MultiLabelScoring, RegressionScoring, EntityScoring)
}


def chances_in(predictions: list[Prediction], names: list[str]) -> list[list[float]]:
    return [[prediction["scores"][name] for name in names] for prediction in predictions]


def tags_in(prediction: Prediction, row: dict[str, Any]) -> list[str]:
    """A prediction's entities as a tag for each of the row's words."""
    offsets = text_and_offsets(row)[1]
    word_at = {place: index for index, edges in enumerate(offsets) for place in edges}
    found = [Entity(word_at[one["start"]], word_at[one["end"]] + 1, one["label"]) for one in prediction["entities"]]
    return tags_of(found, len(offsets))
