"""Which rows a round offers, what it guesses, and what it keeps for the next."""

import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import constants

import adapt_hf
from adapt_hf import AdaptError, suggest
from adapt_hf.data.columns import GUESS
from adapt_hf.data.formats.workbook import offered_names
from adapt_hf.labelling import cache, workflow
from adapt_hf.labelling.choosing import choose, unit
from tests import tiny


def new(rows, column="text"):
    return [row[column] for row in rows if row["label"] is None]


def clusters(seed, sizes):
    rng, owners = np.random.default_rng(seed), np.repeat(range(len(sizes)), sizes)
    return unit(np.eye(32)[owners] + 0.05 * rng.standard_normal((len(owners), 32))), owners


@pytest.mark.parametrize("seed", range(3))
def test_typical_rows_stand_for_each_group_that_has_no_labelled_row(seed):
    pool, owners = clusters(seed, [80, 40, 20, 10, 10])
    assert owners[choose(pool, pool[:0], None, 3)].tolist() == [0, 1, 2]
    assert sorted(owners[choose(pool, pool[[0, 1, 80]], None, 3)]) == [2, 3, 4]


def test_doubtful_rows_differ_from_each_other():
    pool, owners = clusters(0, [200, 8, 4])
    assert sorted(owners[choose(pool, pool[:1], np.array([1, 0, 0.1])[owners], 2)]) == [1, 2]


def test_rows_that_look_the_same_are_each_chosen_once():
    assert sorted(choose(np.zeros((5, 3)), np.zeros((0, 3)), None, 5)) == list(range(5))


def test_rounds_use_up_the_pool_and_never_repeat_a_row(key, caplog):
    pool, done = [*key, *(f"  {text.upper()}" for text in key)], []
    while len(done) < len(key):
        rows = suggest(pool, labelled=done or None, rows=35)
        assert [(row["text"], row["label"]) for row in rows[len(new(rows)) :]] == [(*row.values(),) for row in done]
        done = [{"text": row["text"], "label": key[row["text"]]} for row in rows]
    assert sorted(row["text"] for row in done) == sorted(key)
    assert "unlabelled rows left" in caplog.text
    with pytest.raises(AdaptError, match="no unlabelled row left"):
        suggest(pool, labeled=done)


def test_guesses_come_from_labels_or_descriptions_and_else_there_are_none(key):
    def right(**given):
        rows = suggest(list(key), rows=len(key), **given)
        return np.mean([row[GUESS] == key[row["text"]] for row in rows if row["label"] is None])

    assert right(labelled=tiny.rows(90, seed=1)) > 0.7
    assert right(labels={name: " ".join(words) for name, words in tiny.TOPICS.items()}) > 0.5
    for given in ({}, {"labels": "A,B,C"}, {"labelled": tiny.rows(9)[::3]}):
        assert {row[GUESS] for row in suggest(list(key), rows=5, **given)} == {None}


def test_a_trained_model_makes_the_guesses(key, encoder):
    run = adapt_hf.fit(tiny.rows(), "model", model=encoder, max_steps=2, calibrate=False)
    rows = suggest(list(key), "round.xlsx", model="model", rows=12)
    assert list(offered_names(Path("round.xlsx"))) == list(tiny.TOPICS)
    assert [row[GUESS] for row in rows] == [answer["label"] for answer in run.predict(new(rows))]
    with pytest.raises(AdaptError, match="trained for the task text"):
        suggest(list(key), model="model", task="tagging")


def test_a_random_sample_ignores_the_texts_and_stays_out_of_later_rounds(key, monkeypatch):
    done = tiny.rows(6)
    with monkeypatch.context() as patch:
        patch.delattr(workflow, "pick")
        samples = [suggest(list(key), random=True, labelled=done, rows=30, seed=seed) for seed in range(12)]
    assert len({frozenset(new(rows)) for rows in samples}) == len(samples)
    drawn = {text for rows in samples for text in new(rows)}
    assert drawn.isdisjoint([row["text"] for row in done] + new(suggest(list(key), labelled=done, rows=30)))
    assert {(row["label"], row[GUESS]) for row in samples[0]} == {(None, None)}
    scored = [row | {"label": key[row["text"]]} for row in samples[0]]
    assert {row["text"] for row in suggest(list(key), eval=scored, rows=99)} == key.keys() - set(new(samples[0]))


def test_labels_in_the_pool_count_as_labelled():
    rows = suggest([row | {"label": row["label"] if n < 9 else ""} for n, row in enumerate(tiny.rows())], rows=4)
    assert [{"text": row["text"], "label": row["label"]} for row in rows[4:]] == tiny.rows(9)
    assert {row[GUESS] for row in rows[:4]} <= set(tiny.TOPICS)
    with pytest.raises(AdaptError, match="no unlabelled row"):
        suggest(tiny.rows())


def test_a_sampled_pool_says_so_and_a_later_round_encodes_nothing(key, monkeypatch, caplog, tmp_path):
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path))
    monkeypatch.setattr(workflow, "SAMPLE", 70)
    monkeypatch.setattr(workflow, "MOST_ROWS", 10)
    first = suggest(list(key), rows=10)
    assert "fair sample of 70" in caplog.text
    monkeypatch.delattr("adapt_hf.runs.embedding.open_encoder")
    assert suggest(list(key), rows=10) == first
    assert len(new(suggest(list(key), labelled=[row | {"label": key[row["text"]]} for row in first], rows=10))) == 10


def test_a_round_from_the_cache_needs_no_torch(inbox, encoder):
    suggest(inbox, model=encoder)
    words = ["suggest", str(inbox), "--model", encoder, "--output", str(inbox.with_name("round.xlsx"))]
    code = (
        f"import os, sys; os.environ['HF_ASSETS_CACHE'] = {constants.HF_ASSETS_CACHE!r}; sys.modules['torch'] = None; "
        f"from adapt_hf.cli import main; sys.exit(main({words}))"
    )
    assert subprocess.run([sys.executable, "-c", code], cwd=Path(adapt_hf.__file__).parents[1]).returncode == 0


def test_an_encoder_that_changed_is_read_anew(key):
    folder = tiny.save_encoder("encoder")
    first = suggest(list(key), model=folder, rows=9)
    assert suggest(list(key), model=tiny.save_encoder(folder, hidden_size=8), rows=9) != first


def test_the_cache_is_bounded_and_a_damaged_one_only_costs_time(key, monkeypatch, caplog, tmp_path):
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path))
    monkeypatch.setattr(cache, "MOST_BYTES", 320)
    first = suggest(list(key), rows=5)
    with closing(sqlite3.connect(cache.cache_file())) as database:
        assert database.execute("SELECT sum(length(vector)) FROM vectors").fetchone() == (320,)
    cache.cache_file().write_text("damaged " * 100)
    assert suggest(list(key), rows=5) == first
    assert caplog.text.count("cannot be used") == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rows": 0}, "from 1 to 2,000"),
        ({"seed": -1}, "seed is -1"),
        ({"random": True, "model": "any"}, "uses no model"),
        ({"shots": 3}, "no use for shots"),
        ({"output": "round.pdf"}, "must end in"),
        ({"labels": "names.txt"}, "no such file"),
    ],
)
def test_options_that_cannot_work_are_refused(key, options, message):
    with pytest.raises(AdaptError, match=message):
        suggest(list(key), **options)
