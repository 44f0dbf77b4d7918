"""Scores as `evaluate.Metric` classes, because `evaluate.load` needs the network."""

import uuid
from collections import defaultdict
from typing import Any

import evaluate
import numpy as np
from datasets import Features, List, Value
from scipy import stats
from seqeval.metrics.sequence_labeling import get_entities

from ..runtime.schemes import OUTSIDE

CALIBRATION_BINS = 10
SCORING_MODE = "seqeval, strict IOB2, micro average"


def calibration_gaps(confidence: np.ndarray, correct: np.ndarray) -> np.ndarray:
    """Confidence minus correctness, summed in each of equally wide bins of confidence."""
    bins = np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    return np.bincount(bins, weights=confidence - correct, minlength=CALIBRATION_BINS)


def precision_recall_f1(hits: float, claimed: float, actual: float) -> dict[str, float]:
    shares = hits / max(claimed, 1), hits / max(actual, 1), 2 * hits / max(claimed + actual, 1)
    return dict(zip(("precision", "recall", "f1"), map(float, shares), strict=True))


def class_scores(counts: dict[str, Any]) -> dict[str, Any]:
    """From each class's hits, claims and support. `macro_f1` is over the classes that are claimed or present."""
    per_class = {name: {**precision_recall_f1(*own), "support": int(own[2])} for name, own in counts.items()}
    occurring = [per_class[name]["f1"] for name, own in counts.items() if any(own)]
    return {"macro_f1": float(np.mean(occurring or [0])), "per_class": per_class}


class OfflineMetric(evaluate.Metric):
    """A subclass gives the two column types and `_compute`.

    Ours keep `totals`, so each `compute` scores its rows together with those of the calls before it.
    """

    prediction_type: Any
    reference_type: Any

    def __init__(self) -> None:
        # Its own id, so that runs side by side never wait for each other's lock file.
        super().__init__(keep_in_memory=True, experiment_id=uuid.uuid4().hex)
        self.totals: dict[str, Any] = defaultdict(int)

    def _info(self) -> evaluate.MetricInfo:
        features = Features({"predictions": self.prediction_type, "references": self.reference_type})
        return evaluate.MetricInfo(description=self.__doc__ or "", citation="", features=features)


class LabelMetric(OfflineMetric):
    def tally(
        self, truth: np.ndarray, predicted: np.ndarray, confidence: np.ndarray, correct: np.ndarray, names: list[str]
    ) -> dict[str, Any]:
        """`truth` and `predicted` are (rows, labels) flags; `confidence` and `correct` describe each decision."""
        totals = self.totals
        totals["rows"] += len(truth)
        totals["right"] += int((truth == predicted).all(1).sum())
        totals["decisions"] += confidence.size
        totals["gaps"] += calibration_gaps(confidence.ravel(), correct.ravel())
        totals["counts"] += np.stack([truth & predicted, predicted, truth], -1).sum(0)
        return {
            "accuracy": totals["right"] / totals["rows"],
            "ece": float(np.abs(totals["gaps"]).sum() / totals["decisions"]),
            **class_scores(dict(zip(names, totals["counts"], strict=True))),
        }


class Classification(LabelMetric):
    """Accuracy, F1 and expected calibration error, from probabilities and class indices."""

    prediction_type, reference_type = List(Value("float64")), Value("int64")

    def _compute(self, predictions: Any, references: Any, names: list[str]) -> dict[str, Any]:
        probabilities, truth = np.array(predictions[:]), np.array(references[:])
        predicted, flags = probabilities.argmax(1), np.eye(len(names), dtype=bool)
        return self.tally(flags[truth], flags[predicted], probabilities.max(1), predicted == truth, names)


class MultiLabel(LabelMetric):
    """Micro and macro F1 at a threshold of one half. Accuracy counts rows whose whole set of labels is right."""

    prediction_type = reference_type = List(Value("float64"))

    def _compute(self, predictions: Any, references: Any, names: list[str]) -> dict[str, Any]:
        probabilities, truth = np.array(predictions[:]), np.array(references[:]) > 0.5
        predicted = probabilities > 0.5
        scores = self.tally(truth, predicted, np.maximum(probabilities, 1 - probabilities), predicted == truth, names)
        return {"micro_f1": precision_recall_f1(*self.totals["counts"].sum(0))["f1"], **scores}


class Regression(OfflineMetric):
    """Errors and correlations. A correlation is `None` where the values on one side do not vary."""

    prediction_type = reference_type = Value("float64")

    def _compute(self, predictions: Any, references: Any, **_: Any) -> dict[str, Any]:
        # Ranks need every value, at 16 bytes a row.
        self.totals.setdefault("values", []).append(np.array([predictions[:], references[:]]))
        predicted, truth = np.concatenate(self.totals["values"], axis=1)
        varies = np.ptp(predicted) > 0 and np.ptp(truth) > 0
        return {
            "pearson": float(stats.pearsonr(predicted, truth).statistic) if varies else None,
            "spearman": float(stats.spearmanr(predicted, truth).statistic) if varies else None,
            "mse": float(np.square(predicted - truth).mean()),
            "mae": float(np.abs(predicted - truth).mean()),
        }


class Entities(OfflineMetric):
    """Scores of the entities that seqeval reads from valid IOB2 tags, on which its two modes agree."""

    prediction_type = reference_type = List(Value("string"))

    def _compute(self, predictions: Any, references: Any) -> dict[str, Any]:
        sides = references[:], predictions[:]
        names = sorted({tag[2:] for side in sides for row in side for tag in row if tag != OUTSIDE})
        # seqeval misreads types with a hyphen at either end, so it is given numbers.
        code = {name: str(index) for index, name in enumerate(names)}
        truth, found = (
            set(get_entities([[tag[:2] + code.get(tag[2:], "") for tag in row] for row in side])) for side in sides
        )
        for entity in truth | found:
            self.totals[names[int(entity[0])]] += np.array(
                [entity in truth and entity in found, entity in found, entity in truth], int
            )
        micro = precision_recall_f1(*sum(self.totals.values(), np.zeros(3)))
        return {"f1": micro["f1"], **micro, "mode": SCORING_MODE, **class_scores(dict(sorted(self.totals.items())))}
