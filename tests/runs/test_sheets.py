from functools import partial

import openpyxl
import pytest
from datasets import ClassLabel, Dataset

import adapt_hf
from tests import tiny
from tests.rounding import nearly
from tests.runs.conftest import write_csv

QUICK = {"max_steps": 2, "calibrate": False}


def test_predict_writes_a_workbook_but_never_over_its_input(cli, trained, tmp_path):
    path = write_csv(tmp_path / "in.csv", [{"text": "=my card"}])
    assert cli("predict", trained, path, "--output", tmp_path / "out.xlsx").status == 0
    header, row = openpyxl.load_workbook(tmp_path / "out.xlsx").active.values
    assert (header[:3], row[0]) == (("text", "label", "score"), "=my card")
    before, result = path.read_bytes(), cli("predict", trained, path, "--output", path)
    assert (result.status, "is the input" in result.err, path.read_bytes()) == (2, True, before)


def test_a_half_finished_sheet_needs_the_flag(cli, tmp_path):
    rows = [{"text": f"text {n}", "bill": "x" * (n == 0), "late": "x" * (n == 1)} for n in range(9)]
    command = ["inspect", write_csv(tmp_path / "a.csv", rows), "--no-geometry", "--json"]
    assert cli(*command).status == 2
    assert '"rows": 2' in cli(*command, "--blank-labels", "skip").out


def numbered_rows():
    topics = sorted(tiny.TOPICS, reverse=True)
    return [row | {"label": topics.index(row["label"]), "label_text": row["label"]} for row in tiny.rows()]


def test_a_run_on_class_numbers_is_resumed_scored_and_continued_by_them(encoder, tmp_path):
    rows = numbered_rows()
    first = adapt_hf.fit(rows, tmp_path, model=encoder, label_column="label", holdout=0.25, **QUICK)
    assert adapt_hf.fit(rows, tmp_path, model=encoder, resume=True, holdout=0.25, **QUICK).metrics == nearly(
        first.metrics
    )
    assert first.evaluate(rows, allow_seen=True)["rows"] == len(rows)
    more = partial(adapt_hf.fit, rows, tmp_path / "more", model=tmp_path, shots=2, **QUICK)
    assert more().model.config.label2id == first.model.config.label2id
    assert more(resume=True).trainer is None
    assert set(adapt_hf.fit(rows, model=encoder, **QUICK).model.config.label2id) == set(tiny.TOPICS)


def test_so_is_a_comparison(encoder, tmp_path, caplog):
    compare = partial(adapt_hf.compare, numbered_rows(), tmp_path, methods=["finetune", "probe"], seeds=1, max_steps=1)
    compare(model=encoder, label_column="label")
    compare(model=encoder)
    assert "already holds 2 of the 2 runs" in caplog.text


def test_a_model_with_two_labels_that_look_alike_is_resumed_scored_and_continued_with_both(encoder, tmp_path):
    names = ["card fee", "card\xa0fee"]
    coded = Dataset.from_dict({"text": ["my card", "the fee"] * 2, "label": [0, 1] * 2})
    first = adapt_hf.fit(coded.cast_column("label", ClassLabel(names=names)), tmp_path, model=encoder, **QUICK)
    rows = [{"text": row["text"], "label": names[row["label"]]} for row in coded]
    assert adapt_hf.fit(rows, tmp_path, model=encoder, resume=True, **QUICK).trainer is None
    assert first.evaluate(rows, allow_seen=True) == first.evaluate(
        coded.cast_column("label", ClassLabel(names=names)), allow_seen=True
    )
    second = adapt_hf.fit(rows, model=tmp_path, name_rows=False, **QUICK)
    assert (list(second.model.config.label2id), list(second.trainer.train_dataset["labels"])) == (names, [0, 1] * 2)


def test_evaluate_refuses_hidden_targets(encoder):
    run = adapt_hf.fit([row | {"label": n / 4 - 1} for n, row in enumerate(tiny.rows(8))], model=encoder, max_steps=1)
    with pytest.raises(adapt_hf.AdaptError, match="every label is -1"):
        run.evaluate([row | {"label": -1.0} for row in tiny.rows(4)])
