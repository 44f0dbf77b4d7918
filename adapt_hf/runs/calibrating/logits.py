"""Reading a trained model's logits and distances, and changing its logits for good."""

from typing import NamedTuple

import numpy as np
import torch

from ...data.examples import Examples
from ...training.features import row_features
from ..predicting.predictor import Predictor


class LogitsAndDistances(NamedTuple):
    logits: np.ndarray
    distances: np.ndarray


@torch.no_grad()
def logits_and_distances(run: Predictor, rows: Examples) -> LogitsAndDistances:
    task, head = run.task, run.model.head
    encoded = task.encode(rows, run.processor, run.model.config)
    features = row_features(run.model, encoded, task.collator(run.processor), 32).to(head.centre)
    return LogitsAndDistances(*(one.cpu().double().numpy() for one in (head(features).logits, head.distance(features))))


def rescale(run: Predictor, factor: float, offsets: np.ndarray) -> None:
    run.model.head.rescale(factor, torch.from_numpy(offsets).to(run.model.head.centre))


def quantiles(distances: np.ndarray) -> list[float]:
    """Weibull's positions are the chances for a new row, which exceeds the largest of n once in n + 1 times."""
    return np.quantile(distances, np.linspace(0, 1, 101), method="weibull").tolist()
