"""Each fault is real: a process that is killed, a write that the system fails."""

import json
import multiprocessing
import os
import resource
import shutil
import signal
import socket
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file

import adapt_hf
from adapt_hf.cli import main
from adapt_hf.data.language import looks_english
from adapt_hf.storage import checkpoints
from tests import tiny
from tests.runs.conftest import write_csv

# Children are forked from a server that has done the slow imports once.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["adapt_hf.cli", "adapt_hf.runs.fitting"])


def child(argv, errors, trigger, number, file_limit):
    """Run `adapt-hf`. At the file operation that matches `trigger`, send ourselves the signal."""
    torch.set_num_threads(1)
    sys.stderr = Path(errors).open("w", buffering=1)  # noqa: SIM115
    pending = [trigger] if trigger else []

    def audit(event, details):
        if pending and event == pending[0][0] and pending[0][1] in str(details[0]):
            pending.clear()
            os.kill(os.getpid(), number)

    sys.addaudithook(audit)
    if file_limit:
        looks_english(["The identifier is unpacked in a temporary file, and the limit is for the output."])
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_limit, file_limit))
    sys.exit(main(argv))


@pytest.fixture
def spawn(tmp_path):
    def spawn(*argv, trigger=None, number=signal.SIGKILL, file_limit=None):
        errors = tmp_path / "errors.txt"
        process = PROCESSES.Process(
            target=child, args=([str(word) for word in argv], errors, trigger, number, file_limit)
        )
        process.start()
        process.join(120)
        process.kill()
        return process.exitcode, errors.read_text()

    return spawn


@pytest.fixture
def train(tickets, encoder):
    steps = ["--max_steps", 7, "--per_device_train_batch_size", 8, "--learning_rate", 0.01, "--use_cpu"]
    return ["train", tickets, "--model", encoder, *steps, "--output"]


def weights(folder):
    return load_file(folder / "model.safetensors")


def assert_as_unbroken(cli, train, folder, *flags):
    assert cli(*train, folder.with_name("unbroken"), *flags).status == 0
    torch.testing.assert_close(weights(folder), weights(folder.with_name("unbroken")), rtol=0, atol=0)
    assert sorted(os.listdir(folder)) == sorted(os.listdir(folder.with_name("unbroken")))  # noqa: PTH208


MOMENTS = {
    "in the first save": ("open", "checkpoint-1/config.json"),
    "in a later save": ("open", "checkpoint-5/trainer_state.json"),
    "after an epoch, marking a save": ("os.rename", "checkpoint-4/adapt_run"),
    "removing an old checkpoint": ("shutil.rmtree", "checkpoint-4"),
    "writing the model": ("open", ".model-draft/tokenizer_config.json"),
    "moving the model into place": ("os.rename", ".model-ready/config.json"),
    "clearing up": ("shutil.rmtree", "checkpoint-7"),
}


@pytest.mark.parametrize(
    ("moment", "method"),
    [
        *((moment, "auto") for moment in MOMENTS),
        *(("in a later save", name) for name in ("finetune", "ssmix", "adapt-vib+ciaug")),
    ],
)
def test_resuming_after_kill_9_reaches_the_unbroken_model(cli, spawn, train, moment, method, tmp_path):
    folder, flags = tmp_path / "model", ["--method", method, "--save_steps", 1]
    assert spawn(*train, folder, *flags, trigger=MOMENTS[moment])[0] == -signal.SIGKILL
    result = cli(*train, folder, *flags, "--resume")
    assert result.status == 0
    assert ("from the beginning" in result.err) == (moment == "in the first save")
    assert_as_unbroken(cli, train, folder, "--method", method)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_first_and_says_how_to_go_on(cli, spawn, train, number, tmp_path):
    folder = tmp_path / "model"
    status, errors = spawn(
        *train, folder, "--save_steps", 4, trigger=("os.rename", "checkpoint-4/adapt_run"), number=number
    )
    assert status == 128 + number
    assert "after step 5 of 7" in errors
    assert "--resume" in errors
    assert "Traceback" not in errors
    assert "--resume" in cli("predict", folder, "--text", "hello").err
    assert "--resume" in cli(*train, folder).err

    changed = cli(*(0.5 if word == 0.01 else word for word in train), folder, "--resume")
    other = cli("train", write_csv(tmp_path / "other.csv", tiny.rows(seed=1)), *train[2:], folder, "--resume")
    assert (changed.status, other.status) == (2, 2)
    assert "learning_rate was 0.01, now 0.5" in changed.err
    assert "data has changed" in other.err

    assert "checkpoint-5" in cli(*train, folder, "--resume").err
    assert_as_unbroken(cli, train, folder)


@pytest.mark.parametrize("flags", [["--save_steps", 3], ["--load_best_model_at_end"]])
def test_resuming_at_an_epochs_end_with_evaluation(cli, spawn, train, tickets, flags, tmp_path):
    folder, flags = (
        tmp_path / "model",
        ["--eval", tickets, "--allow-seen", "--eval_strategy", "epoch", "--no-name-rows", *flags],
    )
    assert spawn(*train, folder, *flags, trigger=("open", "checkpoint-6/config.json"))[0] == -signal.SIGKILL
    assert "checkpoint-3" in cli(*train, folder, *flags, "--resume").err
    assert_as_unbroken(cli, train, folder, *flags)


