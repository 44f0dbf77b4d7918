import random
from itertools import pairwise, product

import numpy as np
import pytest
import torch
from seqeval.metrics import classification_report
from seqeval.scheme import IOB2
from transformers import PreTrainedConfig, RobertaTokenizer, XLMRobertaTokenizer
from transformers.modeling_outputs import TokenClassifierOutput

from adapt_hf import AdaptError
from adapt_hf.models.losses import IGNORED
from adapt_hf.runs.predicting.predictor import Predictor
from adapt_hf.runtime.entities import Decoder, best_path
from adapt_hf.runtime.schemes import entities_of, tags_of
from adapt_hf.runtime.word_windows import Windows, stretches
from adapt_hf.scoring.judging import judge
from adapt_hf.scoring.scorecard import tag_scores
from adapt_hf.tasks.tagging import TaggingTask
from tests import tiny
from tests.tagging import sentences


class Lookup(torch.nn.Module):
    """Tags each token by its id alone, so the right answer is known at any length."""

    def __init__(self, tags):
        super().__init__()
        self.config = PreTrainedConfig(id2label=dict(enumerate(sentences.TAGS)), window_length=12)
        best = torch.tensor([sentences.TAGS.index(tags.get(token, "O")) for token in tiny.VOCABULARY])
        self.table = torch.nn.Embedding.from_pretrained(9.0 * torch.eye(len(sentences.TAGS))[best])

    def forward(self, input_ids, attention_mask):
        assert input_ids.shape[1] <= 12
        return TokenClassifierOutput(logits=self.table(input_ids))


@pytest.fixture(scope="module")
def predictor():
    tags = {"invoice": "B-BILL", "refund": "B-BILL", "card": "I-BILL"}
    tags |= {"parcel": "B-POST", "courier": "B-POST", "address": "I-POST"}
    return Predictor(TaggingTask(), Lookup(tags), tiny.tokenizer())


