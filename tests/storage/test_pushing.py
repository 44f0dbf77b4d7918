import json
import shutil

import pytest
import torch
from huggingface_hub import ModelCard
from transformers import AutoModelForSequenceClassification, AutoTokenizer, TrainingArguments

from adapt_hf import AdaptError, AdaptTrainer, BertForAdaptVIB, CIAugArguments, CIAugTrainer, fit, load
from adapt_hf.cli import commands
from adapt_hf.cli.parser import parse_command
from adapt_hf.storage.files import CODE
from tests import tiny
from tests.rounding import close, nearly
from tests.storage import kinds
from tests.storage.loopback import READER, WRITER, Repo

TEXT_FILES = {"README.md", "config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"}


def command(*words):
    args = parse_command(list(map(str, words)))
    args.first_process = True
    getattr(commands, args.command)(args)


def trainer_for(encoder, folder, trainer=AdaptTrainer, arguments=TrainingArguments, **options):
    model = BertForAdaptVIB.from_pretrained(encoder, num_labels=3)
    args = arguments(str(folder), max_steps=2, use_cpu=True, disable_tqdm=True, **options)
    return trainer(model, args, train_dataset=tiny.dataset(), processing_class=tiny.tokenizer())


def logits_of(model, kind="text", source=None):
    with torch.no_grad():
        return model.eval()(**kinds.inputs_of(kind, source)).logits


def assert_published(hub, model, local, name="me/tickets"):
    """The repository holds what loading needs and nothing else, and loads as `model`."""
    files = hub.repos[name].files
    assert set(files) - set(CODE) == TEXT_FILES
    assert "modeling_text.py" in files or not hasattr(model, "curvature")
    secrets = [str(local.parent), WRITER, *(row["text"] for row in tiny.rows())]
    assert not [(path, secret) for path, content in files.items() for secret in secrets if secret.encode() in content]
    assert f'model_id = "{name}"' in files["README.md"].decode()
    loaded = AutoModelForSequenceClassification.from_pretrained(name)
    assert close(logits_of(loaded, source=name), logits_of(model, source=name))


@pytest.fixture
def saved(trained, tmp_path):
    return shutil.copytree(trained("text").folder, tmp_path / "saved")


@pytest.fixture
def no_training(monkeypatch):
    monkeypatch.setattr(AdaptTrainer, "train", lambda *args, **kwargs: pytest.fail("Training started."))


def test_the_command_sends_only_the_model(hub, saved, capsys):
    for name in ("training_args.bin", "train.csv", "vocab.txt", "script.py", "checkpoint-3/optimizer.pt"):
        (saved / name).parent.mkdir(exist_ok=True)
        (saved / name).write_text("\n".join(row["text"] for row in tiny.rows()))
    command("push", saved, "tickets")
    assert f"{hub.url}/me/tickets" in capsys.readouterr().out
    assert_published(hub, load(saved).model, saved)
    assert not hub.repos["me/tickets"].private


@pytest.mark.parametrize("method", ["auto", "finetune"])
@pytest.mark.parametrize("kind", kinds.AUTO_CLASSES)
def test_every_kind_predicts_the_same_by_its_hub_id(hub, trained, kind, method):
    model = trained(kind, method)
    command("push", model.folder, "me/model", "--private")
    repo = hub.repos["me/model"]
    assert repo.private
    assert set(repo.files) == {file.name for file in model.folder.iterdir()}
    assert load("me/model").predict(model.data) == nearly(model.run.predict(model.data))
    exec(kinds.snippet_of(repo.files["README.md"].decode()), {})


@pytest.mark.parametrize("method", ["auto", "ciaug"])
def test_train_pushes_once_and_saves_no_pickle(hub, encoder, tmp_path, method):
    data, output = tmp_path / "rows.jsonl", tmp_path / "tickets"
    data.write_text("\n".join(map(json.dumps, tiny.rows())))
    flags = f"--method {method} --max_steps 3 --save_steps 1 --push_to_hub --private --hub_token {WRITER} --language no"
    command("train", data, "--output", output, "--model", encoder, *flags.split())
    repo = hub.repos["me/tickets"]
    assert repo.private and len(repo.commits) == 1
    assert {file.name for file in output.iterdir()} == set(repo.files)
    assert ModelCard(repo.files["README.md"].decode()).data.language == ["no"]
    assert_published(hub, load(output).model, output)


@pytest.mark.parametrize("method", ["auto", "finetune"])
def test_a_runs_model_pushes_itself(hub, encoder, tmp_path, method):
    run = fit(tiny.rows(), model=encoder, method=method, max_steps=1, max_length=20)
    run.model.push_to_hub("me/tickets", tags=["support"], commit_message="First")
    assert_published(hub, run.model, tmp_path)
    assert hub.repos["me/tickets"].commits == ["First"]
    assert "support" in ModelCard.load("me/tickets").data.tags
    assert AutoTokenizer.from_pretrained("me/tickets").model_max_length == 20


