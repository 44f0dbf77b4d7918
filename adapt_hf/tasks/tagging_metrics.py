"""Entity-level scores."""

from typing import Any

import numpy as np
from datasets import List, Value
from seqeval.metrics.sequence_labeling import get_entities

from ..data.entities.schemes import OUTSIDE
from .metrics import OfflineMetric, class_scores, precision_recall_f1

SCORING_MODE = "seqeval, strict IOB2, micro average"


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
