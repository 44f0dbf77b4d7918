"""Damaged checkpoints, a stop after the last step, and two runs on one folder."""

import json
import os
import shutil
import signal

import pytest
import torch
from safetensors.torch import load_file

from adapt_hf import AdaptError, compare, fit
from adapt_hf.runs.calibrating import calibration
from adapt_hf.storage.identity import Identity
from adapt_hf.storage.output import OutputFolder
from adapt_hf.storage.resuming import read_marker
from adapt_hf.training.trainer import AdaptTrainer
from tests import tiny
from tests.release.material import FIXTURES
from tests.release.test_stored_runs import stopped

FILES = ["optimizer.pt", "scheduler.pt", "rng_state.pth", "model.safetensors", "mixup.safetensors"]
FILES += ["trainer_state.json", "config.json", "adapt_run.json"]
DAMAGE = {
    "missing": lambda path, size: path.unlink(),
    "empty": lambda path, size: path.write_bytes(b""),
    "truncated": lambda path, size: os.truncate(path, size // 2),
    "zeroed": lambda path, size: path.write_bytes(bytes(size)),
    "ending in zeros": lambda path, size: path.write_bytes(path.read_bytes()[: size // 2].ljust(size, b"\0")),
}


def assert_same_weights(one, other):
    torch.testing.assert_close(*(load_file(folder / "model.safetensors") for folder in (one, other)), rtol=0, atol=0)


@pytest.fixture(scope="module")
def options(encoder):
    steps = {"max_steps": 7, "per_device_train_batch_size": 8, "learning_rate": 0.01, "lr_scheduler_type": "constant"}
    return {"model": encoder, "use_cpu": True, **steps}


@pytest.fixture(scope="module")
def mixing(options):
    return {**options, "method": "ciaug", "save_steps": 2, "save_total_limit": 2}


@pytest.fixture(scope="module")
def runs(mixing, tmp_path_factory):
    """An unbroken run, and one that was stopped with checkpoints 4 and 5."""
    folder = tmp_path_factory.mktemp("runs")
    fit(tiny.rows(), folder / "unbroken", **mixing)
    stopped(lambda: fit(tiny.rows(), folder / "stopped", **mixing), lambda args, state: state.global_step == 5)
    return folder


@pytest.fixture
def folder(runs, tmp_path):
    return shutil.copytree(runs / "stopped", tmp_path / "model")


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("age", ["today's", "the release's"])
def test_a_damaged_checkpoint_is_passed_over_with_a_notice(folder, age, name, damage, caplog):
    if age == "the release's":
        for step in (4, 5):
            shutil.rmtree(folder / f"checkpoint-{step}")
            shutil.copytree(FIXTURES / "stopped/ciaug/checkpoint-7", folder / f"checkpoint-{step}")
    run = Identity.of(read_marker(folder / "checkpoint-4"))
    assert OutputFolder(folder).resume_point(run).name == "checkpoint-5"
    DAMAGE[damage](path := folder / "checkpoint-5" / name, path.stat().st_size)
    assert OutputFolder(folder).resume_point(run).name == "checkpoint-4"
    assert "checkpoint-5, which is not whole" in caplog.text and name in caplog.text


@pytest.mark.parametrize(("steps", "said"), [([5], "Resuming from"), ([4, 5], "from the beginning")])
def test_falling_back_reaches_the_unbroken_model(runs, folder, mixing, steps, said, caplog):
    for step in steps:
        (folder / f"checkpoint-{step}/optimizer.pt").unlink()
    fit(tiny.rows(), folder, resume=True, **mixing)
    assert said in caplog.text
    assert_same_weights(folder, runs / "unbroken")


def test_a_damaged_checkpoint_does_not_outlast_the_earlier_ones_that_follow_it(folder, mixing):
    for step in (4, 5):
        (folder / f"checkpoint-{step}/rng_state.pth").unlink()
    stopped(lambda: fit(tiny.rows(), folder, resume=True, **mixing), lambda args, state: state.global_step == 1)
    assert [path.name for path in folder.glob("checkpoint-*")] == ["checkpoint-1"]


def test_a_checkpoint_needs_the_best_one_before_it(options, tmp_path, caplog):
    best = {"load_best_model_at_end": True, "eval_steps": 2, "metric_for_best_model": "loss", "greater_is_better": True}
    options = {**options, **best, "eval": tiny.rows(), "allow_seen": True, "method": "finetune"}
    stopped(lambda: fit(tiny.rows(), tmp_path, **options), lambda args, state: state.global_step == 5)
    chosen = json.loads((tmp_path / "checkpoint-5/trainer_state.json").read_text())["best_model_checkpoint"]
    os.truncate(f"{chosen}/model.safetensors", 10)
    fit(tiny.rows(), tmp_path, resume=True, **options)
    assert "the best checkpoint before it" in caplog.text


def test_an_unreadable_marker_does_not_cost_a_finished_model(runs, folder, mixing):
    shutil.copytree(runs / "unbroken", folder, dirs_exist_ok=True)
    for marker in folder.glob("*/adapt_run.json"):
        marker.write_text("")
    with pytest.raises(AdaptError, match="holds a finished model"):
        fit(tiny.rows(seed=1), folder, resume=True, **mixing)


@pytest.fixture(scope="module")
def calibrated(options, tmp_path_factory):
    fit(tiny.rows(), folder := tmp_path_factory.mktemp("calibrated"), **options)
    return folder


@pytest.mark.parametrize("moment", [signal.SIGINT, signal.SIGTERM, "the last step"])
def test_a_stop_around_calibration_keeps_the_training(options, calibrated, moment, tmp_path, monkeypatch, caplog):
    if moment == "the last step":
        stopped(lambda: fit(tiny.rows(), tmp_path, **options), lambda args, state: state.global_step == 7)
    else:
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt, match="training saved") as stop:
            patch.setattr(calibration, "held_out_run", lambda *_: signal.getsignal(moment)(moment, None))
            fit(tiny.rows(), tmp_path, **options)
        assert stop.value.signal_number == moment
    assert fit(tiny.rows(), tmp_path, resume=True, **options).trainer.state.global_step == 7
    assert "checkpoint-7" in caplog.text
    assert_same_weights(tmp_path, calibrated)


@pytest.mark.parametrize("first", [fit, compare])
def test_a_second_run_on_the_folder_is_refused_and_the_first_unharmed(first, options, tmp_path, monkeypatch):
    folder, stock, refused = tmp_path / "new" / "model", AdaptTrainer.prepare_training, []

    def start_others(trainer):
        monkeypatch.undo()
        for second, more in [(fit, {}), (fit, {"overwrite": True}), (fit, {"resume": True}), (compare, {})]:
            with pytest.raises(AdaptError, match="Another run is writing"):
                second(tiny.rows(), output=folder, **options, **more)
            refused.append(second)
        stock(trainer)

    monkeypatch.setattr(AdaptTrainer, "prepare_training", start_others)
    own = {"method": "probe"} if first is fit else {"methods": ["finetune"], "seeds": 1}
    first(tiny.rows(), folder, model=options["model"], max_steps=1, **own)
    assert len(refused) == 4
    assert not list(folder.glob(".*"))
    assert (folder / ("config.json" if first is fit else "report.html")).exists()


def test_a_refused_run_leaves_no_folder(tmp_path):
    with pytest.raises(AdaptError):
        fit(tmp_path / "absent.csv", tmp_path / "new" / "model")
    assert not list(tmp_path.iterdir())
