"""The scorecard's scores as `evaluate.Metric` classes, for trainers: `evaluate.load` needs the network."""

import uuid
from typing import Any

import evaluate
from datasets import Features, List, Value
from seqeval.metrics.sequence_labeling import get_entities

from ..scoring.judging import Prediction
from ..scoring.scorecard import Scorecard


class OfflineMetric(evaluate.Metric):
    """A subclass gives the two column types and `_compute`."""

    prediction_type: Any
    reference_type: Any

    def __init__(self) -> None:
        # Its own id, so that runs side by side never wait for each other's lock file.
        super().__init__(keep_in_memory=True, experiment_id=uuid.uuid4().hex)

    def _info(self) -> evaluate.MetricInfo:
        features = Features({"predictions": self.prediction_type, "references": self.reference_type})
        return evaluate.MetricInfo(description=self.__doc__ or "", citation="", features=features)


def _scores(rows: list[dict[str, Any]], predictions: list[Prediction], names: list[str], *without: str) -> Any:
    """Without intervals, since a trainer logs plain numbers."""

    def plain(scores: dict[str, Any]) -> dict[str, Any]:
        dropped = ("_interval", "rows", "majority_class", "majority_baseline", "never_predicted", *without)
        return {key: value for key, value in scores.items() if not key.endswith(dropped)}

    scores = plain(Scorecard(names).add(rows, predictions).scores())
    if "per_class" in scores:
        scores["per_class"] = {name: plain(own) for name, own in scores["per_class"].items()}
    return scores


class Classification(OfflineMetric):
    """Accuracy, F1 and expected calibration error, from probabilities and class indices."""

    prediction_type, reference_type = List(Value("float64")), Value("int64")

    def _compute(self, predictions: Any, references: Any, names: list[str]) -> dict[str, Any]:
        answers = [{"label": names[row.index(max(row))], "score": max(row)} for row in predictions[:]]
        return _scores([{"label": names[index]} for index in references[:]], answers, names)


class MultiLabel(OfflineMetric):
    """Micro and macro F1 at a threshold of one half. Accuracy counts rows whose whole set of labels is right."""

    prediction_type = reference_type = List(Value("float64"))

    def _compute(self, predictions: Any, references: Any, names: list[str]) -> dict[str, Any]:
        def chosen(row: list[float]) -> list[str]:
            return [name for name, value in zip(names, row, strict=True) if value > 0.5]

        answers = [{"labels": chosen(row), "scores": dict(zip(names, row, strict=True))} for row in predictions[:]]
        return _scores([{"label": chosen(row)} for row in references[:]], answers, names)


class Regression(OfflineMetric):
    """Errors and correlations. A correlation is `None` where the values on one side do not vary."""

    prediction_type = reference_type = Value("float64")

    def _compute(self, predictions: Any, references: Any, **_: Any) -> dict[str, Any]:
        return _scores([{"label": one} for one in references[:]], [{"value": one} for one in predictions[:]], [])


class Entities(OfflineMetric):
    """Scores of the entities that seqeval reads from valid IOB2 tags, on which its two modes agree."""

    prediction_type = reference_type = List(Value("string"))

    def _compute(self, predictions: Any, references: Any) -> dict[str, Any]:
        def found(tags: list[str]) -> Prediction:
            """Each word counts as an empty one, so that its index is its offset."""
            spans = get_entities([tag[:2] + tag[2:].encode().hex() for tag in tags])  # seqeval misreads hyphens
            fields = ({"start": first, "end": last, "label": tags[first][2:]} for _, first, last in spans)
            return {"entities": [{**own, "text": "", "score": 1.0} for own in fields]}

        rows = [{"tokens": [""] * len(tags), "tags": tags} for tags in references[:]]
        return _scores(rows, list(map(found, predictions[:])), [], "ece")
