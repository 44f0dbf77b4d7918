import pytest

from adapt_hf.data.entities.rows import looks_tagged
from adapt_hf.data.sources import load_evaluation, load_splits
from adapt_hf.data.splits import read_splits
from adapt_hf.data.table import DataOptions
from adapt_hf.data.text.rows import read_texts, text_problem
from adapt_hf.errors import AdaptError

TICKS, TAGS = ("bill,late", ["x,", ",x", "x,x"], ","), ("Tags", ["bill", "late", "bill; late"], "")
MARKED = [["bill"], ["late"], ["bill", "late"]]


@pytest.fixture
def read(save):
    def rows(header, cells, scored=False, text="text", **options):
        lines = [f"{text},{header}", *(f"this is ticket {n},{cell}" for n, cell in enumerate(cells))]
        path, options = save("a.csv", "\n".join(lines)), DataOptions(**options)
        table = load_evaluation(path, options) if scored else load_splits(path, options)["train"]
        assert not looks_tagged(table, options)
        return read_texts(table, options, text_problem(table, options)).column("label")

    return rows


@pytest.mark.parametrize(("sheet", "kept", "other"), [(TICKS, [[], []], "skip"), (TAGS, [], "none")])
def test_a_few_blank_rows_get_a_count_and_the_other_reading(read, caplog, sheet, kept, other):
    header, marked, blank = sheet
    assert read(header, [*marked, blank, blank]) == MARKED + kept
    (said,) = [message for message in caplog.messages if "line 5, line 6" in message]
    assert "2 of 5 rows" in said
    assert f"--blank-labels {other}" in said


@pytest.mark.parametrize("scored", [False, True])
@pytest.mark.parametrize(("header", "marked", "blank"), [TICKS, TAGS])
def test_a_mostly_blank_sheet_is_refused_until_told(read, header, marked, blank, scored):
    cells = marked + [blank] * 27
    with pytest.raises(AdaptError, match=r"27 of 30 rows.*--blank-labels skip.*--blank-labels none"):
        read(header, cells, scored)
    assert read(header, cells, scored, blank_labels="skip") == MARKED
    assert read(header, cells, scored, blank_labels="none") == MARKED + [[]] * 27


@pytest.mark.parametrize(
    ("header", "cells"),
    [("bill,late", ["1,0", "0,0", *[","] * 5]), ("Tags", ["['bill']", "[]", *[""] * 5])],
)
def test_where_none_is_written_out_a_blank_row_is_not_labelled_yet(read, header, cells):
    assert read(header, cells) == [["bill"], []]
    assert read(header, cells, blank_labels="none") == [["bill"]] + [[]] * 6


def test_untouched_check_boxes_at_the_end_are_pointed_out(read, caplog):
    done = ["TRUE,FALSE", "FALSE,FALSE", "FALSE,TRUE"]
    assert len(read("bill,late", [*done, "FALSE,FALSE"])) == 4
    assert "--blank-labels" not in caplog.text
    assert len(read("bill,late", done + ["FALSE,FALSE"] * 12)) == 15
    assert "12 of 15 rows" in caplog.text
    assert read("bill,late", done + ["FALSE,FALSE"] * 12, blank_labels="skip") == [["bill"], [], ["late"]]


def test_check_marks_are_ticks(read):
    assert read("bill,late", ["✓,", ",✔\ufe0f", "☑,✅"]) == MARKED


def test_rows_that_have_only_an_id_do_not_count_as_blank(save, caplog):
    path = save("a.csv", "id,text,bill,late\n1,a,x,\n2,b,,x\n" + "".join(f"{n},,,\n" for n in range(3, 9)))
    assert len(read_texts(load_splits(path, DataOptions())["train"], DataOptions(), "multi")) == 2
    assert "--blank-labels" not in caplog.text


def test_single_tags_become_multi_label_when_a_blank_means_none(read, caplog):
    assert read("Tags", ["bill", "late", ""]) == ["bill", "late"]
    assert "--blank-labels none" in caplog.text
    assert read("Tags", ["bill", "late", ""], blank_labels="none") == [["bill"], ["late"], []]


@pytest.mark.parametrize(
    ("row", "options"),
    [
        ({"text": "a", "label": "b"}, {"blank_labels": "drop"}),
        ({"text": "a", "label": "b"}, {"blank_labels": "none", "task": "text"}),
        ({"tokens": ["Ann"], "tags": ["B-PER"]}, {"blank_labels": "skip"}),
    ],
)
def test_a_reading_that_cannot_apply_is_refused(row, options):
    with pytest.raises(AdaptError, match=r"blank.labels"):
        read_splits([row], DataOptions(**options))


@pytest.mark.parametrize("text", ["text", "Ticket"])
@pytest.mark.parametrize("form", ['"{}, {}, {}"', "{}|{}|{}", "\"['{}', '{}', '{}']\""])
def test_a_column_called_tags_holds_the_labels(read, text, form):
    tags = [["bill", "late", "lost"], ["bill", "late", "rude"], ["late", "lost", "rude"]]
    cells = [f"{status},{form.format(*row)}" for status, row in zip(["open", "open", "done"], tags, strict=True)]
    assert read("Status,Tags", cells, text=text) == tags


def test_tags_give_way_to_a_usual_name(read):
    assert read("Tags,Category", ["a; b,bill", "a,late"]) == ["bill", "late"]


@pytest.mark.parametrize("tags", [["B-movie", "drama", "O"], ["e-mail", "u-turn"], ["['B-movie']", "['drama']"]])
def test_tags_that_look_like_entity_tags_are_still_labels(read, tags):
    assert len(read("Tags", tags)) == len(tags)
