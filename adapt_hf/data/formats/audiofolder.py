"""Clips with a table beside them: the `metadata` of datasets' AudioFolder, and Common Voice's files beside `clips`."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...console import notice
from ...errors import AdaptError, listed
from ..cells import cell_text, quoted
from ..columns import LABEL_NAMES, name_key
from ..speech.clips import audio_column, read_clip_folder
from ..table import DataOptions, Table
from .editing import with_rows
from .files import file_tables
from .layouts import split_of
from .tree import files_under, visible

_NAMES = ("metadata.csv", "metadata.jsonl", "metadata.parquet")


def clip_table(folder: Path, options: DataOptions) -> Table:
    """The clips in name order. The metadata's labels, where it has some, come before the subfolders' names."""
    # One file above the splits' folders may describe them all.
    parents = folder.parents[: 1 + (folder.parent.name == "data")] if split_of(folder.name) else ()
    above = [file for parent in parents for file in visible(parent)]
    files = [file for file in (*above, *files_under(folder)) if file.name.lower() in _NAMES]
    described = {file: rows for file in files if (rows := _described(file, folder, options))}
    table = read_clip_folder(folder, known=described)
    if not described:
        return table
    cells = {clip: row for rows in described.values() for clip, row in rows.items()}
    rows = dict(zip(table.places, table.rows, strict=True))
    rows |= {clip: {"audio": str(folder / clip)} for clip in cells if clip not in rows}  # reported as missing
    has_labels = {name_key(name) for row in cells.values() for name in row} & set(map(name_key, LABEL_NAMES))
    if has_labels or len({row.get("label") for row in table.rows}) < 2:
        rows = {clip: {"audio": row["audio"]} for clip, row in rows.items()}
    elif options.label_column is None:
        notice(f"{folder}: the classes are the subfolders. --label-column takes them from {listed(described)}.")
    return with_rows(Table(table.source, [], [], list(rows)), [row | cells.get(clip, {}) for clip, row in rows.items()])


def _described(file: Path, folder: Path, options: DataOptions) -> dict[str, dict[str, Any]]:
    """The other cells of each row that names a clip in the folder, by its path from there."""
    (table,) = file_tables(file, options, False, None)
    column = audio_column(table)
    rows: dict[str, dict[str, Any]] = {}
    for row, place in zip(table.rows, table.places, strict=True) if column else ():
        written = cell_text(row[str(column)]).strip().replace("\\", "/")
        clip = Path(os.path.relpath(file.parent / written, folder)).as_posix()
        if clip in rows:
            raise AdaptError(f"{file}, {place}: {quoted(written)} is listed twice. Keep one of its rows.")
        if not clip.startswith("..") or file.is_relative_to(folder):
            rows[clip] = {name: cell for name, cell in row.items() if name not in (column, "audio")}
    return rows


def is_common_voice(table: Table, options: DataOptions) -> bool:
    if table.folder is None or "path" not in table.columns or not Path(table.folder, "clips").is_dir():
        return False
    paths = [cell_text(row["path"]).strip() for row in table.rows[:100]]
    return any(Path(table.folder, "clips", path).is_file() for path in paths) and not any(
        Path(table.folder, path).is_file() for path in paths
    )


def with_clips(table: Table, options: DataOptions) -> Table:
    return replace(table, folder=str(Path(table.folder or "", "clips")))
