"""An embedding model that is built as harrier-oss-v1 is: Gemma 3, its last token, an instruction, and bfloat16."""

import pytest
import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors, trainers
from transformers import AutoModel, AutoTokenizer, PreTrainedTokenizerFast, pipeline

import adapt_hf
from tests import tiny

PROMPTS = {"web_search_query": "Instruct: help\nQuery: ", "sts_query": "Instruct: again\nQuery: "}
TEXTS = ["refund my late parcel please", "card", "my card 😡", "my card 😍"]


def save_gemma(folder, padding_side):
    backend = Tokenizer(models.BPE(unk_token="<unk>"))
    backend.normalizer = normalizers.Replace(" ", "▁")
    backend.pre_tokenizer = pre_tokenizers.Split("▁", "merged_with_next")
    trainer = trainers.BpeTrainer(special_tokens=["<pad>", "<eos>", "<bos>", "<unk>", "\n"], show_progress=False)
    backend.train_from_iterator(["a b", *PROMPTS.values(), *(row["text"] for row in tiny.rows())], trainer)
    specials = [("<eos>", 1), ("<bos>", 2)]
    backend.post_processor = processors.TemplateProcessing("<bos> $A <eos>", "<bos> $A <eos> $B <eos>", specials)
    names = {f"{name}_token": f"<{name}>" for name in ("pad", "eos", "bos", "unk")}
    PreTrainedTokenizerFast(tokenizer_object=backend, padding_side=padding_side, **names).save_pretrained(folder)
    sizes = {"vocab_size": backend.get_vocab_size(), "head_dim": 8, "num_key_value_heads": 1}
    torch.manual_seed(0)
    config = tiny.encoder_config("gemma3_text", layer_types=["full_attention"] * 2, initializer_range=0.2, **sizes)
    AutoModel.from_config(config).bfloat16().save_pretrained(folder)
    stack = [modules.Transformer(str(folder)), modules.Pooling(16, "lasttoken"), modules.Normalize()]
    (model := SentenceTransformer(modules=stack, device="cpu", prompts=PROMPTS)).save(str(folder))
    return model.float()


@pytest.mark.parametrize("padding_side", ["left", "right"])
def test_the_vector_is_that_of_sentence_transformers_under_the_instruction(padding_side, tmp_path):
    theirs = save_gemma(tmp_path, padding_side).encode(TEXTS[:2], prompt_name="sts_query", convert_to_tensor=True)
    run = adapt_hf.fit(tiny.rows(), model=tmp_path, method="probe", max_steps=1, calibrate=False)
    ours = run.model.cpu().embed(**run.processor(TEXTS[:2], padding=True, return_tensors="pt"))
    torch.testing.assert_close(ours, theirs, atol=0.01, rtol=0)  # theirs has its rotary frequencies from bfloat16


def test_it_trains_and_exports(tmp_path):
    save_gemma(tmp_path / "encoder", "left")
    run = adapt_hf.fit(tiny.rows(), model := tmp_path / "model", model=tmp_path / "encoder", max_steps=5)
    adapt_hf.export(model, tmp_path / "export")
    texts = [*TEXTS, "my late parcel " * 40]
    alone = [run.predict([text])[0]["score"] for text in texts]
    assert alone[2] != alone[3]
    for answers in (
        run.predict(texts),
        pipeline("text-classification", str(model))(texts),
        adapt_hf.load(tmp_path / "export").predict(texts),
    ):
        assert [answer["score"] for answer in answers] == pytest.approx(alone, abs=1e-4)
    assert AutoTokenizer.from_pretrained(model).tokenize("card", add_special_tokens=True)[1] == "Instruct:"
