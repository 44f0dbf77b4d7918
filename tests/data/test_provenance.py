"""Our predictions never pass for a person's labels, and never replace them."""

import json

import numpy as np
import openpyxl
import pandas as pd
import pytest

from adapt_hf import AdaptError
from adapt_hf.data.outputs import write_predictions
from adapt_hf.data.predictions import COPY
from adapt_hf.data.provenance import CHECKED
from adapt_hf.data.sources import load_evaluation, stream_pool
from adapt_hf.data.splits import read_splits
from adapt_hf.data.table import DataOptions
from adapt_hf.runtime.answers import any_labels, one_class

NAMES, ROWS = ["billing", "delivery", "login"], 12
TEXTS = [f"Ada wrote message number {number}" for number in range(ROWS)]
FIELDS = ["label", "labels", "value", "entities"]
SUFFIXES = ["csv", "tsv", "xlsx", "jsonl", "parquet"]
READ = {
    "csv": lambda path: pd.read_csv(path, dtype=str, keep_default_na=False),
    "tsv": lambda path: pd.read_csv(path, sep="\t", dtype=str, keep_default_na=False),
    "xlsx": lambda path: pd.read_excel(path, dtype=object, keep_default_na=False),
    "parquet": pd.read_parquet,
}
SAVE = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "tsv": lambda frame, path: frame.to_csv(path, sep="\t", index=False),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "parquet": lambda frame, path: frame.to_parquet(path),
}


def predictions(field, seed=0, **own):
    logits = np.random.default_rng(seed).normal(size=(ROWS, 3)).astype("f4").astype(float)
    found = {"label": "PER", "text": "Ada", "start": 0, "end": 3}
    answers = {
        "label": one_class(logits, NAMES),
        "labels": any_labels(logits, NAMES),
        "value": [{"value": value} for value in logits[:, 0].tolist()],
        "entities": [{"entities": [found | {"score": abs(value) % 1}]} for value in logits[:, 0].tolist()],
    }[field]
    return [answer | {"input": {"id": n, "text": TEXTS[n], **own}} for n, answer in enumerate(answers)]


def edit(path, change):
    """Let `change` work on the file's rows, as dicts."""
    if (suffix := path.suffix[1:]) == "jsonl":
        change(rows := list(map(json.loads, path.read_text().splitlines())))
        path.write_text("\n".join(map(json.dumps, rows)))
    else:
        change(rows := READ[suffix](path).to_dict("records"))
        SAVE[suffix](pd.DataFrame(rows), path)


def correct(field):
    def change(rows):
        cell = rows[0][field]
        if field == "entities":
            rows[0][field] = cell.replace("PER", "ORG") if isinstance(cell, str) else [cell[0] | {"label": "ORG"}]
        elif field == "labels":
            names = [name for name in NAMES if (name in list(cell) if not isinstance(cell, str) else name in cell)]
            names = sorted(set(names) ^ {"login"})
            rows[0][field] = "; ".join(names) if isinstance(cell, str) else names
        else:
            rows[0][field] = type(cell)(3.7) if field == "value" else next(name for name in NAMES if name != cell)

    return change


def without_copy(rows):
    """As the first release wrote them."""
    for row in rows:
        row.pop(COPY, None)


def learnt(path, **options):
    return read_splits(path, DataOptions(**options)).train


@pytest.fixture(params=[(field, suffix) for field in FIELDS for suffix in SUFFIXES], ids="-".join)
def answered(request, tmp_path):
    field, suffix = request.param
    write_predictions(predictions(field), path := tmp_path / f"answers.{suffix}")
    return field, path


@pytest.mark.parametrize("released", [False, True])
def test_predictions_are_an_unlabelled_pool_and_no_labelled_data(answered, released):
    field, path = answered
    if released:
        edit(path, without_copy)
    for read in (learnt, lambda path: learnt(path, label_column=field), lambda p: load_evaluation(p, DataOptions())):
        with pytest.raises(AdaptError, match=f"holds predictions.*{CHECKED}"):
            read(path)
    (pool,) = stream_pool(path, DataOptions())
    assert [[cell for cell in row.values() if cell is not None][1:] for row in pool.rows] == [[text] for text in TEXTS]
    write_predictions(predictions(field, seed=1), path)