def test_a_loaded_model_takes_its_tokenizer_along(hub, saved):
    model = AutoModelForSequenceClassification.from_pretrained(saved)
    model.push_to_hub("me/tickets")
    assert_published(hub, model, saved)


def test_a_model_without_a_tokenizer_says_so_and_keeps_its_card_fresh(hub, caplog):
    tiny.model().push_to_hub("me/tickets")
    assert "No tokenizer" in caplog.text
    tiny.tokenizer().push_to_hub("me/tickets")  # which reads the card and writes it back
    tiny.model(num_labels=4).push_to_hub("me/tickets")
    files = hub.repos["me/tickets"].files
    assert "tokenizer.json" in files
    assert "LABEL_3" in files["README.md"].decode()


def test_a_trainer_pushes_without_its_pickle_or_its_mixing_plan(hub, encoder, tmp_path):
    trainer = trainer_for(encoder, tmp_path / "out", CIAugTrainer, CIAugArguments, hub_model_id="me/tickets")
    trainer.train()
    trainer.save_model()
    trainer.push_to_hub(blocking=False, license="mit").result()
    assert_published(hub, trainer.model, tmp_path)
    assert ModelCard.load("me/tickets").data.license == "mit"


def test_pushes_during_training_are_whole_models(hub, encoder, tmp_path):
    trainer = trainer_for(encoder, tmp_path / "tickets", push_to_hub=True, hub_private_repo=True, save_steps=1)
    trainer.train()
    assert hub.repos["me/tickets"].private
    assert hub.repos["me/tickets"].commits == ["Training in progress, step 1", "Training in progress, step 2"]
    assert_published(hub, trainer.model, tmp_path)


def test_training_outlives_a_failed_push(hub, encoder, tmp_path, caplog):
    trainer = trainer_for(encoder, tmp_path / "tickets", push_to_hub=True, save_steps=1)
    hub.failing.add("commit")
    assert trainer.train().global_step == 2
    assert "503" in caplog.text


def test_checkpoints_are_never_pushed(hub, encoder, tmp_path):
    with pytest.raises(AdaptError, match="Checkpoints are never pushed"):
        trainer_for(encoder, tmp_path, push_to_hub=True, hub_strategy="checkpoint")
    assert not hub.repos


@pytest.mark.parametrize("exists", [False, True])
@pytest.mark.parametrize(("token", "message"), [("", "no Hub token"), ("hf_wrong", r"\(401\)"), (READER, r"\(403\)")])
def test_a_bad_token_is_found_before_training(hub, encoder, tmp_path, monkeypatch, no_training, token, message, exists):
    monkeypatch.setenv("HF_TOKEN", token)
    hub.repos |= {"me/tickets": Repo()} if exists else {}
    with pytest.raises(AdaptError, match=message):
        fit(tiny.rows(), tmp_path / "out", model=encoder, push_to_hub=True, hub_model_id="me/tickets")


def test_a_token_that_may_write_but_not_create_will_do(hub, saved):
    with pytest.raises(AdaptError, match=r"\(403\)"):
        command("push", saved, "team/tickets")
    hub.repos["team/tickets"] = Repo()
    command("push", saved, "team/tickets")
    assert "model.safetensors" in hub.repos["team/tickets"].files


@pytest.mark.parametrize("status", [401, 402, 403])
@pytest.mark.parametrize("name", ["me/tickets", "tickets"])
def test_a_token_for_one_repository_will_do_however_creating_is_refused(hub, saved, status, name):
    hub.repos["me/tickets"], hub.failing, hub.failure = Repo(), {"create"}, [status]
    command("push", saved, name)
    assert "model.safetensors" in hub.repos["me/tickets"].files


@pytest.mark.parametrize("place", ["hub", "disk", "output"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\n\n"])
def test_a_card_with_only_a_licence_is_filled_in_and_keeps_it(hub, saved, encoder, tmp_path, place, ending):
    bare = ending.join(["---", "license: mit", "tags: [support]", "---"]).encode() + ending.encode()
    hub.repos["me/tickets"] = Repo()
    if place == "hub":
        hub.repos["me/tickets"].files["README.md"] = bare
    else:
        (saved / "README.md").write_bytes(bare)
    if place == "output":
        fit(tiny.rows(), saved, model=encoder, method="finetune", max_steps=1, overwrite=True)
    for push in range(2):
        command("push", saved, "me/tickets")
        card = ModelCard(hub.repos["me/tickets"].files["README.md"].decode())
        assert card.data.license == "mit"
        assert "adapt-hf" in card.data.tags and (push or "support" in card.data.tags)
        assert 'model_id = "me/tickets"' in card.text


def test_private_never_goes_to_a_public_repository(hub, saved):
    hub.repos["me/tickets"] = Repo()
    with pytest.raises(AdaptError, match="me/tickets exists and is public"):
        command("push", saved, "tickets", "--private")
    assert not hub.repos["me/tickets"].files


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"private": True}, "leave out private"),
        ({"hub_model_id": "me/tickets"}, "leave out hub_model_id"),
        ({"push_to_hub": True, "hub_strategy": "every_save"}, "pushed once"),
        ({"push_to_hub": True, "hub_always_push": True}, "pushed once"),
        ({"push_to_hub": True, "private": True, "hub_private_repo": False}, "contradict"),
        ({"push_to_hub": True, "hub_model_id": "a/b/c"}, "cannot name a Hub repository"),
        ({"push_to_hub": True, "output": None}, "needs an output folder"),
        ({"language": "German"}, "ISO 639"),
    ],
)
def test_options_that_cannot_be_honoured_are_refused(hub, encoder, tmp_path, no_training, options, message):
    with pytest.raises(AdaptError, match=message):
        fit(tiny.rows(), model=encoder, **{"output": tmp_path / "out", **options})
    assert not hub.repos


