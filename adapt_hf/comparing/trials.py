"""One method on one seed, kept as figures rather than as a model."""

import statistics
from dataclasses import dataclass
from typing import Any, Self

from ..data.splits import Splits
from ..recipes.plan import Plan
from ..runs.teaching import train_as_planned
from ..runs.training import Oversight, Run
from .intervals import Tallies
from .scoring import Scoring
from .watching import Watch, Watcher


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


def run_trial(plan: Plan, splits: Splits, method: str, watch: Watch, arguments: dict[str, Any]) -> tuple[Trial, Run]:
    """Train and score. `arguments` are the trainer's that are no part of the plan."""
    assert splits.evaluation is not None
    watcher = Watcher(watch, plan, splits)
    oversight = Oversight({**arguments, "disable_tqdm": True}, splits.evaluation, watcher.start)
    run = train_as_planned(plan, splits.train, oversight)
    seconds = watcher.seconds()
    scoring = Scoring.of(run, splits.evaluation)
    trial = Trial(
        method=method,
        seed=plan.seed,
        recipe=plan.record.method,
        settings=plan.record.settings,
        training_rows=len(splits.train),
        tallies=scoring.tallies(splits.held),
        seconds=seconds,
        step_seconds=statistics.median(watcher.step_seconds),
        curve=watcher.curve,
        curvature=watcher.curvature,
        geometry=watcher.geometry,
        disk=watcher.disk,
        confusion=scoring.confusion(),
        reliability=scoring.reliability(),
        mistakes=scoring.mistakes(),
    )
    return trial, run
