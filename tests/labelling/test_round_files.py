"""A round goes to a person as a file, and comes back as labelled rows."""

import csv
import json
from pathlib import Path
from xml.etree import ElementTree

import openpyxl
import pytest

from adapt_hf import AdaptError, fit, suggest
from adapt_hf.data.columns import GUESS
from adapt_hf.data.formats.workbook import offered_names
from adapt_hf.data.splits import read_splits
from adapt_hf.data.table import DataOptions
from adapt_hf.labelling.predicting import QUICK
from adapt_hf.storage.record import Record
from tests import tiny
from tests.runs.conftest import write_csv
from tests.speech import sounds
from tests.tagging import sentences

FORMATS = ["xlsx", "csv", "jsonl", "json"]
SAMPLE = Path(__file__).parents[2] / "examples" / "data" / "inbox"


def fill(name, answers):
    """Answer the first rows as a person would. In Label Studio, an answer that is not a name is a list of results."""
    path = Path(name)
    if path.suffix == ".xlsx":
        book = openpyxl.load_workbook(path)
        for number, answer in enumerate(answers, 2):
            book["rows"].cell(number, [cell.value for cell in book["rows"][1]].index("label") + 1, answer)
        book.save(path)
    elif path.suffix == ".json":
        tasks = json.loads(path.read_text("utf-8"))
        for task, answer in zip(tasks, answers, strict=False):
            choice = {"from_name": "label", "type": "choices", "value": {"choices": [answer]}}
            task["annotations"] = [{"result": [choice] if isinstance(answer, str) else answer}]
        path.write_text(json.dumps(tasks))
    else:
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = list(csv.DictReader(file) if path.suffix == ".csv" else map(json.loads, file))
        for row, answer in zip(rows, answers, strict=False):
            row["label"] = answer
        write_csv(path, rows) if path.suffix == ".csv" else path.write_text("\n".join(map(json.dumps, rows)))


def learnt(path, **options):
    return read_splits(path, DataOptions(**options)).train


@pytest.mark.parametrize("suffix", FORMATS)
def test_the_newest_round_is_the_whole_labelled_set_and_guesses_are_not_in_it(inbox, key, suffix):
    expected, last = {}, None
    for number in range(3):
        rows = suggest(inbox, path := f"round{number}.{suffix}", labelled=last, labels=list(tiny.TOPICS), rows=9)
        assert list(rows[0]) == ["id", "date", "message", "label", GUESS]
        assert all(row[GUESS] and row["message"] not in expected for row in rows[:9])
        if not last:
            with pytest.raises(AdaptError, match="label"):
                learnt(path)
        half = {row["message"]: key[row["message"]] for row in rows[:5]}
        fill(last := path, half.values())
        expected |= half
        assert {row["text"]: row["label"] for row in learnt(path).rows} == expected
    ids = {text: f"{n:03}" for n, text in enumerate(key)}
    assert [row["id"] for row in rows] == [ids[row["message"]] for row in rows]
    with pytest.raises(AdaptError):
        learnt(path, label_column=GUESS)


def test_the_drop_down_takes_new_names_and_keeps_unused_ones(inbox):
    suggest(inbox, "one.xlsx", labels={"billing": "Money", "a, b": None}, rows=4)
    (choices,) = openpyxl.load_workbook("one.xlsx")["rows"].data_validations.dataValidation
    assert (choices.type, str(choices.sqref), choices.showErrorMessage) == ("list", "D2:D5", False)
    fill("one.xlsx", ["Billing", "returns"])
    suggest(inbox, "two.xlsx", labelled="one.xlsx", rows=4)
    assert offered_names(Path("two.xlsx")) == {"billing": "Money", "a, b": None, "returns": None}


@pytest.mark.parametrize("suffix", FORMATS)
def test_text_stays_text(suffix):
    texts = ["=1+1", "-refund", "@card", "'=late", "007", 'two\nlines, "quoted"', "<b>é</b> 😀", "#N/A"]
    rows = suggest([{"text": text} for text in texts], path := f"one.{suffix}", labels="=a,-b", rows=8)
    if suffix == "xlsx":
        assert {cell.data_type for cell in openpyxl.load_workbook(path)["rows"]["A"]} == {"s"}
    if suffix == "csv":
        assert not any(line.startswith(tuple("=-@")) for line in Path(path).read_text("utf-8").splitlines())
    fill(path, ["x", "y"] * 4)
    suggest([{"text": text} for text in [*texts, "spare"]], later := f"two.{suffix}", labelled=path)
    assert learnt(later).texts == [row["text"] for row in rows]


@pytest.mark.parametrize("suffix", FORMATS)
def test_each_row_may_get_a_class_of_its_own(inbox, suffix):
    suggest(inbox, f"one.{suffix}", rows=8)
    fill(f"one.{suffix}", names := [f"a question about shop {number}" for number in range(8)])
    assert learnt(f"one.{suffix}").labels == names


def test_no_file_with_labels_is_replaced_unasked(inbox, cli):
    command = ["suggest", inbox, "--rows", 3, "--output", "one.csv"]
    assert "3 rows to label" in cli(*command).out
    blank = cli(*command[:-1], "two.csv", "--labeled", "one.csv")
    assert (blank.status, "has no labels yet" in blank.err) == (2, True)
    fill("one.csv", ["a", "b", "a"])
    filled = Path("one.csv").read_bytes()
    assert "may hold labels" in cli(*command).err
    assert "is the input" in cli(*command, "--labelled", "one.csv", "--overwrite").err
    assert Path("one.csv").read_bytes() == filled
    assert cli(*command, "--overwrite").status == 0


