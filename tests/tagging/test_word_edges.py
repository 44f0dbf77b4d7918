import unicodedata

import numpy as np
import pytest

from adapt_hf import StockScript
from adapt_hf.data.entities.spans import tag_words
from adapt_hf.data.sources import load_evaluation
from adapt_hf.options import DataOptions
from adapt_hf.runs.predicting.predictor import Predictor
from adapt_hf.runtime.schemes import Entity, entities_of
from adapt_hf.runtime.words import word_offsets
from adapt_hf.tasks.tagging import TaggingTask
from tests.tagging import sentences


def words(text):
    return [text[start:end] for start, end in word_offsets(text)]


@pytest.mark.parametrize("mark", "\u200b\u200c\u200d\u2060\u202a\u2069\u00ad")
def test_an_invisible_character_beside_a_name_is_no_word_and_no_part_of_it(mark):
    assert words(f"{mark}Ada{mark} saw {mark}Oslo{mark}.{mark}") == ["Ada", "saw", "Oslo", "."]


@pytest.mark.parametrize("word", ["می\u200cروم", "അവന്\u200d", "👩\u200d🚀", "❤\ufe0f", "대한민국"])
def test_what_belongs_to_a_word_stays_in_it(word):
    assert words(f"{word} a") == [word, "a"]


@pytest.mark.parametrize("form", ["NFC", "NFD"])
@pytest.mark.parametrize(
    "marked",
    [
        *("서울|에서", "부산|은", "대구|로", "종로|로", "제주도|에서부터는", "김하은|이랑", "민수|씨에게도"),
        *("Google|이", "2024년|까지", "광주|입니다", "인천|이었습니다", "삼성전자|라는", "대전|"),
    ],
)
def test_a_korean_entity_ends_before_its_particles(marked, form):
    name, particles = unicodedata.normalize(form, marked).split("|")
    found, tags, inexact = tag_words(f"{name}{particles} 끝", [Entity(0, len(name), "X")], "here")
    ((start, end, _),) = entities_of(tags)
    assert ("".join(found[start:end]), inexact) == (name, [])


def test_scores_respect_the_empty_lines_that_predictions_do(monkeypatch):
    def one_long_entity(model, tokenizer, rows):
        return (np.tile([0.0, 2.0, 3.0, 0.0, 0.0], (len(row), 1)) for row in rows)

    monkeypatch.setattr("adapt_hf.tasks.tagging.word_logits", one_long_entity)
    model = Predictor(TaggingTask(), sentences.model(), None)
    rows = [{"text": "refund\ncard\r\n\r\ninvoice", "spans": [[0, 11, "BILL"], [15, 22, "BILL"]]}]
    assert [one["text"] for one in model.predict(rows)[0]["entities"]] == ["refund\ncard", "invoice"]
    assert model.evaluate(rows)["f1"] == 1
    assert len(model.answer(model.read(load_evaluation(rows, DataOptions()), DataOptions(), True))[0]["entities"]) == 2

    for given in (rows, [{"text": rows[0]["text"]}]):
        table = load_evaluation(given, DataOptions())
        assert StockScript().tags(model, table)[0] == [["B-BILL", "I-BILL", "B-BILL"]]
