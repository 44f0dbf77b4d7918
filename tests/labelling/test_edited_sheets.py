"""Sheets as people leave them: each is read rightly, or refused with the cause."""

import datetime
import json
from pathlib import Path
from xml.etree import ElementTree

import openpyxl
import pandas as pd
import pytest

from adapt_hf import AdaptError, review, suggest
from adapt_hf.data.columns import GUESS
from adapt_hf.data.formats.sheets import NOTE, STAMP
from adapt_hf.data.label_list import read_label_list
from adapt_hf.labelling import workflow
from adapt_hf.labelling.predicting import QUICK
from tests import tiny
from tests.labelling.test_round_files import FORMATS, fill, learnt
from tests.runs.conftest import write_csv

TABLES = ["xlsx", "csv"]


def read(name):
    return (pd.read_excel if name.endswith("xlsx") else pd.read_csv)(name, dtype=str).fillna("")


def save(frame, name):
    frame.to_excel(name, index=False) if name.endswith("xlsx") else frame.to_csv(name, index=False)
    return name


def labels_in(name):
    return {row["text"]: row["label"] for row in learnt(name).rows}


@pytest.fixture
def filled(inbox, key):
    """A second round with all its labels: 6 new rows, and then 6 from the first."""
    for name, earlier in (("one.xlsx", None), ("two.xlsx", "one.xlsx")):
        rows = suggest(inbox, name, labelled=earlier, labels=list(tiny.TOPICS), rows=6)
        fill(name, [key[row["message"]] for row in rows[:6]])
    return read("two.xlsx")


def test_several_files_are_merged_and_their_disagreements_shown(inbox, filled, caplog):
    theirs = filled[4:].assign(remark="")
    theirs.loc[4, "label"], theirs.loc[5, "remark"] = "other", "asked Kim"
    rows = suggest(inbox, "three.xlsx", labelled=[save(filled[:8], "mine.csv"), save(theirs, "theirs.xlsx")], rows=2)
    pairs = [*zip(filled["message"], filled["label"], strict=True), (filled["message"][4], "other")]
    assert sorted((row["text"], row["label"]) for row in learnt("three.xlsx").rows) == sorted(pairs)
    assert "disagree on 1 row" in caplog.text and "'other' in theirs.xlsx, row 2" in caplog.text
    assert [row["message"] for row in rows if row[NOTE]] == [filled["message"][4]] * 2
    assert [row["message"] for row in rows if row["remark"]] == [filled["message"][5]]


def test_a_file_with_one_label_a_row_joins_one_with_several(inbox, filled):
    several = save(filled[:6].assign(label="billing; urgent"), "several.csv")
    suggest(inbox, "three.csv", labelled=[save(filled[6:], "single.csv"), several], rows=2)
    assert learnt("three.csv").column("label") == [[one] for one in filled["label"][6:]] + [["billing", "urgent"]] * 6


@pytest.mark.parametrize("ours", [True, False])
def test_a_guide_on_the_first_sheet_is_not_trained_on(filled, ours):
    with pd.ExcelWriter("guided.xlsx") as book:
        pd.DataFrame({"label": list(tiny.TOPICS), "description": "what it is"}).to_excel(book, sheet_name="Guide")
        filled.drop(columns=[] if ours else [GUESS, STAMP]).to_excel(book, sheet_name="rows", index=False)
    assert labels_in("guided.xlsx") == labels_in("two.xlsx")


def test_a_round_on_two_sheets_is_refused(filled):
    with pd.ExcelWriter("halves.xlsx") as book:
        for name, half in {"Ann": filled[:6], "Bo": filled[6:]}.items():
            half.to_excel(book, sheet_name=name, index=False)
    with pytest.raises(AdaptError, match="several sheets: Ann, Bo"):
        learnt("halves.xlsx")
    assert len(learnt("halves.xlsx@Bo")) == 6


@pytest.mark.parametrize("suffix", TABLES)
@pytest.mark.parametrize(("name", "at"), [("comment", 6), ("comment", 2), ("text", 6), ("Subject", 6), ("note", 6)])
def test_notes_are_not_texts_and_go_into_the_next_round(inbox, filled, suffix, name, at):
    filled.insert(at, name, ["ask the team about this", "", "checked twice", *[""] * 9])
    filled.loc[[0, 1], "label"] = ""
    wanted, last = dict(zip(filled["message"][2:], filled["label"][2:], strict=True)), save(filled, f"noted.{suffix}")
    for number in range(2):
        assert labels_in(last) == wanted
        suggest(inbox, later := f"later{number}.{suffix}", labelled=last, rows=3)
        rows, last = read(later), later
        notes = rows[next(column for column in rows if column.startswith(name))]
        assert dict(zip(rows["message"][notes != ""], notes[notes != ""], strict=True)) == {
            filled["message"][0]: "ask the team about this",
            filled["message"][2]: "checked twice",
        }


