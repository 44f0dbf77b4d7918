"""Checkpoints, finished runs and comparisons that the release left go on as they would have under it."""

import shutil
import signal
from functools import partial
from itertools import pairwise
from pathlib import Path
from unittest import mock

import pytest
import torch
from transformers import DefaultFlowCallback, TrainingArguments

import adapt_hf
from adapt_hf import AdaptError, compare, fit, load
from tests import tiny
from tests.release.material import FIXTURES, data_of, fields_of, keep, missing, read, write

# Each run's kind of data and its options. The `auto` runs leave the encoder and all the settings to the release.
RUNS = {
    "auto-text": ("text", {}),
    "auto-pair": ("pair", {}),
    "ciaug": ("text", {"method": "ciaug", "model": "encoder", "max_steps": 30, "learning_rate": 1e-2}),
}
# The same, for checkpoints of format 2.
RUNS_2 = {
    "auto-text-2": ("text", {"preset": "fast"}),
    "student-2": ("text", {"model": "encoder", "unlabelled": [{"text": row["text"]} for row in tiny.rows(60, seed=1)]}),
    "ssmix-2": ("text", {"method": "auto+ssmix", "model": "encoder", "max_steps": 8, "learning_rate": 1e-2}),
}
# In the middle of an epoch.
STOP_STEP = 7
TEXTS = ["refund my late parcel", "please reset the card", "help with the account", "my courier is locked", "price"]
MIXUPS = ["ssmix", "tmix"]
COMPARISON = {"methods": ["finetune", "auto"], "seeds": 2, "max_steps": 3, "use_cpu": True}


def run(name, output, **more):
    """On the CPU, since a GPU draws other random numbers."""
    kind, options = (RUNS | RUNS_2)[name]
    return fit(data_of(kind), output, use_cpu=True, **options, **more)


def probabilities(name, predictor):
    data = list(pairwise(TEXTS)) if "pair" in name else TEXTS
    return {
        f"{index} {label}": score
        for index, row in enumerate(predictor.predict(data))
        for label, score in row["scores"].items()
    }


def as_released(name):
    return pytest.approx(
        read(FIXTURES / ("probabilities.json" if name in RUNS else "probabilities-2.json"))[name], abs=5e-4
    )


def stored(name, tmp_path):
    return shutil.copytree(FIXTURES / name, tmp_path / "output")


@pytest.mark.parametrize("name", RUNS)
def test_a_checkpoint_resumes_to_the_same_model(name, tmp_path):
    output = stored(f"stopped/{name}", tmp_path)
    # Only a run that goes on from this checkpoint can have this in its log.
    mark, path = {"step": STOP_STEP, "mark": 1}, output / f"checkpoint-{STOP_STEP}" / "trainer_state.json"
    write(path, read(path) | {"log_history": [mark]})
    resumed = run(name, output, resume=True)
    assert mark in resumed.trainer.state.log_history
    assert probabilities(name, resumed) == as_released(name)
    assert probabilities(name, load(output)) == as_released(name)
    assert run(name, output, resume=True).trainer is None


@pytest.mark.parametrize("name", RUNS_2)
def test_a_checkpoint_of_the_second_format_resumes(name, tmp_path, caplog):
    resumed = run(name, output := stored(f"stopped/{name}", tmp_path), resume=True)
    assert f"Resuming from {output}/checkpoint-{STOP_STEP}" in caplog.text
    assert probabilities(name, resumed) == as_released(name)
    assert run(name, output, resume=True).trainer is None


@pytest.mark.parametrize(("folder", "name"), [("finished", "auto-text"), ("finished-2", "student-2")])
def test_a_finished_run_is_known_as_finished(folder, name, tmp_path):
    output = stored(folder, tmp_path)
    found = run(name, output, resume=True)
    assert found.trainer is None
    assert probabilities(name, found) == as_released(name)
    assert (output / "model.safetensors").read_bytes() == (FIXTURES / folder / "model.safetensors").read_bytes()


