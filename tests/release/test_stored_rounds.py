"""Rounds and evaluations that the release wrote still open."""

import csv
import json
import shutil

import openpyxl
import pytest

from adapt_hf import fit, load, suggest
from tests.release.material import FIXTURES, read, rows_of, write_rows
from tests.release.test_saved_formats import approximate, without_additions

SUFFIXES = ["xlsx", "csv", "json"]
LABELLED, OFFERED = 9, 6
TRUTH = {row["text"]: row["label"] for row in rows_of("text")}
MODEL = FIXTURES / "format-2/text"


def fill_in(path):
    """Label the first four new rows as a person would, and leave the other two with only our guess."""
    if path.suffix == ".json":
        tasks = read(path)
        for task in tasks[:4]:
            (guess,) = task["predictions"][0]["result"]
            task["annotations"] = [{"result": [guess | {"value": {"choices": [TRUTH[task["data"]["text"]]]}}]}]
        path.write_text(json.dumps(tasks), encoding="utf-8")
    elif path.suffix == ".csv":
        rows = list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))
        with path.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows([row | {"label": TRUTH[row["text"]]} for row in rows[:4]] + rows[4:])
    else:
        book = openpyxl.load_workbook(path)
        header, *rows = book.worksheets[0].rows
        for row in rows[:4]:
            cells = {name.value: cell for name, cell in zip(header, row, strict=True)}
            cells["label"].value = TRUTH[cells["text"].value]
        book.save(path)


def write_pool(path):
    write_rows(path, [{"text": text} for text in TRUTH])
    return path


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_round_trains_on_its_labels_and_is_carried_into_the_next(suffix, tmp_path):
    fill_in(path := shutil.copytree(FIXTURES / "rounds", tmp_path / "rounds") / f"round.{suffix}")
    assert fit(path, model="encoder", method="probe", max_steps=1).record.rows == LABELLED + 4
    rows = suggest(write_pool(tmp_path / "pool.jsonl"), labelled=path, rows=2, model="encoder")
    carried = {row["text"]: row["label"] for row in rows if row["label"]}
    assert len(carried) == LABELLED + 4 and carried.items() <= TRUTH.items()


def test_an_evaluation_is_known_as_ours_and_keeps_its_fields(tmp_path):
    folder = shutil.copytree(FIXTURES / "evaluation", tmp_path / "evaluation")
    stored = json.loads((folder / "evaluation.json").read_text(encoding="utf-8"), parse_float=approximate)
    evaluate_into(folder)
    found = read(folder / "evaluation.json") | {"format_version": stored["format_version"]}
    assert without_additions(found, stored) == stored


def evaluate_into(folder):
    load(MODEL).evaluate([row | {"text": f"help {row['text']}"} for row in rows_of("text")], output=folder)


def save_rounds(target):
    pool, labelled = write_pool("pool.jsonl"), rows_of("text")[:LABELLED]
    for suffix in SUFFIXES:
        suggest(pool, target / f"round.{suffix}", labelled=labelled, rows=OFFERED, model="encoder")


MAKERS = {"rounds": save_rounds, "evaluation": evaluate_into}
