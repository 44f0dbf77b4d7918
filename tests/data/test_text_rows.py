from pathlib import Path

import pytest

from adapt_hf.data.audit import audit
from adapt_hf.data.columns import find_column
from adapt_hf.data.labels import read_labels
from adapt_hf.data.limits import MAX_CLASSES, MAX_ROW_CHARS
from adapt_hf.data.matching import match_labels
from adapt_hf.data.sources import load_splits
from adapt_hf.data.table import DataOptions, Table
from adapt_hf.data.text.rows import read_texts, text_problem
from adapt_hf.errors import AdaptError

TEXTS = ["Where is my parcel", "I was charged twice", "It has not come", "The bill is wrong"]
OTHERS = ["It left on Monday", "We will look into it", "Try the depot first", "Here is a new one"]
CLASSES = ["late", "bill", "late", "bill"]


def table(columns):
    rows = [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
    return Table("a.csv", list(columns), rows, [f"line {n + 2}" for n in range(len(rows))], folder=".")


def read(columns, **options):
    options = DataOptions(**options)
    return read_texts(table(columns), options, text_problem(table(columns), options))


def labelled(labels, **options):
    return read({"text": [f"text {n}" for n in range(len(labels))], "label": labels}, **options)


def test_columns_are_found_whatever_their_case_and_spacing():
    found = table({"Ticket Text": TEXTS, "Label": CLASSES})
    assert find_column(found, "ticket_text", ()) == "Ticket Text"
    assert find_column(found, None, ("class", "label")) == "Label"
    assert find_column(found, None, ("class",)) is None
    with pytest.raises(AdaptError, match=r"no column 'body'.*'Ticket Text', 'Label'.*--text-column"):
        find_column(found, "body", ("label",), "--text-column")


@pytest.mark.parametrize(
    ("columns", "options", "expected"),
    [
        ({"category": CLASSES, "label": CLASSES, "message": OTHERS, "text": TEXTS}, {}, ["text", "label"]),
        ({"Nr": list("1234"), "Team": CLASSES, "Anliegen": TEXTS}, {}, ["Anliegen", "Team"]),
        ({"类别": list("甲乙甲乙"), "内容": [f"我的包裹现在在哪里{n}" for n in range(4)]}, {}, ["内容", "类别"]),
        ({"message": TEXTS, "spam": ["spam", "ham"] * 2}, {}, ["message", "spam"]),
        ({"idx": list("5678"), "question": TEXTS, "sentence": OTHERS, "y": CLASSES}, {}, ["question", "sentence", "y"]),
        ({"hypothesis": OTHERS, "premise": TEXTS, "gold_label": CLASSES}, {}, ["premise", "hypothesis", "gold_label"]),
        (
            {"genre": CLASSES, "sentence1": TEXTS, "sentence2": OTHERS, "score": list("1212")},
            {},
            ["sentence1", "sentence2", "score"],
        ),
        ({"asked": TEXTS, "told": OTHERS, "label": CLASSES}, {"task": "pair"}, ["asked", "told", "label"]),
        ({"text": TEXTS, "text_pair": OTHERS, "label": CLASSES}, {"task": "text"}, ["text", "label"]),
        ({"a": TEXTS, "b": OTHERS, "c": CLASSES}, {"text_column": "B", "pair_column": "a"}, ["b", "a", "c"]),
    ],
)
def test_the_only_possible_reading_is_taken(columns, options, expected):
    assert list(read(columns, **options).columns.values()) == expected


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"text": TEXTS, "a": ["x"] * 4, "b": CLASSES}, {}, "'text', 'a', 'b'; choose with --label-column"),
        ({"text": TEXTS, "topic": CLASSES, "intent": CLASSES}, {}, "'topic', 'intent'.*--label-column"),
        ({"text": TEXTS}, {}, "--label-column"),
        ({"asked": TEXTS, "told": OTHERS, "label": CLASSES}, {}, "--text-column and --pair-column"),
        ({"text": TEXTS, "label": CLASSES}, {"task": "pair"}, "--pair-column"),
        ({"text": TEXTS, "label": CLASSES}, {"text_column": "text", "label_column": "TEXT"}, "different columns"),
        ({"My box is lost": TEXTS, "late": CLASSES}, {}, "--no-header"),
        ({"text": [["a"]] * 4, "label": CLASSES}, {}, "line 2.*not a text"),
        ({"text": ["a" * (MAX_ROW_CHARS + 1)], "label": ["a"]}, {}, "line 2.*limit"),
        ({"text": TEXTS, "label": [""] * 4}, {}, "no row with both"),
        ({"text": TEXTS, "label": [{"id": 1}] * 4}, {}, "line 2.*not a label"),
    ],
)
def test_what_is_unclear_or_wrong_is_refused(columns, options, message):
    with pytest.raises(AdaptError, match=message):
        read(columns, **options)


