"""The classes that the user lists, with or without a description of each."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ..console import notice
from ..errors import AdaptError, listed
from .cells import cell_text, quoted, whole_characters
from .columns import LABEL_NAMES, column_list, find_column, name_key
from .formats.parts import exists
from .formats.textfile import file_lines, format_suffix
from .limits import MAX_CLASSES
from .predictions import label_names
from .sources import load_inputs, without_split
from .spelling import clean_label, label_key
from .table import DataOptions, Table

_NAMES = (*LABEL_NAMES, "name", "type")
_DESCRIPTIONS = ("description", "descriptions", "definition", "meaning")
_STRUCTURED = (".xlsx", ".xlsm", ".xls", ".ods", ".json", ".jsonl", ".parquet")
_REMARK = re.compile(r'"?(sep=|# )', re.IGNORECASE)
_FILE_NAME = re.compile(r"[^,]+\.(csv|tsv|txt|xlsx?|ods|jsonl?|parquet)", re.IGNORECASE)

Entry = tuple[str, Any, Any]
"""Where a label is listed, its name and its description."""


def read_label_list(value: Any, encoding: str | None = None) -> dict[str, str | None]:
    """Each name with its description, in the order given.

    Args:
        value: Names with commas between them, a list of names, a dict of descriptions, or a file: a table with the
            columns `label` and `description`, or one name a line.
    """
    if isinstance(value, str | os.PathLike):
        if exists(path := without_split(value)[0]) and not Path(path).is_dir():
            return _checked(str(value), _file_entries(value, encoding))
        if not isinstance(value, str) or _FILE_NAME.fullmatch(value):
            raise AdaptError(f"--labels {value}: no such file. Give a file of labels, or names as in --labels a,b,c.")
    if isinstance(value, str):
        value = [name for name in re.split("[,，、،]", value) if name.strip()]
    if isinstance(value, bytes) or not isinstance(value, Iterable):
        raise AdaptError(f"labels cannot be a {type(value).__name__}. Give a list of names, a dict or a file.")
    pairs = value.items() if isinstance(value, Mapping) else ((name, None) for name in value)
    return _checked("--labels", [(f"label {number}", *pair) for number, pair in enumerate(pairs, 1)])


def name_texts(labels: Mapping[str, str | None]) -> dict[str, str]:
    """A text that stands for each class: its description, or its name as words.

    `card_arrival` and `CardArrival` read `card arrival`. Where names are such as `0`, `B` or `LABEL_2`, none is used.
    """
    texts = {name: re.sub(r"(?<=[a-z])(?=[A-Z])|[\s_/-]+", " ", name).strip().lower() for name in labels}
    words = {re.sub(r"\d|\b[a-z]\b|\W", "", text) for text in texts.values()}
    telling = "" not in words and len(words) == len(labels)
    return {name: labels[name] or texts[name] for name in labels if telling or labels[name]}


def holds_other_values(column: str, cells: Iterable[Any], names: Iterable[str]) -> bool:
    """Whether a column such as `category`, which only its name speaks for, has mostly other values than the classes."""
    known = set(map(label_key, names))
    found = [label_key(name) in known for cell in cells for name in label_names(cell)]
    return name_key(column) not in ("label", "labels") and len(known) > 1 and 2 * sum(found) < len(found)


def _file_entries(name: str | os.PathLike[str], encoding: str | None) -> list[Entry]:
    path = Path(without_split(name)[0]).expanduser()
    if (suffix := format_suffix(path)) not in _STRUCTURED:
        lines = [(f"line {n}", line.strip()) for n, line in enumerate(file_lines(path, encoding), 1) if line.strip()]
        lines = [(at, line) for at, line in lines if line.strip(",;") and not _REMARK.match(line)]
        cells = [{name_key(cell.strip('"')) for cell in re.split("[,;\t|]", line)} - {""} for _, line in lines[:5]]
        is_wide = suffix != ".txt" and any(len(own) > 1 for own in cells[:1])
        if not is_wide and not any(len(own) > 1 and own & set(_DESCRIPTIONS) for own in cells):
            lines = [(at, line.strip(",;").strip('"')) for at, line in lines] if suffix in (".csv", ".tsv") else lines
            return _below_heading(name, [(at, line, None) for at, line in lines])
    # Naming a second column makes `name, description` a header that is found below a title.
    table = load_inputs(name, DataOptions(encoding=encoding, group_column="name"))
    if len(table.columns) > 1:
        return _table_entries(table)
    (column,) = table.columns
    entries: list[Entry] = [(at, row[column], None) for at, row in zip(table.places, table.rows, strict=True)]
    first: list[Entry] = [("the first row", column, None)] * (suffix in (".xlsx", ".xlsm"))
    return _below_heading(name, first + [entry for entry in entries if label_key(entry[1])])


def _below_heading(source: object, entries: list[Entry]) -> list[Entry]:
    """A list of names may have a heading, and titles above that."""
    names = [cell_text(name) for _, name, _ in entries[:5]]
    at = next((at for at, name in enumerate(names) if " " not in name.strip()), len(names))
    if at == len(names) or name_key(names[at]) not in (("label", "labels") if at else _NAMES):
        return entries
    if at or name_key(names[0]) not in ("label", "labels"):
        notice(f"{source}: skipped the heading: {listed(map(quoted, names[: at + 1]))}.")
    return entries[at + 1 :]


def _table_entries(table: Table) -> list[Entry]:
    names, described = find_column(table, None, _NAMES), find_column(table, None, _DESCRIPTIONS)
    if names is None or described is None:
        raise AdaptError(
            f"{table.source} has the columns {column_list(table.columns)}. A file for --labels has the columns "
            "label and description, or one name a line."
        )
    return [(place, row[names], row[described]) for place, row in zip(table.places, table.rows, strict=True)]


def _checked(source: str, entries: list[Entry]) -> dict[str, str | None]:
    labels: dict[str, str | None] = {}
    first: dict[str, str] = {}
    for place, name, description in entries:
        if any(isinstance(cell, list | tuple | dict | bytes) for cell in (name, description)):
            raise AdaptError(f"{source}, {place}: a label's name and its description must each be one text.")
        if not (key := label_key(name)):
            raise AdaptError(f"{source}, {place}: the label has no name. Name it, or remove it.")
        if key in first:
            raise AdaptError(f"{source} lists {quoted(name)} twice ({first[key]} and {place}). Keep one.")
        first[key] = place
        labels[whole_characters(clean_label(name))] = whole_characters(cell_text(description).strip()) or None
    if not labels:
        raise AdaptError(f"{source} names no label. List them as in --labels a,b,c, or in a file with one a line.")
    if len(labels) > MAX_CLASSES:
        raise AdaptError(f"{source} lists {len(labels):,} labels, past the limit of {MAX_CLASSES:,}. List fewer.")
    return labels
