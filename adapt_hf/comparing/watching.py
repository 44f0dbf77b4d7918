"""What a comparison observes while a model trains. Observing changes neither the model nor its measured time."""

import random
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from ..data.splits import Splits
from ..geometry.curvature import MIN_POINTS, measure_geometry
from ..models.ball import expmap0
from ..recipes.plan import Plan
from ..runs.predictor import Predictor
from ..training.trainer import AdaptTrainer
from .scoring import Scoring

CURVATURE_POINTS = 20
GEOMETRY_ROWS = 300


@dataclass(frozen=True)
class Watch:
    """What to observe beyond the final score.

    Attributes:
        curve_points: Scores taken at even intervals, after one at step 0. With 0 there is no learning curve.
        curve_rows: The evaluation rows that each of them is taken on.
        geometry: Whether to measure the training rows' embeddings before and after training.
        progress: Is told the share of the run that each step has done.
    """

    curve_points: int = 4
    curve_rows: int = 128
    geometry: bool = True
    progress: Callable[[float], Any] | None = None


class Watcher(TrainerCallback):
    def __init__(self, watch: Watch, plan: Plan, splits: Splits) -> None:
        assert splits.evaluation is not None
        self.watch, self.plan, self.splits, self.started = watch, plan, splits, time.perf_counter()
        self.curve_examples = splits.evaluation.select(self.sample(len(splits.evaluation), watch.curve_rows))
        self.curve: list[list[float]] = []
        self.curvature: list[list[float]] = []
        self.geometry: dict[str, dict[str, float]] = {}
        self.disk: dict[str, Any] = {}
        self.observing_seconds = self.step_began = 0.0
        self.step_seconds: list[float] = []

    def start(self, trainer: AdaptTrainer) -> None:
        self.trainer, self.predictor = trainer, Predictor(self.plan.task, trainer.model, trainer.processing_class)
        trainer.add_callback(self)
        trainer.train()

    def sample(self, count: int, limit: int) -> list[int]:
        return sorted(random.Random(self.plan.seed).sample(range(count), min(count, limit)))

    @contextmanager
    def observing(self) -> Iterator[None]:
        began = time.perf_counter()
        # Some encoders draw random numbers even in evaluation. Only the CPU's generator is used for that.
        with torch.random.fork_rng(devices=[]):
            yield
        self.observing_seconds += time.perf_counter() - began

    def on_train_begin(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self.look(state)

    def on_step_begin(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self.step_began = time.perf_counter()

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self.step_seconds.append(time.perf_counter() - self.step_began)
        self.look(state)
        if self.watch.progress:
            self.watch.progress(1 / state.max_steps)

    def seconds(self) -> float:
        """The time that the run has taken so far, without the time spent observing it."""
        return time.perf_counter() - self.started - self.observing_seconds

    def look(self, state: TrainerState) -> None:
        step, steps = state.global_step, state.max_steps

        def due(points: int) -> bool:
            return step * points // steps != (step - 1) * points // steps

        with self.observing():
            if due(CURVATURE_POINTS) and (curvature := getattr(self.predictor.model, "curvature", 0)):
                self.curvature.append([step, round(curvature, 6)])
            if due(self.watch.curve_points):
                score = Scoring.of(self.predictor, self.curve_examples).tallies().score
                self.curve.append([step, round(state.epoch or 0, 3), round(score, 6)])
            if due(1) and self.watch.geometry:
                self.measure("after" if step else "before")

    def measure(self, moment: str) -> None:
        dataset = self.trainer.train_dataset
        inputs = len(dataset) - len(self.plan.names or ())
        indices = self.sample(inputs, GEOMETRY_ROWS)
        if len(indices) < MIN_POINTS:
            return
        features = self.trainer.embed([dataset[index] for index in indices])
        geometry = measure_geometry(features)
        self.geometry[moment] = {**geometry._asdict(), "distance": torch.pdist(features).mean().item()}
        # Where long rows were cut into several inputs, an input's classes are not known.
        if moment == "after" and inputs == len(self.splits.train):
            classes = self.splits.classes
            curvature = getattr(self.predictor.model, "curvature", 0) or geometry.curvature
            self.disk = on_the_disk(features, [classes[index] for index in indices], curvature)


def on_the_disk(features: Tensor, classes: list[list[str]], curvature: float) -> dict[str, Any]:
    """Rows and class means in the unit disk, placed as a head with a bottleneck two wide would start them."""
    centred = features - features.mean(0)
    codes = centred @ torch.linalg.svd(centred, full_matrices=False).Vh[:2].T
    codes /= codes.norm(dim=1).mean().clamp(min=1e-12)
    members = defaultdict(list)
    for index, names in enumerate(classes):
        for name in dict.fromkeys(names):
            members[name].append(index)

    def placed(points: Tensor) -> Any:
        return np.round((curvature**0.5 * expmap0(points, torch.tensor(curvature))).double().numpy(), 3).tolist()

    return {
        "curvature": curvature,
        "rows": [[*point, names[0] if names else None] for point, names in zip(placed(codes), classes, strict=True)],
        "classes": {name: placed(codes[indices].mean(0)) for name, indices in members.items()},
    }
