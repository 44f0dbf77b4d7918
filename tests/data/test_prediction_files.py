import csv
import datetime
import json

import numpy as np
import pytest

from adapt_hf.data.outputs import check_output, to_json, write_predictions
from adapt_hf.errors import AdaptError


def prediction(**own):
    return {"label": "late", "score": 0.75, "scores": {"late": 0.75, "bill": 0.25}, "input": own}


def cells(path, separator=","):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, delimiter=separator))


def test_json_is_one_strict_line():
    line = to_json({"a": "猫\n\u2028\ud83d", "b": [np.float32(0.5), float("nan")], "c": datetime.date(2024, 3, 1)})
    assert len(line.encode().decode().splitlines()) == 1
    assert "猫" in line
    assert json.loads(line) == {"a": "猫\n\u2028\ud83d", "b": [0.5, None], "c": "2024-03-01"}


def test_json_lines_go_to_a_new_folder(tmp_path):
    predictions = [prediction(text="é"), prediction(text="=1")]
    write_predictions(iter(predictions), path := tmp_path / "new" / "out.jsonl")
    assert list(map(json.loads, path.read_bytes().splitlines())) == predictions


@pytest.mark.parametrize(("name", "separator"), [("out.csv", ","), ("OUT.TSV", "\t")])
def test_a_table_keeps_every_input_column(tmp_path, name, separator):
    path = tmp_path / name
    write_predictions([prediction(text='é, "a"\nb', Label="bill"), prediction(text="007", id=2)], path)
    assert path.read_bytes().startswith(b"\xef\xbb\xbf")
    assert cells(path, separator) == [
        ["text", "Label", "id", "predicted_label", "score", "score_late", "score_bill"],
        ['é, "a"\nb', "bill", "", "late", "0.75", "0.75", "0.25"],
        ["007", "", "2", "late", "0.75", "0.75", "0.25"],
    ]


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ({"labels": ["a", "b"], "scores": {"a": 0.5}}, [["labels", "score_a"], ["a; b", "0.5"]]),
        ({"value": -1.5}, [["value"], ["-1.5"]]),
        ({"entities": [{"text": "Zoë"}]}, [["entities"], ['[{"text": "Zoë"}]']]),
    ],
)
def test_other_kinds_of_answer(tmp_path, answer, expected):
    write_predictions([answer], tmp_path / "out.csv")
    assert cells(tmp_path / "out.csv") == expected


@pytest.mark.parametrize("text", ["=1+1", "+49 30 1234", "-so bad", "@ann hi", " =1", "-1+1"])
def test_text_stays_text_in_a_spreadsheet(tmp_path, text):
    write_predictions([{"label": text, "input": {text: text}}], tmp_path / "out.csv")
    assert cells(tmp_path / "out.csv") == [["'" + text, "label"], ["'" + text, "'" + text]]


@pytest.mark.parametrize(
    ("name", "message"), [("a.xls", r"\.jsonl, \.csv"), ("folder.csv", "is a folder"), ("file/a.csv", "cannot be")]
)
def test_a_bad_output_is_found_first(save, tmp_path, name, message):
    save("folder.csv/x", "")
    save("file", "")
    with pytest.raises(AdaptError, match=message):
        check_output(tmp_path / name)


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl"])
def test_an_interrupted_write_leaves_the_old_file(save, tmp_path, name):
    def interrupted():
        yield prediction(text="a")
        raise KeyboardInterrupt

    path = save(name, "old")
    with pytest.raises(KeyboardInterrupt):
        write_predictions(interrupted(), path, overwrite=True)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl"])
def test_a_write_that_runs_out_of_room_leaves_the_old_file(save, tmp_path, name):
    resource = pytest.importorskip("resource")
    path = save(name, "old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(AdaptError, match=f"{name} could not be written"):
            write_predictions([{"label": "a"}] * 10_000, path, overwrite=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")
