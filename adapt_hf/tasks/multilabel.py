"""Any number of labels for each text or pair."""

from typing import Any

import numpy as np
from transformers import PreTrainedConfig

from ..data.examples import Examples
from ..models.losses import MULTI_LABEL
from ..runtime.answers import sigmoid
from .rowwise import names_of
from .scoring import MultiLabelScoring
from .text import TextTask


class MultiLabelTask(MultiLabelScoring, TextTask):
    problem_type = MULTI_LABEL

    def targets(self, examples: Examples, config: PreTrainedConfig) -> list[Any]:
        names = names_of(config)
        return [[float(name in labels) for name in names] for labels in examples.column("label")]

    def chances(self, logits: np.ndarray) -> np.ndarray:
        return sigmoid(logits)