def test_so_do_the_comments_on_cells(inbox, filled):
    last, threaded = "two.xlsx", "[Threaded comment]\n\nYour version of Excel allows you to read it.\n\nComment:\n    "
    for later, text in (("three.xlsx", "ask Kim"), ("four.xlsx", f"{threaded}Kim agrees")):
        book = openpyxl.load_workbook(last)
        (cell,) = (cell for cell in book["rows"]["C"] if cell.value == filled["message"][0])
        cell.comment = openpyxl.comments.Comment(text, "Ann")
        book.save(last)
        rows, last = suggest(inbox, later, labelled=last, rows=2), later
    notes = {row["message"]: row["cell comments"] for row in rows if row["cell comments"]}
    assert notes == {filled["message"][0]: "ask Kim | Kim agrees"}
    assert labels_in(last) == labels_in("two.xlsx")


def test_columns_may_be_in_any_order(filled):
    filled = filled.rename(columns={"date": "date (not read)"})
    assert labels_in(save(filled[["date (not read)", STAMP, GUESS, "label", "message"]], "a.csv")) == labels_in(
        "two.xlsx"
    )


@pytest.mark.parametrize("suffix", TABLES)
@pytest.mark.parametrize("column", [GUESS, "my label"])
def test_a_label_typed_into_another_column_is_pointed_out(filled, suffix, column):
    filled["my label"] = ""
    other = next(name for name in tiny.TOPICS if name != filled[GUESS][1])
    filled.loc[1, ["label", column]] = "", other
    with pytest.raises(AdaptError, match=r"typed into the column .* on (row|line) 3"):
        learnt(save(filled, f"typed.{suffix}"))


def test_so_is_a_first_releases_round_whose_new_rows_have_guesses_alone(filled):
    filled.loc[:5, "label"] = ""
    assert len(learnt(save(filled, "untouched.xlsx"))) == 6
    with pytest.raises(AdaptError, match="If they were typed into the column 'guess"):
        learnt(save(filled.drop(columns=STAMP), "released.xlsx"))


def test_a_sheet_of_a_later_format_is_refused(filled):
    with pytest.raises(AdaptError, match="format version 3"):
        learnt(save(filled.assign(**{STAMP: "v3 new 0"}), "later.csv"))


@pytest.mark.parametrize("stamped", [True, False])
def test_a_label_that_was_cleared_stays_cleared(stamped):
    pool = [row | {"label": row["label"] if number < 6 else ""} for number, row in enumerate(tiny.rows(60))]
    suggest(pool, "one.csv", rows=3)
    rows = read("one.csv").drop(columns=[] if stamped else STAMP)
    rows.loc[0, "label"], rows.loc[3, "label"] = "login", ""
    # This one was skipped in the round, and labelled in the pool since.
    pool = [row | {"label": "late"} if row["text"] == rows["text"][1] else row for row in pool]
    wanted, last = labels_in(save(rows, "one.csv")) | {rows["text"][1]: "late"}, "one.csv"
    for later in ("two.csv", "three.csv"):
        suggest(pool, later, labelled=last, rows=3)
        assert labels_in(later) == wanted
        last = later


def test_a_round_after_a_review_has_the_users_columns(inbox, filled, encoder):
    filled["note"] = "seen"
    review(save(filled, "noted.xlsx"), "review", model=encoder, max_steps=1, folds=2, calibrate=False)
    rows = suggest(inbox, "three.xlsx", labelled="review/suspects.xlsx", rows=2)
    assert list(rows[0]) == ["id", "date", "message", "label", GUESS, "note"]
    own = ["id", "date", "message", "label", "note"]
    assert sorted(read("three.xlsx")[own][2:].values.tolist()) == sorted(filled[own].values.tolist())
    suspects = read("review/suspects.xlsx")
    suspects.loc[0, "our label (not read)"] = "other"
    with pytest.raises(AdaptError, match="typed into the column 'our label"):
        learnt(save(suspects, "corrected.xlsx"))


