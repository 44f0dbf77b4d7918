"""One method on one seed, trained by `fit`'s own steps and kept as figures rather than as a model."""

import statistics
import tempfile
import time
from dataclasses import dataclass, replace
from typing import Any, Self

from ..data.splits import Splits
from ..recipes.arguments import Options
from ..recipes.methods import parse_method
from ..recipes.plan import Plan, make_plan
from ..runs.fitting import build_trainer, train
from ..runs.predictor import Predictor
from ..storage.output import OutputFolder
from .intervals import Tallies
from .scoring import Scoring
from .watching import Watch, Watcher


@dataclass
class Trial:
    """A finished run.

    Attributes:
        recipe: The method's full name, with what `auto` stood for.
        seconds: Wall time from encoding the training rows to the last step, or to the end of calibration.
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


def plan_for(splits: Splits, method: str, seed: int, options: dict[str, Any]) -> Plan:
    """`options` are `fit`'s, apart from those that choose the rows."""
    chosen, rest = parse_method(method), {**options, "disable_tqdm": True}
    model, max_length, freeze = (rest.pop(name, None) for name in ("model", "max_length", "freeze"))
    return make_plan(splits, chosen, Options.sort(rest, chosen), model, seed, max_length, freeze)


def run_trial(
    splits: Splits, method: str, seed: int, options: dict[str, Any], watch: Watch, rows: list[int] | None = None
) -> tuple[Trial, Predictor]:
    """Train and score. `rows` are the evaluation rows' indices in the data, if they differ between seeds."""
    assert splits.evaluation is not None
    plan = plan_for(splits, method, seed, options)
    with tempfile.TemporaryDirectory() as scratch:
        folder, started = OutputFolder(scratch), time.perf_counter()
        trainer = build_trainer(plan, folder, seed)
        watcher = Watcher(watch, trainer, plan, splits, started)
        trainer.add_callback(watcher)
        # The evaluation rows are scored below, row by row; `train` need not predict them too.
        unscored = replace(plan, splits=replace(plan.splits, evaluation=None))
        train(unscored, trainer, folder, resume=False, keep=False, save=False)
        seconds, predictor = watcher.seconds(), watcher.predictor
    scoring = Scoring.of(predictor, splits.evaluation)
    trial = Trial(
        method=method,
        seed=seed,
        recipe=plan.record.method,
        settings=plan.record.settings,
        training_rows=len(splits.train),
        tallies=scoring.tallies(rows),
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
    return trial, predictor
