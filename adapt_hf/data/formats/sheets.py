"""Reading the sheets that `suggest` and `review` write, after a person has worked in them.

A sheet has the user's columns, a column of labels, and then ours, whose names end in `(not read)`. One of those holds
our guess. Another holds a stamp with the guess's digest, which shows whether someone typed a label over it.
"""

import hashlib
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...console import notice
from ...errors import AdaptError, listed
from ..cells import cell_text, parse_list, quoted, unguarded
from ..columns import GUESS, LABEL_NAMES, NOT_READ, find_column, name_key, names_in
from ..predictions import BETWEEN_LABELS, label_names, number_in
from ..speech.speakers import SPEAKER_NAMES
from ..spelling import label_key
from ..table import DataOptions, Table
from ..text.targets import split_labels
from ..unlabelled import NoLabelledRows
from .editing import drop_rows, with_column

FORMAT_VERSION = 2
LABEL = "label"
# A review's guesses are under `OUR_LABEL`, and a round's under `GUESS`.
OUR_LABEL, DOUBT, NOTE, PLACE, STAMP = (name + NOT_READ for name in ("our label", "doubt", "note", "place", "stamp"))
OUR_COLUMNS = (GUESS, OUR_LABEL, DOUBT, NOTE, PLACE, STAMP)
_STAMP = re.compile(r"v(\d+) (new|old) (\w+)")
_REMARKS = ("comment", "comments", "note", "notes", "remark", "remarks")

Row = dict[str, Any]


def stamp(guess: Any, is_new: bool) -> str:
    return f"v{FORMAT_VERSION} {'new' if is_new else 'old'} {_digest(guess)}"


def was_offered(row: Row) -> bool:
    """Whether the row was there to be labelled. Any other came with a label, or with a note."""
    found = _STAMP.match(cell_text(row.get(STAMP)))
    return found[2] == "new" if found else _is_filled(row.get(GUESS))


def marked(name: str) -> str:
    """The name under which a user's column is passed over."""
    return name if name.endswith(NOT_READ) else "your " * (name + NOT_READ in OUR_COLUMNS) + name + NOT_READ


def wrote(table: Table, options: DataOptions) -> bool:
    return not {GUESS, OUR_LABEL, STAMP}.isdisjoint(table.columns)


def inputs(table: Table, options: DataOptions) -> Table:
    return _without_notes(_as_typed(table), options)


def labelled(table: Table, options: DataOptions) -> Table:
    """The rows that have a label. Notes stay in the rows, but are not among the table's columns."""
    table = _as_typed(table)
    notes = set(table.columns).difference(_without_notes(table, options).columns)
    if (column := label_column(table, options)) is not None:
        _refuse_misplaced_labels(table, column, notes)
        table = _finished_rows(table, column, options)
    shown = [name for name in table.columns if name not in (*notes, *OUR_COLUMNS)]
    unmarked = own_cells(dict(zip(table.columns, table.columns, strict=True)))
    columns = [name for name, written in unmarked.items() if written in shown]
    return replace(table, columns=columns, rows=list(map(own_cells, table.rows)))


def label_column(table: Table, options: DataOptions) -> str | None:
    """None for a review of rows with one column for each label."""
    if options.label_column and len(names_in(options.label_column, table.columns)) > 1 and GUESS not in table.columns:
        return None
    return find_column(table, None, [*filter(None, [options.label_column]), *LABEL_NAMES], "--label-column")


def own_cells(row: Row) -> Row:
    """A row without our columns, and with the user's under their own names."""

    def unmarked(name: str) -> str:
        short = name.removesuffix(NOT_READ)
        own = next((one for one in (short.removeprefix("your "), short) if marked(one) == name), name)
        return name if own in row else own

    return {unmarked(name): cell for name, cell in row.items() if name not in OUR_COLUMNS}


def _is_filled(cell: Any) -> bool:
    return bool(cell_text(cell).strip())


def _digest(guess: Any) -> str:
    """The same for a list or a number as for the text that stands for it."""
    text = re.sub(r"\W", "", label_key(guess)) if (number := number_in(guess)) is None else f"{number:.6g}"
    return hashlib.sha256(text.encode()).hexdigest()[:6]


def _as_typed(table: Table) -> Table:
    """Without the apostrophe that kept a text from running as a formula. JSON never had one."""
    stamps = (_STAMP.match(cell_text(row.get(STAMP))) for row in table.rows)
    if (version := max((int(found[1]) for found in stamps if found), default=0)) > FORMAT_VERSION:
        raise AdaptError(f"{table.source} has the format version {version}, from a later adapt-hf. Upgrade adapt-hf.")
    if table.folder is None or ".json" in Path(table.source).name.lower():
        return table
    return replace(table, rows=[{name: unguarded(cell) for name, cell in row.items()} for row in table.rows])


