"""A round: the pool's own columns, then the label and our guess, in a file for a spreadsheet or Label Studio."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from ..console import notice
from ..data.cells import counted, quoted
from ..data.columns import GUESS, TITLE_NAMES, name_key
from ..data.entities.rows import SPAN_NAMES
from ..data.examples import Examples
from ..data.formats.sheets import LABEL, NOTE, marked, own_cells
from ..data.outputs.files import check_output, write_unless_changed, write_whole
from ..data.outputs.sheet import Row, Sheet, clip_file, input_cells, relative_path, spans_of
from ..data.pool import input_hashes
from ..errors import AdaptError, listed
from . import label_studio
from .earlier import answer_of
from .material import Material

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


def input_columns(new: Examples) -> dict[str, list[str]]:
    """The round's columns for `text`, `text_pair` or `audio`."""
    if new.kind == "tagging" and not isinstance(new.originals[0][new.columns["text"]], str):
        return {"text": ["text"]}
    return {field: new.columns_of(field) for field in new.columns if field != "label"}


def lay_out(
    material: Material, new: Examples, guesses: list[Any], carried: list[Examples], output: Path | None
) -> Sheet:
    """The new rows, then the `carried` ones. Columns that the pool lacks go last, where they count as notes."""
    inputs, clips = input_columns(new), dict[Path, bytes]()
    read = [name for names in inputs.values() for name in names]
    # Columns that would be taken for the labels, or joined to the text.
    misleading = set(map(name_key, SPAN_NAMES if new.kind == "tagging" else [LABEL, *TITLE_NAMES]))

    def cells(part: Examples, index: int) -> Row:
        own = own_cells(part.originals[index])
        spent = {name for field in part.columns for name in part.columns_of(field)}
        spent |= set(filter(None, [material.label_column, label_studio.CLIP_URL]))
        own = {
            marked(name) if name_key(name) in misleading and name not in read else name: cell
            for name, cell in own.items()
            if name in read or name not in spent
        }
        if part.kind != "speech":
            return own | input_cells(part, index, inputs)
        clip = part.rows[index]["audio"]
        return own | {read[0]: relative_path(clip_file(clip, output.parent, clips), output.parent) if output else clip}

    rows = [cells(new, index) | {LABEL: None, GUESS: guess} for index, guess in enumerate(guesses)]
    columns = dict.fromkeys([*(name for row in rows for name in row if name not in (LABEL, GUESS)), LABEL, GUESS])
    disputes = _disputes(carried)
    for part in carried:
        for index, row in enumerate(part.rows):
            label = spans_of(part, index, row["tags"]) if "tags" in row else row.get("label")
            note = {NOTE: disputes[id(row)]} if id(row) in disputes else {}
            rows.append(cells(part, index) | {LABEL: label} | note)
    columns |= dict.fromkeys(name for row in rows for name in row)
    names = {} if material.task == "tagging" else material.names
    audio = read[0] if "audio" in inputs else None
    return Sheet("rows", [columns | row for row in rows], LABEL, GUESS, names, len(new), audio, clips)


def _disputes(carried: list[Examples]) -> dict[int, str]:
    """A note for each row, by its `id`, whose input has another label elsewhere. Only a person can settle that."""
    same: dict[int, list[tuple[Row, str]]] = defaultdict(list)
    texts = {}
    for part in (part for part in carried if "label" in part.columns):
        for rank, row, place, text in zip(input_hashes(part, 0), part.rows, part.places, part.texts, strict=True):
            label = quoted(row["label"]) if "label" in row else "other entities"
            same[rank].append((row, f"{label} in {Path(part.source).name}, {place}"))
            texts[rank] = f"{quoted(text, 40)} has " if text else ""
    disputed = {rank: rows for rank, rows in same.items() if len({answer_of(row) for row, _ in rows}) > 1}
    if disputed:
        shown = (texts[rank] + " and ".join(where for _, where in rows) for rank, rows in disputed.items())
        notice(
            f"The labels disagree on {counted(len(disputed), 'row')}: {listed(shown, 10)}. The new file has each of "
            f"them, with the other label under {quoted(NOTE)}. Delete or correct the wrong one."
        )
    return {
        id(row): "Also has " + " and ".join(where for other, where in rows if answer_of(other) != answer_of(row))
        for rows in disputed.values()
        for row, _ in rows
    }


def write_round(
    sheet: Sheet, material: Material, new: Examples, scores: list[float | None], output: Path, overwrite: bool
) -> None:
    suffix = output.suffix.lower()
    if material.task == "tagging" and not suffix.startswith(".json"):
        notice(
            "A spreadsheet has entities as JSON. To mark them with the mouse, give a .json --output for Label Studio."
        )
    config = None
    write: Callable[[Path], object] = partial(sheet.write, suffix=suffix)
    if suffix == ".json":
        tasks, config = label_studio.project(sheet, material, input_columns(new), scores, output)
        write = partial(Path.write_text, data=tasks, encoding="utf-8")
    sheet.write_clips()
    write_whole(output, write) if overwrite else write_unless_changed(output, write, None)
    if config:
        write_whole(label_studio.config_file(output), partial(Path.write_text, data=config, encoding="utf-8"))
