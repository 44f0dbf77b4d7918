"""A round's rows as a person will see them: the pool's own columns, then the label and our guess."""

import hashlib
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..data.columns import GUESS, NOT_READ, name_key
from ..data.entities.rows import SPAN_NAMES
from ..data.examples import Examples
from ..data.formats.rounds import LABEL
from ..errors import AdaptError
from ..runtime.audio import clip_name
from ..runtime.schemes import entities_of
from ..runtime.words import offsets_in
from .gathering import Material

Row = dict[str, Any]
CLIP_URL = "label_studio_url"


@dataclass(frozen=True)
class Sheet:
    """
    Attributes:
        rows: The `new` ones come first. Labels and guesses are names, lists of names, numbers or lists of spans.
        inputs: The column behind `text`, `text_pair` or `audio`.
        clips: The contents of clips that had no file of their own, by the path that the rows name.
    """

    rows: list[Row]
    new: int
    inputs: dict[str, str]
    names: dict[str, str | None]
    task: str
    clips: dict[Path, bytes] = field(default_factory=dict)


def lay_out(
    material: Material, new: Examples, guesses: list[Any], carried: list[Examples], output: Path | None
) -> Sheet:
    inputs = {name: column for name, column in new.columns.items() if name != "label"}
    if new.kind == "tagging" and not isinstance(new.originals[0][inputs["text"]], str):
        inputs["text"] = "text"
    clips: dict[Path, bytes] = {}

    def cells(part: Examples, index: int, label_columns: list[Any]) -> Row:
        row, renamed = part.rows[index], {part.columns[name]: column for name, column in inputs.items()}
        own = {}
        for name, cell in part.originals[index].items():
            if name in renamed or name not in (*label_columns, *inputs.values(), GUESS, CLIP_URL):
                name = renamed.get(name, name)
                misleads = name_key(name) in (SPAN_NAMES if part.kind == "tagging" else [LABEL])
                own[name + NOT_READ * (misleads and name not in inputs.values())] = cell
        if part.kind == "speech":
            return own | {inputs["audio"]: _clip_cell(row["audio"], output, clips)}
        if part.kind == "tagging":
            return own | {inputs["text"]: text_of(part, index)}
        return own | {column: row[name] for name, column in inputs.items()}

    rows = [cells(new, n, [material.label_column]) | {LABEL: None, GUESS: guess} for n, guess in enumerate(guesses)]
    for part in carried:
        column = part.columns["label"]
        gone = [column, *column.split(","), material.label_column]
        rows += [cells(part, index, gone) | {LABEL: _label(part, index)} for index in range(len(part))]
    columns = dict.fromkeys([*(name for row in rows for name in row if name not in (LABEL, GUESS)), LABEL, GUESS])
    return Sheet([columns | row for row in rows], len(new), inputs, material.names, material.task, clips)


def text_of(part: Examples, index: int) -> str:
    """The text that a row's words were taken from, or else the words with spaces between them."""
    text, words = part.originals[index].get(part.columns["text"]), part.rows[index]["tokens"]
    if isinstance(text, str) and not text.startswith(("['", '["')) and "".join(text.split()).startswith(words[0]):
        return text
    return " ".join(words)


def _label(part: Examples, index: int) -> Any:
    row = part.rows[index]
    if part.kind != "tagging":
        return row["label"]
    text = text_of(part, index)
    offsets = offsets_in(text, row["tokens"])
    return [
        span(text, offsets[first][0], offsets[after - 1][1], name) for first, after, name in entities_of(row["tags"])
    ]


def span(text: str, start: int, end: int, name: str) -> Row:
    return {"start": start, "end": end, "label": name, "text": text[start:end]}


def _clip_cell(clip: Any, output: Path | None, clips: dict[Path, bytes]) -> Any:
    """A path that leads to the clip from the output's folder."""
    if output is None:
        return clip
    if isinstance(clip, dict):
        if clip.get("bytes") is None:
            raise AdaptError(f"{output.name} can only name clips that are files. Save the arrays as WAV or FLAC first.")
        name = hashlib.sha256(clip["bytes"]).hexdigest()[:16] + (Path(clip_name(clip) or "").suffix or ".wav")
        clips[output.parent / "clips" / name] = clip["bytes"]
        return f"clips/{name}"
    # Through a linked folder, `..` leads somewhere else than its name suggests.
    path, folder = Path(clip).parent.resolve() / Path(clip).name, output.resolve().parent
    return (Path(os.path.relpath(path, folder)) if path.anchor == folder.anchor else path).as_posix()
