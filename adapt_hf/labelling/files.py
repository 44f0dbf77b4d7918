"""A round as a workbook, CSV, JSON Lines or Label Studio's tasks."""

from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ..console import notice
from ..data.cells import unguarded
from ..data.columns import GUESS
from ..data.formats.rounds import BETWEEN_LABELS, LABEL
from ..data.outputs.delimited import write_separated
from ..data.outputs.files import check_output, write_whole
from ..data.outputs.jsonlines import write_lines
from ..data.outputs.workbook import add_drop_down, add_sheet
from ..data.text.targets import LIST_MARKS
from ..errors import AdaptError
from . import label_studio
from .sheet import Sheet

SUFFIXES = (".xlsx", ".csv", ".tsv", ".jsonl", ".json")


def check_round(output: Path, inputs: list[Any], overwrite: bool) -> None:
    """No input is ever replaced, and another file only when the user says so: it may hold an afternoon's labels."""
    for data in (None, *(one for one in inputs if isinstance(one, str | Path))):
        check_output(output, data, SUFFIXES, "new round")
    for path in [output, *[label_studio.config_file(output)] * (output.suffix.lower() == ".json")]:
        if path.exists() and not overwrite:
            raise AdaptError(
                f"{path} exists, and may hold labels. Choose another --output, or give --overwrite to replace it."
            )


def write_round(sheet: Sheet, output: Path) -> None:
    for path, content in sheet.clips.items():
        write_whole(path, partial(Path.write_bytes, data=content))
    suffix = output.suffix.lower()
    if sheet.task == "tagging" and not suffix.startswith(".json"):
        notice(
            "A spreadsheet has entities as JSON. To mark them with the mouse, give a .json --output for Label Studio."
        )
    if suffix == ".json":
        label_studio.write_project(sheet, output)
    elif suffix == ".jsonl":
        write_whole(output, partial(write_lines, sheet.rows))
    elif suffix == ".xlsx":
        write_whole(output, partial(_write_workbook, sheet))
    else:
        write_whole(output, partial(write_separated, *_grid(sheet), separator="," if suffix == ".csv" else "\t"))


def _grid(sheet: Sheet) -> tuple[list[str], list[list[Any]]]:
    rows = [row | {name: _typed(row[name]) for name in (LABEL, GUESS)} for row in sheet.rows]
    # Reading takes one apostrophe from what looks like a guarded formula, so a text that had its own gets another.
    return list(rows[0]), [[cell if unguarded(cell) is cell else f"'{cell}" for cell in row.values()] for row in rows]


def _typed(label: Any) -> Any:
    """Several labels as a person would type them. What would not be read back so stays a list."""
    plain = isinstance(label, list) and all(
        isinstance(name, str) and set(name).isdisjoint(LIST_MARKS) for name in label
    )
    return f"{BETWEEN_LABELS} ".join(label) if plain and label else label


def _write_workbook(sheet: Sheet, path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.styles import Font, PatternFill

    book = Workbook()
    book.remove(book.active)
    header, rows = _grid(sheet)
    page = add_sheet(book, "rows", header, rows)
    if sheet.task != "regression":
        add_drop_down(book, page, len(header) - 1, {} if sheet.task == "tagging" else sheet.names)
    for number, cells in enumerate(page.iter_rows(min_row=2)):
        *_, label, guess = cells
        guess.font = Font(color="767676", italic=True)
        if number < sheet.new:
            label.fill = PatternFill("solid", fgColor="FFF8DC")
        if "audio" in sheet.inputs:
            clip = cells[header.index(sheet.inputs["audio"])]
            clip.hyperlink = quote(sheet.rows[number][sheet.inputs["audio"]])
    page.column_dimensions[label.column_letter].width = min(40, max([18, *map(len, sheet.names)]) + 4)
    book.save(path)
