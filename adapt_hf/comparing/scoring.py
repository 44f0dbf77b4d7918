"""A model's judged predictions, and what the report keeps of them."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..data.examples import Examples
from ..runs.predictor import Predictor
from ..scoring.findings import MISTAKES, shown
from ..scoring.judging import Call, Judgement, judge
from ..scoring.scorecard import CALIBRATION_BINS
from ..tasks.rowwise import names_of
from .intervals import Tallies


@dataclass(frozen=True)
class Scoring:
    examples: Examples
    judgements: list[Judgement]

    @classmethod
    def of(cls, predictor: Predictor, examples: Examples) -> Self:
        task = predictor.task
        examples = task.conform(examples, names_of(predictor.model.config))
        predictions = predictor.answer(examples)
        return cls(examples, [judge(*pair) for pair in zip(examples.rows, predictions, strict=True)])

    @property
    def calls(self) -> list[Call]:
        """The calls on classes; a regression has none."""
        return [call for judgement in self.judgements for call in judgement.calls] if self.examples.labels else []

    def tallies(self, rows: list[int] | None = None) -> Tallies:
        possible = [judgement.possible for judgement in self.judgements]
        return Tallies(
            [judgement.earned for judgement in self.judgements], possible if {*possible} != {1} else None, rows
        )

    def confusion(self) -> list[list[Any]]:
        """The true label, the predicted one and the count, for each pair that occurs."""
        counts = Counter((call.truth, call.predicted) for call in self.calls)
        return [[*pair, count] for pair, count in counts.items()]

    def reliability(self) -> list[list[float]]:
        """For each bin of confidence: the labels given, the sum of their confidences, and how many were right."""
        bins = np.zeros((CALIBRATION_BINS, 3))
        for call in self.calls:
            if call.predicted is not None and call.confidence is not None:
                index = min(int(call.confidence * CALIBRATION_BINS), CALIBRATION_BINS - 1)
                bins[index] += 1, call.confidence, call.truth == call.predicted
        return bins.round(6).tolist()

    def mistakes(self) -> list[dict[str, Any]]:
        """The most confident first; of a regression, the largest."""
        examples = self.examples
        wrong = [
            ((call.confidence or 0) if examples.labels else judgement.earned, index, call)
            for index, judgement in enumerate(self.judgements)
            for call in judgement.calls
            if call.truth != call.predicted
        ]
        wrong.sort(key=lambda mistake: -mistake[0])
        return [shown(examples, index, call) for _, index, call in wrong[:MISTAKES]]
