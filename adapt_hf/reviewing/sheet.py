"""`suspects.xlsx`: every row, the most doubtful first. The readers pass over all but its inputs, labels and groups."""

import hashlib
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from ..console import notice
from ..data.columns import NOT_READ, name_key
from ..data.entities.spans import is_span
from ..data.examples import Examples
from ..data.formats.printed import written_list
from ..data.outputs.files import check_output, write_whole
from ..data.outputs.jsonlines import write_lines
from ..data.outputs.workbook import MAX_COLUMNS, MAX_ROWS, add_drop_down, add_sheet
from ..data.speech.speakers import SPEAKER_NAMES
from ..data.table import DataOptions
from ..data.text.numbered import NAMES, NUMBERS
from ..data.text.targets import LIST_MARKS, joins_labels
from ..errors import AdaptError
from ..runtime.audio import load_clip
from ..runtime.schemes import entities_of
from ..runtime.words import offsets_in
from .suspects import Suspect

SHEET, LINES, CLIPS = "suspects.xlsx", "suspects.jsonl", "clips"
OURS, DOUBT, NOTE, PLACE = (name + NOT_READ for name in ("our label", "doubt", "note", "place"))
SAMPLING_RATE = 16_000

Cells = dict[str, Any]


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
    cells_of = _entity_cells(rows) if rows.kind == "tagging" else _label_cells(rows, options, folder)
    groups = [name_key(str(options.group_column)), *SPEAKER_NAMES * (rows.kind == "speech")]
    used = {part for name in rows.columns.values() for part in (name, *name.split(","))}
    others = [name for name in dict.fromkeys(name for own in rows.originals for name in own) if name not in used]
    table = []
    for index, ours, doubt, note in suspects:
        own, our_cell = cells_of(index, ours)
        own |= {OURS: our_cell, DOUBT: round(doubt, 3), NOTE: note, PLACE: rows.places[index]}
        for name in others:
            column = name if name_key(name) in groups else f"{name}{NOT_READ}"
            own[f"your {column}" if column in own else column] = rows.originals[index].get(name)
        table.append(own)
    book = _workbook(table, rows)
    if book is None:
        notice(f"A workbook cannot hold these rows whole, so the suspects are in {LINES}.")
    path, other = (folder / name for name in ((SHEET, LINES) if book else (LINES, SHEET)))
    write_whole(path, book.save if book else partial(write_lines, table))
    other.unlink(missing_ok=True)
    return path


def _workbook(table: list[Cells], rows: Examples) -> Any:
    from openpyxl import Workbook

    book, header = Workbook(), list(table[0])
    book.remove(book.active)
    if len(header) > MAX_COLUMNS or len(table) > MAX_ROWS:
        return None
    try:
        sheet = add_sheet(book, "suspects", header, [[_plain(cell) for cell in own.values()] for own in table])
    except AdaptError:  # a cell is too long
        return None
    if isinstance(rows.rows[0].get("label"), str):
        add_drop_down(book, sheet, header.index(OURS), dict.fromkeys(rows.labels))
    return book


def _plain(cell: Any) -> Any:
    return cell if cell is None or isinstance(cell, str | int | float | list | tuple | dict) else str(cell)


def _label_cells(rows: Examples, options: DataOptions, folder: Path) -> Callable[[int, Any], tuple[Cells, Any]]:
    """Under the user's own column names, so that the same options read them."""
    names = {field: field if options.no_header else name for field, name in rows.columns.items()}
    label = names.pop("label")
    several = isinstance(rows.rows[0]["label"], list)
    ticked = several and not options.no_header and label.split(",") == rows.labels and len(rows.labels) > 1
    lists = rows.column("label") if several else []
    joined = not set(LIST_MARKS) & set("".join(rows.labels)) and joins_labels({"; ".join(own) for own in lists})

    def written(value: Any) -> Any:
        return "; ".join(value) if value and several and (joined or ticked) else value

    def cells(index: int, ours: Any) -> tuple[Cells, Any]:
        row = rows.rows[index]
        own = {name: _clip_path(row[f], folder, index) if f == "audio" else row[f] for f, name in names.items()}
        if ticked:
            return own | {name: int(name in row["label"]) for name in rows.labels}, written(ours)
        return own | {NUMBERS if label == NAMES else label: written(row["label"])}, written(ours)

    return cells


def _entity_cells(rows: Examples) -> Callable[[int, Any], tuple[Cells, Any]]:
    """Spans in the text if that is how they came, or else words and tags."""
    text, label = rows.columns["text"], rows.columns["label"]
    spans = any(is_span(one) for own in rows.originals for one in written_list(own[label]) or ())

    def cells(index: int, ours: list[str]) -> tuple[Cells, Any]:
        words, tags = rows.rows[index]["tokens"], rows.rows[index]["tags"]
        if not spans:
            return {text: words, label: tags}, ours
        offsets = offsets_in(whole := str(rows.originals[index][text]), words)
        given, found = (
            [[offsets[first][0], offsets[after - 1][1], name] for first, after, name in entities_of(own)]
            for own in (tags, ours)
        )
        return {text: whole, label: given}, found

    return cells


def _clip_path(clip: Any, folder: Path, index: int) -> str:
    """A clip that has no file of its own is given one."""
    if isinstance(clip, str):
        return str(Path(clip).absolute())
    import soundfile

    path, samples = folder.absolute() / CLIPS / f"{index + 1}.wav", load_clip(clip, SAMPLING_RATE)
    write_whole(path, lambda draft: soundfile.write(draft, samples, SAMPLING_RATE, "FLOAT", format="WAV"))
    return str(path)
