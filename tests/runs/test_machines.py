"""Machines that the tests do not run on, as far as they can be simulated."""

import io
import json
import math
import sys
from pathlib import Path

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves
from transformers import TrainingArguments

from adapt_hf import AdaptError, AdaptTrainer, fit
from adapt_hf.cli import main
from adapt_hf.recipes.methods import parse_method
from adapt_hf.runs import machine
from adapt_hf.training import trainer
from tests import tiny
from tests.speech import sounds
from tests.storage import kinds


class AppleGPU(TorchFunctionMode):
    """Counts what comes from a parameter as being on the device until `cpu()`, and refuses what the device lacks."""

    LACKS = ("linalg_eigh", "linalg_svd", "linalg_qr", "pdist")

    def __torch_function__(self, func, types, args=(), kwargs=None):
        result, name = func(*args, **kwargs or {}), getattr(func, "__name__", "")
        if any(isinstance(one, torch.nn.Parameter) or hasattr(one, "on_gpu") for one in tree_leaves((args, kwargs))):
            if name == "cpu":
                return result.clone()
            assert name not in self.LACKS
            for one in filter(torch.is_tensor, tree_leaves(result)):
                assert one.dtype != torch.float64, name
                one.on_gpu = True
        return result


@pytest.mark.parametrize(
    ("kind", "options"),
    [("speech", {}), ("tagging", {}), ("regression", {}), ("text", {"method": "auto+ciaug", "bottleneck_size": 4})],
)
def test_nothing_asks_an_apple_gpu_for_what_it_lacks(kind, options, tmp_path):
    data, encoder = kinds.data_and_encoder(kind, tmp_path)
    with AppleGPU():
        assert fit(data, model=encoder, eval=data, allow_seen=True, max_steps=1, use_cpu=True, **options).metrics


def test_resuming_restores_the_random_state_of_a_device_that_trainer_leaves_out(tmp_path, monkeypatch):
    restored = []
    monkeypatch.setattr(trainer, "UNSAVED_RANDOM_STATE", ("cpu",))
    monkeypatch.setattr(torch.cpu, "get_rng_state", lambda device: torch.tensor([7]), raising=False)
    monkeypatch.setattr(torch.cpu, "set_rng_state", lambda state, device: restored.append(int(state)), raising=False)
    args = TrainingArguments(tmp_path, max_steps=2, save_steps=1, use_cpu=True)
    for checkpoint in (None, str(tmp_path / "checkpoint-1")):
        AdaptTrainer(tiny.model(), args, train_dataset=tiny.dataset(), processing_class=tiny.tokenizer()).train(
            checkpoint
        )
    assert restored == [7]


@pytest.mark.parametrize(("kind", "method"), [("text", "auto"), ("text", "ciaug"), ("speech", "auto")])
def test_several_gpus_without_a_launcher_train_as_one_does(kind, method, tmp_path, monkeypatch, caplog):
    data, encoder = kinds.data_and_encoder(kind, tmp_path)
    options = {"model": encoder, "method": method, "max_steps": 2, "per_device_train_batch_size": 2, "use_cpu": False}
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    run = fit(data, **options)
    assert run.trainer.state.train_batch_size == 2
    assert caplog.text.count("one of the 4 GPUs") == 1


@pytest.mark.parametrize(
    ("family", "method"),
    [
        *((family, method) for family in tiny.FAMILIES for method in ("adapt-vib", "finetune")),
        *(("bert", method) for method in ("probe", "vib-paper", "adapt-ssmix", "auto+wordmix")),
        *((family, "adapt-vib") for family in ("xls-r", "hubert", "wavlm", "whisper")),
    ],
)
def test_ddp_need_not_look_for_unused_weights(family, method, tmp_path, monkeypatch):
    if family in tiny.FAMILIES:
        encoder = tiny.save_encoder(tmp_path / "encoder", family)
        tasks = [tiny.rows(6), kinds.tagged_rows()[:6]][: 1 if "mix" in method else 2]
    else:
        encoder, tasks = sounds.save_encoder(tmp_path / "encoder", family), [tmp_path / "clips"]
        sounds.write_classes(tmp_path / "clips", count=2)
    stock, unused = AdaptTrainer.training_step, []

    def step(self, model, *args):
        loss = stock(self, model, *args)
        unused.append([name for name, one in model.named_parameters() if one.requires_grad and one.grad is None])
        return loss

    monkeypatch.setattr(AdaptTrainer, "training_step", step)
    for data in tasks:
        run = fit(data, model=encoder, method=method, max_steps=1, freeze=None if method == "probe" else "none")
        assert run.trainer.args.ddp_find_unused_parameters is False
    assert unused and not any(unused)


def test_a_pipe_in_a_windows_code_page_gets_utf8(trained, monkeypatch):
    for name in ("stdout", "stderr"):
        monkeypatch.setattr(sys, name, io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True))
    assert main(["predict", str(trained), "--text", "café 東京"]) == 0
    assert json.loads(sys.stdout.buffer.getvalue().decode())["input"] == {"text": "café 東京"}
    assert main(["predict", "./東京", "--text", "a"]) == 2
    assert "東京" in sys.stderr.buffer.getvalue().decode()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("command", ["predict", "evaluate"])
def test_a_full_disk_behind_standard_output_gets_one_message(command, cli, trained, tickets, monkeypatch):
    with Path("/dev/full").open("w") as full, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", full)
        result = cli(command, trained, tickets, *["--allow-seen"] * (command == "evaluate"))
    assert result.status == 2
    assert "No space left" in result.err


@pytest.mark.parametrize("value", [math.nan, math.inf])
@pytest.mark.parametrize(
    "name",
    ["curvature", "holdout", "learning_rate", "beta", "contrast", "warmup_steps", "adam_epsilon", "num_train_epochs"],
)
def test_a_number_that_is_not_finite_is_refused_by_name(name, value):
    with pytest.raises(AdaptError, match=f"^{name} is {value}"):
        fit(tiny.rows(), model="./never-opened", **{name: value})


@pytest.mark.parametrize(("launcher", "precision"), [(None, "bf16"), ("no", "no"), ("bf16", "bf16")])
def test_the_launcher_has_the_say_on_precision(launcher, precision, monkeypatch):
    monkeypatch.setattr(machine, "gains_from_bf16", lambda device, width: True)
    if launcher:
        monkeypatch.setenv("ACCELERATE_MIXED_PRECISION", launcher)
    assert machine.build_arguments(parse_method("auto"), {"use_cpu": True}).mixed_precision == precision
