import pytest

from adapt_hf.data.matching import match_labels
from adapt_hf.data.sources import load_splits
from adapt_hf.data.table import DataOptions
from adapt_hf.data.text.rows import read_texts, text_problem
from adapt_hf.errors import AdaptError

PLAIN, NO_BREAK = "card fee", "card\xa0fee"


def read(labels, options=None, **others):
    columns, options = {"label": labels, **others}, DataOptions(**options or {})
    rows = [{"text": f"text {n}"} | {name: cells[n] for name, cells in columns.items()} for n in range(len(labels))]
    table = load_splits(rows, options)["train"]
    return read_texts(table, options, text_problem(table, options))


@pytest.mark.parametrize(
    ("plain", "odd"),
    [
        *((PLAIN, f"card{gap}fee") for gap in ["\xa0", "  ", "\u202f", "\u3000", "\t", " \u200b ", "\u200d "]),
        *(("refund", f"re{mark}fund{mark}") for mark in "\u200b\u200c\u200d\u2060\xad\u200e\ufeff"),
        ("café", "cafe\u200b\u0301"),
        ("1", "\u200e1.0"),
        ("شکایت", "\u200fشکایت\u200c"),
    ],
)
def test_spellings_that_look_alike_are_one_class_with_the_plain_name(caplog, plain, odd):
    assert read([odd, odd, plain]).column("label") == [plain] * 3
    assert "are merged" in caplog.text
    assert read([[odd, plain], [odd]]).column("label") == [[plain]] * 2


@pytest.mark.parametrize("labels", [("VIP", "ＶＩＰ"), ("ガス", "ｶﾞｽ"), ("file", "ﬁle"), ("❤", "❤\ufe0f")])
def test_other_forms_of_the_same_characters_are_one_class(labels):
    assert read(labels).labels == [labels[0]]


@pytest.mark.parametrize(
    "labels",
    [("نامه\u200cای", "نامهای"), ("അവന്\u200d", "അവന്"), ("👩🏽\u200d🔬", "👩🏽🔬"), ("m²", "m2"), ("a b", "ab")],
)
def test_what_is_spelled_differently_stays_apart(labels):
    assert read(labels).column("label") == list(labels)


def test_a_spelling_without_a_rival_is_kept_as_it_is():
    examples = read([NO_BREAK, "b", "b"], {"group_column": "by"}, by=["Ann\xa0Lee", "ann lee", "Bo"])
    assert examples.column("label") == [NO_BREAK, "b", "b"]
    assert examples.column("group") == ["ann\xa0lee", "ann\xa0lee", "bo"]


def test_a_models_odd_spelling_matches_the_plain_one():
    assert match_labels(read([PLAIN, "b"]), ["b", NO_BREAK]).column("label") == [NO_BREAK, "b"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([PLAIN, NO_BREAK, NO_BREAK.upper(), "card  fee"], [PLAIN, NO_BREAK, NO_BREAK, PLAIN]),
        ([f"{NO_BREAK}; b", PLAIN, "b"], [[NO_BREAK, "b"], [PLAIN], ["b"]]),
        (['["card\\u00a0fee"]', [PLAIN, NO_BREAK]], [[NO_BREAK], [NO_BREAK, PLAIN]]),
    ],
)
def test_a_model_with_two_labels_that_look_alike_keeps_both(caplog, cells, expected):
    assert match_labels(read(cells), ["b", NO_BREAK, PLAIN]).column("label") == expected
    assert "apart after all" in caplog.text


def test_label_text_names_the_numbers(caplog):
    names = ["good", "bad", "unlabeled"]
    examples = read([1, 0, -1], label_text=names)
    assert (examples.column("label"), examples.columns["label"]) == (["good", "bad"], "label_text")
    assert "--label-column label" in caplog.text
    assert read([1, 0, -1], {"label_column": "label_text"}, label_text=names).labels == ["bad", "good"]
    assert read([1, 0, -1], {"label_column": "label"}, label_text=names).labels == ["0", "1"]
    assert read([1, -1], label_text=["good", "bad"]).column("label") == ["good", "bad"]
    assert read([0.5, 1.5], label_text=["low", "high"]).column("label") == [0.5, 1.5]


@pytest.mark.parametrize("names", [["a", "b", "c"], ["a", "a", "a"], ["a", "", ""]])
def test_label_text_that_does_not_match_the_numbers_is_not_read(caplog, names):
    assert read([0, 1, 1], label_text=names).labels == ["0", "1"]
    assert "'label_text' is not read" in caplog.text


def test_a_model_that_knows_the_numbers_gets_the_numbers():
    examples = read([1, 0], label_text=["bad", "good"])
    assert match_labels(examples, ["0", "1"]).column("label") == ["1", "0"]
    assert match_labels(examples, ["good", "bad"]).column("label") == ["bad", "good"]
    stars = read([0, 1, 2], label_text=["1", "2", "3"])
    assert match_labels(stars, ["0", "1", "2"]).column("label") == ["0", "1", "2"]
    assert match_labels(stars, ["1", "2", "3"]).column("label") == ["1", "2", "3"]


def test_minus_one_is_a_class_only_for_a_model_that_has_it():
    assert match_labels(read([-1, -1]), ["-1", "1"]).column("label") == ["-1", "-1"]
    with pytest.raises(AdaptError, match="hides its labels"):
        match_labels(read([-1, -1]), ["0", "1"])


@pytest.mark.parametrize(
    ("labels", "doubtful"), [([-1, 0, 1, 2], True), ([-1, 0.4, 4.8], True), ([-1, 0, 1], False), ([-2, -1, 2], False)]
)
def test_a_lone_minus_one_among_higher_numbers_is_pointed_out(caplog, labels, doubtful):
    assert len(read(labels)) == len(labels)
    assert ("-1 counts as a true label on 1 row" in caplog.text) == doubtful
