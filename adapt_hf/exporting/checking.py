"""An export's answers beside its source's."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data.examples import Examples
from ..errors import AdaptError
from ..runs.predicting.base import BasePredictor
from ..runs.predicting.exported import ExportedPredictor
from ..runtime.answers import Prediction, softmax
from ..runtime.entities import words_of
from ..scoring.judging import judge
from ..tasks.tagging import word_logits

# The most that any probability may change in float. `familiarity` is a rank among few rows, so it moves in steps.
FLOAT_CHANGE, FLOAT_FAMILIARITY = 1e-4, 0.02
# In int8: the most that a row's largest change may be on average, and the most of the score that may be lost.
INT8_CHANGE, INT8_LOSS = 0.05, 0.02


@dataclass
class Answers:
    """`values` has each row's probabilities (of each word's tags, for entities), or its number."""

    predictions: list[Prediction]
    values: list[np.ndarray]
    seconds: float


def answers_of(predictor: Any, rows: Examples) -> Answers:
    start = time.perf_counter()
    predictions = predictor.answer(rows)
    seconds = time.perf_counter() - start
    if "entities" not in predictions[0]:
        values = [np.array([*one["scores"].values()] if "scores" in one else [one["value"]]) for one in predictions]
        return Answers(predictions, values, seconds)
    words = list(map(words_of, rows.rows))  # rows without entities would agree whatever the graph did
    if isinstance(predictor, ExportedPredictor):
        logits = predictor.model.word_logits(words)
    else:
        logits = word_logits(predictor.model, predictor.processor, words)
    return Answers(predictions, list(map(softmax, logits)), seconds)


def decision(prediction: Prediction) -> Any:
    if "entities" in prediction:
        return [(one["start"], one["end"], one["label"]) for one in prediction["entities"]]
    return prediction.get("label", prediction.get("labels"))


@dataclass
class Check:
    """
    Attributes:
        agreement: The share of rows with the same label, labels or entities. `None` for regression.
        largest_change: Of any probability. For regression, of the value, as a share of the largest value.
        mean_change: The mean over rows of their largest change.
        speed_up: The source's time over the export's, on these rows.
        score: The name of the score that the rows' labels gave, if they had any.
    """

    rows: int
    agreement: float | None
    largest_change: float
    mean_change: float
    familiarity_change: float
    speed_up: float
    score: str | None = None
    source_score: float | None = None
    export_score: float | None = None


def compared(source: BasePredictor, rows: Examples, expected: Answers, found: Answers) -> Check:
    pairs = list(zip(expected.predictions, found.predictions, strict=True))
    changes = np.array([np.abs(a - b).max(initial=0) for a, b in zip(expected.values, found.values, strict=True)])
    if regression := "value" in pairs[0][0]:
        changes /= max(np.abs(expected.values).max(), 1e-12)
    check = Check(
        rows=len(rows),
        agreement=None if regression else float(np.mean([decision(a) == decision(b) for a, b in pairs])),
        largest_change=float(changes.max()),
        mean_change=float(changes.mean()),
        familiarity_change=max(abs(a.get("familiarity", 0) - b.get("familiarity", 0)) for a, b in pairs),
        speed_up=expected.seconds / found.seconds,
    )
    if rows.rows[0].keys() & {"label", "tags"}:
        check.score = source.task.headline.title
        check.source_score, check.export_score = (score_of(rows, one) for one in (expected, found))
    return check


def score_of(rows: Examples, answers: Answers) -> float:
    judged = list(map(judge, rows.rows, answers.predictions))
    return sum(one.earned for one in judged) / max(1, sum(one.possible for one in judged))


def require_same(check: Check, where: str) -> None:
    if not (check.largest_change <= FLOAT_CHANGE and check.familiarity_change <= FLOAT_FAMILIARITY):
        change = check.familiarity_change if check.largest_change <= FLOAT_CHANGE else check.largest_change
        raise AdaptError(
            f"The export does not answer as the model does: on {where}, it is off by up to {change:.2g}, and the limit "
            f"is {FLOAT_CHANGE:g}. Nothing was written. Use the model in torch, or train on a BERT-like encoder."
        )


def require_close(check: Check, where: str) -> None:
    """One row more may be lost than the limit allows, or a few rows would fail by chance."""
    fault, lost = None, (check.source_score or 0) - (check.export_score or 0)
    if not check.mean_change <= INT8_CHANGE:
        fault = f"changes the answers by {check.mean_change:.3f} on average, and the limit is {INT8_CHANGE}"
    elif check.agreement is not None and lost > INT8_LOSS + 1 / check.rows:
        fault = f"lowers the {check.score} from {check.source_score:.4f} to {check.export_score:.4f}"
    if fault:
        raise AdaptError(f"On {where}, int8 {fault}. Nothing was written. Export without --int8.")
