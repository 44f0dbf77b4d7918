"""Writing a sheet: rows for a person to label or to correct. `formats/sheets.py` reads it back."""

import hashlib
import io
import os
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ...runtime.audio import clip_name, load_clip
from ...runtime.schemes import entities_of
from ...runtime.words import offsets_in
from ..cells import unguarded
from ..examples import Examples
from ..formats.sheets import STAMP, stamp
from ..predictions import BETWEEN_LABELS
from ..text.targets import LIST_MARKS, joins_labels
from .delimited import write_separated
from .files import write_whole
from .jsonlines import plain_json, write_lines
from .workbook import add_drop_down, add_sheet

Row = dict[str, Any]
SAMPLING_RATE = 16_000


@dataclass(frozen=True)
class Sheet:
    """
    Attributes:
        rows: All have the same columns. Labels and guesses are names, lists of names, numbers or lists of spans.
        label: The column to type in. `guess` is ours.
        names: The classes to offer there, with their descriptions.
        new: How many of the first rows are there to be labelled.
        audio: The column of clips' paths.
        clips: The contents of clips that had no file of their own, by the path that the rows name.
    """

    title: str
    rows: list[Row]
    label: str
    guess: str
    names: dict[str, str | None]
    new: int = 0
    audio: str | None = None
    clips: dict[Path, bytes] = field(default_factory=dict)

    def write(self, draft: Path, suffix: str) -> None:
        """As `.xlsx`, `.csv`, `.tsv` or `.jsonl`."""
        rows = [plain_json(row) for row in self.rows]
        rows = [row | {STAMP: stamp(row[self.guess], number < self.new)} for number, row in enumerate(rows)]
        if suffix == ".jsonl":
            write_lines(rows, draft)
        elif suffix == ".xlsx":
            self._workbook(*self._grid(rows)).save(draft)
        else:
            write_separated(*self._grid(rows), draft, "," if suffix == ".csv" else "\t")

    def write_clips(self) -> None:
        for path, content in self.clips.items():
            write_whole(path, partial(Path.write_bytes, data=content))

    def _grid(self, rows: list[Row]) -> tuple[list[str], list[list[Any]]]:
        # Labels stay lists until their joined form shows that a row may have several.
        typed = {own for row in rows if isinstance(own := self._joined(row.get(self.label)), str)}
        joined = [self.guess, *[self.label] * joins_labels(typed)]
        rows = [row | {name: self._joined(row[name]) for name in joined} for row in rows]
        # Reading takes one apostrophe from what looks like a guarded formula, so a text that had its own gets another.
        return list(rows[0]), [[one if unguarded(one) is one else f"'{one}" for one in row.values()] for row in rows]

    def _joined(self, label: Any) -> Any:
        """Several classes as a person would type them. What would not be read back so stays a list."""
        names = label if isinstance(label, list) and self.names else []
        return f"{BETWEEN_LABELS} ".join(names) if names and set("".join(names)).isdisjoint(LIST_MARKS) else label

    def _workbook(self, header: list[str], rows: list[list[Any]]) -> Any:
        from openpyxl import Workbook
        from openpyxl.styles import Font, PatternFill

        book = Workbook()
        book.remove(book.active)
        page = add_sheet(book, self.title, header, rows)
        columns = dict(zip(header, page.iter_cols(min_row=2), strict=True))
        page.column_dimensions[columns[STAMP][0].column_letter].hidden = True
        for cell in columns[self.guess]:
            cell.font = Font(color="767676", italic=True)
        for cell, row in zip(columns.get(self.audio or "", ()), self.rows, strict=False):
            cell.hyperlink = quote(row[self.audio or ""])
        if cells := columns.get(self.label):
            if not any(isinstance(cell.value, int | float) for cell in (*cells, *columns[self.guess])):
                add_drop_down(book, page, header.index(self.label) + 1, self.names)
            for cell in cells[: self.new]:
                cell.fill = PatternFill("solid", fgColor="FFF8DC")
            width = page.column_dimensions[cells[0].column_letter]
            width.width = max(width.width, min(40, max([18, *map(len, self.names)]) + 4))
        return book


def input_cells(rows: Examples, index: int, columns: dict[str, list[str]]) -> Row:
    """A row's texts under the `columns` of `text` and `text_pair`."""
    if rows.kind == "tagging":
        return {columns["text"][0]: text_of(rows, index)}
    return {name: cell for own in columns for name, cell in rows.text_cells(index, own, columns[own]).items()}


def text_of(rows: Examples, index: int) -> str:
    """The text that a row's words were taken from, or else the words with spaces between them."""
    text, words = rows.originals[index].get(rows.columns["text"]), rows.rows[index]["tokens"]
    if isinstance(text, str) and not text.startswith(("['", '["')) and "".join(text.split()).startswith(words[0]):
        return text
    return " ".join(words)


def spans_of(rows: Examples, index: int, tags: list[str]) -> list[Row]:
    """Tags for a row's words, as spans of its text."""
    text = text_of(rows, index)
    offsets = offsets_in(text, rows.rows[index]["tokens"])
    return [span(text, offsets[first][0], offsets[after - 1][1], name) for first, after, name in entities_of(tags)]


def span(text: str, start: int, end: int, name: str) -> Row:
    return {"start": start, "end": end, "label": name, "text": text[start:end]}


def clip_file(clip: Any, folder: Path, clips: dict[Path, bytes]) -> Path:
    """The clip's file. One that has none is added to `clips`, to be saved in the sheet's `folder`."""
    if not isinstance(clip, dict):
        # Through a linked folder, `..` leads somewhere else than its name suggests.
        return Path(clip).parent.resolve() / Path(clip).name
    content, suffix = clip.get("bytes"), Path(clip_name(clip) or "").suffix or ".wav"
    if content is None:
        import soundfile

        soundfile.write(file := io.BytesIO(), load_clip(clip, SAMPLING_RATE), SAMPLING_RATE, "FLOAT", format="WAV")
        content, suffix = file.getvalue(), ".wav"
    clips[path := folder.resolve() / "clips" / (hashlib.sha256(content).hexdigest()[:16] + suffix)] = content
    return path


def relative_path(path: Path, folder: Path) -> str:
    folder = folder.resolve()
    return (Path(os.path.relpath(path, folder)) if path.anchor == folder.anchor else path).as_posix()
