"""Nested records and repeated headings, to the flat columns that the readers take."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from ...runtime.fields import text_in, value_at
from ..cells import cell_text, parse_object
from ..columns import BODY_NAMES, GUESSED, LABEL_NAMES, TEXT_NAMES, TITLE_NAMES, called, names_in, present
from ..entities.spans import is_span
from ..speech.clips import audio_column
from ..spelling import label_key
from ..table import DataOptions, Table
from .editing import class_cells

_SAMPLE_ROWS = 1000
_LABEL_NAMES = (*LABEL_NAMES, "tags")
# A later column of one heading, as we, pandas and Excel's tables call it.
_REPEAT = re.compile(r"(.+?)(?: \(unnamed \d+\)|\.\d+|(?i:(?<=labels)|(?<=tags))\d+)")


def with_flat_columns(table: Table, options: DataOptions, labelled: bool) -> Table:
    """The table with a column for each path that an option names, and for usual names that lie deeper."""
    inputs = [name for named in (options.text_column, options.pair_column) for name in _names(table, named)]
    labels = _names(table, options.label_column)
    paths = leaf_paths(table)
    found = {name: _spelled(table, name, paths) for name in (*inputs, *labels, *_names(table, options.group_column))}
    if options.text_column is None:
        inputs += _usual_texts(table, paths)
    if labelled and not labels and not table.class_columns and not called(table.columns, _LABEL_NAMES, nested=True):
        with_parents = dict.fromkeys(one for path in paths for one in (path, path.rpartition(".")[0]))
        labels = called([path for path in with_parents if not GUESSED.search(path)], _LABEL_NAMES, nested=True)
    added = {}
    for name in (*inputs, *labels, *found):
        if (path := found.get(name, name)) and path not in added and path not in table.columns:
            cells = cells_at(table.rows, path)
            added[path] = list(map(text_in, cells)) if name in inputs else cells
    table = _with_cells(table, added)
    if not labelled:
        return table
    columns = present(table, options.label_column or "") or called(table.columns, _LABEL_NAMES, nested=True)
    for column in columns:
        table = _with_label_names(table, column)
    return table if len(labels) > 1 else _with_repeats_joined(table, columns, options)


def leaf_paths(table: Table) -> list[str]:
    """The paths through nested objects in the first rows. Rich text counts as one value."""

    def below(path: str, value: Any) -> Iterator[str]:
        if isinstance(value, dict) and value.get("type") != "doc":
            for key, inner in value.items():
                yield from below(f"{path}.{key}", inner)
        else:
            yield path

    cells = (
        (name, parse_object(cell))
        for row in table.rows[:_SAMPLE_ROWS]
        for name in table.columns
        if type(cell := row[name]) is not str or "{" in cell
    )
    paths = dict.fromkeys(path for name, cell in cells if isinstance(cell, dict) for path in below(name, cell))
    parents = {path.rpartition(".")[0] for path in paths}
    return [path for path in paths if path not in table.columns and path not in parents]


def cells_at(rows: Iterable[dict[str, Any]], path: str) -> list[Any]:
    """A spreadsheet holds a nested value as text."""
    own = (
        {name: parse_object(cell) for name, cell in row.items() if f"{path}.".startswith(f"{name}.")} for row in rows
    )
    return [value_at(row, path) for row in own]


def _names(table: Table, named: str | None) -> list[str]:
    return names_in(named, table.columns) if named else []


def _spelled(table: Table, name: str, paths: list[str]) -> str | None:
    """The path that an option's name stands for. None for a column, and for what leads nowhere."""
    if present(table, name):
        return None
    if same := called(paths, [name]):
        return same[0]
    path = name.strip()
    if not f"{path}.".startswith(tuple(f"{column}." for column in table.columns)):
        return None
    cells = cells_at(table.rows, path)
    is_empty_list = any(row.get(path.partition(".")[0]) == [] for row in table.rows) and table.for_scoring
    return path if is_empty_list or any(cell not in (None, []) for cell in cells) else None


def _usual_texts(table: Table, paths: list[str]) -> list[str]:
    """The least nested of the usual names, with the titles beside them, if no column has one."""
    names = (*TEXT_NAMES, *BODY_NAMES)
    own = called(table.columns, (*names, "tokens"), nested=True)
    if not paths or audio_column(table):
        return []
    if any(not isinstance(parse_object(row[name]), dict | None) for name in own for row in table.rows[:_SAMPLE_ROWS]):
        return []
    titled = any(row[name] for name in called(table.columns, TITLE_NAMES, nested=True) for row in table.rows)
    # Beside an issue's title, only its own body will do, and not its milestone's description.
    paths = [path for path in paths if not titled or path.startswith(tuple(f"{name}." for name in own))]
    paths = [path for path in paths if any(map(_is_text, cells_at(table.rows[:_SAMPLE_ROWS], path)))]
    if found := called(paths, (*TITLE_NAMES, *names), nested=True):
        return found
    # With no usual name and no sentence outside, the object that has some is the row, as Airtable's `fields` are.
    wordy = [name for name in (*table.columns, *paths) if any(map(_is_wordy, cells_at(table.rows[:20], name)))]
    parent = wordy[0].rpartition(".")[0] if wordy and wordy[0] in paths else None
    return [path for path in paths if path.rpartition(".")[0] == parent]


def _is_wordy(cell: Any) -> bool:
    return isinstance(cell, str) and len(cell.split()) > 3 and parse_object(cell) is cell


def _is_text(cell: Any) -> bool:
    return isinstance(cell, str | dict) and bool(text_in(cell))


def _with_cells(table: Table, cells: dict[str, list[Any]]) -> Table:
    if not cells:
        return table
    rows = [row | {name: own[index] for name, own in cells.items()} for index, row in enumerate(table.rows)]
    return replace(table, columns=list(dict.fromkeys([*table.columns, *cells])), rows=rows)


def _with_label_names(table: Table, column: str) -> Table:
    """An object such as `{"id": 7, "name": "bug"}` stands for its name, and `{"nodes": [...]}` for its list."""

    def named(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(named, value))
        if not isinstance(value, dict) or is_span(value):
            return value
        keys = called(list(map(str, value)), ("name", "label", "value", "title", "nodes", "edges", "node", "tags"))
        return named(value[keys[0]]) if keys else value

    values = [parse_object(row[column]) for row in table.rows]
    names = list(map(named, values))
    return table if names == values else _with_cells(table, {column: names})


def _with_repeats_joined(table: Table, columns: list[str], options: DataOptions) -> Table:
    """Jira writes `Labels` once for each label of the row that has most."""
    repeats = defaultdict(list)
    for name in table.columns:
        if (found := _REPEAT.fullmatch(name)) and found[1] in columns:
            repeats[found[1]].append(name)
    for column, later in repeats.items():
        cells = ([row[name] for name in (column, *later)] for row in table.rows)
        chosen = [list({label_key(cell): cell for cell in own if cell_text(cell).strip()}.values()) for own in cells]
        table = _with_cells(table, {column: class_cells(table, [own or None for own in chosen], options)})
        rows = [{name: cell for name, cell in row.items() if name not in later} for row in table.rows]
        table = replace(table, columns=[name for name in table.columns if name not in later], rows=rows)
    return table
