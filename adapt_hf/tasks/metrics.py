"""Scores as `evaluate.Metric` classes, because `evaluate.load` needs the network."""

import uuid
from typing import Any

import evaluate
import numpy as np
from datasets import Features, List, Value
from scipy import stats
from sklearn import metrics

CALIBRATION_BINS = 10


def calibration_error(confidence: np.ndarray, correct: np.ndarray) -> float:
    """The mean gap between confidence and accuracy, over equally wide bins of confidence."""
    bins = np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    return float(np.abs(np.bincount(bins, weights=confidence - correct)).sum() / len(confidence))


def class_scores(truth: np.ndarray, predicted: np.ndarray, names: list[str]) -> dict[str, Any]:
    """`per_class`, and `macro_f1` over the classes that occur in the rows or the predictions."""
    counts = metrics.multilabel_confusion_matrix(truth, predicted, labels=range(len(names)))
    hits, claimed, actual = counts[:, 1, 1], counts[:, :, 1].sum(1), counts[:, 1].sum(1)
    per_class = {
        name: {
            "precision": float(hits[i] / max(claimed[i], 1)),
            "recall": float(hits[i] / max(actual[i], 1)),
            "f1": float(2 * hits[i] / max(claimed[i] + actual[i], 1)),
            "support": int(actual[i]),
        }
        for i, name in enumerate(names)
    }
    occurring = [per_class[name]["f1"] for i, name in enumerate(names) if claimed[i] + actual[i]]
    return {"macro_f1": float(np.mean(occurring or [0])), "per_class": per_class}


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


class Classification(OfflineMetric):
    """Accuracy, F1 and expected calibration error, from probabilities and class indices."""

    prediction_type, reference_type = List(Value("float64")), Value("int64")

    def _compute(self, predictions: Any, references: Any, names: list[str]) -> dict[str, Any]:
        probabilities, truth = np.array(list(predictions)), np.array(list(references))
        predicted = probabilities.argmax(1)
        return {
            "accuracy": float((predicted == truth).mean()),
            "ece": calibration_error(probabilities.max(1), predicted == truth),
            **class_scores(truth, predicted, names),
        }


class MultiLabel(OfflineMetric):
    """Micro and macro F1 at a threshold of one half. Accuracy counts rows whose whole set of labels is right."""

    prediction_type, reference_type = List(Value("float64")), List(Value("float64"))

    def _compute(self, predictions: Any, references: Any, names: list[str]) -> dict[str, Any]:
        probabilities, truth = np.array(list(predictions)), np.array(list(references)) > 0.5
        predicted = probabilities > 0.5
        confidence = np.maximum(probabilities, 1 - probabilities)
        return {
            "accuracy": float((predicted == truth).all(1).mean()),
            "micro_f1": float(metrics.f1_score(truth.ravel(), predicted.ravel(), zero_division=0)),
            "ece": calibration_error(confidence.ravel(), (predicted == truth).ravel()),
            **class_scores(truth, predicted, names),
        }


class Regression(OfflineMetric):
    """Errors and correlations. A correlation is `None` where the values on one side do not vary."""

    prediction_type, reference_type = Value("float64"), Value("float64")

    def _compute(self, predictions: Any, references: Any) -> dict[str, Any]:
        predicted, truth = np.array(list(predictions)), np.array(list(references))
        varies = np.ptp(predicted) > 0 and np.ptp(truth) > 0
        return {
            "pearson": float(stats.pearsonr(predicted, truth).statistic) if varies else None,
            "spearman": float(stats.spearmanr(predicted, truth).statistic) if varies else None,
            "mse": float(np.square(predicted - truth).mean()),
            "mae": float(np.abs(predicted - truth).mean()),
        }
