"""Every part of a long row counts, in training and in prediction."""

import random

import pytest
import torch
from transformers import AutoModel, AutoTokenizer, pipeline

from adapt_hf import AdaptError, fit, load
from adapt_hf.data.limits import MAX_ROW_TOKENS
from adapt_hf.models.windows import Windows
from adapt_hf.tasks.text_windows import fit_relevance
from tests import tiny
from tests.rounding import close
from tests.tagging import sentences


def buried(count, seed, words=300):
    """The telling words stand somewhere after the encoder's 64 tokens, among words that all classes share."""
    rng, rows = random.Random(seed), []
    for index in range(count):
        label, around = list(tiny.TOPICS)[index % 3], rng.choices(tiny.FILLERS, k=words)
        around.insert(rng.randint(70, words), " ".join(rng.choices(tiny.TOPICS[label], k=20)))
        rows.append({"text": " ".join(around), "label": label})
    return rows


@pytest.fixture(scope="module")
def folder(encoder, tmp_path_factory):
    fit(buried(30, 0), folder := tmp_path_factory.mktemp("long"), model=encoder)
    return folder


@pytest.mark.parametrize("seed", range(20))
def test_windows_cover_each_row_whichever_side_is_padded(seed):
    rng = random.Random(seed)
    opening, closing, length = rng.randint(0, 3), rng.randint(0, 2), rng.randint(7, 12)
    config = tiny.model(window_tokens=length, opening_tokens=opening, closing_tokens=closing).config
    rows = [list(range(1, 1 + size)) for size in (60, rng.randint(6, 60), length, length + 1, 6)]
    ids = torch.tensor([[0] * (60 - len(row)) + row if seed % 2 else row + [0] * (60 - len(row)) for row in rows])
    cut, mask, counts = Windows(config, 1).split(ids, (ids > 0).long())
    for row, own, real in zip(rows, cut.split(counts), mask.split(counts), strict=True):
        windows = [window[kept.bool()].tolist() for window, kept in zip(own, real, strict=True)]
        assert {token for window in windows for token in window} == set(row)
        assert (len(windows) - 1) * (length - opening - closing) < len(row) - opening - closing
        for window in windows:
            end = len(window) - closing
            assert window[:opening] + window[end:] == row[:opening] + row[len(row) - closing :]
            assert window[opening:end] == list(range(window[opening], window[end - 1] + 1))


def test_relevance_finds_the_window_that_tells_the_label():
    torch.manual_seed(0)
    labels, noise = torch.arange(60) % 3, torch.randn(60, 12, 32)
    noise[:, 5] = noise[:, 5] / 2 + 3 * (torch.randn(3, 32)[labels] + torch.randn(32)) / 4
    relevance = fit_relevance(list(noise[:40]), torch.eye(3)[labels[:40]])
    assert (noise[40:] @ relevance).softmax(1)[:, 5].mean() > 0.6


def test_what_stands_late_in_a_row_is_learnt(folder, encoder, caplog):
    unseen = buried(45, 1)
    assert load(folder).evaluate(unseen)["accuracy"] > 0.9 and "cut" not in caplog.text
    assert fit(buried(30, 0), model=encoder, max_length=64, eval=unseen).metrics["accuracy"] < 0.6
    assert "30 of 30 rows were cut" in caplog.text


def test_the_pipeline_reads_the_whole_row_alone_or_in_a_batch(folder):
    texts = [row["text"] for row in buried(3, 2)] + ["my card"]
    ours, classify = load(folder), pipeline("text-classification", str(folder))
    expected = pytest.approx([ours.predict([text])[0]["score"] for text in texts], abs=1e-4)
    assert [row["score"] for row in ours.predict(texts)] == expected
    assert [row["score"] for row in classify(texts)] == expected
    assert [row["score"] for row in classify(texts, batch_size=4, truncation=True)] == expected


def test_short_rows_are_read_as_without_windows(encoder):
    model = fit(tiny.rows(), model=encoder, max_steps=1, calibrate=False).model.cpu()
    assert model.config.window_tokens == 64 and not model.windows.relevance.any()
    batch = tiny.tokenizer()(["my card", "the parcel is late"], padding=True, return_tensors="pt")
    with_windows, model.windows = model(**batch).logits, None
    assert close(with_windows, model(**batch).logits)


