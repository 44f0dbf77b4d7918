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


def quantiles(distances: np.ndarray, median_at: float = 0.5) -> list[float]:
    """101 percentiles, stretched so that the median of `distances` lies at the quantile `median_at`.

    Weibull's positions are the chances for a new row, which exceeds the largest of n once in n + 1 times.
    """
    shares = np.interp(np.linspace(0, 1, 101), [0, median_at, 1], [0, 0.5, 1])
    return np.quantile(distances, shares, method="weibull").tolist()
