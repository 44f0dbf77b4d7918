"""An empty text has no answer, whatever the task and the output's format."""

import json

import pandas as pd
import pytest

from adapt_hf import load
from tests.release.material import FIXTURES

ANSWERS = {"text": "label", "stock": "label", "pair": "label", "multilabel": "labels", "regression": "value"}
READERS = {"csv": pd.read_csv, "xlsx": pd.read_excel, "parquet": pd.read_parquet}


@pytest.mark.parametrize("kind", ANSWERS)
def test_an_empty_text_keeps_its_row_and_has_no_answer(kind, cli, tmp_path):
    more = {"text_pair": "my card"} if kind == "pair" else {}
    rows = [{"id": index, "text": text, **more} for index, text in enumerate(["", " \t", "late parcel"])]
    (data := tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    *empty, real = load(model := FIXTURES / "format-2" / kind).predict(data)
    nothing = dict.fromkeys(real) | ({"scores": dict.fromkeys(real["scores"])} if "scores" in real else {})
    assert empty == [nothing | {"input": row} for row in rows[:2]] and real[ANSWERS[kind]] is not None
    for suffix, read in READERS.items():
        output = tmp_path / f"answers.{suffix}"
        assert cli("predict", model, data, "--output", output).status == 0
        answers = read(output).drop(columns=[*rows[0], "predicted (not read)"], errors="ignore")
        assert ANSWERS[kind] in answers and answers.isna().all(axis=1).tolist() == [True, True, False]


def test_an_empty_text_has_no_entities():
    assert load(FIXTURES / "format-2/tagging").predict(["", "late parcel"])[0]["entities"] == []
