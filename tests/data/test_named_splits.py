import openpyxl
import pytest
from datasets import ClassLabel, Dataset, DatasetDict

from adapt_hf import AdaptError
from adapt_hf.data.outputs import check_output
from adapt_hf.data.sources import load_evaluation, load_inputs, load_splits
from adapt_hf.data.splits import read_splits
from adapt_hf.options import DataOptions

MNLI = ["train", "validation_matched", "validation_mismatched", "test_matched", "test_mismatched"]
OPTIONS = DataOptions()


@pytest.fixture
def hub(monkeypatch):
    """Serves a dataset whose texts are their split's name, and whose test labels are hidden."""

    def serve(names, labels=(0, 1), hidden=(-1, -1), coded=True):
        def split(name):
            rows = Dataset.from_dict({"text": [name] * 2, "label": hidden if "test" in name else labels})
            return rows.cast_column("label", ClassLabel(names=["no", "yes"])) if coded else rows

        data = {("org/glue", "task"): DatasetDict({name: split(name) for name in names})}
        monkeypatch.setattr("datasets.load_dataset", lambda *named: data[named])
        return "org/glue:task"

    return serve


def which(table):
    return table.rows[0]["text"]


def test_mnli_is_scored_on_its_matched_validation_split(hub, caplog):
    splits = read_splits(hub(MNLI), OPTIONS)
    assert (which(splits.train), which(splits.evaluation)) == ("train", "validation_matched")
    assert "DATA@validation_mismatched" in caplog.text
    assert which(load_evaluation(hub(MNLI), OPTIONS)) == "validation_matched"


@pytest.mark.parametrize(
    ("labels", "hidden", "coded", "used"),
    [
        ((0, 1), (-1, -1), True, "validation"),
        ((0.5, 4.2), (-1.0, -1.0), False, "validation"),
        (("0.5", "4.2"), ("-1.0", "-1.0"), False, "validation"),
        (("a", "b"), ("", None), False, "validation"),
        ((0, 1), (-1, 1), True, "test"),
        ((-1, 1), (-1, -1), False, "test"),
    ],
)
def test_a_test_split_is_scored_only_if_it_has_labels(hub, caplog, labels, hidden, coded, used):
    name = hub(["train", "validation", "test"], labels, hidden, coded)
    assert which(load_evaluation(name, OPTIONS)) == used
    assert f"Using {used}" in caplog.text
    assert which(load_inputs(name, OPTIONS)) == "test"


def test_a_test_file_without_the_labels_column_is_passed_over(save):
    save("rte/dev.tsv", "text\tlabel\ndev\ta\n")
    assert which(load_evaluation(save("rte/test.tsv", "index\ttext\n0\ttest\n").parent, OPTIONS)) == "dev"


def test_training_rows_are_never_scored_for_want_of_a_choice(hub):
    with pytest.raises(AdaptError, match=r"several splits to score on: dev_r1, dev_r2.*DATA@dev_r1"):
        load_evaluation(hub(["train", "dev_r1", "dev_r2"]), OPTIONS)


def test_any_split_can_be_named(hub):
    name = hub([*MNLI, "extra"])
    splits = read_splits(f"{name}@extra", OPTIONS, evaluation=f"{name}@validation_mismatched")
    assert (which(splits.train), which(splits.evaluation)) == ("extra", "validation_mismatched")
    assert which(load_inputs(f"{name}@train", OPTIONS)) == "train"
    with pytest.raises(AdaptError, match=r"no split 'validation'.*validation_matched"):
        load_splits(f"{name}@validation", OPTIONS)


def test_a_named_split_is_still_the_input(save, tmp_path):
    save("test.csv", "text\na\n")
    path = save("test_hard.csv", "text\na\n")
    for data in (f"{tmp_path}@test_hard", f"{path}@dev"):
        with pytest.raises(AdaptError, match="is the input"):
            check_output(path, data)


def test_files_sheets_and_a_split_column_can_be_named(save, tmp_path):
    for name in ("train", "dev", "test"):
        save(f"set/{name}.csv", f"text,label\n{name},a\n")
    table = save("all.csv", "text,label,split\ntrain,a,train\ndev,a,dev\ntest,a,test\n")
    book = openpyxl.Workbook()
    for name, text in (("First", "first"), ("Round 2", "dev")):
        sheet = book.create_sheet(name)
        sheet.append(["text", "label"])
        sheet.append([text, "a"])
    book.save(tmp_path / "a.xlsx")
    own_name = save("me@dev", "text,label\ndev,a\n")
    for data in (
        tmp_path / "set@dev",
        tmp_path / "set@validation",
        f"{table}@dev",
        tmp_path / "a.xlsx@round 2",
        own_name,
    ):
        assert [row["text"] for row in load_evaluation(data, OPTIONS).rows] == ["dev"]
    with pytest.raises(AdaptError, match="not divided into splits"):
        load_splits(f"{own_name}@test", OPTIONS)
