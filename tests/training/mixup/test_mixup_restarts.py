import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from torch.testing import assert_close

from adapt_hf import AdaptError
from tests import tiny
from tests.training.mixup.runs import Watch, stock, trained, trainer, weights

LAUNCHED = ["adapt-ssmix", "ciaug"]
SAVING = {"save_strategy": "steps", "save_steps": 1, "per_device_train_batch_size": 2, "gradient_accumulation_steps": 2}


@pytest.mark.parametrize(
    ("method", "ours"),
    [
        ("hsmix-c", False),
        ("adapt-ssmix", False),
        ("adapt-ssmix", True),
        ("ciaug", True),
        ("ciaug", False),
        ("hypmix", False),
    ],
)
def test_a_resumed_run_repeats_the_unbroken_one(method, ours, tmp_path):
    def build():
        model = tiny.model(dropout=0.1) if ours else stock(dropout=0.1)
        return trainer(method, tmp_path, model, tiny.dataset(11), num_train_epochs=3, **SAVING)

    unbroken = build()
    unbroken.train()
    for step in (3, 4):  # the end of an epoch, and the middle of the next
        resumed = build()
        resumed.train(resume_from_checkpoint=str(tmp_path / f"checkpoint-{step}"))
        assert torch.equal(weights(resumed), weights(unbroken))
        assert_close(resumed.plan, unbroken.plan, atol=0, rtol=0)


def test_the_latest_checkpoint_is_found_and_other_rows_are_refused(tmp_path):
    unbroken, broken = trained("ciaug", tmp_path / "unbroken", **SAVING), trainer("ciaug", tmp_path, **SAVING)
    Watch(broken, "on_step_begin", lambda: 1 / (broken.state.global_step - 5))
    with pytest.raises(ZeroDivisionError):
        broken.train()
    with pytest.raises(AdaptError, match="trained on 16 rows"):
        trainer("ciaug", tmp_path, data=tiny.dataset(12), **SAVING).train(resume_from_checkpoint=True)
    resumed = trainer("ciaug", tmp_path, **SAVING)
    resumed.train(resume_from_checkpoint=True)
    assert torch.equal(weights(resumed), weights(unbroken))


def run_launched(method, folder, batch_size):
    options = {"per_device_train_batch_size": batch_size, "optim": "sgd", "learning_rate": 0.1}
    run = trained(method, folder, tiny.model(samples=0), **options)
    run.save_model(folder / method)
    return run


@pytest.mark.parametrize("processes", [2, pytest.param(1, marks=pytest.mark.slow)], ids=["torchrun", "accelerate"])
def test_launched_processes_end_with_the_weights_of_one(processes, tmp_path, monkeypatch):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    torchrun = f"torch.distributed.run --nnodes 1 --nproc_per_node 2 --master_addr 127.0.0.1 --master_port {port}"
    launcher = torchrun if processes == 2 else "accelerate.commands.launch --cpu --num_processes 1"
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    command = [sys.executable, "-m", *launcher.split(), "-m", __name__, str(tmp_path), str(8 // processes)]
    finished = subprocess.run(command, cwd=Path(__file__).parents[3], capture_output=True, text=True, timeout=600)
    assert finished.returncode == 0, finished.stderr
    for method in LAUNCHED:
        ranks = [torch.load(tmp_path / f"{method}-{rank}.pt") for rank in range(processes)]
        assert_close(ranks[0], ranks[-1], atol=0, rtol=0)
        alone = run_launched(method, tmp_path / "alone", 8)
        assert_close(ranks[0], (weights(alone), alone.plan), atol=1e-4, rtol=1e-3)
        (saved,) = (tmp_path / method).glob("*.safetensors")
        assert_close(load_file(saved), dict(alone.model.state_dict()), atol=1e-4, rtol=1e-3)


if __name__ == "__main__":
    for name in LAUNCHED:
        done = run_launched(name, Path(sys.argv[1]), int(sys.argv[2]))
        torch.save((weights(done), done.plan), Path(sys.argv[1], f"{name}-{done.args.process_index}.pt"))
    done.accelerator.wait_for_everyone()
    done.accelerator.end_training()  # or a process may abort as it exits