def test_an_unused_text_column_is_pointed_out(caplog):
    read({"text": TEXTS, "reply": OTHERS, "label": CLASSES})
    assert "not the text in 'reply'" in caplog.text


def test_incomplete_rows_are_left_out_of_training_but_not_of_prediction(caplog):
    columns = {"text": ["a", " ", "c", 7], "label": ["x", "ghost", None, "y"]}
    examples = read(columns)
    assert (examples.places, examples.labels) == (["line 2", "line 5"], ["x", "y"])
    assert examples.originals[1] == {"text": 7, "label": "y"}
    assert "without a text: line 3" in caplog.text
    assert "without a label: line 4" in caplog.text
    assert read_texts(table(columns), DataOptions(), None).rows == [{"text": text} for text in ["a", " ", "c", "7"]]


def test_half_an_emoji_is_replaced(caplog):
    assert read({"text": ["cut \ud83d"], "label": ["a"]}).column("text") == ["cut \ufffd"]
    assert "line 2" in caplog.text


def test_groups_are_read():
    examples = read({"text": TEXTS, "y": CLASSES, "author": ["Ann", "ann ", "", 7]}, group_column="author")
    assert examples.column("group") == ["ann", "ann", None, "7"]


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["Late", "late ", "late", "\xa0bill"], ["bill", "late"]),
        (["10", "1.0", 1, 2.0, "-1"], ["-1", "1", "2", "10"]),
        (["007", "7", "NA", "None", "1e1"], ["007", "7", "1e1", "NA", "None"]),
        (["level 10", "Level 2", "level-2"], ["Level 2", "level 10", "level-2"]),
        (["Maße", "Masse", "İade", "iade"], ["İade", "Masse", "Maße"]),
        (["Arts, Culture", "Arts", "[none]"], ["[none]", "Arts", "Arts, Culture"]),
    ],
)
def test_classes_and_their_order(labels, classes):
    examples = labelled(labels)
    assert examples.labels == classes
    assert set(examples.column("label")) == set(classes)


def test_merges_are_reported(caplog):
    labelled(["late", "late", "LATE"])
    assert "'LATE' as 'late'" in caplog.text


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([f"please call me back about order {n}" for n in range(10)], "looks like free text"),
        ([f"T-{n}" for n in range(10)], "looks like ids"),
        ([f"c{n // 2}" for n in range(2 * MAX_CLASSES + 2)], "limit of 2,000"),
    ],
)
def test_a_column_that_cannot_be_classes_is_refused(labels, message):
    with pytest.raises(AdaptError, match=f"{message}.*--label-column"):
        labelled(labels)


@pytest.mark.parametrize("labels", [list("abcdefghij"), list(range(77)), ["only"] * 9])
def test_one_row_a_class_and_one_class_are_read(labels):
    assert len(read_labels(table({"label": labels}), "label")[1]) == len(set(labels))


def test_evaluation_labels_take_the_models_spelling():
    matched = match_labels(labelled(["LATE", "2.0"]), ["late", "bill", "2"])
    assert (matched.column("label"), matched.labels) == (["late", "2"], ["late", "bill", "2"])
    assert match_labels(labelled([["B", "a"], []]), ["a", "b"]).column("label") == [["b", "a"], []]
    with pytest.raises(AdaptError, match=r"'lost' \(line 3\).*'late', 'bill'"):
        match_labels(labelled(["late", "lost"]), ["late", "bill"])


@pytest.mark.parametrize(
    "cells",
    [
        [["a", "b c"], ["a"], ["b c"]],
        [["a", "b c", "A"], "a", "b c"],
        ['["a", "b c"]', '["a"]', '["b c"]'],
        ["['a', 'b c']", "['a']", "['b c']"],
        ["['a' 'b c']", "a", "[b c]"],
        ["a; b c", "a", "b c"],
        ["a|b c", "a", "b c"],
        ["a,b c", "a", "b c"],
    ],
)
def test_lists_of_labels(cells):
    examples = labelled(cells)
    assert (examples.column("label"), examples.labels) == ([["a", "b c"], ["a"], ["b c"]], ["a", "b c"])


def test_an_empty_list_is_a_label_and_an_empty_cell_is_not():
    assert labelled(["[]", "", "['a']"]).column("label") == [[], ["a"]]


def test_indicator_lists_number_their_classes():
    examples = labelled([[0, 1, 1], [0, 0, 0]])
    assert (examples.column("label"), examples.labels) == ([["1", "2"], []], ["0", "1", "2"])


