"""One run, and the file that keeps them."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import torch

import adapt_hf
from adapt_hf.cli import quieten_libraries

from ..saved import save_run, saved_runs
from .peers import score_setfit, train_setfit
from .speed import measure_speed
from .suites import OPTIONS, SETS
from .tables import Results


def read_results(path: Path) -> Results:
    return {(run["set"], run["setting"], run["seed"]): run for run in saved_runs(path)}


def measure(data: Path, results: Path, name: str, setting: str, seed: int) -> dict[str, Any]:
    if setting == "speed":
        return measure_speed(data, name)
    one = SETS[name]
    train, test = one.draw(data, seed)
    if setting.startswith("setfit"):
        steps = -1 if setting == "setfit" else read_results(results)[name, "speed", 0]["setfit_steps_in_our_time"]
        scores = score_setfit(train_setfit(one, train, seed, steps), test)
    else:
        # A class that the training rows lack cannot be predicted: its test rows count as mistakes.
        known = test.select(index for index, label in enumerate(test.column("label")) if label in train.labels)
        options = {"model": one.encoder, "max_length": one.max_length, **OPTIONS.get(setting, {"method": setting})}
        scores = adapt_hf.fit(train.rows, eval=known.rows, seed=seed, disable_tqdm=True, **options).metrics
        scores["accuracy"] *= len(known) / len(test)
    return {score: scores[score] for score in ("accuracy", "macro_f1", "ece")}


def perform(data: Path, results: Path, job: tuple[str, str, int]) -> None:
    quieten_libraries()
    with redirect_stdout(sys.stderr):
        figures = {name: round(value, 4) for name, value in measure(data, results, *job).items()}
    device = torch.cuda.get_device_name() if torch.cuda.is_available() else "CPU"
    run = {**dict(zip(("set", "setting", "seed"), job, strict=True)), **figures, "device": device}
    save_run(results, run)
    print(run, file=sys.stderr)
