"""One run of a preset, and the key that it is saved under."""

import sys
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch

from adapt_hf import adapt
from adapt_hf.comparing.bootstrap import Tallies
from adapt_hf.comparing.trials import MonitorConfig, answered, run_trial
from adapt_hf.data.examples import Examples
from adapt_hf.data.sampling import sample_rows
from adapt_hf.data.splits import Splits, read_splits
from adapt_hf.data.table import DataOptions
from adapt_hf.data.text.synonyms import swap_synonyms, wordnet
from adapt_hf.errors import AdaptError
from adapt_hf.inspecting.rows import inspect_data
from adapt_hf.models.windows import longest_input
from adapt_hf.recipes.methods import parse_method
from adapt_hf.recipes.request import Request
from adapt_hf.runs.building import starting_model
from adapt_hf.runs.fitting.preflight import checked_plan
from adapt_hf.storage.loading import locate, read_config

from .. import runner
from ..frozen import FROZEN
from .jobs import INSPECT, Job
from .measures import Run
from .presets import ADAPTED, TARGET_TEXTS
from .sets import CIAUG_LAYERS, PAPER, SETS

DELTA_ROWS = 400
CURVE_POINTS = 10
PAPER_CURVE_ROWS = 1000


@dataclass(frozen=True)
class Setup:
    """`model` and `max_steps` replace those of every preset, and runs with other values of them are kept apart."""

    data: Path
    model: str | None = None
    max_steps: int | None = None

    def find(self, split: str) -> Path | None:
        path = self.data / split
        return path if path.is_dir() else min(path.parent.glob(f"{path.name}.*"), default=None)

    def lacks(self, name: str) -> list[str]:
        return [split for split in (SETS[name].train, SETS[name].test) if self.find(split) is None]

    @property
    def overrides(self) -> Run:
        return {"model": self.model and Path(self.model).name, "max_steps": self.max_steps}

    def jobs(self, jobs: list[Job], workers: int) -> list[runner.Job]:
        """Those that have their data, as the runner takes them."""
        for name in dict.fromkeys(job.set for job in jobs):
            if lacking := self.lacks(name):
                print(f"Skipping {name}: {self.data} has no {' or '.join(lacking)}.", file=sys.stderr)
                jobs = [job for job in jobs if job.set != name]
        if any("perturbed" in job.needs for job in jobs):
            try:
                wordnet()
            except AdaptError as error:
                print(f"Skipping the robustness test. {error}", file=sys.stderr)
                jobs = [job for job in jobs if "perturbed" not in job.needs]
        return [
            runner.Job({"arm": job.arm, "seed": job.seed, **self.overrides}, partial(perform, self, job, workers))
            for job in jobs
        ]

    def saved(self, path: Path) -> dict[str, dict[int, Run]]:
        """The file's runs, by arm and seed."""
        arms: dict[str, dict[int, Run]] = {}
        for run in runner.saved_runs(path):
            if self.overrides.items() <= run.items():
                arms.setdefault(run["arm"], {})[run["seed"]] = run
        return arms


def some(examples: Examples, rows: int | None, seed: int) -> Examples:
    return examples if rows is None else sample_rows(examples, rows, seed)


@cache
def read(setup: Setup, name: str) -> Splits:
    one = SETS[name]
    splits = read_splits(setup.find(one.train), DataOptions(label_column=one.label_column), setup.find(one.test))
    assert splits.evaluation is not None
    splits = splits.by_speaker(DataOptions())
    return replace(splits, train=some(splits.train, one.pool, 0), evaluation=some(splits.evaluation, one.test_rows, 0))


def as_in_the_papers(method: str, model: str, rows: Examples) -> dict[str, Any]:
    """Where our defaults differ: the papers cut a long row, mix from the first step, and mix in lower layers too."""
    config, mixup = read_config(locate(model)), parse_method(method).mixup
    options: dict[str, Any] = {} if rows.kind == "speech" else {"max_length": longest_input(config)}
    if hasattr(mixup.trainer.arguments_class, "plain_steps"):
        options["plain_steps"] = 0
    if hasattr(mixup.trainer.arguments_class, "mix_layers") and mixup.settings.get("mix_at", "layers") == "layers":
        options["mix_layers"] = CIAUG_LAYERS
    return options


def adapted_model(targets: str, *given: Any) -> Any:
    start = starting_model(*given)
    setattr(start.model, start.model.base_model_prefix, adapt(start.model.base_model, targets))
    return start


def perform(setup: Setup, job: Job, workers: int) -> Run:
    one, splits = SETS[job.set], read(setup, job.set)
    model = setup.model or one.encoder
    if job.method == INSPECT:
        report = inspect_data(some(splits.train, DELTA_ROWS, 0).rows, DataOptions(), model)
        return {"encoder": Path(model).name, **{key: report[key] for key in report if key.startswith("delta")}}
    options = job.options | {"model": model, "method": job.method, "seed": job.seed}
    if setup.max_steps:
        options["max_steps"] = setup.max_steps
    if options.get("curvature_texts") == TARGET_TEXTS:
        options["curvature_texts"] = str(setup.find(one.test.replace("test", "validation")))
    splits = replace(splits, train=some(splits.train, one.rows, job.seed)).drawn(one.unheard, one.shots, job.seed)
    if job.set in PAPER:
        options = as_in_the_papers(job.method, model, splits.train) | options
    if layers := options.get("mix_layers"):  # of 12
        depth = read_config(locate(model)).num_hidden_layers
        options["mix_layers"] = sorted({max(1, round(layer * depth / 12)) for layer in layers})
    targets = options.pop(ADAPTED, None)
    plan = checked_plan(splits, request := Request.of(options))
    curve_rows = PAPER_CURVE_ROWS if job.set in PAPER or one.frozen else MonitorConfig.curve_rows
    config = MonitorConfig(CURVE_POINTS * ("curve" in job.needs), curve_rows, "geometry" in job.needs)
    with ExitStack() as stack:
        if one.frozen:
            stack.enter_context(FROZEN.sharing(model))
        if targets:
            stack.enter_context(patch("adapt_hf.runs.training.starting_model", partial(adapted_model, targets)))
        trial, predictor = run_trial(plan, splits, job.method, config, request.training)
    device = predictor.model.device
    run = {
        "encoder": Path(model).name,
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else device.type.upper(),
        "settings": trial.settings,
        "training_rows": trial.training_rows,
        "tallies": asdict(trial.tallies),
        "step_seconds": trial.step_seconds,
        "curve": trial.curve,
        "curvature": [value for _, value in trial.curvature],
        "geometry": trial.geometry,
        "workers": workers,
    }
    if "perturbed" in job.needs and splits.evaluation:
        run["perturbed"] = asdict(Tallies.of(*answered(predictor, swap_synonyms(splits.evaluation)[0])))
    return run
