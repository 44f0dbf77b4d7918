"""The last lines of `predict`."""

import json

import pytest

from adapt_hf.runs.predicting.summary import Summary


def lines(predictions, trained=None):
    summary = Summary(trained or {})
    assert list(summary.watch(predictions)) == predictions
    return summary.lines("NEXT")


def test_shares_stand_beside_those_in_training():
    found = lines([{"label": "a"}] * 3 + [{"label": "b"}, {"label": None}], {"a": 1, "b": 1, "c": 2})
    assert [line.split() for line in found[1:]] == [
        ["'a'", "75%", "(25%)"],
        ["'b'", "25%", "(25%)"],
        ["'c'", "0%", "(50%)"],
    ]


def test_every_task_and_a_model_without_counts():
    assert lines([{"labels": ["a", "b"]}, {"labels": None}])[1].split() == ["'a'", "50%"]
    assert lines([{"entities": [{"label": "PER"}]}])[1].split() == ["'PER'", "100%"]
    assert lines([{"value": 1.0}]) == []
    assert lines([{"label": str(n)} for n in range(50)])[-1] == "  and 30 more"


@pytest.mark.parametrize(
    ("unfamiliar", "rows", "warns"), [(1, 2, False), (8, 100, False), (15, 100, True), (80, 1000, False)]
)
def test_the_next_step_comes_only_with_too_many_unfamiliar_rows(unfamiliar, rows, warns):
    found = lines([{"label": "a", "familiarity": 0.5 * (n >= unfamiliar)} for n in range(rows)])
    assert found[-1].endswith("NEXT") == warns


def test_predict_ends_with_it_and_a_refused_row_says_why(cli, trained, tickets, tmp_path):
    done = cli("predict", trained, tickets, "--min-familiarity", 1, "--min-score", 1)
    assert {json.loads(line)["abstained"] for line in done.out.splitlines()} <= {"unfamiliar", "unsure"}
    assert "No label for 24 rows" in done.err
    for flags in (["--min-score", 1], []):  # the column of reasons is not taken for a person's
        done = cli("predict", trained, tickets, "--output", tmp_path / "out.csv", *flags)
    assert (done.status, "(33%)" in done.err, "about 5% is usual" in done.err) == (0, True, True)
