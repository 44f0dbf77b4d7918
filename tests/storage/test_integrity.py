"""Damage that a model would load with is refused, and what a user does on purpose is not."""

import json
import shutil

import pytest
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from adapt_hf import AdaptError, fit, load
from tests import tiny
from tests.release.material import FIXTURES

WEIGHTS = "model.safetensors"


def zero(path, count, before_end=0):
    content = bytearray(path.read_bytes())
    content[len(content) - before_end - count : len(content) - before_end] = bytes(count)
    path.write_bytes(content)


@pytest.fixture(params=["auto", "finetune"])
def folder(request, trained, tmp_path):
    return shutil.copytree(trained("text", request.param).folder, tmp_path / "model")


@pytest.mark.parametrize(("count", "before_end"), [(4096, 0), (2, 0), (512, 5000)])
def test_weights_with_zeros_are_refused(folder, count, before_end):
    zero(folder / WEIGHTS, count, before_end)
    for work in (lambda: load(folder), lambda: fit(tiny.rows(), model=folder, max_steps=1)):
        with pytest.raises(AdaptError, match="differs from what was saved"):
            work()


def test_a_missing_tokenizer_config_is_refused(folder):
    (folder / "tokenizer_config.json").unlink()
    with pytest.raises(AdaptError, match="has no tokenizer_config"):
        load(folder)


def test_another_runs_weights_are_refused(trained, encoder, tmp_path):
    fit(tiny.rows(seed=1), tmp_path, model=encoder, method="finetune", max_steps=1)
    shutil.copy(trained("text", "finetune").folder / WEIGHTS, tmp_path)
    with pytest.raises(AdaptError, match="different runs"):
        load(tmp_path)


def test_damage_on_the_hub_is_refused_in_any_shard(hub, trained):
    trained("text").run.model.push_to_hub("me/tickets", max_shard_size="10KB")
    files = hub.repos["me/tickets"].files
    shard = max(name for name in files if name.startswith("model-"))
    files[shard] = files[shard][:-40] + bytes(40)
    with pytest.raises(AdaptError, match=f"me/tickets is damaged or incomplete: {shard}"):
        load("me/tickets")


@pytest.mark.parametrize("name", ["text", "stock", "tagging", "speech"])
def test_a_model_without_a_seal_gets_the_checks_that_need_none(name, tmp_path):
    folder = shutil.copytree(FIXTURES / "format-1" / name, tmp_path / "model")
    if name != "speech":
        (folder / "tokenizer_config.json").rename(tmp_path / "aside")
        with pytest.raises(AdaptError, match="has no tokenizer_config"):
            load(folder)
        (tmp_path / "aside").rename(folder / "tokenizer_config.json")
    zero(folder / WEIGHTS, 512)
    with pytest.raises(AdaptError, match="ends in zeros"):
        load(folder)


def test_labels_may_be_renamed_and_the_tokenizer_set_anew(folder):
    config = json.loads((folder / "config.json").read_text())
    config |= {"id2label": dict(enumerate("abc")), "label2id": {"a": 0, "b": 1, "c": 2}}
    (folder / "config.json").write_text(json.dumps(config))
    AutoTokenizer.from_pretrained(folder, model_max_length=9).save_pretrained(folder)
    assert set(load(folder).predict(["my card"])[0]["scores"]) == set("abc")


def test_changed_weights_may_be_saved_in_place(folder):
    before, model = load(folder).predict(["my card"]), AutoModelForSequenceClassification.from_pretrained(folder)
    model.get_input_embeddings().weight.data = -model.get_input_embeddings().weight.data
    model.save_pretrained(folder)
    assert load(folder).predict(["my card"]) != before


def test_weights_may_be_converted_by_a_tool_that_keeps_the_metadata(folder):
    with safe_open(folder / WEIGHTS, "pt") as file:
        metadata = file.metadata()
    tensors = load_file(folder / WEIGHTS)
    halved = {name: one.half() if one.is_floating_point() else one.clone() for name, one in tensors.items()}
    save_file(halved, folder / WEIGHTS, metadata)
    assert load(folder).predict(["my card"])
