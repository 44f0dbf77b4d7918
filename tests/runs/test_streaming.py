import json
import os
import random
import sys
from functools import partial

import pytest

import adapt_hf
from adapt_hf.cli import main
from adapt_hf.data import sources
from adapt_hf.data.table import DataOptions
from tests import tiny
from tests.runs.conftest import write_csv

LABELS = {
    "text": lambda row, rng: rng.choice(list(tiny.TOPICS)),
    "multilabel": lambda row, rng: rng.sample(list(tiny.TOPICS), rng.randint(0, 2)),
    "regression": lambda row, rng: rng.random(),
}


def labelled_file(task, folder):
    rng = random.Random(0)
    if task == "tagging":
        tags = ["O", "B-PER", "B-LOC", "I-LOC"]
        sentences = ["".join(f"{word} {rng.choice(tags)}\n" for word in row["text"].split()) for row in tiny.rows(47)]
        (file := folder / "rows.conll").write_text("\n".join(sentences))
    else:
        rows = [{**row, "label": LABELS[task](row, rng)} for row in tiny.rows(47)]
        (file := folder / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return file


def flat(scores):
    return {
        (name, key, end): one
        for name, own in {"": scores, **scores.pop("per_class", {})}.items()
        for key, value in own.items()
        for end, one in enumerate(value if isinstance(value, list) else [value])
    }


@pytest.mark.parametrize("task", [*LABELS, "tagging"])
def test_scores_do_not_depend_on_how_the_file_is_cut(task, encoder, tmp_path, monkeypatch):
    file = labelled_file(task, tmp_path)
    run = adapt_hf.fit(file, model=encoder, max_steps=2)
    whole = run.evaluate(file, allow_seen=True)
    assert [len(table.rows) for table in sources.stream_evaluation(file, DataOptions(), 10)] == [10, 10, 10, 10, 7]
    monkeypatch.setattr("adapt_hf.runs.predicting.base.stream_evaluation", partial(sources.stream_evaluation, rows=10))
    assert whole["rows"] == 47
    assert flat(run.evaluate(file, allow_seen=True)) == pytest.approx(flat(whole), abs=1e-4)


def test_a_split_column_keeps_training_rows_out_of_the_scores(trained, tmp_path):
    rows = [{**row, "split": "test" if index < 5 else "train"} for index, row in enumerate(tiny.rows())]
    assert adapt_hf.load(trained).evaluate(write_csv(tmp_path / "all.csv", rows))["rows"] == 5


def test_predictions_start_before_the_input_ends(trained):
    texts = iter(["my card"] * 10_000)
    next(adapt_hf.load(trained).stream(texts, DataOptions()))
    assert len(list(texts)) >= 5000


def test_a_closed_pipe_ends_quietly(trained, tickets, monkeypatch, capsys):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "w") as pipe:
        monkeypatch.setattr(sys, "stdout", pipe)
        assert main(["predict", str(trained), str(tickets)]) == 0
    assert capsys.readouterr().err == ""