@pytest.mark.parametrize("suffix", FORMATS)
def test_pairs_stay_pairs(suffix):
    pairs = [{"premise": row["text"], "hypothesis": row["text_pair"]} for row in tiny.rows(pairs=True)]
    first = suggest(pairs, f"one.{suffix}", rows=4)
    fill(f"one.{suffix}", ["yes", "no"] * 2)
    assert {row[GUESS] for row in suggest(pairs, f"two.{suffix}", labelled=f"one.{suffix}", rows=4)[:4]} <= {
        "yes",
        "no",
    }
    assert learnt(f"two.{suffix}").column("text_pair") == [row["hypothesis"] for row in first]


@pytest.mark.parametrize("suffix", FORMATS)
def test_several_labels_are_typed_with_semicolons(inbox, suffix):
    suggest(inbox, "one.xlsx", rows=5)
    fill("one.xlsx", ["a; b", "a", "c;a", "b"])
    rows = suggest(inbox, f"two.{suffix}", labelled="one.xlsx", rows=3)
    assert all(row[GUESS] and set(row[GUESS]) <= set("abc") for row in rows[:3])
    assert list(map(set, learnt(f"two.{suffix}").column("label"))) == [{"a", "b"}, {"a"}, {"a", "c"}, {"b"}]


@pytest.mark.parametrize("suffix", FORMATS)
def test_numbers_are_guessed_and_carried(key, suffix):
    done = [{"text": text, "label": n / 4} for n, text in enumerate(list(key)[:9])]
    assert all(0 < row[GUESS] < 2 for row in suggest(list(key), f"one.{suffix}", labelled=done, rows=3)[:3])
    assert learnt(f"one.{suffix}").rows == done


@pytest.mark.parametrize("suffix", FORMATS)
def test_entities_are_guessed_and_carried(suffix, encoder, monkeypatch):
    monkeypatch.setitem(QUICK, "max_steps", 1)
    done, pool = sentences.rows(8), [{"text": "  ".join(row["tokens"]) + "!"} for row in sentences.rows(20, seed=1)]
    rows = suggest(pool, f"one.{suffix}", labelled=done, model=encoder, rows=5)
    spans = [(row["text"], span) for row in rows[:5] for span in row[GUESS]]
    assert spans and all(text[span["start"] : span["end"]] == span["text"] for text, span in spans)
    back = learnt(f"one.{suffix}")
    assert (back.column("tokens"), back.column("tags")) == ([r["tokens"] for r in done], [r["tags"] for r in done])


def test_a_first_round_of_entities_comes_back_from_label_studio(key):
    rows = suggest(list(key), "one.json", task="tagging", labels="<A>,B", rows=3)
    view = ElementTree.parse("one.xml")
    assert [label.get("value") for label in view.iterfind("Labels/Label")] == ["<A>", "B"]
    assert view.find("Text").get("value") == "$text"
    span = {"start": 0, "end": rows[0]["text"].index(" "), "labels": ["B"]}
    fill("one.json", [[{"from_name": "label", "type": "labels", "value": span}], []])
    assert [tags[:2] for tags in learnt("one.json").column("tags")] == [["B-B", "O"], ["O", "O"]]


@pytest.mark.parametrize("suffix", FORMATS)
def test_clips_are_found_from_each_rounds_folder(suffix, tmp_path):
    encoder, pitches = sounds.save_encoder("encoder", "whisper"), {}
    for number, (name, pitch) in enumerate([*sounds.PITCHES.items()] * 4):
        pitches[sounds.write(tmp_path / f"pool/{number} é.wav", sounds.tone(pitch, seed=number))] = name
    first = suggest("pool", one := f"a/one.{suffix}", model=encoder, rows=3)
    files = [Path("a", next(iter(row.values()))).resolve() for row in first]
    assert sorted(map(pitches.get, files)) == sorted(sounds.PITCHES)
    fill(one, map(pitches.get, files))
    rows = suggest("pool", two := f"b/c/two.{suffix}", labelled=one, model=encoder, rows=3)
    assert [row[GUESS] for row in rows[:3]] == [
        pitches[Path("b/c", next(iter(r.values()))).resolve()] for r in rows[:3]
    ]
    assert [Path(clip).resolve() for clip in learnt(two).column("audio")] == files


def test_training_on_unlabelled_rows_points_to_suggest(cli, inbox):
    result = cli("train", inbox, "--output", "model")
    assert (result.status, "looks unlabelled" in result.err, "adapt-hf suggest" in result.err) == (2, True, True)


def test_blank_labels_point_to_the_option_that_uses_them(caplog):
    assert len(learnt([*tiny.rows(), {"text": "not labelled", "label": ""}])) == 24
    assert "--unlabelled" in caplog.text


def test_the_sample_has_a_key_for_every_message_and_other_rows_to_score_on():
    key, scored = learnt(SAMPLE / "key.csv"), learnt(SAMPLE / "scoring.csv")
    offered = suggest(SAMPLE / "inbox.csv", eval=SAMPLE / "scoring.csv", random=True, rows=999)
    assert {row["message"] for row in offered if row["label"] is None} <= set(key.texts)
    assert set(key.texts).isdisjoint(scored.texts)


@pytest.mark.parametrize("columns", ["body", "asked,body"])
def test_a_trained_model_says_which_columns_hold_the_text(encoder, columns):
    rows = [{"subject": f"no {n}", "asked": "why", "body": row.pop("text"), **row} for n, row in enumerate(tiny.rows())]
    quick = {"max_steps": 1, "calibrate": False}
    fit(rows[:12], "model", model=encoder, text_column=columns, **quick)
    assert Record.of(fit(rows[12:], model="model", **quick).model.config).columns["text"] == columns
    pool = [row | {"label": None} for row in rows[12:]]
    assert suggest(pool, model="model", rows=3) == suggest(pool, model="model", rows=3, text_column=columns)
