"""An encoder is used as sentence-transformers uses it, and the saved model does so by itself."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from tokenizers import AddedToken, Tokenizer, models, normalizers, pre_tokenizers, processors, trainers
from transformers import AutoTokenizer, PreTrainedTokenizerFast, pipeline

from adapt_hf import AdaptError, fit, load
from adapt_hf.tasks.tokenizing import with_prompt
from tests import tiny
from tests.release.test_stored_runs import stopped
from tests.tagging import sentences

TEXTS = ["refund my late parcel please", "card", "help with the account today again"]
UNCHANGED = {"method": "probe", "max_steps": 1, "calibrate": False}


def sentence_encoder(folder, encoder, pooling="mean", dense=(), normalize=False, prompt=None, pools_prompt=True):
    torch.manual_seed(1)
    stack = [modules.Transformer(encoder), modules.Pooling(16, pooling, include_prompt=pools_prompt)]
    stack += [modules.Dense(*layer) for layer in dense] + [modules.Normalize()] * normalize
    prompts = {"prompts": {"own": prompt}, "default_prompt_name": "own"} if prompt else {}
    (model := SentenceTransformer(modules=stack, device="cpu", **prompts)).save(str(folder), create_model_card=False)
    return model


def vectors_of(folder):
    predictor = load(folder)
    batch = AutoTokenizer.from_pretrained(folder)(TEXTS, padding=True, return_tensors="pt")
    return predictor.model.cpu().embed(**batch).detach()


@pytest.mark.parametrize(
    "usage",
    [
        *({"pooling": pooling} for pooling in ("mean", "cls", "lasttoken", "max", "weightedmean")),
        {"pooling": "cls", "dense": [(16, 12), (12, 8, False, torch.nn.Identity())], "normalize": True},
        {"prompt": "help today: ", "normalize": True},
        {"prompt": "help today: ", "pools_prompt": False},
        {"pools_prompt": False},
    ],
    ids=str,
)
def test_our_vector_is_that_of_sentence_transformers(usage, encoder, tmp_path):
    theirs = sentence_encoder(tmp_path / "encoder", encoder, **usage).encode(TEXTS, convert_to_tensor=True)
    fit(tiny.rows(), tmp_path / "model", model=tmp_path / "encoder", **UNCHANGED)
    torch.testing.assert_close(vectors_of(tmp_path / "model"), theirs)


def test_the_older_files_are_read_too(encoder, tmp_path):
    theirs = sentence_encoder(folder := tmp_path / "encoder", encoder, "cls").encode(TEXTS, convert_to_tensor=True)
    flags = {"word_embedding_dimension": 16, "pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}
    (folder / "1_Pooling/config.json").write_text(json.dumps(flags))
    (folder / "sentence_bert_config.json").write_text(json.dumps({"max_seq_length": 20}))
    run = fit(tiny.rows(), tmp_path / "model", model=folder, **UNCHANGED)
    torch.testing.assert_close(vectors_of(tmp_path / "model"), theirs)
    assert run.model.config.window_tokens == 20
    assert fit(tiny.rows(), model=folder, method="finetune", max_steps=1).processor.model_max_length == 20


def test_a_module_that_we_lack_is_named(encoder, tmp_path, caplog):
    sentence_encoder(tmp_path, encoder, pooling=("cls", "mean"), normalize=True)
    config = fit(tiny.rows(), model=tmp_path, **UNCHANGED).model.config
    assert (config.pooling, config.normalize) == ("mean", False) and "1_Pooling" in caplog.text


def test_another_pooling_leaves_out_the_dense_layers(encoder, tmp_path):
    sentence_encoder(tmp_path, encoder, "cls", [(16, 8)])
    assert fit(tiny.rows(), model=tmp_path, pooling="mean", **UNCHANGED).model.feature_size() == 16


def words_seen(folder):
    tokenizer = AutoTokenizer.from_pretrained(folder)
    return tokenizer.decode(tokenizer("my card")["input_ids"], skip_special_tokens=True).replace(" ", "")


@pytest.mark.parametrize(
    ("name", "options", "seen"),
    [
        ("e5-small-v2", {}, "query:mycard"),
        ("multilingual-e5-base", {"method": "finetune"}, "query:mycard"),
        ("e5-small-v2", {"prompt": "help "}, "helpmycard"),
        ("e5-small-v2", {"prompt": ""}, "mycard"),
        ("multilingual-e5-large-instruct", {}, "mycard"),
        ("bge5-small", {}, "mycard"),
        ("e5-base-or-bert/bert", {}, "mycard"),
    ],
)
def test_the_prompt_is_saved_in_the_tokenizer(name, options, seen, encoder, tmp_path):
    source, output = shutil.copytree(encoder, tmp_path / name), tmp_path / "model"
    run = fit(tiny.rows(), output, model=source, max_steps=2, **options)
    assert words_seen(output).replace("##", "") == seen
    piped = pipeline("text-classification", str(output))(TEXTS)
    assert [row["score"] for row in piped] == pytest.approx([row["score"] for row in run.predict(TEXTS)], abs=1e-5)


def test_a_prompt_is_neither_doubled_nor_carried_over_to_entities(encoder, tmp_path):
    fit(tiny.rows(), first := tmp_path / "e5-base-tuned", model=encoder, prompt="help ", max_steps=1)
    fit(tiny.rows(), tmp_path / "second", model=first, max_steps=1)
    fit(sentences.rows(), tmp_path / "tagger", model=first, max_steps=1)
    assert (words_seen(tmp_path / "second"), words_seen(tmp_path / "tagger")) == ("helpmycard", "mycard")
    with pytest.raises(AdaptError, match="keeps its prompt"):
        fit(tiny.rows(), model=first, prompt="today ")
    with pytest.raises(AdaptError, match="prompt"):
        fit(sentences.rows(), model=encoder, prompt="today ")


@pytest.mark.parametrize(("positions", "length"), [(8192, 512), (1024, 1024)])
def test_a_very_long_encoder_gets_the_usual_length(positions, length, tmp_path):
    tiny.save_encoder(tmp_path, max_position_embeddings=positions)
    settings = json.loads((file := Path(tmp_path, "tokenizer_config.json")).read_text())
    file.write_text(json.dumps(settings | {"model_max_length": positions}))
    assert fit(tiny.rows(pairs=True), model=tmp_path, **UNCHANGED).processor.model_max_length == length
    assert fit(tiny.rows(), model=tmp_path, **UNCHANGED).model.config.window_tokens == length


def test_a_prompt_leaves_added_tokens_whole():
    (tokenizer := tiny.tokenizer()).add_tokens(["covid19"])
    assert with_prompt(tokenizer, "help ").tokenize("my covid19", add_special_tokens=True)[1:-1] == [
        "help",
        "my",
        "covid19",
    ]


def tokenizer_of(kind):
    """A newline is an added token, as in Gemma's."""
    if kind == "wordpiece":
        (tokenizer := tiny.tokenizer()).add_tokens([AddedToken("\n", normalized=False)])
        return tokenizer
    backend = Tokenizer(models.BPE())
    if kind == "bytes":
        backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    else:
        backend.normalizer, backend.pre_tokenizer = (
            normalizers.Replace(" ", "▁"),
            pre_tokenizers.Split("▁", "merged_with_next"),
        )
    trainer = trainers.BpeTrainer(special_tokens=["[CLS]", "[SEP]", "\n"], show_progress=False)
    backend.train_from_iterator(["a b", *(row["text"] for row in tiny.rows())], trainer)
    backend.post_processor = processors.RobertaProcessing(("[SEP]", 1), ("[CLS]", 0))
    return PreTrainedTokenizerFast(tokenizer_object=backend, sep_token="[SEP]", cls_token="[CLS]")


