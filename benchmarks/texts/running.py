"""One run of a setting on a set."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch

import adapt_hf
from adapt_hf.data.examples import Examples
from adapt_hf.scoring.scorecard import Scorecard

from ..runner import Run, is_saved, save_run, saved_runs
from .peers import BASELINES, Answers, is_multilabel, setfit_answers, train_setfit
from .speed import setfit_seconds, timed
from .suites import DEFAULT, OPTIONS, PRESETS, SETS, TIMING


def key_of(name: str, setting: str, seed: int, tuning: bool) -> Run:
    return {"set": name, "setting": setting, "seed": seed} | ({"tuning": True} if tuning else {})


def scores(answers: Answers, test: Examples) -> Run:
    """A class that the training rows lack has no probability, so its test rows count as mistakes."""
    names = sorted({*answers[0], *test.labels})
    rows = [{name: float(answer.get(name, 0)) for name in names} for answer in answers]
    if is_multilabel(test):
        predictions = [{"labels": [name for name in names if row[name] > 0.5], "scores": row} for row in rows]
    else:
        predictions = [{"label": max(row, key=row.get), "score": max(row.values())} for row in rows]
    found = Scorecard(names).add(test.rows, predictions).scores()
    return {"accuracy": found.get("micro_f1", found["accuracy"]), "macro_f1": found["macro_f1"], "ece": found["ece"]}


def fitted(train: Examples, test: Examples, seed: int, **options: Any) -> Run:
    seconds, run = timed(partial(adapt_hf.fit, train.rows, seed=seed, disable_tqdm=True, **options))
    predictions = run.predict(test.rows)
    figures = scores([one["scores"] for one in predictions], test)
    if is_multilabel(test):  # by the model's own thresholds
        chosen = [{name: float(name in one["labels"]) for name in one["scores"]} for one in predictions]
        figures = scores(chosen, test) | {"ece": figures["ece"]}
    return figures | {"seconds": seconds, "bf16": run.trainer.args.bf16, "encoder": run.record.base_model}


def finished(figures: Run) -> Run:
    rounded = {name: round(value, 4) if isinstance(value, float) else value for name, value in figures.items()}
    return rounded | {"device": torch.cuda.get_device_name() if torch.cuda.is_available() else "CPU"}


def measure(data: Path, results: Path, key: Run) -> Run:
    one, setting, seed = replace(SETS[key["set"]], tuning="tuning" in key), key["setting"], key["seed"]
    train, test = one.draw(data, seed)
    if setting == TIMING:
        ours = finished(fitted(train, test, seed, bf16=False))
        if not is_saved(balanced := key | {"setting": "balanced"}, saved_runs(results)):
            save_run(results, balanced | ours)
        return finished({"fit_seconds": ours["seconds"], "setfit_seconds": setfit_seconds(one.usual_encoder, train)})
    if setting in BASELINES:
        return finished(scores(BASELINES[setting](train, test, seed), test))
    if setting.startswith("setfit"):
        encoder = (one.usual_encoder, None) if setting == "setfit-usual" else (one.encoder, one.max_length)
        return finished(scores(setfit_answers(train_setfit(*encoder, train, seed), train, test), test))
    if setting == DEFAULT:
        return finished(fitted(train, test, seed))
    same_encoder = one.same_encoder | OPTIONS.get(setting, {"method": setting})
    return finished(fitted(train, test, seed, **({"preset": setting} if setting in PRESETS else same_encoder)))
