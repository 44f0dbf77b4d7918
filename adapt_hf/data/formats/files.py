"""One file to tables, by its suffix and its first lines."""

import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path

from ...console import notice
from ...errors import AdaptError
from ..cells import Record
from ..speech import clips
from ..table import DataOptions, Table
from . import arrow, brat, conll, mail, rasa
from .delimited import delimited_records, has_header
from .jsonfile import json_records
from .surveys import without_survey_headers
from .textfile import fasttext_records, file_lines, format_suffix, is_fasttext, label_first_records, plain_records

_HEAD_LINES = 200
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_UNREAD = {
    **dict.fromkeys(
        [".xls", ".xlsb", ".ods", ".numbers", ".docx", ".pdf", ".pkl"],
        "Save the data as CSV UTF-8, .xlsx or JSON Lines.",
    ),
    **dict.fromkeys([".zip", ".tar", ".bz2", ".xz"], "Unpack it, and pass what it holds."),
    **dict.fromkeys([".msg", ".pst", ".ost"], "Export the mail as .eml files, .mbox or CSV."),
    ".spacy": "With spaCy, write each document's to_json() as a line of JSON Lines.",
}


def file_tables(path: Path, options: DataOptions, predicting: bool, rows: int | None) -> Iterator[Table]:
    suffix, source = format_suffix(path), str(path)
    tables = partial(record_tables, source=source, rows=rows, folder=path.parent)
    if options.no_header and suffix in (".parquet", *_JSON_SUFFIXES, *rasa.SUFFIXES, *mail.SUFFIXES, brat.SUFFIX):
        notice(f"{path} names its own columns, so --no-header does not apply to it.")
    if path.is_fifo():
        yield from _pipe_tables(path, options, predicting, rows)
    elif clips.is_clip(path):
        yield clips.read_clip_folder(path)
    elif suffix in _UNREAD:
        raise AdaptError(f"{path}: {suffix} files cannot be read. {_UNREAD[suffix]}")
    elif suffix in rasa.SUFFIXES:
        yield from tables(rasa.rasa_records(path, options.encoding))
    elif suffix == brat.SUFFIX:
        yield from tables(brat.brat_records(path, options.encoding, predicting))
    elif suffix == ".parquet":
        records, names = arrow.parquet_records(path)
        yield from tables(records, class_names=names)
    elif suffix in _JSON_SUFFIXES:
        yield from tables(json_records(path, options.encoding, predicting))
    elif mail.is_mail(path):
        yield from tables(mail.mail_records(path, options.encoding, predicting))
    else:
        read = partial(file_lines, path, options.encoding)
        head = list(islice(read(), _HEAD_LINES))
        # Words without tags look like any short texts, so there only the suffix tells.
        if (predicting and suffix == ".conll") or conll.looks_like_conll([line.rstrip("\r\n") for line in head]):
            yield from conll.read_conll(read(), source, options, rows)
        else:
            yield from tables(_text_records(path, head, options, predicting))


def _pipe_tables(path: Path, options: DataOptions, predicting: bool, rows: int | None) -> Iterator[Table]:
    """A pipe can be read only once, and finding a file's layout takes more than one look."""
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder) / path.name
        with path.open("rb") as pipe, copy.open("wb") as file:
            shutil.copyfileobj(pipe, file)
        try:
            for table in file_tables(copy, options, predicting, rows):
                yield replace(table, source=str(path), folder=".")
        except AdaptError as error:
            raise AdaptError(str(error).replace(str(copy), str(path))) from error


def _text_records(path: Path, head: list[str], options: DataOptions, predicting: bool) -> Iterator[Record]:
    read, suffix = partial(file_lines, path, options.encoding), format_suffix(path)
    if is_fasttext(head):
        return fasttext_records(read())
    if suffix == ".md" and rasa.is_markdown(head):
        return rasa.rasa_records(path, options.encoding)
    if suffix == ".label":
        return label_first_records(read())
    if suffix not in (".csv", ".tsv", ".tab"):
        if "".join(head[:5]).lstrip().startswith(('{"', '[{"')):
            return json_records(path, options.encoding, predicting)
        if predicting and not has_header(head, options):
            return plain_records(read())
    return delimited_records(read, str(path), options, predicting)


def record_tables(
    records: Iterator[Record],
    source: str,
    rows: int | None,
    class_names: dict[str, list[str]] | None = None,
    folder: Path | None = None,
) -> Iterator[Table]:
    columns: dict[str, None] = {}
    records = without_survey_headers(records, source)
    while batch := list(islice(records, rows)):
        places, cells = zip(*batch, strict=True)
        columns |= dict.fromkeys(chain.from_iterable(cells))
        yield Table(
            source=source,
            columns=list(columns),
            rows=[columns | row for row in cells],
            places=list(places),
            class_names=class_names or {},
            folder=None if folder is None else str(folder),
        )
    if not columns:
        raise AdaptError(f"{source} has no rows. It needs one example a row, below a header if it is a table.")
