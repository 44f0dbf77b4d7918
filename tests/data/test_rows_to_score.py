import pytest

from adapt_hf.data.readers import REGRESSION
from adapt_hf.data.sources import stream_evaluation
from adapt_hf.data.splits import read_splits
from adapt_hf.data.table import DataOptions
from adapt_hf.data.unlabelled import scored_parts
from adapt_hf.errors import AdaptError


def rows(labels):
    return [{"text": f"text {n}", "label": label} for n, label in enumerate(labels)]


def scored(labels):
    tables = stream_evaluation(rows(labels), DataOptions(), 2)
    parts = scored_parts(tables, lambda table: REGRESSION.read(table, DataOptions(), True))
    return [label for part in parts for label in part.column("label")]


def test_targets_that_are_all_minus_one_are_hidden_labels():
    with pytest.raises(AdaptError, match="every label is -1"):
        scored([-1.0] * 5)
    with pytest.raises(AdaptError, match="every label is -1"):
        read_splits(rows([0.5, 4.2]), DataOptions(), rows([-1.0] * 2))


def test_real_targets_of_minus_one_are_scored_however_the_file_is_cut():
    assert scored([-1, -1, 0.5, 1, -1, -1]) == [-1, -1, 0.5, 1, -1, -1]


def test_a_long_stretch_without_labels_is_left_out(caplog):
    assert scored([None, None, 0.5, 1, None, None]) == [0.5, 1]
    assert "left out 4 rows" in caplog.text
    with pytest.raises(AdaptError, match="no row with both"):
        scored([None] * 4)


@pytest.mark.parametrize(
    ("own", "options", "usual", "expected"),
    [
        ("text,Team\na,x\nb,y", {"label_column": "Team"}, "text,label\nc,x", {"text": "c", "label": "x"}),
        ("Note,label\na,x\nb,y", {"text_column": "note"}, "text,label\nc,x", {"text": "c", "label": "x"}),
        ("text,Team\na,x\nb,y", {"label_column": "team"}, "text,label,TEAM\nc,x,y", {"text": "c", "label": "y"}),
        ("text,x,y\na,1,0\nb,0,1", {"label_column": "x,y"}, "text,labels\nc,x;y", {"text": "c", "label": ["x", "y"]}),
        (
            "q,r,label\na,b,x",
            {"text_column": "q", "pair_column": "r"},
            "sentence1,sentence2,label\nc,d,x",
            {"text": "c", "text_pair": "d", "label": "x"},
        ),
        (
            "w,ne\nAnn left,B-PER O",
            {"text_column": "w", "label_column": "ne"},
            "tokens,ner_tags\nBo came,B-PER O",
            {"tokens": ["Bo", "came"], "tags": ["B-PER", "O"]},
        ),
    ],
)
def test_an_evaluation_file_may_use_the_usual_names(save, own, options, usual, expected):
    splits = read_splits(save("a.csv", own), DataOptions(**options), save("b.csv", usual))
    assert splits.evaluation.rows == [expected]


def test_one_that_lacks_some_of_the_label_columns_is_refused(save):
    with pytest.raises(AdaptError, match="no column 'y'"):
        read_splits(save("a.csv", "text,x,y\na,1,0"), DataOptions(label_column="x,y"), save("b.csv", "text,x\nc,1"))


def test_classes_keep_their_numbers_if_the_evaluation_file_has_no_names(save):
    train = save("a.csv", "text,label,label_text\na,0,bad\nb,1,good")
    assert read_splits(train, DataOptions(), train).evaluation.labels == ["bad", "good"]
    assert read_splits(train, DataOptions(), save("b.csv", "text,label\nc,1")).train.labels == ["0", "1"]