def test_checkpoints_go_by_the_clock_and_stay_only_when_asked(cli, train, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    cli(*train, tmp_path / "plain")
    cli(*train, tmp_path / "kept", "--keep-checkpoints", "--save_total_limit", 2)
    assert not list((tmp_path / "plain").glob("checkpoint-*"))
    assert sorted(path.name for path in (tmp_path / "kept").glob("checkpoint-*")) == ["checkpoint-6", "checkpoint-7"]


@pytest.mark.parametrize(
    ("flags", "limit"), [([], 10_000), (["--save_steps", 2], 10_000), (["--save_steps", 2], 50_000)]
)
def test_a_failed_write_leaves_the_good_model(spawn, train, trained, flags, limit, tmp_path):
    folder = Path(shutil.copytree(trained, tmp_path / "model"))
    status, errors = spawn(*train, folder, "--overwrite", *flags, file_limit=limit)
    assert status == 2
    assert "Cannot write" in errors
    assert all((folder / file.name).read_bytes() == file.read_bytes() for file in trained.iterdir() if file.is_file())


def test_a_failed_write_leaves_the_good_predictions(spawn, trained, tickets, tmp_path):
    (output := tmp_path / "out.jsonl").write_text("good")
    assert spawn("predict", trained, tickets, "--output", output, file_limit=1000)[0] == 2
    assert output.read_text() == "good"


def test_an_unwritable_output_is_found_before_training(cli, train, tickets):
    result = cli(*train, tickets / "model")
    assert result.status == 2
    assert "Cannot write" in result.err
    assert "Training" not in result.err


def edit_config(folder, **changes):
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps({**config, **changes}))


def drop_tensor(folder, part):
    kept = {name: tensor.clone() for name, tensor in weights(folder).items() if part not in name}
    save_file(kept, folder / "model.safetensors", metadata={"format": "pt"})


DAMAGE = {
    "no config.json": lambda folder: (folder / "config.json").unlink(),
    "config.json of": lambda folder: os.truncate(folder / "config.json", 50),
    "weights file": lambda folder: os.truncate(folder / "model.safetensors", 9000),
    "model.safetensors": lambda folder: (folder / "model.safetensors").unlink(),
    "lack head.prototypes": lambda folder: drop_tensor(folder, "prototypes"),
    "no tokenizer files": lambda folder: [file.unlink() for file in folder.glob("tokenizer*")],
    "tokenizer or": lambda folder: os.truncate(folder / "tokenizer.json", 50),
    "Upgrade": lambda folder: edit_config(folder, format_version=99),
    "newer adapt-hf": lambda folder: edit_config(folder, adapt_hf={"format_version": 99}),
}


@pytest.mark.parametrize("named", DAMAGE)
def test_a_damaged_model_gets_one_message(cli, trained, named, tmp_path):
    DAMAGE[named](folder := Path(shutil.copytree(trained, tmp_path / "model")))
    result = cli("predict", folder, "--text", "hello")
    assert (result.status, result.out) == (2, "")
    assert named in result.err
    assert len(result.err.strip().splitlines()) == 1


def test_an_encoder_with_missing_weights_is_not_trained(cli, tickets, encoder, tmp_path):
    drop_tensor(folder := Path(shutil.copytree(encoder, tmp_path / "encoder")), "layer.1.")
    assert "incomplete" in cli("train", tickets, "--model", folder, "--output", tmp_path / "model").err


def test_a_loss_that_turns_nan_stops_the_run(cli, train, tmp_path):
    result = cli(*(1e30 if word == 0.01 else word for word in train), tmp_path, "--head_learning_rate", 1e30)
    assert result.status == 2
    assert "NaN" in result.err
    assert not (tmp_path / "config.json").exists()


@pytest.fixture
def no_network(monkeypatch, tmp_path):
    """An empty model cache, and a list of the connections that were tried; none is made."""
    tried = []

    def refuse(*address, **settings):
        tried.append(address)
        raise OSError("Network is unreachable")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "cache"))
    return tried


def test_an_uncached_model_without_a_network_gets_one_message(cli, tickets, no_network, tmp_path):
    result = cli("train", tickets, "--model", "owner/encoder", "--output", tmp_path / "model")
    assert result.status == 2
    assert "cannot be reached" in result.err
    assert no_network


def test_a_cached_encoder_needs_no_network(tickets, encoder, no_network, tmp_path, caplog):
    repository = tmp_path / "cache" / "models--owner--encoder"
    shutil.copytree(encoder, repository / "snapshots" / ("a" * 40))
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text("a" * 40)
    adapt_hf.fit(tickets, model="owner/encoder", max_steps=1)
    assert len(no_network) == 1 and "cannot be asked for modules.json" in caplog.text
    no_network.clear()
    (absent := repository / ".no_exist" / ("a" * 40)).mkdir(parents=True)
    (absent / "modules.json").touch()  # as the Hub's client notes it, once it has asked
    adapt_hf.fit(tickets, tmp_path / "model", model="owner/encoder", holdout=0.25, max_steps=1)
    assert adapt_hf.load(tmp_path / "model").evaluate(tickets, allow_seen=True)["rows"] == 24
    assert no_network == []
