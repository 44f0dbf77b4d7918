"""Other people's models: each either trains, or is refused with the advice that fits."""

import io
import json
import shutil
import string
from pathlib import Path

import pytest
import sentencepiece
from huggingface_hub import hf_hub_download
from transformers import AutoConfig, AutoModel, PhobertTokenizer

from adapt_hf import AdaptError, fit, load
from adapt_hf.data.table import DataOptions
from adapt_hf.inspecting.rows import inspect_data
from adapt_hf.storage.loading import locate
from tests import tiny
from tests.rounding import nearly
from tests.storage import kinds
from tests.storage.loopback import Repo

T5 = {"d_model": 16, "d_kv": 8, "d_ff": 32, "num_layers": 1, "num_heads": 2}
XLNET = {"d_model": 16, "n_layer": 1, "n_head": 2, "d_inner": 32, "pad_token_id": 0}
OWN_CODE = {"auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}


def saved(folder, family, tokenizer=None, **sizes):
    config = AutoConfig.for_model(family, vocab_size=len(tiny.VOCABULARY), **sizes)
    AutoModel.from_config(config).save_pretrained(folder)
    (tokenizer or tiny.tokenizer()).save_pretrained(folder)
    return folder


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def publish(hub, folder):
    hub.repos["me/encoder"] = Repo(branches={"main": {file.name: file.read_bytes() for file in Path(folder).iterdir()}})
    return "me/encoder"


def train(model, output=None, rows=None, **options):
    return fit(rows or tiny.rows(), output, model=model, max_steps=1, calibrate=False, **options)


@pytest.fixture
def phobert(tmp_path):
    pieces = [letter + end for end in ("", "@@") for letter in string.ascii_lowercase]
    (tmp_path / "vocab.txt").write_text("".join(f"{piece} 1\n" for piece in pieces))
    (tmp_path / "bpe.codes").write_text("q q 1\n")
    folder = tmp_path / "phobert"
    AutoModel.from_config(tiny.encoder_config("roberta", pad_token_id=1)).save_pretrained(folder)
    PhobertTokenizer(str(tmp_path / "vocab.txt"), str(tmp_path / "bpe.codes")).save_pretrained(folder)
    return folder


@pytest.mark.parametrize("pairs", [False, True])
def test_a_tokenizer_with_no_fast_form_trains_is_shared_and_counts_cut_rows(hub, phobert, caplog, pairs):
    run = train(phobert, rows=tiny.rows(pairs=pairs), max_length=12)
    run.model.push_to_hub("me/tickets")
    texts = [("a" * 4, "b" * 4), ("a" * 4, "b" * 5), ("a", "b")] if pairs else ["a" * 10, "a" * 11, "a"]
    caplog.clear()
    assert load("me/tickets").predict(texts) == nearly(run.predict(texts))
    assert "1 of 3 rows were cut" in caplog.text


def test_a_list_of_tokens_that_is_cut_short_is_found(phobert, tmp_path):
    train(phobert, folder := tmp_path / "model")
    (folder / "vocab.txt").write_text("".join((folder / "vocab.txt").read_text().splitlines(keepends=True)[:20]))
    with pytest.raises(AdaptError, match=r"vocab\.txt is cut short"):
        load(folder)


def test_deberta_v3s_sentencepiece_model_is_read_and_counts_as_cached(hub, tmp_path):
    AutoModel.from_config(tiny.encoder_config("deberta-v2")).save_pretrained(tmp_path)
    specials = {"pad_id": 0, "bos_id": 1, "eos_id": 2, "unk_id": 3, "unk_piece": "[UNK]"}
    specials |= {"pad_piece": "[PAD]", "bos_piece": "[CLS]", "eos_piece": "[SEP]"}
    texts, pieces = (row["text"] for row in tiny.rows()), io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=texts, model_writer=pieces, vocab_size=40, minloglevel=2, num_threads=1, **specials
    )
    (tmp_path / "spm.model").write_bytes(pieces.getvalue())
    (tmp_path / "tokenizer_config.json").write_text('{"vocab_type": "spm"}')
    tokenizer = train(publish(hub, tmp_path)).processor
    assert tokenizer.decode(tokenizer("my card")["input_ids"], skip_special_tokens=True) == "my card"
    assert Path(locate("me/encoder")).is_dir()


