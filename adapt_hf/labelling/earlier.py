"""The files of earlier rounds: their labels merged, and the blank rows that a person has worked on."""

import os
import re
from collections.abc import Hashable, Iterator
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any

from ..console import notice, without_notices
from ..data.cells import cell_text, counted, is_filled
from ..data.examples import Examples
from ..data.formats import sheets
from ..data.formats.parts import exists
from ..data.formats.textfile import format_suffix
from ..data.formats.workbook import offered_names
from ..data.pool import input_hashes, pool_of
from ..data.readers import reader_of
from ..data.sources import load_inputs, without_split
from ..data.spelling import label_key
from ..data.splits import for_other_table
from ..data.table import DataOptions, Table
from ..errors import AdaptError

Row = dict[str, Any]


def sources_in(data: Any) -> list[Any]:
    """An option's one source of rows, or its several. A list of rows is one."""

    def is_source(item: Any) -> bool:
        is_rows = isinstance(item, list) and all(isinstance(row, dict) for row in item)
        return is_rows or isinstance(item, str | os.PathLike) or hasattr(item, "columns") or hasattr(item, "features")

    if isinstance(data, list | tuple) and all(map(is_source, data)):
        return list(data)
    return [] if data is None else [data]


def read_together(tables: list[Table], options: DataOptions) -> tuple[str | None, list[Examples]]:
    """The tables' task, and their rows. One file may not yet have a row with two labels, or with a fraction."""
    own = [for_other_table(options, table) for table in tables]
    tasks = [reader_of(*pair).name for pair in zip(tables, own, strict=True)]
    if general := next(filter(more_general, tasks), None):
        own = [replace(one, task=general) if task == "text" else one for one, task in zip(own, tasks, strict=True)]
    parts = [reader_of(table, one).read(table, one, True) for table, one in zip(tables, own, strict=True)]
    return general or next(iter(tasks), None), parts


def more_general(task: str | None) -> str | None:
    """The task, if it also reads rows that have one class each."""
    return task if task in ("multilabel", "regression") else None


def answer_of(row: Row) -> Hashable:
    """Equal for two rows whose labels agree."""
    if "tags" in row:
        return tuple(map(label_key, row["tags"]))
    return frozenset(map(label_key, row["label"] if isinstance(row["label"], list) else [row["label"]]))


def merged_rows(parts: list[Examples]) -> list[Examples]:
    """A row that an earlier file has with the same label only adds its notes there. Rows that disagree both stay."""
    first: dict[Hashable, Row] = {}
    merged = []
    for part in filter(None, parts):
        part = replace(part, originals=[dict(own) for own in part.originals])
        keys = list(zip(input_hashes(part, 0), map(answer_of, part.rows), strict=True))
        spent = {name for field in part.columns for name in part.columns_of(field)}
        for key, own in zip(keys, part.originals, strict=True):
            for name in own.keys() - spent if key in first else ():
                texts = [cell_text(cell).strip() for cell in (first[key].get(name), own[name])]
                if texts[1] not in texts[0]:
                    first[key][name] = " | ".join(texts) if texts[0] else own[name]
        merged.append(part.select(index for index, key in enumerate(keys) if key not in first))
        first = dict(zip(keys, part.originals, strict=True)) | first
    return list(filter(None, merged))


def blank_rows(source: Any, options: DataOptions, like: Examples) -> Examples | None:
    """The rows of one of our sheets that have no label."""
    if not like or not isinstance(source, list | str | os.PathLike) or _is_folder_or_hub_id(source):
        return None
    with without_notices():
        table = load_inputs(source, options)
        if not sheets.wrote(table, options) or (column := sheets.label_column(table, options)) is None:
            return None
        blank = [not is_filled(row[column]) for row in table.rows]
        rows = [{name: row[name] for name in row if name != column} for row in compress(table.rows, blank)]
        columns = [name for name in table.columns if name != column]
        table = replace(table, columns=columns, rows=rows, places=list(compress(table.places, blank)))
        try:
            return pool_of([table], options, like, (), len(table.rows), 0)
        except AdaptError:  # none has a text
            return None


def _is_folder_or_hub_id(source: Any) -> bool:
    name = without_split(source)[0]
    return not isinstance(name, list) and not Path(name).expanduser().is_file()


def unfinished_rows(blank: list[Examples], withdrawn: set[int], pool: Examples) -> list[Examples]:
    """The `blank` rows that would lose something if they were taken from the pool again."""
    in_pool = dict(zip(input_hashes(pool, 0), pool.originals, strict=True))

    def letters(cell: Any) -> str:
        return re.sub(r"[\s'\"]", "", cell_text(cell)).lower()

    def has_note(part: Examples, rank: int, row: Row) -> bool:
        own, given = sheets.own_cells(row), in_pool.get(rank)
        names = own.keys() - {name for field in part.columns for name in part.columns_of(field)}
        if given is None:
            return any(letters(own[name]) for name in names if not any(name in one for one in pool.originals[:1]))
        return any(letters(own[name]) not in letters(given.get(name)) for name in names)

    kept = []
    for part in blank:
        rows = enumerate(zip(input_hashes(part, 0), part.originals, strict=True))
        kept.append(part.select(n for n, (rank, row) in rows if rank in withdrawn or has_note(part, rank, row)))
    if withdrawn:
        notice(f"The pool has a label for {counted(len(withdrawn), 'row')} that you have cleared since. It stays out.")
    return list(filter(None, kept))


def all_ranks(parts: list[Examples]) -> Iterator[int]:
    return (rank for part in filter(None, parts) for rank in input_hashes(part, 0))


def without(rows: Examples, others: list[Examples]) -> Examples:
    known = set(all_ranks(others))
    return rows.select(index for index, rank in enumerate(all_ranks([rows])) if rank not in known)


def without_each(parts: list[Examples], others: list[Examples]) -> list[Examples]:
    return list(filter(None, (without(part, others) for part in parts)))


def drop_down_names(data: Any) -> dict[str, str | None]:
    """An earlier workbook also knows the names that no row has yet."""
    name = without_split(data)[0]
    is_book = isinstance(name, str | Path) and exists(name) and format_suffix(Path(name)) == ".xlsx"
    return offered_names(Path(name).expanduser()) if is_book else {}
