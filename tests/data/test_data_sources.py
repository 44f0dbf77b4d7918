import io
import os
import threading
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import pytest

from adapt_hf.data.sources import load_inputs, load_splits, stream_inputs
from adapt_hf.data.table import DataOptions
from adapt_hf.data.text.rows import read_texts
from adapt_hf.errors import AdaptError

PLAIN = DataOptions()


def rows(count):
    return "text,label\n" + "".join(f"text {number},a\n" for number in range(count))


def sizes(data):
    return {name: len(table.rows) for name, table in load_splits(data, PLAIN).items()}


def texts(data, **options):
    return read_texts(load_inputs(data, DataOptions(**options)), DataOptions(**options), None).column("text")


@pytest.fixture(autouse=True)
def hub(monkeypatch, tmp_path):
    """Stands in for the Hub, and records what it was asked for."""
    asked = []

    def load_dataset(name, config):
        asked.append((name, config))
        if name == "owner/absent":
            raise FileNotFoundError("not on the Hub")
        split = datasets.Dataset.from_dict({"text": ["a"], "label": [0]})
        return datasets.DatasetDict(train=split, dev=split, unsupervised=split)

    monkeypatch.setattr(datasets, "load_dataset", load_dataset)
    monkeypatch.chdir(tmp_path)
    return asked


@pytest.mark.parametrize(
    "names",
    [
        ("train.csv", "validation.csv", "test.csv"),
        ("Train.CSV", "dev.csv", "test.txt"),
        ("shop_train.csv", "shop-val.csv", "shop.test"),
        ("train/rows.csv", "valid/rows.csv", "test/rows.csv"),
        ("data/train.csv", "data/val.csv", "data/test.csv"),
    ],
)
def test_a_folder_of_splits(save, tmp_path, names):
    for count, name in zip((3, 2, 1), names, strict=True):
        save(f"set/{name}", rows(count))
    for stray in ("README.md", "train.py", "._train.csv", "~$train.xlsx"):
        save(f"set/{stray}", "not data")
    assert sizes(tmp_path / "set") == {"train": 3, "validation": 2, "test": 1}
    assert len(load_inputs(tmp_path / "set", PLAIN).rows) == 1


def test_shards_are_joined_in_order(save):
    save("set/train-00001-of-00002.csv", rows(1))
    save("set/train-00000-of-00002.csv", rows(2))
    table = load_splits("set", PLAIN)["train"]
    assert [row["text"] for row in table.rows] == ["text 0", "text 1", "text 0"]
    assert table.places[-1] == "train-00001-of-00002.csv line 2"


@pytest.mark.parametrize(
    ("names", "message"),
    [(("train.csv", "train.tsv"), "several training splits"), (("a.csv", "b.csv"), "a.csv, b.csv")],
)
def test_an_unclear_folder_is_refused(save, names, message):
    for name in names:
        save(f"set/{name}", rows(1))
    with pytest.raises(AdaptError, match=message):
        sizes("set")


def test_clip_folders_are_splits_or_classes(save):
    for name in ("split/train/yes/1.wav", "split/train/no/1.wav", "split/test/no/2.wav", "split/clips.csv"):
        save(name, b"")
    assert sizes("split") == {"train": 2, "test": 1}
    for name in ("vehicles/train/1.wav", "vehicles/bus/1.wav"):
        save(name, b"")
    assert [row["label"] for row in load_splits("vehicles", PLAIN)["train"].rows] == ["bus", "train"]


def test_a_split_column_divides_one_table(save):
    content = "text,label,Split\na,x,train\nb,x,Dev\nc,y,train\n"
    assert sizes(save("a.csv", content)) == {"train": 2, "validation": 1}
    assert texts("a.csv") == ["a", "b", "c"]
    with pytest.raises(AdaptError, match="line 5: 'tran'"):
        sizes(save("a.csv", content + "d,y,tran\n"))


def test_class_names_survive_in_memory_on_disk_and_in_parquet():
    names = datasets.ClassLabel(names=["low", "high"])
    features = datasets.Features(text=datasets.Value("string"), label=names, tags=datasets.List(names))
    dataset = datasets.Dataset.from_dict({"text": ["a", "b"], "label": [1, -1], "tags": [[0], []]}, features)
    dataset.to_parquet("a.parquet")
    datasets.DatasetDict(train=dataset).save_to_disk("saved")
    for data in (dataset, dataset.with_format("numpy"), "a.parquet", "saved"):
        table = load_splits(data, PLAIN)["train"]
        assert table.class_names == {"label": ["low", "high"], "tags": ["low", "high"]}
        examples = read_texts(table, PLAIN, "single")
        assert (examples.rows, examples.labels) == ([{"text": "a", "label": "high"}], ["low", "high"])


