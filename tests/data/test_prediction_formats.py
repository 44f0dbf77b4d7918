import os
import tracemalloc
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow.parquet as pq
import pytest

from adapt_hf.data.outputs import check_output, workbook, write_predictions
from adapt_hf.data.sources import load_inputs
from adapt_hf.data.table import DataOptions
from adapt_hf.errors import AdaptError

NAMES = ["out.jsonl", "out.csv", "out.xlsx", "out.parquet"]
TEXTS = ["=1+1", "#N/A", "+49 30", "@ann", "007", " two\nlines ", "猫 🙂", "<b>&amp;", "2024-03-01"]


def prediction(**own):
    return {"label": "late", "score": 0.75, "scores": {"late": 0.75}, "input": own}


@pytest.mark.parametrize(("name", "read"), [("OUT.XLSX", pd.read_excel), ("out.parquet", pd.read_parquet)])
def test_a_table_reads_back_with_its_texts_unchanged(tmp_path, name, read):
    write_predictions([*(prediction(text=text) for text in TEXTS), prediction(text="a", label="b")], tmp_path / name)
    frame = read(tmp_path / name, **({"keep_default_na": False} if read is pd.read_excel else {}))
    assert list(frame.columns) == ["text", "label", "predicted_label", "score", "score_late"]
    assert list(frame["text"]) == [*TEXTS, "a"]
    assert list(frame["score"]) == [0.75] * len(frame)


def test_a_workbook_holds_no_formula_and_no_rounded_id(tmp_path):
    own = {"=A1": "=1+1", "error": "#REF!", "id": 1234567890123456789, "n": 7, "list": ["é"], "nan": float("nan")}
    write_predictions([{"labels": ["=a", "b"], "input": own}], tmp_path / "out.xlsx")
    header, cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active.iter_rows()
    assert [cell.value for cell in cells[:-1]] == ["=1+1", "#REF!", "1234567890123456789", 7, '["é"]', None, "=a; b"]
    assert {cell.data_type for cell in header + cells} == {"s", "n"}


def test_characters_that_xml_cannot_hold_are_spelled_as_excel_does(tmp_path):
    texts = ["a\0b\x1b\x0b\uffff", "_x0041_", "_x0041\x07", "cut \ud83d"]
    write_predictions([prediction(text=text) for text in texts], tmp_path / "out.xlsx")
    rows = load_inputs(tmp_path / "out.xlsx", DataOptions()).rows
    assert [row["text"] for row in rows] == [*texts[:-1], "cut \ufffd"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([prediction(text="a" * 32_767), prediction(text="🙂" * 16_384)], "prediction 2, 'text'.*32,767 characters"),
        ([prediction(text="a")] * 4, "at most 3 rows"),
        ([prediction(**dict.fromkeys(map(str, range(16_382))))], "16,385 columns"),
    ],
)
def test_what_a_sheet_cannot_hold_is_refused(tmp_path, monkeypatch, rows, message):
    monkeypatch.setattr(workbook, "MAX_ROWS", 3)
    with pytest.raises(AdaptError, match=f"{message}.*parquet"):
        write_predictions(rows, tmp_path / "out.xlsx")
    assert list(tmp_path.iterdir()) == []


def test_a_parquet_column_has_the_type_that_holds_every_cell(tmp_path):
    first = {"n": 1, "mixed": 1, "id": 2**60, "wide": 2**60, "flag": True, "late": None, "pad": "a" * 2**21}
    last = {"n": 0.5, "mixed": "b\ud83d", "id": 1, "wide": 0.5, "flag": None, "late": {"a": 1}, "pad": ""}
    write_predictions([{"labels": [], "input": first}, {"labels": ["a"], "input": last}], tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet").drop_columns("pad").to_pydict() == {
        "n": [1.0, 0.5],
        "mixed": ["1", "b\ufffd"],
        "id": [2**60, 1],
        "wide": [str(2**60), "0.5"],
        "flag": [True, None],
        "late": [None, '{"a": 1}'],
        "labels": [[], ["a"]],
        "predicted (not read)": ["(none)", "a"],
    }


@pytest.mark.parametrize(("name", "read"), [("out.xlsx", pd.read_excel), ("out.parquet", pd.read_parquet)])
def test_no_predictions_give_an_empty_table(tmp_path, name, read):
    write_predictions([], tmp_path / name)
    assert read(tmp_path / name).empty


@pytest.mark.parametrize("name", NAMES)
def test_the_rows_are_never_all_in_memory(tmp_path, name):
    tracemalloc.start()
    try:
        write_predictions((prediction(text=f"{n:30000}") for n in range(600)), tmp_path / name)
        assert tracemalloc.get_traced_memory()[1] < 15e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", NAMES)
def test_a_run_that_is_killed_while_it_predicts_leaves_no_file(tmp_path, name):
    def predictions():
        yield prediction(text="a")
        assert list(tmp_path.glob(".predictions*")) == []

    write_predictions(predictions(), tmp_path / name)
    assert list(tmp_path.iterdir()) == [tmp_path / name]


def test_only_abandoned_drafts_are_removed(save, tmp_path):
    old, live, other = (save(f".predictions-{name}.partial", "") for name in ("0123abcd", "4567abcd", "mine"))
    for path in (old, other):
        os.utime(path, (0, 0))
    write_predictions([prediction(text="a")], tmp_path / "out.csv")
    assert set(tmp_path.glob(".*")) == {live, other}


@pytest.mark.parametrize("output", ["in.csv", "./new/../in.csv", "soft.csv", "hard.csv", "linked/in.csv"])
def test_the_input_is_refused_as_the_output(save, tmp_path, monkeypatch, output):
    path = save("in.csv", "text\na\n")
    monkeypatch.chdir(tmp_path)
    Path("soft.csv").symlink_to(path)
    Path("hard.csv").hardlink_to(path)
    Path("linked").symlink_to(tmp_path)
    with pytest.raises(AdaptError, match="is the input"):
        check_output(output, path)
    check_output(output, "someone/dataset")


@pytest.mark.parametrize(
    ("files", "earlier"),
    [
        (["test.csv", "train.csv"], "test_answers.csv"),
        (["data/a.csv"], "../b.csv"),
        (["metadata.csv", "a.wav"], "b.csv"),
    ],
)
def test_so_is_a_table_that_is_read_from_an_input_folder(save, tmp_path, files, earlier):
    paths = [save(f"in/{name}", "text\na\n") for name in [*files, earlier]]
    with pytest.raises(AdaptError, match="is the input"):
        check_output(paths[0], tmp_path / "in")
    check_output(paths[-1], tmp_path / "in")