def test_windows_answer_for_every_part_once_and_give_it_context():
    rng = random.Random(0)
    for _ in range(500):
        room = rng.randint(1, 30)
        longest = rng.choice([1, room])
        lengths = [rng.randint(1, longest) for _ in range(rng.randint(0, 80))]
        found = list(stretches(lengths, room))
        assert [part for _, own in found for part in own] == list(range(len(lengths)))
        for shown, own in found:
            assert set(own) <= set(shown) and sum(lengths[part] for part in shown) <= room
            if longest == 1:
                assert own.start - shown.start >= min(own.start, room // 4)
                assert shown.stop - own.stop >= min(len(lengths) - own.stop, room // 4)


def test_offsets_are_exact_in_any_text(predictor):
    rng = random.Random(0)
    noise = [
        " ",
        "  ",
        "\n",
        "👩‍👩‍👧",
        "東京",
        " e\u0301 ",
        "\u200b",
        " [SEP] ",
        "ไม่",
        f" {'x' * 150} ",
        f" {'y' * 40} ",
        "\ufffd",
    ]
    names = {"Pa\u0301rcel": "POST", "refund \n card": "BILL", "INVOICE": "BILL"}
    texts, expected = ["", "   "], [[], []]
    for _ in range(40):
        text, entities = "", []
        for name in rng.choices(list(names), k=rng.randint(0, 30)):
            text += "".join(rng.choices(noise, k=rng.randint(1, 4)))
            entities.append((names[name], name, len(text), len(text) + len(name)))
            text += name
        texts.append(text)
        expected.append(entities)
    found = [row["entities"] for row in predictor.predict(texts)]
    assert [[(e["label"], e["text"], e["start"], e["end"]) for e in row] for row in found] == expected


def test_long_rows_lose_no_word_in_training_or_scoring(predictor):
    rows, task, config = sentences.rows(6, longest=60), predictor.task, predictor.model.config
    encoded = task.encode(sentences.examples(rows), predictor.processor, config)
    labels = [sentences.TAGS[label] for row in encoded["labels"] for label in row if label != IGNORED]
    assert labels == [tag for row in rows for tag in row["tags"]]
    trained = task.encode_training(sentences.examples(rows), predictor.processor, sentences.model())
    assert len(trained) > len(rows)
    assert [sentences.TAGS[label] for row in trained["labels"] for label in row if label != IGNORED] == labels
    scores = predictor.evaluate(rows)
    assert scores["f1"] == 1
    assert sum(own["support"] for own in scores["per_class"].values()) == sum(tag[0] == "B" for tag in labels)


def test_training_labels_the_rest_of_a_word_and_tells_its_case():
    rows = [{"tokens": ["Abc-DE", "my"], "tags": ["B-POST", "O"]}]
    model = sentences.model(word_shapes=True)
    (row,) = TaggingTask().encode_training(sentences.examples(rows), tiny.tokenizer(), model)
    assert row["labels"] == [IGNORED, 3, IGNORED, 4, 4, 4, 4, 0, IGNORED]
    assert row["word_shapes"] == [0, 2, 7, 7, 5, 3, 8, 1, 0]


def test_words_start_as_each_kind_of_tokenizer_expects():
    specials = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    unigram = XLMRobertaTokenizer(vocab=[(piece, -1.0) for piece in [*specials, "▁", "▁a", "東"]])
    bytewise = RobertaTokenizer(vocab={t: i for i, t in enumerate([*specials, "a", "Ġ", "Ġa"])}, merges=[("Ġ", "a")])
    for tokenizer, words, pieces in [(unigram, ["a", "東"], ["▁a", "東"]), (bytewise, ["a", "a"], ["Ġa", "Ġa"])]:
        (window,) = Windows(tokenizer, 16, words).of(words)
        assert tokenizer.convert_ids_to_tokens(window.input_ids) == ["<s>", *pieces, "</s>"]


def test_decoding_finds_the_best_valid_sequence():
    rng = np.random.default_rng(0)
    for length in [1, 2, 3, 4] * 10:
        scores = rng.normal(size=(length, 5))
        valid = [
            path
            for path in product(range(5), repeat=length)
            if all(tag not in (2, 4) or before in (tag - 1, tag) for before, tag in pairwise((0, *path)))
        ]
        assert tuple(best_path(scores)) == max(valid, key=lambda path: scores[range(length), path].sum())


@pytest.mark.parametrize(
    ("names", "best"),
    [(["I-X", "B-X", "O"], [1, 0, 2, 1]), (["O", "B-X", "E-X", "S-X"], [1, 2, 0, 3]), (["O", "I-X"], [1, 1, 0, 1])],
)
def test_models_with_other_tags_decode_to_iob2(names, best):
    assert Decoder(names)(9 * np.eye(len(names))[best])[0] == ["B-X", "I-X", "O", "B-X"]


def test_a_model_without_tag_names_is_refused():
    with pytest.raises(AdaptError, match=r"LABEL_0.*id2label"):
        Decoder(["LABEL_0", "LABEL_1"])


def test_scores_are_those_of_strict_seqeval():
    rng = random.Random(0)
    truth, found = ([tags_of(sentences.random_entities(rng, 6), 6) for _ in range(200)] for _ in range(2))
    scores = tag_scores(truth, found)
    report = classification_report(truth, found, output_dict=True, mode="strict", scheme=IOB2)
    for name, own in [("micro avg", scores), *scores["per_class"].items()]:
        theirs = [report[name][key] for key in ("precision", "recall", "f1-score")]
        assert [own["precision"], own["recall"], own["f1"]] == pytest.approx(theirs) and 0 < own["f1"] < 1
    assert len(scores["per_class"]) == 3 and "strict" in scores["mode"]
    assert tag_scores([["O"]], [["O"]])["f1"] == 0


def test_an_unknown_type_counts_as_missed(predictor, caplog):
    rows = [{"tokens": ["parcel", "today"], "tags": ["B-post", "B-DATE"]}]
    scores = predictor.evaluate(rows)
    assert (scores["precision"], scores["recall"]) == (1, 0.5)
    assert "'DATE' (1)" in caplog.text


def test_judgements_add_up_to_the_f1(predictor):
    rows = sentences.rows(10)
    for row in rows[::3]:
        row["tags"] = tags_of(entities_of(row["tags"])[1:], len(row["tags"]))
    rows.append({"tokens": ["my", "help"], "tags": ["O", "B-POST"]})
    judged = [judge(*pair) for pair in zip(rows, predictor.predict(rows), strict=True)]
    share = sum(one.earned for one in judged) / sum(one.possible for one in judged)
    assert share == pytest.approx(predictor.evaluate(rows)["f1"]) and share < 1


@pytest.mark.parametrize(
    ("gap", "texts"),
    [
        *((gap, [f"Ada Lind{gap}Bo Ek"]) for gap in (" ", "\n", "\r\n")),
        *((gap, ["Ada Lind", "Bo Ek"]) for gap in ("\n\n", "\r\n \r\n", "\r\r", "\n\n\n\n")),
    ],
)
def test_an_empty_line_ends_an_entity_and_a_line_break_does_not(predictor, monkeypatch, gap, texts):
    names = list(predictor.model.config.id2label.values())
    inside = 9 * np.eye(len(names))[[2] * 4] + np.eye(len(names))[[1] * 4]
    monkeypatch.setattr("adapt_hf.tasks.tagging.word_logits", lambda *_: [inside])
    (found,) = predictor.predict([f"\n\nAda Lind{gap}Bo Ek\n\n"])
    assert [entity["text"] for entity in found["entities"]] == texts
