"""Folders of documents or mail: flat, or with a subfolder for each class."""

import re
from collections.abc import Iterator
from pathlib import Path

from ...console import notice
from ...errors import listed
from ..cells import Record, counted
from ..limits import MAX_ROW_CHARS, row_too_long
from .mail import is_mail, is_mailbox, mail_records
from .textfile import format_suffix, text_pieces
from .tree import files_under


def is_document(path: Path) -> bool:
    return format_suffix(path) in (".txt", ".md") and path.is_file()


def mail_files(folder: Path) -> list[Path]:
    """The files of mail, unless they are strays among documents. A Maildir hides its subfolders, as `.Billing`."""
    hidden = sorted(box.parent for box in folder.glob(".*/cur"))
    files = [file for root in (folder, *hidden) for file in files_under(root)]
    found = list(filter(is_mail, files))
    return found if len(found) >= sum(map(is_document, set(files).difference(found))) else []


def document_records(folder: Path, mail: list[Path], encoding: str | None, predicting: bool) -> Iterator[Record]:
    """Rows of `file`, a document's `text` or a message's fields, and `label`, in name order."""
    every = files_under(folder)
    files = mail or list(filter(is_document, every))
    if strays := sorted(file.relative_to(folder).as_posix() for file in set(every).difference(files)):
        kind = "mail" if mail else ".txt and .md"
        notice(f"{folder}: skipped {counted(len(strays), 'file')} other than {kind}: {listed(strays)}.")
    labels = [_class_of(file, folder, bool(mail)) for file in files]
    has_classes = len(set(labels)) > 1 if mail else any(labels)
    if not has_classes and not predicting and not mail:
        notice(f"{folder}: the documents have no labels. Put them in one subfolder for each class.")
    for file, label in zip(files, labels, strict=True):
        name = file.relative_to(folder).as_posix()
        for place, cells in (
            mail_records(file, encoding, True) if mail else [("", {"text": document_text(file, encoding)})]
        ):
            own = {"label": label * has_classes} if has_classes or not predicting else {}
            yield f"{name} {place}".strip(), {"file": name, **cells, **own}


def _class_of(file: Path, folder: Path, of_mail: bool) -> str:
    """The subfolder, or the mailbox. Apple Mail's is a folder that ends in `.mbox`."""
    first, *below = file.relative_to(folder).parts
    if not of_mail:
        return first if below else ""
    if (below and first in ("cur", "new", "tmp")) or not (below or is_mailbox(file)):
        return ""
    return re.sub(r"(?i)^\.|(\.mbox|\.sbd)?(\.gz)?$", "", first)


def document_text(path: Path, encoding: str | None) -> str:
    """The text with its own line ends, since offsets count them."""
    text = ""
    for piece in text_pieces(path, encoding):
        text += piece
        if len(text) > MAX_ROW_CHARS:
            raise row_too_long(str(path.parent), path.name)
    return text
