"""A text in several columns, such as a ticket's subject and body."""

import pytest

from adapt_hf.data.pool import read_pool
from adapt_hf.data.readers import TAGGING, TEXT
from adapt_hf.data.sources import load_inputs
from adapt_hf.data.splits import read_as_in_training, read_splits
from adapt_hf.data.table import DataOptions
from adapt_hf.errors import AdaptError
from adapt_hf.runtime.fields import row_text

SUBJECTS = ["Double charge", "Parcel is stuck", "", "Wet box"]
BODIES = ["My card was charged twice.", "", "The bill is too high.", "It was left in the rain."]
JOINED = [f"{SUBJECTS[0]}\n{BODIES[0]}", SUBJECTS[1], BODIES[2], f"{SUBJECTS[3]}\n{BODIES[3]}"]
NOTES = [f"We wrote back on day {n}" for n in range(4)]
CLASSES = ["billing", "delivery"] * 2


def rows(**columns):
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]


def read(data, **options):
    return read_splits(data, DataOptions(**options)).train


def as_trained(data, text, **options):
    options = DataOptions(**options)
    return read_as_in_training(TEXT, load_inputs(data, options), options, {"text": text}, "text", False)


@pytest.mark.parametrize(
    ("title", "body"),
    [
        ("subject", "body"),
        ("Summary", "Description"),
        ("short_description", "description"),
        ("Ticket Subject", "Ticket Description"),
        ("reviewTitle", "reviewText"),
        ("review_title", "review"),
        ("Title", "Review Text"),
        ("Case Subject", "Description"),
        ("Betreff", "Anliegen"),
    ],
)
def test_a_title_beside_a_body_is_joined(title, body):
    data = rows(**{body: BODIES, "category": CLASSES, title: SUBJECTS})
    examples = read(data)
    assert (examples.texts, examples.columns["text"]) == (JOINED, f"{title},{body}")
    assert read_pool(data, DataOptions()).texts == JOINED
    assert [row_text(row, examples.columns["text"]) for row in data] == JOINED


@pytest.mark.parametrize("named", ["Q1,Why, then?", "q1, why, then?", ["Q1", "Why, then?"]])
def test_named_columns_are_joined(named):
    examples = read(rows(**{"Q1": SUBJECTS, "Why, then?": BODIES, "label": CLASSES}), text_column=named)
    assert (examples.texts, examples.columns_of("text")) == (JOINED, ["Q1", "Why, then?"])


def test_a_subject_may_be_the_class():
    examples = read(rows(text=NOTES, subject=["world news", "sport"] * 2))
    assert examples.columns == {"text": "text", "label": "subject"}
    examples = read(rows(id=list("1234"), Anliegen=NOTES, subject=["world news", "sport"] * 2))
    assert examples.columns == {"text": "Anliegen", "label": "subject"}


@pytest.mark.parametrize("options", [{}, {"text_column": "summary,description"}])
def test_running_text_that_is_not_read_gets_one_line(caplog, options):
    assert read(rows(Summary=SUBJECTS, Comment=NOTES, Description=BODIES, label=CLASSES), **options).texts == JOINED
    assert caplog.text.count("not the text in 'Comment'") == 1


@pytest.mark.parametrize("body", ["body", "Description"])
def test_a_model_that_learned_from_the_body_alone_is_given_no_more(caplog, body):
    assert as_trained(rows(subject=SUBJECTS, **{body: BODIES}), "body").texts == BODIES
    assert f"--text-column subject,{body}" in caplog.text


@pytest.mark.parametrize(
    ("columns", "texts"),
    [
        ({"Body": BODIES, "text": NOTES, "Subject": SUBJECTS}, JOINED),
        ({"subject": SUBJECTS, "description": BODIES}, JOINED),
        ({"subject": SUBJECTS}, SUBJECTS),
        ({"body": BODIES}, BODIES),
        ({"text": NOTES}, NOTES),
    ],
)
def test_a_model_reads_a_new_file_by_its_columns(columns, texts):
    assert as_trained(rows(**columns), "subject,body").texts == texts


def test_cells_for_a_sheet_read_back_as_the_same_text():
    for examples in (read(rows(subject=SUBJECTS, body=BODIES, label=CLASSES)), read(rows(text=JOINED, label=CLASSES))):
        for columns in (["a", "b"], ["a"]):
            cells = [examples.text_cells(index, "text", columns) for index in range(4)]
            assert [row_text(row, ",".join(columns)) for row in cells] == JOINED
    assert examples.text_cells(0, "text", ["a", "b"]) == {"a": "", "b": JOINED[0]}


def test_spans_count_from_the_start_of_their_own_column():
    data = [{"title": "A short story", "text": "Ada ran", "spans": [[0, 3, "PER"]]}]
    assert read(data).rows == [{"tokens": ["Ada", "ran"], "tags": ["B-PER", "O"]}]
    assert TAGGING.read(load_inputs(data, DataOptions()), DataOptions(), False).texts == ["Ada ran"]
    with pytest.raises(AdaptError, match="one --text-column"):
        read(data, text_column="title,text")
