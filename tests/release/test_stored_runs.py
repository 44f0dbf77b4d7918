"""Checkpoints, finished runs and comparisons that the release left go on, whatever the defaults are now."""

import shutil
import signal
from functools import partial
from itertools import pairwise
from unittest import mock

import pytest
from transformers import DefaultFlowCallback

from adapt_hf import AdaptError, compare, fit, load
from adapt_hf.recipes import by_task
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


def with_other_defaults(monkeypatch):
    """As in a later release: other rates, steps, heads and windows."""
    usual = by_task.schedule
    monkeypatch.setattr(by_task, "schedule", lambda *given, **named: usual(*given, **named) | {"learning_rate": 0.3})
    monkeypatch.setattr(by_task, "epoch_steps", lambda rows: 9)
    monkeypatch.setattr(by_task, "ALIGNED_CONFIG", by_task.ALIGNED_CONFIG | {"pooling": "cls"})
    monkeypatch.setattr("adapt_hf.recipes.distillation.BATCH_SIZE", 8)
    monkeypatch.setattr("adapt_hf.tasks.text_inputs.window_size", lambda *_: 12)


def stored(name, tmp_path):
    return shutil.copytree(FIXTURES / name, tmp_path / "output")


@pytest.mark.parametrize("name", RUNS | RUNS_2)
def test_a_checkpoint_resumes_by_the_settings_that_it_stored(name, tmp_path, monkeypatch, caplog):
    output = stored(f"stopped/{name}", tmp_path)
    checkpoint = output / f"checkpoint-{STOP_STEP}"
    settings, config = read(checkpoint / "adapt_run.json")["settings"], read(checkpoint / "config.json")
    with_other_defaults(monkeypatch)
    resumed = run(name, output, resume=True)
    assert f"Resuming from {checkpoint}" in caplog.text
    args = resumed.trainer.args
    assert resumed.trainer.state.global_step == settings.get("student_steps", settings["max_steps"])
    assert (args.learning_rate, args.contrast) == (settings["learning_rate"], settings.get("contrast", 0))
    assert args.per_device_train_batch_size == (32 if name == "student-2" else 16)
    for field in ("head_type", "pooling", "window_tokens"):
        assert getattr(resumed.model.config, field, None) == config.get(field)
    assert probabilities(name, load(output)) == pytest.approx(probabilities(name, resumed), abs=1e-5)
    assert run(name, output, resume=True).trainer is None


@pytest.mark.parametrize(("folder", "name"), [("finished", "auto-text"), ("finished-2", "student-2")])
def test_a_finished_run_is_known_as_finished(folder, name, tmp_path, monkeypatch):
    with_other_defaults(monkeypatch)
    output = stored(folder, tmp_path)
    found = run(name, output, resume=True)
    assert found.trainer is None
    assert probabilities(name, found) == as_released(name)
    assert (output / "model.safetensors").read_bytes() == (FIXTURES / folder / "model.safetensors").read_bytes()


@pytest.mark.parametrize("name", ["auto-text", "auto-text-2"])
def test_a_checkpoint_keeps_its_encoder_when_the_default_changes(name, tmp_path, monkeypatch):
    monkeypatch.setattr("adapt_hf.recipes.encoders.is_english", lambda *_: False)
    assert run(name, stored(f"stopped/{name}", tmp_path), resume=True).trainer.state.global_step == 24


@pytest.mark.parametrize("name", ["stopped/auto-text", "stopped/auto-text-2", "finished"])
@pytest.mark.parametrize("change", [{"seed": 1}, {"learning_rate": 0.5}, {"shots": 4}], ids=str)
def test_other_settings_or_rows_still_do_not_resume(name, change, tmp_path):
    with pytest.raises(AdaptError, match="resume"):
        run("auto-text", stored(name, tmp_path), resume=True, **change)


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


def save_comparison(target):
    stopped(lambda: compare("text.jsonl", "output", **COMPARISON), lambda args, state: args.seed == 43)
    keep("output", target)


MAKERS = {
    **{f"stopped/{name}": partial(save_stopped, name) for name in RUNS | RUNS_2},
    "finished": partial(save_finished, "auto-text"),
    "finished-2": partial(save_finished, "student-2"),
    "comparison": save_comparison,
    "probabilities.json": partial(save_probabilities, ["auto-text"]),
    "probabilities-2.json": partial(save_probabilities, ["student-2"]),
}