def test_only_checked_and_corrected_rows_are_labels(answered):
    field, path = answered

    def check(rows):
        for number, row in enumerate(rows):
            row[CHECKED] = "x" if number < 4 else "no" if number == 4 else ""

    edit(path, correct(field))
    edit(path, check)
    rows, given = learnt(path), predictions(field)
    assert [text.replace(" ", "") for text in rows.texts] == [text.replace(" ", "") for text in TEXTS[:4]]
    if field == "entities":
        assert [tags[0] for tags in rows.column("tags")] == ["B-ORG", "B-PER", "B-PER", "B-PER"]
    else:
        same = [label == pytest.approx(one[field]) for label, one in zip(rows.column("label"), given, strict=False)]
        assert same == [False, True, True, True]


@pytest.mark.parametrize("released", [False, True])
def test_a_corrected_file_is_not_replaced_unasked(answered, released):
    field, path = answered
    edit(path, correct(field))
    if released:
        edit(path, without_copy)
    before = path.read_bytes()
    with pytest.raises(AdaptError, match=r"changed.*--overwrite"):
        write_predictions(predictions(field, seed=0 if released else 1), path)
    assert path.read_bytes() == before
    write_predictions(predictions(field), path, overwrite=True)
    assert path.read_bytes() != before


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_labels_typed_into_another_column_are_not_replaced(tmp_path, suffix):
    write_predictions(predictions("label", area=""), path := tmp_path / f"answers.{suffix}")
    edit(path, lambda rows: rows[3].get("input", rows[3]).update(area="login"))
    with pytest.raises(AdaptError, match="labels in 'area' that the input lacks"):
        write_predictions(predictions("label", area=""), path)
    write_predictions(predictions("label", area="login"), path)
    write_predictions(predictions("label", seed=1, area="login"), path)
    edit(path, lambda rows: rows[0].update(mine="not sure"))
    with pytest.raises(AdaptError, match="added, 'mine'"):
        write_predictions(predictions("label", area="login"), path)


def test_a_label_given_to_a_row_that_we_passed_on_is_a_persons(tmp_path):
    first, *others = predictions("label")
    write_predictions([first | {"label": None}, *others], path := tmp_path / "answers.csv")
    edit(path, lambda rows: rows[0].update(label=first["label"]))
    with pytest.raises(AdaptError, match="changed, on line 2"):
        write_predictions(predictions("label"), path)
    (pool,) = stream_pool(path, DataOptions())
    assert [row["label"] for row in pool.rows] == [first["label"], *[None] * len(others)]


@pytest.mark.parametrize("content", ["text,label\nhello,a\n", "text,label,score\nhello,a,0.87654321\n", "\0\1"])
def test_no_other_file_is_replaced(save, content):
    path = save("mine.csv", content)
    with pytest.raises(AdaptError, match="is not a file of predictions"):
        write_predictions(predictions("label"), path)
    assert path.read_text() == content


def test_nor_is_one_that_was_saved_while_we_worked(tmp_path):
    def slowly():
        yield from predictions("label")
        path.write_text("text,label\nhello,a\n")

    with pytest.raises(AdaptError, match="saved by someone else"):
        write_predictions(slowly(), path := tmp_path / "answers.csv")
    assert [one.read_text() for one in tmp_path.iterdir()] == ["text,label\nhello,a\n"]


def test_a_persons_labels_beside_our_answers_are_read(tmp_path):
    rows = [one | {"input": one["input"] | {"label": "mine", "score": 4}} for one in predictions("label")]
    write_predictions(rows, path := tmp_path / "answers.csv")
    assert set(learnt(path).column("label")) == {"mine"}
    with pytest.raises(AdaptError, match="holds predictions"):
        learnt(path, label_column="predicted_label")