@pytest.mark.parametrize("name", ["stopped/auto-text", "stopped/auto-text-2", "finished"])
@pytest.mark.parametrize("change", [{"seed": 1}, {"learning_rate": 0.5}, {"shots": 4}], ids=str)
def test_other_settings_or_rows_still_do_not_resume(name, change, tmp_path):
    with pytest.raises(AdaptError, match="resume"):
        run("auto-text", stored(name, tmp_path), resume=True, **change)


@pytest.mark.parametrize(
    ("file", "kind", "name", "value"),
    [
        (f"stopped/auto-text/checkpoint-{STOP_STEP}/training_args.bin", "AdaptArguments", "contrast", 10),
        (f"stopped/ciaug/checkpoint-{STOP_STEP}/training_args.bin", "CIAugArguments", "thresholds", "share"),
        ("arguments/ssmix.bin", "SSMixArguments", "span_share", 0.1),
        ("arguments/tmix.bin", "AdaptArguments", "mix_at", "layers"),
    ],
)
def test_saved_training_arguments_unpickle(file, kind, name, value):
    args = torch.load(FIXTURES / file, weights_only=False)
    assert isinstance(args, getattr(adapt_hf, kind)) and isinstance(args, TrainingArguments)
    assert getattr(args, name) == value


def test_a_half_finished_comparison_goes_on(tmp_path):
    output = stored("comparison", tmp_path)
    before = read(output / "results.json")
    comparison = compare("text.jsonl", output, **COMPARISON)
    after = read(output / "results.json")
    runs = {(run["method"], run["seed"]): run for run in after["runs"]}
    assert len(before["runs"]) == 2 and len(runs) == len(after["runs"]) == 4
    # A run that is trained again has other timings. Only auto has a new recipe.
    assert [runs[old["method"], old["seed"]] == old for old in before["runs"]] == [True, False]
    assert missing(fields_of(before), fields_of(after)) == []
    assert comparison.failures == [] and comparison.report.is_file() and comparison.headline.name == "accuracy"
    standing = comparison.standings["auto"]
    assert standing.seeds == 2 and standing.gap.low <= standing.gap.mean <= standing.gap.high
    assert standing.verdict in ("better", "worse", "within noise") and "auto" in standing.sentence


def stopped(work, when):
    """Press Ctrl-C at the end of the first step at which `when(args, state)` holds."""
    stock = DefaultFlowCallback.on_step_end

    def on_step_end(self, args, state, control, **kwargs):
        if when(args, state):
            signal.raise_signal(signal.SIGINT)
        return stock(self, args, state, control, **kwargs)

    with mock.patch.object(DefaultFlowCallback, "on_step_end", on_step_end), pytest.raises(KeyboardInterrupt):
        work()


def save_stopped(name, target):
    stopped(
        lambda: run(name, "output"), lambda args, state: (state.global_step, args.output_dir) == (STOP_STEP, "output")
    )
    keep("output", target)


def save_finished(name, target):
    run(name, "output")
    keep("output", target)


def save_probabilities(names, target):
    copies = {name: shutil.copytree(FIXTURES / "stopped" / name, name) for name in names}
    write(target, {name: probabilities(name, run(name, output, resume=True)) for name, output in copies.items()})


def save_arguments(target):
    target.mkdir()
    for method in MIXUPS:
        fit("text.jsonl", method, model="encoder", method=method, max_steps=1, save_steps=1, keep_checkpoints=True)
        shutil.copy(Path(method, "checkpoint-1/training_args.bin"), target / f"{method}.bin")


def save_comparison(target):
    stopped(lambda: compare("text.jsonl", "output", **COMPARISON), lambda args, state: args.seed == 43)
    keep("output", target)


MAKERS = {
    **{f"stopped/{name}": partial(save_stopped, name) for name in RUNS | RUNS_2},
    "finished": partial(save_finished, "auto-text"),
    "finished-2": partial(save_finished, "student-2"),
    "arguments": save_arguments,
    "comparison": save_comparison,
    "probabilities.json": partial(save_probabilities, RUNS),
    "probabilities-2.json": partial(save_probabilities, RUNS_2),
}