@pytest.mark.parametrize("failing", ["lfs_upload", "commit"])
def test_a_failed_push_loses_nothing_and_can_be_repeated(hub, saved, encoder, tmp_path, failing):
    command("push", saved, "me/tickets", "--private")
    before, output = dict(hub.repos["me/tickets"].files), tmp_path / "tickets"
    hub.failing.add(failing)
    with pytest.raises(AdaptError, match=r"503.*safe in") as failure:
        fit(tiny.rows(), output, model=encoder, max_steps=1, push_to_hub=True, private=True)
    assert hub.repos["me/tickets"].files == before
    hub.failing.clear()
    command(*str(failure.value).partition("run adapt-hf ")[2].split())
    assert_published(hub, load(output).model, output)


def test_resuming_a_finished_run_pushes_it_to_the_branch_asked_for(hub, encoder, tmp_path):
    options = {"output": tmp_path / "tickets", "model": encoder, "max_steps": 1}
    fit(tiny.rows(), **options)
    assert fit(tiny.rows(), **options, resume=True, push_to_hub=True, hub_revision="trial").trainer is None
    assert not hub.repos["me/tickets"].files
    assert set(hub.repos["me/tickets"].branches["trial"]) >= TEXT_FILES


def test_a_push_removes_only_the_earlier_models_files(hub, trained):
    trained("speech").run.model.push_to_hub("me/tickets", max_shard_size="10KB")
    files = hub.repos["me/tickets"].files
    assert "model.safetensors.index.json" in files
    files["LICENSE"] = b"Mine."
    command("push", trained("text", "finetune").folder, "me/tickets")
    assert set(files) == TEXT_FILES | {"LICENSE"}


def test_edited_cards_are_kept_on_the_hub_and_sent_from_the_disk(hub, saved, caplog):
    command("push", saved, "me/tickets")
    files = hub.repos["me/tickets"].files
    files["README.md"] = edited = files["README.md"].replace(b"## Limits", b"## Known limits")
    command("push", saved, "me/tickets")
    assert files["README.md"] == edited
    assert "Keeping the README.md of me/tickets" in caplog.text
    (saved / "README.md").write_bytes(b"# My own card\n")
    command("push", saved, "me/tickets")
    assert files["README.md"] == (saved / "README.md").read_bytes() == b"# My own card\n"


def test_a_damaged_model_is_not_pushed(hub, saved):
    (saved / "model.safetensors").write_bytes((saved / "model.safetensors").read_bytes()[:1000])
    with pytest.raises(AdaptError, match="cannot be read"):
        command("push", saved, "me/tickets")
    assert not hub.repos


def test_paths_in_the_encoders_files_are_not_passed_on(hub, encoder, tmp_path):
    source = shutil.copytree(encoder, tmp_path / "encoder")
    for name, key in (("config.json", "_name_or_path"), ("tokenizer_config.json", "merges_file")):
        stored = json.loads((source / name).read_text())
        (source / name).write_text(json.dumps({**stored, key: str(tmp_path / "elsewhere")}))
    fit(tiny.rows(), tmp_path / "fitted", model=source, max_steps=1, run_name=str(tmp_path))
    BertForAdaptVIB.from_pretrained(source).save_pretrained(tmp_path / "plain")
    files = [*(tmp_path / "fitted").iterdir(), *(tmp_path / "plain").iterdir()]
    assert not [file for file in files if str(tmp_path).encode() in file.read_bytes()]


def test_only_the_main_process_talks_to_the_hub(hub, encoder, tmp_path, monkeypatch):
    monkeypatch.setattr("transformers.TrainingArguments.process_index", 1)
    run = fit(tiny.rows(), tmp_path / "tickets", model=encoder, max_steps=1, push_to_hub=True)
    assert run.trainer.push_to_hub() is None
    assert not hub.repos
