"""Folders with a text in each file: flat, or with a subfolder for each class."""

from collections.abc import Iterator
from pathlib import Path

from ...console import notice
from ...errors import listed
from ..cells import Record, counted
from ..limits import MAX_ROW_CHARS, row_too_long
from .textfile import format_suffix, text_pieces
from .tree import files_under


def is_document(path: Path) -> bool:
    return format_suffix(path) in (".txt", ".md") and path.is_file()


def document_records(folder: Path, encoding: str | None, predicting: bool) -> Iterator[Record]:
    """Rows of `file`, `text` and `label`, which is the subfolder, in name order."""
    files = [file.relative_to(folder) for file in files_under(folder)]
    if strays := [file.as_posix() for file in files if not is_document(folder / file)]:
        notice(f"{folder}: skipped {counted(len(strays), 'file')} other than .txt and .md: {listed(strays)}.")
    files = [file for file in files if is_document(folder / file)]
    has_classes = any(len(file.parts) > 1 for file in files)
    if not has_classes and not predicting:
        notice(f"{folder}: the documents have no labels. Put them in one subfolder for each class.")
    for file in files:
        row = {"file": file.as_posix(), "text": document_text(folder / file, encoding)}
        if has_classes or not predicting:
            row["label"] = file.parts[0] if len(file.parts) > 1 else ""
        yield file.as_posix(), row


def document_text(path: Path, encoding: str | None) -> str:
    """The text with its own line ends, since offsets count them."""
    text = ""
    for piece in text_pieces(path, encoding):
        text += piece
        if len(text) > MAX_ROW_CHARS:
            raise row_too_long(str(path.parent), path.name)
    return text