@pytest.mark.parametrize("kind", ["wordpiece", "bytes", "marked spaces"])
def test_the_prompt_comes_once_before_each_text(kind, tmp_path):
    plain = tokenizer_of(kind)
    with_prompt(with_prompt(plain, "today "), "help ").save_pretrained(tmp_path)
    saved = AutoTokenizer.from_pretrained(tmp_path)
    for texts in (["my card"], ["my [SEP] card"], ["my\ncard\nis late"], ["my\ncard", "is late"]):
        assert saved(*texts) == plain(*(f"help {text}" for text in texts))
        assert with_prompt(saved, "")(*texts) == plain(*texts)


def test_the_prompt_of_an_earlier_release_can_be_taken_off():
    backend = tiny.tokenizer().backend_tokenizer
    backend.normalizer = normalizers.Sequence([normalizers.Prepend("help "), backend.normalizer])
    stored = PreTrainedTokenizerFast(tokenizer_object=backend, prompt="help ")
    assert with_prompt(stored, None).tokenize("My card") == ["help", "my", "card"]
    assert with_prompt(stored, "").tokenize("My card") == ["my", "card"]


def test_a_text_model_may_say_that_it_has_no_vision(tmp_path):
    assert fit(tiny.rows(), model=tiny.save_encoder(tmp_path, vision_config=None), **UNCHANGED).predict(TEXTS)


@pytest.mark.parametrize("part", ["1_Pooling", "2_Dense"])
def test_an_incomplete_folder_is_refused(part, encoder, tmp_path):
    sentence_encoder(tmp_path, encoder, "cls", [(16, 8)])
    shutil.rmtree(tmp_path / part)
    with pytest.raises(AdaptError, match=f"incomplete.*{part}"):
        fit(tiny.rows(), model=tmp_path)


def test_a_run_does_not_resume_with_another_pooling(encoder, tmp_path):
    def work():
        fit(tiny.rows(), tmp_path / "model", model=tmp_path / "encoder", resume=True)

    shutil.copytree(encoder, tmp_path / "encoder")
    stopped(work, lambda args, state: state.global_step == 2)
    sentence_encoder(tmp_path / "encoder", encoder, "cls")
    with pytest.raises(AdaptError, match="contents of model"):
        work()
