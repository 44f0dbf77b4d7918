import json
from pathlib import Path

import pytest

import adapt_hf
from adapt_hf.data.examples import Examples
from adapt_hf.scoring.findings import Findings
from tests import tiny
from tests.runs.conftest import cli, write_csv  # noqa: F401


def texts(*numbers):
    rows = [{"text": f"Row {number}", "label": "a"} for own in numbers for number in own]
    return Examples("rows.csv", rows, [f"line {index}" for index in range(len(rows))], rows)


def test_each_threshold_has_its_share_and_accuracy():
    answers = [("a", 0.95), ("a", 0.85), ("b", 0.85), ("b", 0.55), (None, 0.99)]
    own = Findings().add(texts(range(5)), [{"label": label, "score": score} for label, score in answers]).found()
    by_threshold = {one["threshold"]: (one["coverage"], one["accuracy"]) for one in own["thresholds"]}
    assert [by_threshold[key] for key in (0, 0.8, 0.9, 0.99)] == [(0.8, 0.5), (0.6, 2 / 3), (0.2, 1), (0, None)]
    assert [one["place"] for one in own["confusions"][0]["examples"]] == ["line 2", "line 3"]


def test_a_threshold_has_the_baseline_of_its_own_rows():
    rows = texts(range(4))
    rows.rows[0]["label"] = rows.rows[1]["label"] = "b"
    own = Findings().add(rows, [{"label": "a", "score": score} for score in (0.5, 0.5, 0.9, 0.9)]).found()
    assert {one["answered"]: one["majority_baseline"] for one in own["thresholds"]} == {4: 0.5, 2: 1, 0: None}


def test_a_model_that_knows_one_answer_is_shown_as_such(cli, encoder, tmp_path):  # noqa: F811
    """The texts are the same to the tokenizer, so the model can do no better."""
    rows = [{"text": f"card {chr(0x4E00 + n)}", "label": "usual" if n % 5 else "<rare>"} for n in range(60)]
    train, test = write_csv(tmp_path / "train.csv", rows[:40]), write_csv(tmp_path / "test.csv", rows[40:])
    flags = ["--model", encoder, "--max_steps", 2, "--method", "probe", "--calibrate", "--output"]
    printed = [
        cli("train", train, *flags, tmp_path / "estimated").out,
        cli("train", train, "--eval", test, *flags, tmp_path / "scored").out,
        cli("evaluate", tmp_path / "scored", test, "--output", tmp_path / "evaluation").out,
        cli("review", train, "--folds", 2, *flags, tmp_path / "review").out,
    ]
    for text in printed:
        assert "('usual') has an accuracy of 80.0%.\nNever predicted: '<rare>'." in text
    for name, parts in {
        "estimated/README.md": ["commonest class gives 0.80", "never predicted <code>&#60;rare"],
        "scored/README.md": ["| `majority_baseline` | 0.8000 |", "those rows: <code>&#60;rare"],
        "evaluation/report.html": ["<bdi>usual</bdi>, gives 80.0%", "Never predicted: <bdi>&lt;rare"],
        "review/report.html": ["<bdi>usual</bdi>, gives 80.0%", "Never predicted: <bdi>&lt;rare"],
    }.items():
        assert [part for part in parts if part not in (tmp_path / name).read_text(encoding="utf-8")] == [], name


def test_evaluate_writes_a_report_that_names_training_rows(cli, encoder, tmp_path):  # noqa: F811
    rows = [row | {"text": f"<i>{row['text']}"} for row in tiny.rows(48)]
    adapt_hf.fit(rows[:24], model := tmp_path / "model", model=encoder, max_steps=1, calibrate=False)
    own, other = write_csv(tmp_path / "own.csv", rows[:24]), write_csv(tmp_path / "other.csv", rows[24:])
    assert "too good" in cli("evaluate", model, own, "--allow-seen", "--output", tmp_path / "out").err
    assert "too good" in (tmp_path / "out/report.html").read_text(encoding="utf-8")
    done = cli("evaluate", model, other, "--json", "--output", tmp_path / "out")
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "too good" not in done.err + page
    assert f"<b>{json.loads(done.out)['accuracy']:.1%} (" in page
    assert ("&lt;i&gt;" in page, "<i>my" in page) == (True, False)
    stored = json.loads((tmp_path / "out/evaluation.json").read_text(encoding="utf-8"))
    assert (stored["format_version"], stored["scores"]) == (1, json.loads(done.out))
    foreign = write_csv(tmp_path / "foreign.csv", [*rows[24:], {"text": "hello", "label": "greeting"}])
    assert cli("evaluate", model, foreign, "--min-score", 1, "--output", tmp_path / "none").status == 0
    assert "left unanswered: 8" in (tmp_path / "none/report.html").read_text(encoding="utf-8")
    (tmp_path / "out/evaluation.json").unlink()
    assert cli("evaluate", model, other, "--output", tmp_path / "out").status == 2


@pytest.mark.parametrize("kind", ["tagging", "multilabel", "regression"])
def test_a_released_model_of_each_task_gets_a_report(kind, tmp_path):
    labels = {"multilabel": ["billing"], "regression": 1.5}
    row = {"tokens": ["my", "card"], "tags": ["O", "O"]} if kind == "tagging" else {"text": "a", "label": labels[kind]}
    model = adapt_hf.load(Path(__file__).parents[1] / "release/fixtures/format-1" / kind)
    scores = model.evaluate([row] * 3, output=tmp_path)
    assert json.loads((tmp_path / "evaluation.json").read_text(encoding="utf-8"))["scores"] == scores
    assert "3 rows" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["evaluation.json", "report.html"])
def test_a_users_file_in_the_folder_is_not_replaced_unasked(encoder, tmp_path, name):
    run, rows = adapt_hf.fit(tiny.rows(6), model=encoder, max_steps=1, calibrate=False), tiny.rows(9, seed=5)
    for _ in range(2):
        run.evaluate(rows, output=tmp_path)
    (tmp_path / name).write_text(mine := '[{"text": "my own", "label": "login"}]')
    with pytest.raises(adapt_hf.AdaptError, match=f"{name} was not written by evaluate"):
        run.evaluate(rows, output=tmp_path)
    assert (tmp_path / name).read_text() == mine
    run.evaluate(rows, output=tmp_path, overwrite=True)
