"""One method on one seed, kept as figures rather than as a model."""

import random
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from ..data.examples import Examples
from ..data.splits import Splits
from ..geometry.curvature import MIN_POINTS, measure_geometry
from ..models.ball import expmap0
from ..recipes.plan import Plan
from ..runs.fitting.distillation import train_as_planned
from ..runs.predicting.predictor import Predictor
from ..runs.training import Run, TrainHooks
from ..scoring.findings import Findings
from ..scoring.judging import Prediction
from ..scoring.scorecard import Scorecard
from ..training.trainer import AdaptTrainer
from .bootstrap import Tallies

CURVATURE_POINTS = 20
GEOMETRY_ROWS = 300


@dataclass(frozen=True)
class MonitorConfig:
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


@dataclass
class Trial:
    """A finished run.

    Attributes:
        recipe: The method's full name, with what `auto` stood for.
        seconds: Wall time from loading the encoder to the last step, or to the end of calibration.
        step_seconds: The median time of a step.
        curve: The step, the epoch and the score, on a sample of the evaluation rows.
        curvature: The step and the head's curvature.
        geometry: Of the training rows' embeddings `before` and `after` training.
        disk: The rows and the classes on the Poincaré disk, after training.
        confusion: The true label, the predicted one and the count, for each pair that occurs.
        reliability: A `Scorecard`'s `bins`.
    """

    method: str
    seed: int
    recipe: str
    settings: dict[str, Any]
    training_rows: int
    tallies: Tallies
    seconds: float
    step_seconds: float
    curve: list[list[float]]
    curvature: list[list[float]]
    geometry: dict[str, dict[str, float]]
    disk: dict[str, Any]
    confusion: list[list[Any]]
    reliability: list[list[float]]
    mistakes: list[dict[str, Any]]

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls(**{**stored, "tallies": Tallies(**stored["tallies"])})


def run_trial(
    plan: Plan, splits: Splits, method: str, config: MonitorConfig, arguments: dict[str, Any]
) -> tuple[Trial, Run]:
    """Train and score. `arguments` are the trainer's that are no part of the plan."""
    assert splits.evaluation is not None
    monitor = MonitorCallback(config, plan, splits)
    hooks = TrainHooks({**arguments, "disable_tqdm": True}, splits.evaluation, monitor.start)
    run = train_as_planned(plan, splits.train, hooks)
    seconds = monitor.seconds()
    examples, predictions = answered(run, splits.evaluation)
    card = Scorecard(run.outputs).add(examples.rows, predictions)
    trial = Trial(
        method=method,
        seed=plan.seed,
        recipe=plan.record.method,
        settings=plan.record.settings,
        training_rows=len(splits.train),
        tallies=Tallies.of(examples, predictions, splits.held),
        seconds=seconds,
        step_seconds=statistics.median(monitor.step_seconds),
        curve=monitor.curve,
        curvature=monitor.curvature,
        geometry=monitor.geometry,
        disk=monitor.disk,
        confusion=[[*pair, count] for pair, count in card.confusion().items()],
        reliability=card.bins.round(6).tolist(),
        mistakes=Findings().add(examples, predictions).found()["mistakes"],
    )
    return trial, run


def answered(predictor: Predictor, examples: Examples) -> tuple[Examples, list[Prediction]]:
    """The rows with their labels as the model spells them, and its predictions."""
    examples = predictor.task.conform(examples, predictor.outputs)
    return examples, predictor.answer(examples)


class MonitorCallback(TrainerCallback):
    """Records curves and geometry during training, which changes neither the model nor its measured time."""

    def __init__(self, config: MonitorConfig, plan: Plan, splits: Splits) -> None:
        assert splits.evaluation is not None
        self.config, self.plan, self.splits, self.started = config, plan, splits, time.perf_counter()
        self.curve_examples = splits.evaluation.select(self.sample(len(splits.evaluation), config.curve_rows))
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
        self.record(state)

    def on_step_begin(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self.step_began = time.perf_counter()

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self.step_seconds.append(time.perf_counter() - self.step_began)
        self.record(state)
        if self.config.progress:
            self.config.progress(1 / state.max_steps)

    def seconds(self) -> float:
        """The time that the run has taken so far, without the time spent observing it."""
        return time.perf_counter() - self.started - self.observing_seconds

    def record(self, state: TrainerState) -> None:
        step, steps = state.global_step, state.max_steps

        def due(points: int) -> bool:
            return step * points // steps != (step - 1) * points // steps

        with self.observing():
            if due(CURVATURE_POINTS) and (curvature := getattr(self.predictor.model, "curvature", 0)):
                self.curvature.append([step, round(curvature, 6)])
            if due(self.config.curve_points):
                score = Tallies.of(*answered(self.predictor, self.curve_examples)).score
                self.curve.append([step, round(state.epoch or 0, 3), round(score, 6)])
            if due(1) and self.config.geometry:
                self.measure_embeddings("after" if step else "before")

    def measure_embeddings(self, moment: str) -> None:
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