@pytest.mark.parametrize(("yes", "no"), [("1", "0"), (1.0, 0.0), (True, False), ("x", ""), ("Yes", "no")])
def test_one_column_a_label(yes, no):
    columns = {"id": list("0123"), "text": TEXTS, "urgent": [yes, no, yes, no], "money": [yes, yes, no, no]}
    assert read(columns).column("label") == [["money", "urgent"], ["money"], ["urgent"], []]
    assert read(columns, label_column="urgent, money").labels == ["money", "urgent"]


def test_a_stray_cell_does_not_drop_a_label_column():
    with pytest.raises(AdaptError, match=r"line 11: 'c' holds '\?'"):
        read({"text": ["t"] * 10, "a": [0, 1] * 5, "b": [1, 0] * 5, "c": [1] * 9 + ["?"]})


def test_fractions_are_regression_unless_the_task_says_otherwise():
    assert labelled(["0.5", "2", -1.25]).column("label") == [0.5, 2.0, -1.25]
    assert labelled(["0.5", "2"]).labels == []
    assert labelled(["1.1", "1.10"], task="text").labels == ["1.1", "1.10"]
    assert labelled(["1", "2"], task="regression").column("label") == [1.0, 2.0]
    with pytest.raises(AdaptError, match="line 7: 'n/a'"):
        labelled([0.1, 0.2, 0.3, 0.4, 0.5, "n/a"])


@pytest.mark.parametrize("labels", [["1.1", "1.2"], ["a; b", "a", "b"]])
def test_labels_that_could_be_classes_get_one_notice(caplog, labels):
    labelled(labels)
    assert caplog.text.count("--task text") == 1


def test_a_comma_between_digits_is_not_guessed_at():
    with pytest.raises(AdaptError, match="--task regression or --task multilabel"):
        labelled(["3,5", "2"])
    assert labelled(["3,5", "2"], task="regression").column("label") == [3.5, 2.0]
    assert labelled(["3,5", "2"], task="multilabel").column("label") == [["3", "5"], ["2"]]
    with pytest.raises(AdaptError, match="'1,234'"):
        labelled(["1,234", "2"], task="regression")


def test_the_sample_tickets_are_clean():
    splits = load_splits(Path(__file__).parents[2] / "examples/data/tickets", DataOptions())
    train, validation = (read_texts(split, DataOptions(), "single") for split in splits.values())
    assert (len(train), len(validation), len(train.labels)) == (160, 96, 8)
    assert audit(train, match_labels(validation, train.labels), [[label] for label in train.column("label")]) == []


@pytest.mark.parametrize(
    ("columns", "advice"),
    [({"a": "0110", "b": "0121", "c": "1001"}, "a,c,b"), ({"b": "0110", "topic": "0111", "c": "1001"}, "topic,b,c")],
)
def test_columns_of_yes_and_no_that_are_not_read_are_named(caplog, columns, advice):
    read({"text": [f"this is text {n}" for n in range(4)], **{name: list(cells) for name, cells in columns.items()}})
    assert f"--label-column {advice}." in caplog.text


@pytest.mark.parametrize("stray", ["billing;", "billing ; ", "billing,", "|billing"])
@pytest.mark.parametrize("column", ["label", "tags"])
def test_a_stray_separator_makes_neither_a_list_nor_a_class(stray, column):
    assert read({"text": TEXTS, column: [stray, "late", "billing", ":|"]}).labels == [":|", "billing", "late"]
    assert read({"text": TEXTS, column: [stray, "late", "late", "late"]}).labels == ["billing", "late"]
    examples = read({"text": TEXTS, column: [stray, "late", "billing, late", "late"]})
    assert examples.column("label") == [["billing"], ["late"], ["billing", "late"], ["late"]]


@pytest.mark.parametrize("option", ["Pay (cards, fees)", "Bills, fees or refunds", "Books, Music & Film"])
@pytest.mark.parametrize("mark", [", ", ";"])
def test_an_option_with_commas_stays_one_class(option, mark):
    ticked = [[option], ["Post"], [option, "Post"], ["Login", option], ["Login"]]
    assert labelled([mark.join(own) for own in ticked]).column("label") == ticked
    assert labelled([option, "Post", option]).column("label") == [option, "Post", option]


def test_minus_one_beside_names_is_no_label():
    assert labelled(["late", "-1", -1.0, "bill"]).column("label") == ["late", "bill"]
    assert labelled(["a; b", "-1", "a", "b"]).column("label") == [["a", "b"], ["a"], ["b"]]
    assert labelled(["1", "-1"]).labels == ["-1", "1"]


def test_semicolons_join_labels_that_never_stand_alone_but_not_levels():
    assert labelled(["bill; urgent", "late; urgent", "bill"]).labels == ["bill", "late", "urgent"]
    assert labelled(["Health; diet", "Health; sport"]).labels == ["Health; diet", "Health; sport"]
    assert labelled(['["bill"]', "bill; urgent", '["late"]', "bill, late"]).labels == ["bill", "late", "urgent"]
