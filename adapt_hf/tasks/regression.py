"""One number for each text or pair."""

from typing import Any

import numpy as np
from transformers import PreTrainedConfig

from ..data.examples import Examples
from ..errors import AdaptError
from ..models.losses import REGRESSION
from .scoring import RegressionScoring
from .text import TextTask


class RegressionTask(RegressionScoring, TextTask):
    problem_type = REGRESSION

    def outputs(self, examples: Examples) -> list[str]:
        return ["value"]

    def check_trainable(self, examples: Examples) -> None:
        if len(set(examples.column("label"))) < 2:
            raise AdaptError(f"Every row of {examples.source} has the same value, so there is nothing to learn.")

    def targets(self, examples: Examples, config: PreTrainedConfig) -> list[Any]:
        return examples.column("label")

    def chances(self, logits: np.ndarray) -> np.ndarray:
        return logits.ravel()
