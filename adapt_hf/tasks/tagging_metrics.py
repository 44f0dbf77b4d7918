"""Entity-level scores."""

from typing import Any

from datasets import List, Value
from seqeval.metrics.sequence_labeling import precision_recall_fscore_support

from ..data.schemes import OUTSIDE
from .metrics import OfflineMetric

SCORING_MODE = "seqeval, strict IOB2, micro average"


class Entities(OfflineMetric):
    """Precision, recall and F1 of whole entities, from valid IOB2 tags. On those, seqeval's two modes agree."""

    prediction_type = reference_type = List(Value("string"))

    def _compute(self, predictions: Any, references: Any) -> dict[str, Any]:
        rows = [[list(row) for row in side] for side in (references, predictions)]
        names = sorted({tag[2:] for side in rows for row in side for tag in row if tag != OUTSIDE})
        # seqeval misreads types with a hyphen at either end, so it is given numbers.
        code = {name: f"{index:06}" for index, name in enumerate(names)}
        truth, found = ([[tag[:2] + code.get(tag[2:], "") for tag in row] for row in side] for side in rows)
        if not names:
            return {"f1": 0.0, "precision": 0.0, "recall": 0.0, "macro_f1": 0.0, "mode": SCORING_MODE, "per_class": {}}
        precision, recall, f1, _ = precision_recall_fscore_support(truth, found, average="micro", zero_division=0)
        by_type = precision_recall_fscore_support(truth, found, zero_division=0)
        return {
            "f1": float(f1),
            "precision": float(precision),
            "recall": float(recall),
            "macro_f1": float(by_type[2].mean()),
            "mode": SCORING_MODE,
            "per_class": {
                name: {"precision": float(p), "recall": float(r), "f1": float(f), "support": int(support)}
                for name, p, r, f, support in zip(names, *by_type, strict=True)
            },
        }
