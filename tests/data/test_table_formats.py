import csv
import datetime
import gzip
import io
import json
import random
import tracemalloc

import openpyxl
import pandas as pd
import pytest

from adapt_hf.data.limits import MAX_ROW_CHARS
from adapt_hf.data.sources import load_splits
from adapt_hf.data.table import DataOptions
from adapt_hf.data.text.rows import read_texts
from adapt_hf.errors import AdaptError

ROWS = [("Où est mon colis, svp ?", "late"), ('It says "lost"; why', "late"), ("007", "NA"), ("2024-03-01", "None")]
BODY = '"Où est mon colis, svp ?",late\n"It says ""lost""; why",late\n007,NA\n2024-03-01,None\n'
CSV = "text,label\n" + BODY
SEMICOLONS = (
    'text;label\r\nOù est mon colis, svp ?;late\r\n"It says ""lost""; why";late\r\n007;NA\r\n2024-03-01;None\r\n'
)
TSV = "text\tlabel\n" + "".join(f"{text}\t{label}\n" for text, label in ROWS)
OBJECTS = [{"text": text, "label": label} for text, label in ROWS]
JSONL = "".join(json.dumps(row) + "\n" for row in OBJECTS)


def table(path, **options):
    return load_splits(path, DataOptions(**options))["train"]


def pairs(path, **options):
    examples = read_texts(table(path, **options), DataOptions(**options), "single")
    return [(row["text"], row["label"]) for row in examples.rows]


SAVED = {
    "plain.csv": CSV,
    "CAPITALS.CSV": CSV.upper()[:11] + BODY,
    "bom_semicolons.csv": "\ufeff" + SEMICOLONS + ";\r\n;\r\n",
    "declared.csv": "sep=;\r\n" + SEMICOLONS,
    "old_mac.csv": CSV.replace("\n", "\r"),
    "no_last_newline.csv": CSV.rstrip(),
    "title.csv": "March export,\n,\n" + CSV,
    "details.csv": "Exported by,support\n# 4 rows\n\n" + CSV,
    "own_names_below_title.csv": "März\n\nAnliegen,Team\n" + BODY,
    "two_header_rows.csv": "Input,Answer given\n" + CSV,
    "joined.csv": CSV.replace("007", "\ufefftext,label\n007"),
    "total.csv": CSV + "Total,4\n",
    "trailing_separators.csv": CSV.replace("\n", ",,\n"),
    "spaced.csv": 'label, text\nlate, "Où est mon colis, svp ?"\nlate, It says "lost"; why\nNA, 007\nNone, 2024-03-01',
    "index.csv": ",Message,Category\n" + "".join(f"{n},{line}\n" for n, line in enumerate(BODY.splitlines())),
    "pipes.csv": TSV.replace("\t", "|"),
    "tabs.csv": TSV,
    "plain.tsv": TSV,
    "unicode_text.txt": TSV.replace("\n", "\r\n").encode("utf-16"),
    "utf32.csv": CSV.encode("utf-32"),
    "zipped.csv.gz": gzip.compress(CSV.encode()),
    "zipped.jsonl.gz": gzip.compress(JSONL.encode()),
    "blank_lines.jsonl": "\ufeff" + JSONL.replace("\n", "\r\n\r\n"),
    "lines.json": JSONL,
    "lines_of_json.txt": JSONL,
    "array.json": json.dumps(OBJECTS, indent=2),
    "array.jsonl": json.dumps(OBJECTS),
    "wrapped.json": json.dumps({"version": 1, "data": OBJECTS}),
    "pandas_columns.json": pd.DataFrame(OBJECTS).to_json(),
    "pandas_index.json": pd.DataFrame(OBJECTS).to_json(orient="index"),
    "lists.json": json.dumps(pd.DataFrame(OBJECTS).to_dict("list")),
    "fasttext.txt": "".join(f"__label__{label} {text}\n" for text, label in ROWS),
    "first_word.label": "".join(f"{label} {text}\n" for text, label in ROWS),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_same_rows(save, name):
    assert pairs(save(name, SAVED[name])) == ROWS


def test_skipped_rows_are_named(save, caplog):
    pairs(save("a.csv", "March export\n" + CSV + "text,label\nTotal,4\n"))
    assert "line 1 ('March export')" in caplog.text
    assert "repeated, on line 7" in caplog.text
    assert "totals on line 8" in caplog.text


def test_classes_with_the_names_of_columns_are_not_a_header(save):
    path = save("a.csv", "text,team,kind\nWhy so slow,question,comment\nNice work,review,comment\n")
    assert pairs(path, label_column="team") == [("Why so slow", "question"), ("Nice work", "review")]


PIECES = [
    "a",
    "Zoë",
    " ",
    ",",
    ";",
    "\t",
    "|",
    '"',
    '""',
    "'",
    "\n",
    "\\",
    "007",
    "NA",
    "1e5",
    "=1",
    "猫",
    "😀",
    "\u2028",
]


def write_rows(path, rows, rng):
    if path.suffix in (".csv", ".tsv"):
        buffer = io.StringIO()
        writer = csv.writer(
            buffer,
            delimiter="\t" if path.suffix == ".tsv" else rng.choice(",;|"),
            quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
            lineterminator=rng.choice(["\n", "\r\n"]),
        )
        writer.writerows([rows[0], *(row.values() for row in rows)])
        path.write_bytes(buffer.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"])))
    elif path.suffix == ".jsonl":
        path.write_bytes("\n".join(json.dumps(row, ensure_ascii=False) for row in rows).encode())
    elif path.suffix == ".json":
        path.write_bytes(json.dumps(rows, indent=rng.choice([None, 1])).encode())
    elif path.suffix == ".parquet":
        pd.DataFrame(rows).to_parquet(path)
    else:
        book = openpyxl.Workbook()
        for row in [list(rows[0]), *(list(row.values()) for row in rows)]:
            book.active.append(row)
        for cells in book.active.iter_rows():
            for cell in cells:
                cell.data_type = "s"
        book.save(path)


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".jsonl", ".json", ".parquet", ".xlsx"])
def test_random_rows_are_read_back_exactly(tmp_path, suffix):
    for seed in range(25 if suffix == ".xlsx" else 200):
        rng = random.Random(seed)
        columns = rng.sample(["text", "label", "note"], 3)
        rows = [
            {name: "".join(rng.choices(PIECES, k=rng.randint(0, 6))) + "x" * (name == "label") for name in columns}
            for _ in range(rng.randint(1, 12))
        ]
        path = tmp_path / f"rows{suffix}"
        write_rows(path, rows, rng)
        if rng.random() < 0.3:
            path = path.rename(tmp_path / f"rows{suffix}.gz")
            path.write_bytes(gzip.compress(path.read_bytes()))
        assert table(path).rows == rows, f"seed {seed}"


