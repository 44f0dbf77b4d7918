"""Unlabelled rows, and the list of labels."""

import json

import pytest
from openpyxl import Workbook

from adapt_hf import AdaptError
from adapt_hf.data.label_list import read_label_list
from adapt_hf.data.pool import read_pool
from adapt_hf.data.splits import read_splits
from adapt_hf.data.table import DataOptions

PLAIN = DataOptions()


def test_a_pool_has_no_empty_repeated_or_labelled_rows(save, caplog):
    path = save("a.csv", "id,subject,body,label\n1,s,one,x\n2,s,two,y\n3,s,,\n4,s,three,\n5,s, THREE,\n6,s,four,\n")
    train = read_splits(path, DataOptions(text_column="body")).train
    caplog.clear()
    pool = read_pool(path, PLAIN, train, [train])
    assert (pool.rows, pool.places) == ([{"text": "three"}, {"text": "four"}], ["line 5", "line 7"])
    assert [message.split(": ", 1)[1] for message in caplog.messages] == [
        "left out 1 empty row: line 4.",
        "left out 2 rows already labelled, or kept for scoring.",
        "left out 1 duplicate.",
    ]
    with pytest.raises(AdaptError, match="no unlabelled row left"):
        read_pool(path, PLAIN, train, [train, pool])


def test_a_sample_is_fair_seeded_and_steady(caplog):
    texts = [f"row {number}" for number in range(5000)] + ["row 0"] * 3000
    pool = read_pool(texts, PLAIN, most=500, seed=1)
    assert "has 8,000 unlabelled rows. Using a fair sample of 500" in caplog.text
    numbers = [int(text.split()[1]) for text in pool.texts]
    assert numbers == sorted(set(numbers))
    assert 200 < sum(number < 2500 for number in numbers) < 300
    later = read_pool(texts[::-1], PLAIN, pool, [pool.select(range(10))], most=500, seed=1)
    assert set(later.texts) > set(pool.texts[10:])
    assert len(set(read_pool(texts, PLAIN, most=500, seed=2).texts) & set(pool.texts)) < 100


def test_a_pool_has_the_kind_of_the_labelled_rows():
    tagged = read_splits([{"tokens": ["U.S.", "wins"], "tags": ["B-LOC", "O"]}], PLAIN).train
    assert read_pool(["U.S. wins", "Ann's"], PLAIN, tagged, [tagged]).rows == [{"tokens": ["Ann", "'", "s"]}]
    rows = [{"a": "one", "b": "two", "label": "x"}]
    pairs = read_splits(rows, DataOptions(text_column="b", pair_column="a")).train
    assert read_pool([{"a": "3", "b": "4"}], PLAIN, pairs).rows == [{"text": "4", "text_pair": "3"}]


def test_rows_to_be_scored_are_no_pool(save):
    save("d/test.csv", "text\nhidden\n")
    assert read_pool(save("d/train.csv", "text\nshown\n").parent, PLAIN).texts == ["shown"]
    assert read_pool(save("b.csv", "text,split\na,train\nb,test\nc,\n"), PLAIN).texts == ["a", "c"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("l.txt", "\ufeffbilling\r\n\r\nlog in\r\n"),
        ("l.csv", 'label\nbilling\n"log in"\n'),
        ("l.csv", "billing\nlog in\n"),
        ("l.csv", "Label;Description\nbilling;\nlog in;\n"),
        ("l.json", json.dumps(["billing", "log in"])),
    ],
)
def test_files_of_names(save, name, content):
    assert read_label_list(save(name, content)) == {"billing": None, "log in": None}


def test_other_lists_of_labels(save, tmp_path):
    assert list(read_label_list(" b, a ,")) == list(read_label_list(["b", "a"])) == ["b", "a"]
    table = str(save("l.csv", 'label,description\nb,"Bills, refunds"\na,\n'))
    assert read_label_list(table) == read_label_list({"b": "Bills, refunds", "a": ""})
    assert read_label_list(table) == {"b": "Bills, refunds", "a": None}
    book = Workbook()
    for name in ("billing", "login"):
        book.active.append([name])
    book.save(tmp_path / "l.xlsx")
    assert list(read_label_list(tmp_path / "l.xlsx")) == ["billing", "login"]


@pytest.mark.parametrize(
    ("value", "message"),
    [("missing.csv", "no such file"), ("a,A", "twice"), (" ,", "names no label"), (["a", ""], "no name"), (3, "int")],
)
def test_refused_lists_of_labels(value, message):
    with pytest.raises(AdaptError, match=message):
        read_label_list(value)


def test_a_table_of_examples_is_no_list_of_labels(save):
    with pytest.raises(AdaptError, match="label and description"):
        read_label_list(save("train.csv", "text,label\nhello,a\n"))
