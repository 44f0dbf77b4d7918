import numpy as np
import openpyxl
import pytest
import soundfile

from adapt_hf import AdaptError
from adapt_hf.data import readers
from adapt_hf.data.sources import load_inputs, stream_inputs
from adapt_hf.data.splits import read_splits
from adapt_hf.options import DataOptions

OPTIONS = DataOptions()


def texts(data):
    return [row["text"] for table in stream_inputs(data, OPTIONS, 2) for row in table.rows]


@pytest.mark.parametrize("classes", [("bills", "post"), ("bus", "train"), ("data", "science")])
def test_each_subfolder_of_documents_is_a_class(save, tmp_path, caplog, classes):
    save(f"{classes[0]}/a.txt", "\ufeffone, two\n\nthree")
    save(f"{classes[1]}/2024/b.MD", "# four")
    save(f"{classes[1]}/c.txt", "")
    save(f"{classes[1]}/scan.pdf", "x")
    save(f"{classes[1]}/._c.txt", b"\0")
    rows = read_splits(tmp_path, OPTIONS).train.rows
    assert rows == [{"text": "one, two\n\nthree", "label": classes[0]}, {"text": "# four", "label": classes[1]}]
    assert f"{classes[1]}/scan.pdf" in caplog.text and f"without a text: {classes[1]}/c.txt" in caplog.text


def test_folders_of_documents_may_lie_in_splits(save, tmp_path):
    for name in ("train/a", "train/b", "dev/a"):
        save(f"{name}/1.txt", name)
    splits = read_splits(tmp_path, OPTIONS)
    assert (splits.train.texts, splits.evaluation.texts) == (["train/a", "train/b"], ["dev/a"])


@pytest.mark.parametrize("names", [["a.txt"], ["a.md", "b.txt", "blood test.txt"], ["test1.txt", "test2.txt"]])
def test_a_flat_folder_gives_an_answer_a_document(save, tmp_path, names):
    for name in names:
        save(name, f"{name}\nmore")
    assert load_inputs(tmp_path, OPTIONS).rows == [{"file": name, "text": f"{name}\nmore"} for name in names]


def test_a_flat_folder_has_no_labels_and_a_table_in_it_comes_first(save, tmp_path, caplog):
    for name in ("a.txt", "b.txt"):
        save(name, name)
    with pytest.raises(AdaptError):
        read_splits(tmp_path, OPTIONS)
    assert "one subfolder for each class" in caplog.text
    save("answers.csv", "text\nold\n")
    assert texts(tmp_path) == ["old"] and "To read the 2 documents" in caplog.text


@pytest.fixture
def clips(tmp_path):
    def write(*names):
        for number, name in enumerate(names):
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            soundfile.write(tmp_path / name, np.sin(np.arange(4000) * (0.1 + number)), 16000)

    return write


def test_metadata_labels_a_folder_of_clips(clips, save, tmp_path, caplog):
    clips("day1/a.wav", "day2/b.wav", "day2/c.wav")
    save("metadata.csv", "file_name,label,speaker\nday2\\b.wav,no,bo\nday1/a.wav,yes,ada\n")
    train = read_splits(tmp_path, DataOptions(group_column="speaker")).train
    assert [(row["label"], row["group"]) for row in train.rows] == [("yes", "ada"), ("no", "bo")]
    assert "without a label: day2/c.wav" in caplog.text and "metadata.csv" not in caplog.text
    save("metadata.csv", "file_name,label\nday1/a.wav,yes\ngone.wav,no\n")
    with pytest.raises(AdaptError, match=r"gone\.wav"):
        read_splits(tmp_path, OPTIONS)


@pytest.mark.parametrize("inner", ["", "data/"])
def test_one_metadata_file_may_describe_all_splits(clips, save, tmp_path, inner):
    labels = {f"{inner}train/a.wav": "yes", f"{inner}train/b.wav": "no", f"{inner}validation/a.wav": "no"}
    clips(*labels)
    save("metadata.jsonl", "".join(f'{{"file_name": "{name}", "word": "{word}"}}\n' for name, word in labels.items()))
    splits = read_splits(tmp_path, OPTIONS)
    assert (splits.train.column("label"), splits.evaluation.column("label")) == (["yes", "no"], ["no"])


def test_common_voice_paths_start_in_clips(clips, save, tmp_path):
    clips("clips/a.wav", "clips/b.wav")
    table = save("train.tsv", 'client_id\tpath\tsentence\taccents\n1\ta.wav\t"Hi\tnorth\n2\tb.wav\tYes\tsouth\n')
    for data in (table, tmp_path):
        assert read_splits(data, DataOptions(label_column="accents")).train.labels == ["north", "south"]
        assert len(readers.SPEECH.read(load_inputs(data, OPTIONS), OPTIONS, False)) == 2


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("\ntext\n\none\n\n \ntwo\n\n", ["", "one", "", "", "two"]),
        ('text\r\none\r\n""\r\ntwo\r\n""\r\n\r\n', ["one", "", "two", ""]),
        ("id,text\n1,one\n\n2,\n", ["one", ""]),
    ],
)
def test_answers_line_up_with_a_single_column(save, content, expected):
    assert texts(save("a.csv", content)) == expected


def test_answers_line_up_with_a_sheet_of_one_column(tmp_path):
    book = openpyxl.Workbook()
    for cell, text in (("A1", "text"), ("A2", "one"), ("A5", "two"), ("A9", "")):
        book.active[cell] = text
    book.save(tmp_path / "a.xlsx")
    assert texts(tmp_path / "a.xlsx") == ["one", "", "", "two"]


def test_a_gap_in_a_column_of_clips_is_named(clips, save, caplog):
    clips("a.wav")
    table = load_inputs(save("a.csv", "audio\n\na.wav\n"), OPTIONS)
    assert len(readers.SPEECH.read(table, OPTIONS, False)) == 1 and "without a clip: line 2" in caplog.text