def test_an_interrupted_download_of_shards_goes_on(hub, encoder, tmp_path):
    AutoModel.from_pretrained(encoder).save_pretrained(tmp_path, max_shard_size="10KB")
    tiny.tokenizer().save_pretrained(tmp_path)
    name, last = publish(hub, tmp_path), max(tmp_path.glob("model-*")).name
    for file in set(hub.repos[name].files) - {last}:
        hf_hub_download(name, file)
    assert train(name).predict(["my card"])
    assert (Path(locate(name)) / last).exists()


@pytest.mark.parametrize("kind", ["text", "pair", "tagging"])
def test_xlnet_which_states_no_length_trains(tmp_path, kind):
    tokenizer = tiny.tokenizer()
    tokenizer.padding_side = "left"
    rows = kinds.tagged_rows() if kind == "tagging" else tiny.rows(pairs=kind == "pair")
    fit(rows, tmp_path / "model", model=saved(tmp_path / "xlnet", "xlnet", tokenizer, **XLNET), max_steps=1)
    assert load(tmp_path / "model").evaluate(rows, allow_seen=True)["rows"] == len(rows)


def test_t5_is_told_what_would_work(tmp_path):
    folder = saved(tmp_path, "t5", decoder_start_token_id=0, eos_token_id=3, **T5)
    for work in (lambda: train(folder), lambda: inspect_data(tiny.rows(), DataOptions(), str(folder), geometry=True)):
        with pytest.raises(AdaptError, match=r"^A t5 model has a decoder.*--method finetune"):
            work()
    assert fit(tiny.rows(), model=folder, method="finetune", max_steps=1).predict(["my card"])


@pytest.mark.parametrize(
    ("file", "changes", "advice"),
    [
        ("config.json", {"model_type": "newbert", **OWN_CODE}, "needs custom code"),
        ("config.json", {"num_hidden_layers": 3, **OWN_CODE}, "needs custom code"),
        ("config.json", {"model_type": "newbert"}, "Upgrade"),
        ("config.json", {"model_type": "vit"}, "reads images"),
        ("tokenizer_config.json", {"pad_token": None}, "no padding token"),
        (
            "tokenizer_config.json",
            {"tokenizer_class": "BertJapaneseTokenizer", "word_tokenizer_type": "mecab"},
            "fugashi",
        ),
    ],
)
def test_a_whole_model_that_cannot_be_used_is_not_called_damaged(encoder, tmp_path, file, changes, advice):
    folder = shutil.copytree(encoder, tmp_path / "encoder")
    (folder / "vocab.txt").write_text("\n".join(tiny.VOCABULARY))
    edit(folder / file, **changes)
    with pytest.raises(AdaptError, match=advice) as refusal:
        train(folder)
    assert "again" not in str(refusal.value)


@pytest.mark.parametrize("file", ["config.json", "tokenizer.json", "model.safetensors"])
@pytest.mark.parametrize(
    ("failure", "advice"),
    [([401, "GatedRepo"], "Accept its terms"), ([403, "GatedRepo"], "Accept"), ([429], "Wait"), ([503], "later")],
)
def test_a_refused_download_says_why(hub, encoder, file, failure, advice):
    hub.failing, hub.failure = {file}, failure
    with pytest.raises(AdaptError, match=advice):
        train(publish(hub, encoder))


def test_a_repository_without_a_config_is_not_called_unknown(hub):
    hub.repos["me/encoder"] = Repo()
    with pytest.raises(AdaptError, match="not a transformers model"):
        train("me/encoder")