@pytest.mark.parametrize(
    "own",
    [
        {"label": "a", "score": 0.87654321},
        {"label": "a", "score": 4, "score_food": 4, "score_service": 5},
        {"label": "a", "score_a": 0.6, "score_b": 0.4},
        {"label": "a", "score_a": 0.612345678, "score_b": 0.387654322},
        {"labels": ["a"], "score_quality": 0.87654321},
        {"value": 0.123456789012},
        {"value": float(np.float32(3.8))},
    ],
    ids=str,
)
def test_a_users_own_scores_change_nothing(own):
    assert len(learnt([{"text": text, **own} for text in TEXTS])) == ROWS


@pytest.mark.parametrize("field", ["label", "value"])
def test_predictions_are_known_after_a_spreadsheet_has_rounded_them(tmp_path, field):
    write_predictions(predictions(field), path := tmp_path / "answers.csv")
    pd.read_csv(path).drop(columns=COPY, errors="ignore").to_csv(path, sep=";", decimal=",", float_format="%.9g")
    with pytest.raises(AdaptError, match="holds predictions"):
        learnt(path)


@pytest.mark.parametrize("field", ["label", "labels"])
@pytest.mark.parametrize("shown", ["{:.2f}", "{:.0%}"])
def test_so_are_scores_that_it_saved_as_they_were_shown(tmp_path, field, shown):
    write_predictions(predictions(field), path := tmp_path / "answers.csv")
    pd.read_csv(path).drop(columns=COPY, errors="ignore").to_csv(path, float_format=shown.format)
    with pytest.raises(AdaptError, match="holds predictions"):
        learnt(path)


@pytest.mark.parametrize("field", FIELDS)
@pytest.mark.parametrize("frame", [pd.DataFrame, pd.json_normalize])
def test_so_is_json_that_pandas_has_made_a_table(tmp_path, field, frame):
    frame(predictions(field)).round(3).to_csv(path := tmp_path / "answers.csv")
    with pytest.raises(AdaptError, match="holds predictions"):
        learnt(path)
    assert [row["text"] for table in stream_pool(path, DataOptions()) for row in table.rows] == TEXTS


@pytest.mark.parametrize("field", FIELDS)
@pytest.mark.parametrize("name", ["category", "Label"])
def test_so_are_answers_under_another_heading(tmp_path, field, name):
    write_predictions(predictions(field), path := tmp_path / "answers.csv")
    READ["csv"](path).rename(columns={field: name}).to_csv(path, index=False)
    with pytest.raises(AdaptError, match=f"{name}' holds predictions"):
        learnt(path)


@pytest.mark.parametrize("field", FIELDS)
def test_a_text_is_not_taken_for_the_answers_that_were_deleted(tmp_path, field):
    write_predictions(predictions(field), path := tmp_path / "answers.csv")
    READ["csv"](path).drop(columns=field).to_csv(path, index=False)
    assert [row["text"] for table in stream_pool(path, DataOptions()) for row in table.rows] == TEXTS


def test_a_comment_on_a_cell_is_not_replaced(tmp_path):
    write_predictions(predictions("label"), path := tmp_path / "answers.xlsx")
    book = openpyxl.load_workbook(path)
    book.active["C2"].comment = openpyxl.comments.Comment("should be login", "Ann")
    book.save(path)
    with pytest.raises(AdaptError, match="added, 'cell comments'"):
        write_predictions(predictions("label"), path)


def test_both_sets_of_answers_are_known_in_a_file_that_was_answered_twice(tmp_path):
    write_predictions(predictions("label"), path := tmp_path / "answers.csv")
    rows = zip(predictions("label", seed=1), READ["csv"](path).to_dict("records"), strict=True)
    write_predictions([answer | {"input": row} for answer, row in rows], path := tmp_path / "twice.csv")
    with pytest.raises(AdaptError, match="holds predictions"):
        learnt(path)


def test_so_are_predictions_that_the_first_release_carried_into_a_round(tmp_path):
    write_predictions(predictions("label"), path := tmp_path / "round.csv")
    rows = pd.read_csv(path)
    labels = rows.pop("label")
    rows.assign(label=labels, **{"guess (not read)": ""}).to_csv(path, index=False)
    with pytest.raises(AdaptError, match="holds predictions"):
        learnt(path)
