"""Headers that are not simply the first row: sorted in among the others, or continued below as in a survey."""

import csv
import random

import openpyxl
import pandas as pd
import pytest

from adapt_hf.data.pool import read_pool
from adapt_hf.data.sources import load_splits
from adapt_hf.data.splits import read_splits
from adapt_hf.data.table import DataOptions

WORDS = ["any", "bill", "late", "my", "parcel", "why", "you"]


def saved(path, rows):
    if path.suffix == ".csv":
        with path.open("w", newline="") as file:
            csv.writer(file).writerows(rows)
    else:
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append([cell or None for cell in row])
        book.save(path)
    return path


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
@pytest.mark.parametrize("header", [["text", "label"], ["id", "message", "category"], ["text", "team"]])
def test_a_header_that_was_sorted_in_loses_no_row(tmp_path, suffix, header):
    for seed in range(60 if suffix == ".csv" else 6):
        rng = random.Random(seed)
        classes = rng.choice([["billing", "question", "post"], ["billing", "post", ""], ["0", "1"]])
        rows = [
            [str(1000 + n), " ".join(rng.choices(WORDS, k=4)) + f" no. {n}", rng.choice(classes)][-len(header) :]
            for n in range(rng.choice([20, 120]))
        ]
        rows = [[*row[:-1], row[-1] or "post"] for row in rows] if "team" in header else rows
        by = rng.randrange(len(header))
        every = sorted([header, *rows], key=lambda row: (not row[by], row[by]), reverse=rng.random() < 0.3)
        table = load_splits(saved(tmp_path / f"a{suffix}", every), DataOptions())["train"]
        assert table.columns == header, seed
        assert sorted(list(row.values()) for row in table.rows) == sorted(rows), seed


def test_a_title_above_sorted_rows_is_still_skipped(tmp_path, caplog):
    rows = [["March export"], [], ["A late box", "post"], ["text", "label"], ["Why so slow", "post"]]
    assert read_splits(saved(tmp_path / "a.csv", rows), DataOptions()).train.texts == ["A late box", "Why so slow"]
    assert "line 1 ('March export'). Read as examples: 1 row above it" in caplog.text


ANSWERS = [["2025-02-01", f"R_{n}", ["billing", "post"][n % 2], f"It went wrong on day {n}"] for n in range(4)]
CODES = ["StartDate", "ResponseId", "Q1", "Q2"]
WORDING = ["Start Date", "Response ID", "Which area?", "What happened?"]
IDS = [f'{{"ImportId":"{name}"}}' for name in CODES]
SURVEYS = {
    "qualtrics": [CODES, WORDING, IDS, *ANSWERS],
    "qualtrics without ids": [CODES, WORDING, *ANSWERS],
    "qualtrics translated": [CODES, ["Startdatum", "Antwort-ID", "Bereich", "Anliegen"], IDS, *ANSWERS],
    "translated without ids": [CODES, ["Startdatum", "Antwort-ID", "Bereich", "Anliegen"], *ANSWERS],
    "questions alone": [row[2:] for row in (CODES, WORDING, *ANSWERS)],
    "surveymonkey": [
        ["Start Date", "Respondent ID", "Q1", "Q2", ""],
        ["", "", "Response", "Open-Ended Response", "Other (please specify)"],
        *([*row, ""] for row in ANSWERS),
    ],
    "no further rows": [CODES, *ANSWERS],
}


@pytest.mark.parametrize("form", [".csv", ".xlsx", "frame"])
@pytest.mark.parametrize("name", SURVEYS)
def test_a_surveys_further_header_rows_are_no_examples(tmp_path, caplog, name, form):
    data = saved(tmp_path / f"a{form.replace('frame', '.csv')}", SURVEYS[name])
    data = pd.read_csv(data) if form == "frame" else data
    rows = read_splits(data, DataOptions(text_column="Q2", label_column="Q1")).train.rows
    assert rows == [{"text": text, "label": label} for *_, label, text in ANSWERS]
    assert len(caplog.messages) == (name != "no further rows")


def test_an_answer_that_came_by_ip_address_is_no_header(tmp_path):
    rows = [[*CODES, "Status"], *([*row, "IP Address"] for row in ANSWERS)]
    assert len(read_splits(saved(tmp_path / "a.csv", rows), DataOptions(label_column="Q1")).train) == len(ANSWERS)


def test_a_forms_questions_are_no_example(tmp_path):
    rows = [["Timestamp", "What went wrong?"], *([row[0], row[-1]] for row in ANSWERS)]
    assert read_pool(saved(tmp_path / "a.csv", rows), DataOptions()).texts == [row[-1] for row in ANSWERS]
