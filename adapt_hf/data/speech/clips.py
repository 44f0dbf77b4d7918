"""Folders and tables of sound clips."""

from collections.abc import Container
from pathlib import Path
from typing import Any

from ...console import notice, track
from ...errors import AdaptError, listed
from ...runtime.audio import READABLE_SUFFIXES, UNREADABLE_SUFFIXES, Clip, clip_fault, clip_name
from ..cells import cell_text, counted, is_filled, quoted
from ..columns import LABEL_NAMES, TEXT_NAMES, column_list, find_column, find_columns, name_key
from ..examples import Examples
from ..formats.editing import drop_rows
from ..formats.tree import is_hidden, walk
from ..labels import read_groups, read_labels
from ..table import DataOptions, Table
from ..unlabelled import ADVICE, LEARNING, NoLabelledRows, is_metadata

_AUDIO_NAMES = ("audio", "file", "path", "file_name", "audio_path", "file_path", "clip", "wav")


def is_clip(path: str | Path) -> bool:
    """Whether the name is that of a sound file. The file need not exist."""
    return Path(path).suffix.lower() in READABLE_SUFFIXES | UNREADABLE_SUFFIXES


def holds_clips(folder: str | Path) -> bool:
    """Whether there is a clip in the folder, at any depth."""
    return Path(folder).is_dir() and any(_is_wanted(path) for path in walk(Path(folder)))


def read_clip_folder(path: str | Path, known: Container[Path] = ()) -> Table:
    """One clip, a flat folder of clips, or a folder with a subfolder for each class, in name order.

    The columns are `audio`, the path, and where there are subfolders `label`. Other files are reported,
    unless they are `known`.
    """
    root = Path(path)
    if not root.is_dir():
        return Table(str(path), ["audio"], [{"audio": str(root)}], [root.name])
    found = list(walk(root))
    clips = [entry.relative_to(root) for entry in found if _is_wanted(entry)]
    strays = [entry.relative_to(root).as_posix() for entry in found if not _is_wanted(entry) and entry not in known]
    if not clips:
        raise AdaptError(f"{path} holds no clips. Give a folder of WAV, FLAC, MP3 or OGG files.")
    if strays:
        notice(f"{path}: skipped what is not a sound clip: {listed(strays, 10)}.")
    rows = [{"audio": str(root / clip)} for clip in clips]
    if any(len(clip.parts) > 1 for clip in clips):
        for row, clip in zip(rows, clips, strict=True):
            row["label"] = clip.parts[0] if len(clip.parts) > 1 else ""
    return Table(str(path), list(rows[0]), rows, [clip.as_posix() for clip in clips])


def audio_column(table: Table) -> str | None:
    """The column that holds clips or their paths. One with the sound itself comes before one that only names it."""

    def holds(column: str) -> bool:
        cells = [row[column] for row in table.rows[:100] if is_filled(row[column])]
        return 2 * sum(map(_is_clip_cell, cells)) > len(cells)

    def rank(column: str) -> tuple[bool, int]:
        usual = [*map(name_key, _AUDIO_NAMES), name_key(column)]
        return not isinstance(table.rows[0][column], dict), usual.index(name_key(column))

    return min(filter(holds, table.columns), key=rank, default=None)


def clip_column(table: Table, options: DataOptions) -> str:
    column = find_column(table, options.text_column, (), "--text-column") or audio_column(table)
    column = column or find_column(table, None, _AUDIO_NAMES, "--text-column")
    if column is None:
        raise AdaptError(
            f"{table.source} has no column of clips: its columns are {column_list(table.columns)}. Give WAV, FLAC, MP3 "
            "or OGG files, a folder of them, or a table of their paths, whose column --text-column can name."
        )
    return column


def read_clips(table: Table, options: DataOptions, labelled: bool) -> Examples:
    """Checked rows, each with a clip that decodes. Unlabelled ones are for prediction: all are kept, in order."""
    if options.pair_column is not None:
        raise AdaptError("--pair-column names a second text, and clips have none. Leave it out.")
    column = clip_column(table, options)
    if table.columns == [column] and any(filled := [is_filled(row[column]) for row in table.rows]):
        table = drop_rows(table, [None if own else "without a clip" for own in filled])
    rows = [{"audio": _as_clip(row[column], table.folder)} for row in table.rows]
    originals = [{name: _without_sound(cell) for name, cell in row.items()} for row in table.rows]
    examples = Examples(table.source, rows, table.places, originals, columns={"audio": column})
    if labelled:
        examples = _with_labels(examples, table, options)
    _refuse_faults(examples)
    return examples