def _without_notes(table: Table, options: DataOptions) -> Table:
    """Columns that a person added after ours, or that are plainly remarks, hold neither texts nor labels."""
    given = (options.text_column, options.pair_column, options.label_column, options.group_column)
    named = [name for option in filter(None, given) for name in names_in(option, table.columns)]
    needed = set(map(name_key, [*named, *SPEAKER_NAMES, LABEL, "split"]))
    own = [name for name in table.columns if name not in OUR_COLUMNS]
    filled = {name: [text for row in table.rows if (text := cell_text(row[name]).strip())] for name in own}
    ours = min(index for index, name in enumerate(table.columns) if name in OUR_COLUMNS)
    # Our columns may have been moved to the front, before any that has a text for each row.
    before = [name for name in table.columns[:ours] if name_key(name) not in (LABEL, "id") and NOT_READ not in name]
    added = table.columns[ours:] if before else []

    def is_note(name: str) -> bool:
        is_remark = name_key(name) in _REMARKS and len(filled[name]) < len(table.rows)
        return name_key(name) not in needed and (name.endswith(NOT_READ) or name in added or is_remark)

    notes = [name for name in own if is_note(name) and name_key(name.removesuffix(NOT_READ)) not in needed - {LABEL}]
    return replace(table, columns=[name for name in table.columns if name not in notes])


def _refuse_misplaced_labels(table: Table, column: str, notes: set[str]) -> None:
    """A label that was typed into another column would be dropped. Reading it there could let a guess pass for one."""
    guess = OUR_LABEL if OUR_LABEL in table.columns else GUESS
    classes = {label_key(name) for row in table.rows for one in (column, guess) for name in label_names(row.get(one))}
    added = [name for name in table.columns if name in notes and not name.endswith(NOT_READ)]
    misplaced: dict[str, list[str]] = {}
    for row, place in zip(table.rows, table.places, strict=True):
        found = _STAMP.match(cell_text(row.get(STAMP)))
        if found and _is_filled(row.get(guess)) and _digest(row[guess]) not in (found[3], _digest(row[column])):
            misplaced.setdefault(guess, []).append(place)
        for name in (name for name in added if not _is_filled(row[column]) and label_key(row[name]) in classes):
            misplaced.setdefault(name, []).append(place)
    for name, places in misplaced.items():
        raise AdaptError(
            f"{table.source}: labels were typed into the column {quoted(name)} on {listed(places)}, where they are not "
            f"read. Move them to the column {quoted(column)}, with any guesses that are right, or clear them."
        )
    offered = [row for row in table.rows if was_offered(row)]
    if STAMP not in table.columns and table.folder and offered and not any(_is_filled(row[column]) for row in offered):
        raise AdaptError(
            f"{table.source} has no labels yet for its {len(offered):,} new rows. If they were typed into the column "
            f"{quoted(GUESS)}, move them to {quoted(column)}. To go on without those rows, delete them."
        )


def _finished_rows(table: Table, column: str, options: DataOptions) -> Table:
    """A blank cell is never a text without entities."""
    cells = [row[column] for row in table.rows]
    blank = [not _is_filled(cell) for cell in cells]
    if all(blank):
        raise NoLabelledRows(
            f"{table.source} has no labels yet. Fill in its column {quoted(column)} and save the file. "
            f"The column {quoted(GUESS)} does not count: copy over the guesses that are right."
        )
    typed = split_labels(cell for cell in cells if isinstance(cell, str) and parse_list(cell) is None)
    several = next((cell for cell, names in typed.items() if len(names) > 1 and BETWEEN_LABELS in cell), None)
    # A review's classes came from a file, where they may have a semicolon. They are read by that file's rules.
    if several and OUR_LABEL not in table.columns and options.task in (None, "multilabel"):
        if options.task is None:
            notice(f"{table.source}: {quoted(several)} is read as a list of labels. For one class, use --task text.")
        lists = (typed[cell] if isinstance(cell, str) and cell in typed else cell for cell in cells)
        table = with_column(table, column, (None if none else own for own, none in zip(lists, blank, strict=True)))
    if options.blank_labels != "none":
        table = drop_rows(table, ["not labelled yet" if none else None for none in blank])
    # Rows are picked to differ, so each may well have a class of its own.
    return replace(table, class_columns=(column,))
