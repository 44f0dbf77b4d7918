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