def test_sound_in_a_dataset_stays_encoded():
    dataset = datasets.Dataset.from_dict({"audio": [{"bytes": b"RIFF", "path": "a.wav"}]})
    table = load_inputs(dataset.cast_column("audio", datasets.Audio()), PLAIN)
    assert table.rows == [{"audio": {"bytes": b"RIFF", "path": "a.wav"}}]


def test_a_data_frame_gives_plain_values():
    frame = pd.DataFrame({"text": ["007", None], "label": [1.0, np.nan], "n": pd.array([None, 2], "Int64")}, [5, 9])
    table = load_splits(frame, PLAIN)["train"]
    assert table.rows == [{"text": "007", "label": 1.0, "n": None}, {"text": None, "label": None, "n": 2}]
    assert table.places == ["row 5", "row 9"]


def test_lists_of_rows_texts_and_pairs():
    assert load_inputs([{"text": "a"}, {"id": 1}], PLAIN).rows == [{"text": "a", "id": None}, {"text": None, "id": 1}]
    assert load_inputs(["a", ""], PLAIN).rows == [{"text": "a"}, {"text": ""}]
    assert load_inputs([("a", "b")], PLAIN).rows == [{"text": "a", "text_pair": "b"}]
    for data, message in (([], "no rows"), ([3], "row 0"), (3, "cannot be"), ({"rows": 3}, "no train")):
        with pytest.raises(AdaptError, match=message):
            load_inputs(data, PLAIN)


def test_plain_lines_keep_their_commas_quotes_and_positions(save, monkeypatch):
    content, expected = 'Hello, you\r\n\r\n "Yes", she said\r\n\r\n', ["Hello, you", "", ' "Yes", she said']
    assert texts(save("a.txt", content)) == expected
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(content.encode("utf-16")))))
    assert texts("-") == expected
    with pytest.raises(AdaptError, match="only predict"):
        load_splits("-", PLAIN)


def test_tables_to_predict(save):
    assert texts(save("a.txt", "id\ttext\r\n1\tHello, you\r\n".encode("utf-16"))) == ["Hello, you"]
    assert texts(save("a.csv", 'Export\n\ntext\nHello, you\n"Well, no"\n')) == ["Hello, you", "Well, no"]
    bare = save("b.csv", "Where is my parcel?\nI paid twice\n")
    with pytest.raises(AdaptError, match="--no-header"):
        texts(bare)
    assert texts(bare, no_header=True) == ["Where is my parcel?", "I paid twice"]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_named_pipe_is_read_once():
    os.mkfifo("pipe")
    threading.Thread(target=Path("pipe").write_text, args=[rows(3)], daemon=True).start()
    assert sizes("pipe") == {"train": 3}


def test_streaming_reads_no_further_than_it_is_asked(save):
    path = save("a.csv", rows(2500))
    tables = list(stream_inputs(path, PLAIN, 1000))
    assert [len(table.rows) for table in tables] == [1000, 1000, 500]
    assert [row for table in tables for row in table.rows] == load_inputs(path, PLAIN).rows
    stream = stream_inputs(save("b.csv", rows(2500) + "one,too,many\n"), PLAIN, 1000)
    assert len(next(stream).rows) == 1000
    with pytest.raises(AdaptError, match="line 2502"):
        list(stream)


def test_a_table_passes_through(save):
    table = load_inputs(save("a.csv", rows(3)), PLAIN)
    assert load_splits(table, PLAIN) == {"train": table}
    assert [part.places for part in stream_inputs(table, PLAIN, 2)] == [["line 2", "line 3"], ["line 4"]]


def test_a_hub_id_may_name_a_configuration(hub, caplog):
    assert sizes("owner/set:small") == {"train": 1, "validation": 1}
    assert hub == [("owner/set", "small")]
    assert "not unsupervised" in caplog.text
    with pytest.raises(AdaptError, match=r"owner/absent: no such file.*not on the Hub"):
        sizes("owner/absent")


@pytest.mark.parametrize("name", ["other.csv", "x/a.cvs", "./x", "a/b/c", "tikets", "tickets/more", Path("x"), ""])
def test_a_mistyped_path_never_reaches_the_hub(save, hub, name):
    save("tickets/train.csv", rows(1))
    with pytest.raises(AdaptError, match="no such file"):
        sizes(name)
    assert hub == []