@pytest.mark.parametrize("method", ["auto+ssmix", "auto+ciaug", "probe"])
def test_other_methods_train_on_windows(method, encoder):
    assert fit(buried(30, 0), model=encoder, method=method, eval=buried(30, 1)).metrics["accuracy"] > 0.7


@pytest.mark.parametrize("label", [lambda name: [name, "all"], lambda name: float(len(name))], ids=["tags", "number"])
def test_other_tasks_find_the_telling_windows(label, encoder):
    rows = [row | {"label": label(row["label"])} for row in buried(30, 0)]
    task = "regression" if isinstance(rows[0]["label"], float) else None
    assert fit(rows, model=encoder, max_steps=2, task=task).model.windows.relevance.any()


def test_the_limit_is_stated_and_cut_rows_are_counted_once(folder, encoder, caplog):
    with pytest.raises(AdaptError, match=f"{MAX_ROW_TOKENS:,}"):
        fit(tiny.rows(), model=encoder, max_length=MAX_ROW_TOKENS + 1)
    with pytest.raises(AdaptError, match="8 to 64"):
        fit(tiny.rows(), model=encoder, max_length=100, method="finetune")
    load(folder).predict(["my " * MAX_ROW_TOKENS, *["card"] * 2100, "my " * MAX_ROW_TOKENS])
    assert caplog.text.count("were cut") == 1 and "2 of 2102 rows" in caplog.text


def test_a_model_of_short_rows_goes_on_with_long_ones(encoder, tmp_path):
    fit(tiny.rows(), tmp_path, model=encoder)
    run = fit(buried(30, 0), model=tmp_path, eval=buried(45, 1))
    assert run.model.config.window_tokens == 34 and run.model.windows.relevance.any() and run.metrics["accuracy"] > 0.6


def test_pairs_are_never_split(folder):
    run = fit(tiny.rows(pairs=True), model=folder, max_steps=1)
    assert run.model.windows is None and run.processor.model_max_length == 64


@pytest.mark.parametrize(("long", "options", "window"), [(4, {}, 64), (8, {}, 34), (8, {"max_length": 60}, 60)])
def test_short_windows_need_enough_long_rows_and_no_lower_limit(long, options, window, encoder):
    run = fit(tiny.rows() + buried(long, 0), model=encoder, max_steps=1, calibrate=False, **options)
    assert run.model.config.window_tokens == window


def test_the_bare_encoder_takes_what_its_tokenizer_gives(folder):
    texts = [buried(1, 0)[0]["text"], "my card"]
    tokenizer, bare = AutoTokenizer.from_pretrained(folder), AutoModel.from_pretrained(folder)
    states = bare(**(batch := tokenizer(texts, truncation=True, padding=True, return_tensors="pt")))[0]
    assert states.shape[:2] == batch["input_ids"].shape and states.isfinite().all()
    torch.testing.assert_close(states[1:, :4], bare(**tokenizer(texts[1], return_tensors="pt"))[0])


@pytest.mark.parametrize("tagging", [False, True])
def test_much_text_is_tokenized_a_part_at_a_time_with_the_same_result(tagging, encoder, monkeypatch):
    rows, sizes = sentences.rows(40) if tagging else tiny.rows(40), []
    run = fit(rows, model=encoder, max_steps=2)
    whole, encode = run.evaluate(rows, allow_seen=True), type(run.processor).__call__

    def watched(tokenizer, text, *more, **options):
        sizes.append(len(text) if isinstance(text, str) else sum(map(len, text)))
        return encode(tokenizer, text, *more, **options)

    monkeypatch.setattr("adapt_hf.data.examples.CHARACTERS_AT_ONCE", 40)
    monkeypatch.setattr(type(run.processor), "__call__", watched)
    assert run.evaluate(rows, allow_seen=True)["per_class"] == whole["per_class"] and len(run.predict(rows)) == 40
    assert len(sizes) > 10 and max(sizes) < 120
