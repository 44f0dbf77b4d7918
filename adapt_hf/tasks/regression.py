"""One number for each text or pair."""

from typing import Any

import numpy as np
from transformers import PreTrainedConfig

from ..data import readers
from ..data.examples import Examples
from ..errors import AdaptError
from ..models.losses import REGRESSION
from .base import Prediction
from .judging import Call, Headline, Judgement
from .text import TextTask


class RegressionTask(TextTask):
    reader = readers.REGRESSION
    problem_type = REGRESSION
    headline = Headline("mae", "mean absolute error", is_error=True)

    def outputs(self, examples: Examples) -> list[str]:
        return ["value"]

    def check_trainable(self, examples: Examples) -> None:
        if len(set(examples.column("label"))) < 2:
            raise AdaptError(f"Every row of {examples.source} has the same value, so there is nothing to learn.")

    def conform(self, examples: Examples, outputs: list[str]) -> Examples:
        return examples

    def targets(self, examples: Examples, config: PreTrainedConfig) -> list[Any]:
        return examples.column("label")

    def describe(self, logits: np.ndarray, names: list[str]) -> Prediction:
        return {"value": logits.item()}

    def judge(self, row: dict[str, Any], prediction: Prediction) -> Judgement:
        truth, value = row["label"], prediction["value"]
        return Judgement(abs(value - truth), 1, [Call(f"{truth:g}", f"{value:g}")])

    def metric(self) -> Any:
        from .metrics import Regression

        return Regression()

    def chances(self, logits: np.ndarray) -> np.ndarray:
        return logits.ravel()