@pytest.mark.parametrize(
    "texts",
    [
        ['" Never , " he said .', 'She said " maybe', "Plain"],
        ['" An opening quote', "The row between", 'and a closing one "'],
    ],
)
def test_quotes_in_a_raw_tsv_belong_to_the_text(save, texts):
    path = save("a.tsv", "label\ttext\n" + "".join(f"1\t{text}\n" for text in texts))
    assert [text for text, _ in pairs(path)] == texts


def test_places_are_the_lines_where_rows_start(save):
    assert table(save("a.csv", 'text,label\n"two\nlines",a\n\nnext,b\n')).places == ["line 2", "line 5"]


def test_columns_without_a_header_go_by_number(save):
    path = save("a.tsv", "gj04\t1\t\tThe dog barked.\ngj04\t0\t*\tBarked dog the.\n")
    assert pairs(path, no_header=True, text_column="3", label_column="1") == [
        ("The dog barked.", "1"),
        ("Barked dog the.", "0"),
    ]


def test_a_repeated_column_name_loses_no_cell(save, caplog):
    assert list(table(save("a.csv", "text,label,label\nhi,a,b\n")).rows[0].values()) == ["hi", ["a", "b"]]
    assert "more than one column 'label'" in caplog.text


def test_another_encoding_must_be_named(save):
    path = save("a.csv", CSV.encode("cp1252"))
    with pytest.raises(AdaptError, match=r"a\.csv, line 2.*--encoding"):
        table(path)
    assert pairs(path, encoding="cp1252") == ROWS
    assert pairs(save("marked.csv", CSV.encode("utf-8-sig")), encoding="cp1252") == ROWS
    with pytest.raises(AdaptError, match="not a known encoding"):
        table(path, encoding="western")