@pytest.mark.parametrize("ours", [True, False])
def test_lists_of_labels_are_read_however_they_are_typed(filled, ours):
    filled = filled.drop(columns=[] if ours else [GUESS, STAMP])
    filled["label"] = ["a; urgent", "b;urgent", "a", "b", '["a"]', "a, urgent"] * 2
    wanted = [["a", "urgent"], ["b", "urgent"], ["a"], ["b"], ["a"], ["a", "urgent"]]
    assert learnt(save(filled, "lists.xlsx")).column("label") == wanted * 2
    assert learnt(save(filled[:4], "joined.xlsx")).column("label") == wanted[:4]
    filled["label"] = ["a;", "a", "b"] * 4
    assert learnt(save(filled, "stray.xlsx")).column("label") == ["a", "a", "b"] * 4


def test_a_column_of_other_values_is_not_taken_for_the_listed_labels(key, cli):
    rows = [{"text": text, "category": ["", "Email", "Phone"][n % 3]} for n, text in enumerate(key)]
    first = suggest(pool := write_csv(Path("pool.csv"), rows), "one.csv", labels=list(tiny.TOPICS), rows=6)
    assert [row["label"] for row in first] == [None] * 6
    fill("one.csv", [key[row["text"]] for row in first])
    suggest(pool, "two.csv", labelled="one.csv", rows=3)
    assert labels_in("two.csv") == labels_in("one.csv")
    done = cli("train", pool, "--labels", ",".join(tiny.TOPICS), "--output", "model")
    assert (done.status, "--label-column" in done.err) == (2, True)


@pytest.mark.parametrize("above", ["", "sep=,\n", "# Exported: 2022-03-28\n# Source: help desk\n", "Our classes,\n,\n"])
@pytest.mark.parametrize("table", ["label,description\na,\nb,Bees", "Name,Description\na,\nb,Bees", "label\na\nb\n"])
def test_a_labels_file_is_read_like_any_table(above, table):
    Path("labels.csv").write_text(above + table)
    assert read_label_list("labels.csv") == {"a": None, "b": "Bees" if "Bees" in table else None}


@pytest.mark.parametrize("seed", [42, 7])
def test_a_round_that_is_not_told_of_a_sample_stays_clear_of_it(inbox, filled, seed):
    sample = {row["message"] for row in suggest(inbox, random=True, rows=30, seed=seed)}
    rows = suggest(inbox, labelled="two.xlsx", rows=25)
    assert sample.isdisjoint(row["message"] for row in rows)


@pytest.mark.parametrize("name", ["one.csv", "one.json"])
def test_of_two_rounds_for_one_file_the_second_is_refused(inbox, monkeypatch, name):
    pick = workflow.pick
    monkeypatch.setattr(workflow, "pick", lambda *args: Path(name).write_text("theirs") and pick(*args))
    with pytest.raises(AdaptError, match="saved by someone else"):
        suggest(inbox, name, rows=2)
    assert Path(name).read_text() == "theirs"


@pytest.mark.parametrize("suffix", FORMATS)
def test_entities_keep_their_place_after_a_carriage_return(suffix, encoder, monkeypatch):
    monkeypatch.setitem(QUICK, "max_steps", 1)
    done = [{"text": f"Hello {n},\r\n\r\nAda\rran", "spans": [[12, 15, "PER"]]} for n in range(3)]
    suggest(["Someone else\r\nran"], f"one.{suffix}", labelled=done, model=encoder)
    assert learnt(f"one.{suffix}").rows == learnt(done).rows


@pytest.mark.parametrize("suffix", FORMATS)
def test_any_cell_can_be_written(key, suffix):
    when = datetime.datetime(2025, 3, 1, 9, 30, tzinfo=datetime.UTC)
    suggest([{"text": text, "sent": when, "raw": b"\xff"} for text in key], name := f"one.{suffix}", rows=2)
    fill(name, ["a", "b"])
    assert {(row["sent"], row["raw"]) for row in learnt(name).originals} == {(str(when), "<1 bytes>")}


def test_label_studio_gets_no_variable_in_a_label_and_a_score_for_each_guess(key):
    done = [row | {"label": f"over $10 {row['label']}"} for row in tiny.rows(9)]
    suggest(list(key), "one.json", labelled=done, rows=5)
    choices = ElementTree.parse("one.xml").findall("Choices/Choice")
    assert not any("$" in one.get("value") for one in choices)
    assert {one.get("alias") for one in choices} == {row["label"] for row in done}
    scores = [one["score"] for task in json.loads(Path("one.json").read_text()) for one in task["predictions"]]
    assert len(set(scores)) == 5 and all(0 <= score <= 1 for score in scores)


def test_the_stamp_is_out_of_sight(filled):
    page = openpyxl.load_workbook("two.xlsx")["rows"]
    assert [cell.value for cell in page[1] if page.column_dimensions[cell.column_letter].hidden] == [STAMP]
