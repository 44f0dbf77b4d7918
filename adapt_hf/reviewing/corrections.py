"""`suspects.xlsx`: a sheet of every row for a person to correct, the most doubtful first."""

import hashlib
import os
from functools import partial
from pathlib import Path
from typing import Any

from ..console import notice
from ..data.cells import parse_list
from ..data.columns import name_key
from ..data.entities.spans import is_span
from ..data.examples import Examples
from ..data.formats.sheets import DOUBT, LABEL, NOTE, OUR_LABEL, PLACE, marked, own_cells
from ..data.outputs.files import check_output, write_whole
from ..data.outputs.sheet import Row, Sheet, clip_file, input_cells, spans_of
from ..data.outputs.workbook import TooLarge
from ..data.speech.speakers import SPEAKER_NAMES
from ..data.table import DataOptions
from ..data.text.numbered import NAMES
from .suspects import Suspect

SHEET, LINES = "suspects.xlsx", "suspects.jsonl"


def sheet_digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def changed_sheet(folder: Path, written: dict[str, str]) -> Path | None:
    """A file of suspects that is not as `written`, by its digest."""
    paths = (folder / name for name in (SHEET, LINES))
    return next((path for path in paths if path.is_file() and sheet_digest(path) != written.get(path.name)), None)


def refuse_sheet_as_data(folder: Path, data: Any) -> None:
    for path in (folder / SHEET, folder / LINES):
        check_output(path, data if isinstance(data, str | os.PathLike) else None, what="new suspects")


def write_sheet(folder: Path, rows: Examples, suspects: list[Suspect], options: DataOptions) -> Path:
    """Returns the file, which is JSON Lines where a workbook cannot hold the rows."""
    sheet, path, other = _lay_out(folder, rows, suspects, options), folder / SHEET, folder / LINES
    sheet.write_clips()
    try:
        write_whole(path, partial(sheet.write, suffix=path.suffix))
    except TooLarge:
        notice(f"A workbook cannot hold these rows whole, so the suspects are in {LINES}.")
        path, other = other, path
        write_whole(path, partial(sheet.write, suffix=path.suffix))
    other.unlink(missing_ok=True)
    return path


def _lay_out(folder: Path, rows: Examples, suspects: list[Suspect], options: DataOptions) -> Sheet:
    """Inputs and labels keep the user's own column names, so that the same options read them."""
    inputs = {field: [field] if options.no_header else rows.columns_of(field) for field in rows.columns}
    labels = inputs.pop("label")
    is_ticked = len(labels) > 1 and labels == rows.labels and isinstance(rows.rows[0]["label"], list)
    label = labels[0] if len(labels) == 1 and labels != [NAMES] else LABEL
    given = (parse_list(own.get(rows.columns["label"])) or () for own in rows.originals)
    as_spans = rows.kind == "tagging" and any(is_span(one) for own in given for one in own)
    spent = {name for field in rows.columns for name in rows.columns_of(field)}
    groups = [name_key(str(options.group_column)), *SPEAKER_NAMES * (rows.kind == "speech")]
    audio = inputs["audio"][0] if "audio" in inputs else None
    sheet = Sheet("suspects", [], label, OUR_LABEL, dict.fromkeys(rows.labels * (rows.kind != "tagging")), audio=audio)

    def cells(index: int, ours: Any) -> Row:
        row = rows.rows[index]
        if as_spans:
            tags = {label: spans_of(rows, index, row["tags"]), OUR_LABEL: spans_of(rows, index, ours)}
            return input_cells(rows, index, inputs) | tags
        if "tags" in row:
            return {inputs["text"][0]: row["tokens"], label: row["tags"], OUR_LABEL: ours}
        own = {audio: str(clip_file(row["audio"], folder, sheet.clips))} if audio else input_cells(rows, index, inputs)
        ticks = {name: int(name in row["label"]) for name in rows.labels} if is_ticked else {label: row["label"]}
        return own | ticks | {OUR_LABEL: ours}

    originals = list(map(own_cells, rows.originals))
    others = [name for name in dict.fromkeys(name for own in originals for name in own) if name not in spent]
    for index, ours, doubt, note in suspects:
        own = cells(index, ours) | {DOUBT: round(doubt, 3), NOTE: note, PLACE: rows.places[index]}
        sheet.rows.append(own | {n if name_key(n) in groups else marked(n): originals[index].get(n) for n in others})
    return sheet