def test_two_level_labels_give_both_levels(save):
    assert table(save("a.label", "LOC:city Where is Oslo ?\n")).rows == [
        {"text": "Where is Oslo ?", "label": "LOC", "label_fine": "LOC:city"}
    ]


def test_a_conll_file_is_known_by_its_contents(save):
    path = save("a.tsv.gz", gzip.compress(b"Ada\tB-PER\nran\tO\n\nto\tO\nOslo\tB-LOC\n"))
    assert [row["tokens"] for row in table(path).rows] == [["Ada", "ran"], ["to", "Oslo"]]


BROKEN = {
    "empty.csv": ("", "has no rows"),
    "header.csv": ("text,label\n", "has no rows"),
    "empty.json": ("[]", "has no rows"),
    "comma.csv": ("text,label\nfine,a\nwell, no,b\n", "line 3: the row has 3 cells"),
    "quote.csv": ('text,label\nfine,a\n"never closed,b\nnext,a\n', "line 3: a cell opens"),
    "cut.jsonl": (JSONL[:-9], "line 4: this is not valid JSON"),
    "deep.json": ("[" * 100_000, "not valid JSON"),
    "numbers.json": ("[1, 2]", "item 1: '1' is not a row"),
    "cut.csv.gz": (gzip.compress(CSV.encode())[:-12], "damaged or incomplete"),
    "unmarked.csv": ("text,label\nhi,a".encode("utf-16-le"), "--encoding utf-16-le"),
    "renamed.xlsx": (CSV, "not a readable Excel workbook"),
    "renamed.parquet": (CSV, "not a Parquet file"),
    "old.xls": (CSV, "Save the data as"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_file_is_refused_by_name(save, name):
    content, message = BROKEN[name]
    with pytest.raises(AdaptError, match=f"{name}.*{message}"):
        table(save(name, content))


@pytest.mark.parametrize(("name", "start"), [("a.csv.gz", b"text,label\n"), ("a.jsonl.gz", b'{}\n{"text": "')])
def test_a_huge_line_is_refused_without_being_held(save, name, start):
    path = save(name, gzip.compress(start) + gzip.compress(b"a" * MAX_ROW_CHARS) * 500)
    tracemalloc.start()
    try:
        with pytest.raises(AdaptError, match=r"line 2.*limit of 1,000,000"):
            table(path)
        assert tracemalloc.get_traced_memory()[1] < 20 * MAX_ROW_CHARS
    finally:
        tracemalloc.stop()


def test_long_rows_under_the_limit_are_read(save):
    text = "word " * (MAX_ROW_CHARS // 6)
    assert pairs(save("a.csv", f"text,label\n{text},a\n")) == [(text, "a")]
    assert pairs(save("a.json", json.dumps([{"text": text, "label": "a"}] * 3))) == [(text, "a")] * 3


def test_a_json_document_has_a_limit_of_its_own(save, monkeypatch):
    monkeypatch.setattr("adapt_hf.data.formats.textfile.MAX_JSON_CHARS", 50)
    with pytest.raises(AdaptError, match="JSON Lines"):
        table(save("a.json", json.dumps(OBJECTS)))


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


def test_workbook_cells_read_as_excel_shows_them(tmp_path, caplog):
    path = tmp_path / "a.xlsx"
    rows = [["Export"], [], [None, "text", "label"], [None, datetime.date(2024, 3, 1), 1.0], [None, 7, True]]
    book = workbook(path, Notes=[["Read me"]], Data=rows)
    book["Data"]["B5"].number_format = "000"
    book.save(path)
    assert pairs(path) == [("2024-03-01", "1"), ("007", "TRUE")]
    assert table(path).places == ["row 4", "row 5"]
    assert "reading the sheet Data, and not Notes" in caplog.text


def test_sheets_can_be_splits(tmp_path):
    workbook(tmp_path / "a.xlsx", Train=[("text", "label"), *ROWS], Dev=[("text", "label"), ROWS[0]])
    splits = load_splits(tmp_path / "a.xlsx", DataOptions())
    assert {name: len(split.rows) for name, split in splits.items()} == {"train": 4, "validation": 1}
