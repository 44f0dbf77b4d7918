"""Emoji that an encoder's vocabulary lacks are read by their names, wherever the model runs."""

import pytest
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import AutoTokenizer, PreTrainedTokenizerFast, pipeline

import adapt_hf
from adapt_hf.data.audit import unreadable_text
from adapt_hf.tasks.emoji import with_emoji_names
from adapt_hf.tasks.tokenizing import with_prompt
from tests import tiny
from tests.runs.test_sentence_encoders import tokenizer_of

ROWS = [
    {"text": f"my {word} {emoji}", "label": label}
    for word in ("parcel", "card", "refund", "account")
    for emoji, label in (("😍", "happy"), ("😡", "angry"))
]


@pytest.mark.parametrize(
    ("text", "read_as"),
    [
        ("my card😡", "my card pouting face"),
        ("👍🏽help👎", "thumbs up sign help thumbs down sign"),
        ("❤️ 🇩🇪", "heavy black heart d e"),
        ("my #1 card * 2 ©", "my #1 card * 2 ©"),
    ],
)
def test_unknown_emoji_are_spelled(text, read_as):
    plain = tiny.tokenizer()
    assert with_emoji_names(plain)(text) == plain(read_as)
    assert plain.tokenize("😡") == ["[UNK]"]


def test_known_emoji_stay():
    vocabulary = ["<unk>", "▁", "😍", *"abcdefghijklmnopqrstuvwxyz"]
    backend = Tokenizer(models.Unigram([(token, -1.0) for token in vocabulary], unk_id=0))
    backend.pre_tokenizer = pre_tokenizers.Metaspace()
    spelling = with_emoji_names(PreTrainedTokenizerFast(tokenizer_object=backend, unk_token="<unk>"))
    assert "".join(spelling.tokenize("a😍😡b")) == "▁a😍▁pouting▁face▁b"
    assert with_emoji_names(plain := tokenizer_of("bytes")) is plain


def test_spelled_emoji_are_not_taken_for_a_foreign_script():
    assert unreadable_text(["my late parcel 😍", "😍"], with_emoji_names(tiny.tokenizer())) is None


def test_a_prompt_can_still_be_replaced():
    plain = tiny.tokenizer()
    spelling = with_emoji_names(with_prompt(plain, "today "))
    assert spelling("😡") == plain("today pouting face")
    assert with_prompt(spelling, "help ")("😡") == plain("help pouting face")
    assert with_emoji_names(spelling) is spelling


@pytest.mark.parametrize("method", ["auto", "finetune"])
def test_rows_that_differ_in_their_emoji_are_told_apart(method, tmp_path):
    encoder, output = tiny.save_encoder(tmp_path / "encoder", "xlm-roberta"), tmp_path / "model"
    adapt_hf.fit(ROWS, output, model=encoder, method=method, max_steps=40, learning_rate=5e-3)
    answers = pipeline("text-classification", str(output))(["the code😍", "the code😡"])
    assert [answer["label"] for answer in answers] == ["happy", "angry"]
    assert AutoTokenizer.from_pretrained(output)("🐢") == tiny.tokenizer()("turtle")


def test_a_row_that_its_emoji_make_too_long_is_noticed(encoder, caplog):
    adapt_hf.fit([*ROWS, {"text": "😍" * 3, "label": "happy"}], model=encoder, method="finetune", max_steps=1)
    assert "cut" in caplog.text
