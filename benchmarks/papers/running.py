"""Runs the jobs that a results file lacks, and saves each as it ends."""

import gc
import json
import multiprocessing
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import torch

from adapt_hf.comparing.results import write_whole
from adapt_hf.comparing.scoring import Scoring
from adapt_hf.comparing.trials import run_trial
from adapt_hf.comparing.watching import Watch
from adapt_hf.console import each_notice_once
from adapt_hf.data.examples import Examples
from adapt_hf.data.sampling import sample_rows
from adapt_hf.data.splits import Splits, read_splits
from adapt_hf.data.table import DataOptions
from adapt_hf.data.text.synonyms import swap_synonyms, wordnet
from adapt_hf.errors import AdaptError
from adapt_hf.inspecting.rows import inspect_data

from .frozen_speech import FrozenSpeech
from .jobs import INSPECT, Job
from .measures import Run
from .presets import TARGET_TEXTS
from .sets import PAPER, SETS

FORMAT_VERSION = 1
DELTA_ROWS = 400
CURVE_POINTS = 10
PAPER_CURVE_ROWS = 1000


@dataclass(frozen=True)
class Setup:
    """`model` and `max_steps` replace those of every preset."""

    data: Path
    model: str | None = None
    max_steps: int | None = None

    def find(self, split: str) -> Path | None:
        path = self.data / split
        return path if path.is_dir() else min(path.parent.glob(f"{path.name}.*"), default=None)

    def lacks(self, name: str) -> list[str]:
        return [split for split in (SETS[name].train, SETS[name].test) if self.find(split) is None]


def some(examples: Examples, rows: int | None, seed: int) -> Examples:
    return examples if rows is None else sample_rows(examples, rows, seed)


@cache
def read(setup: Setup, name: str) -> Splits:
    one = SETS[name]
    splits = read_splits(setup.find(one.train), DataOptions(label_column=one.label_column), setup.find(one.test))
    assert splits.evaluation is not None
    task = FrozenSpeech() if one.frozen else splits.task
    return replace(splits, task=task, evaluation=some(splits.evaluation, one.test_rows, 0))


def perform(setup: Setup, job: Job) -> Run:
    one, splits = SETS[job.set], read(setup, job.set)
    model = setup.model or one.encoder
    if job.method == INSPECT:
        report = inspect_data(some(splits.train, DELTA_ROWS, 0).rows, DataOptions(), model)
        return {"encoder": Path(model).name, **{key: report[key] for key in report if key.startswith("delta")}}
    options = job.options | {"model": model} | ({"max_steps": setup.max_steps} if setup.max_steps else {})
    if options.get("curvature_texts") == TARGET_TEXTS:
        options["curvature_texts"] = str(setup.find(one.test.replace("test", "validation")))
    splits = replace(splits, train=some(splits.train, one.rows, job.seed)).with_shots(one.shots, job.seed)
    curve_rows = PAPER_CURVE_ROWS if job.set in PAPER else Watch.curve_rows
    watch = Watch(CURVE_POINTS * ("curve" in job.needs), curve_rows, "geometry" in job.needs)
    trial, predictor = run_trial(splits, job.method, job.seed, options, watch)
    device = predictor.model.device
    run = {
        "encoder": Path(model).name,
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else device.type.upper(),
        "settings": trial.settings,
        "training_rows": trial.training_rows,
        "tallies": asdict(trial.tallies),
        "step_seconds": trial.step_seconds,
        "curve": trial.curve,
        "curvature": [value for _, value in trial.curvature[:1] + trial.curvature[-1:]],
        "geometry": trial.geometry,
    }
    if "perturbed" in job.needs and splits.evaluation:
        run["perturbed"] = asdict(Scoring.of(predictor, swap_synonyms(splits.evaluation)[0]).tallies())
    return run


def attempt(setup: Setup, job: Job) -> Run | str:
    try:
        return perform(setup, job)
    except Exception as error:  # one run's fault must not lose the others
        return f"{type(error).__name__}: {error}"


def outcomes(setup: Setup, jobs: list[Job], workers: int, deadline: float | None) -> Iterator[tuple[Job, Run | str]]:
    """The workers are forked once the libraries and the data are loaded, and before any of them has touched CUDA."""
    gc.freeze()  # or every run's collections would walk, and copy, all that the workers share
    with each_notice_once(), ProcessPoolExecutor(workers, multiprocessing.get_context("fork")) as pool:
        futures = {pool.submit(attempt, setup, job): job for job in jobs}
        try:
            for future in as_completed(futures, None if deadline is None else deadline - time.monotonic()):
                yield futures[future], future.result()
        except TimeoutError:
            print("Stopped by the clock. The same command goes on from here.", file=sys.stderr)
        finally:
            for worker in multiprocessing.active_children():
                worker.kill()


def load(path: Path) -> dict[str, Any]:
    stored = json.loads(path.read_text(encoding="utf-8"))
    if stored.get("format_version") != FORMAT_VERSION:
        raise AdaptError(f"{path} is not a results file of format version {FORMAT_VERSION}.")
    return stored


def save(stored: dict[str, Any], path: Path) -> None:
    """One line for each arm, which keeps the file small and its changes readable."""
    head = json.dumps({key: value for key, value in stored.items() if key != "runs"})[:-1]
    arms = (f"{json.dumps(arm)}: {json.dumps(runs, separators=(',', ':'))}" for arm, runs in stored["runs"].items())
    write_whole(path, head + ', "runs": {\n' + ",\n".join(arms) + "\n}}\n")


def run_missing(setup: Setup, jobs: list[Job], path: Path, workers: int = 1, deadline: float | None = None) -> int:
    """Returns the number of runs that failed."""
    overrides = {"model": setup.model and Path(setup.model).name, "max_steps": setup.max_steps}
    stored = load(path) if path.exists() else {"format_version": FORMAT_VERSION, "overrides": overrides, "runs": {}}
    if stored["overrides"] != overrides:
        raise AdaptError(f"{path} holds runs with {stored['overrides']}, not {overrides}. Give another --results.")
    jobs = [job for job in jobs if str(job.seed) not in stored["runs"].get(job.arm, {})]
    for name in dict.fromkeys(job.set for job in jobs):
        if lacking := setup.lacks(name):
            print(f"Skipping {name}: {setup.data} has no {' or '.join(lacking)}.", file=sys.stderr)
            jobs = [job for job in jobs if job.set != name]
        else:
            read(setup, name)
    if any("perturbed" in job.needs for job in jobs):
        try:
            wordnet()
        except AdaptError as error:
            print(f"Skipping the robustness test. {error}", file=sys.stderr)
            jobs = [job for job in jobs if "perturbed" not in job.needs]
    failures, began = 0, time.monotonic()
    for number, (job, outcome) in enumerate(outcomes(setup, jobs, workers, deadline), 1):
        line = f"{number}/{len(jobs)} after {time.monotonic() - began:.0f} s: {job.set} {job.method} seed {job.seed}"
        if isinstance(outcome, str):
            failures, line = failures + 1, f"{line} FAILED. {outcome}"
        else:
            stored["runs"].setdefault(job.arm, {})[str(job.seed)] = {**outcome, "workers": workers}
            save(stored, path)
        print(line, file=sys.stderr, flush=True)
    return failures