def _with_labels(examples: Examples, table: Table, options: DataOptions) -> Examples:
    column = find_column(table, options.label_column, LABEL_NAMES, "--label-column")
    others = [name for name in table.columns if name != examples.columns["audio"]]
    if column is None and all(is_metadata(table, name) for name in others):
        raise NoLabelledRows(
            f"{table.source} has clips but no labels. Put the clips in one subfolder for each class, or pass a table "
            f"with a column of paths and a column of labels. {ADVICE}"
        )
    if column is None and len(others) > 1:
        raise AdaptError(
            f"{table.source}: which of {column_list(others)} holds the labels? Say with --label-column. {ADVICE}"
        )
    if column is None:
        column = others[0]
        notice(f"{table.source}: reading the labels from {quoted(column)}.")
    labels, classes = read_labels(table, column)
    kept = [index for index, label in enumerate(labels) if label is not None]
    if not kept:
        raise NoLabelledRows(
            f"{table.source}: the column {quoted(column)} is empty. Name the labels with --label-column. {ADVICE}"
        )
    if blank := [place for place, label in zip(table.places, labels, strict=True) if label is None]:
        cure = f" {LEARNING}" * (not table.for_scoring)
        notice(f"{table.source}: left out {counted(len(blank), 'clip')} without a label: {listed(blank)}.{cure}")
    groups = read_groups(table, options)
    rows = [
        row | {"label": labels[index]} | ({} if groups is None else {"group": groups[index]})
        for index, row in enumerate(examples.rows)
    ]
    columns = examples.columns | {"label": column}
    return Examples(table.source, rows, table.places, examples.originals, classes, columns).select(kept)


def _refuse_faults(examples: Examples) -> None:
    faults = []
    for row, place in track(zip(examples.rows, examples.places, strict=True), "Checking clips", len(examples)):
        name = clip_name(row["audio"])
        if fault := clip_fault(row["audio"]):
            named = not name or Path(name).as_posix().endswith(place)
            faults.append(f"{place} {fault}" if named else f"{place}: {name} {fault}")
    if faults:
        lines = "".join(f"\n  {fault}" for fault in faults)
        raise AdaptError(f"{examples.source} has {counted(len(faults), 'clip')} to mend or remove:{lines}")


def _is_clip_cell(cell: Any) -> bool:
    if isinstance(cell, dict):
        return "array" in cell or {"bytes", "path"} <= cell.keys() or is_clip(str(cell.get("path")))
    return isinstance(cell, str | Path) and is_clip(str(cell).strip())


def _as_clip(cell: Any, folder: str | None) -> Clip:
    if isinstance(cell, bytes):
        return {"bytes": cell}
    if isinstance(cell, list):
        return {"array": cell}
    if isinstance(cell, dict):
        if cell.get("array") is not None or cell.get("bytes") is not None:
            return cell
        cell = cell.get("path")
    # Tables written on Windows have backslashes.
    path = cell_text(cell).strip().replace("\\", "/")
    return str(Path(folder or "", path)) if path else {}


def _without_sound(cell: Any) -> Any:
    """A cell as predictions repeat it: of a stored clip, only the path."""
    if isinstance(cell, dict) and _is_clip_cell(cell):
        return cell.get("path")
    return None if isinstance(cell, bytes) else cell


def _is_wanted(path: Path) -> bool:
    return is_clip(path) and not is_hidden(path) and not path.is_dir()


def looks_like_clips(table: Table, options: DataOptions) -> bool:
    column = audio_column(table)
    if column is None or options.text_column is not None:
        return column is not None and find_columns(table, options.text_column, "--text-column") == [column]
    if (text := find_column(table, None, TEXT_NAMES)) and text != column:
        notice(f"{table.source}: using the clips in {column!r}. For the text, give --text-column {text}.")
    return True
