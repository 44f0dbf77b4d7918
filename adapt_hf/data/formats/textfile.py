"""Bytes to lines of text, and files with one text a line: bare, or after its label."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from typing import Any

from ...errors import AdaptError
from ..cells import Record
from ..limits import MAX_JSON_CHARS, MAX_ROW_CHARS, row_too_long

# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_BAD_BYTE = re.compile("[\udc80-\udcff]")
_FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)\s*")
_TWO_LEVELS = re.compile(r"([A-Z]+):[a-z]+")


def format_suffix(path: Path) -> str:
    """The suffix that names the format: `.csv` for `Train.CSV.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


@contextmanager
def open_bytes(path: Path) -> Iterator[Any]:
    """The file's bytes, unzipped if they are gzipped."""
    try:
        with path.open("rb") as file:
            yield gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise AdaptError(f"{path} is a damaged or incomplete gzip file ({error}). Copy or zip it again.") from error
    except OSError as error:
        raise AdaptError(f"{path} cannot be read: {error.strerror or error}.") from error


def file_lines(path: Path, encoding: str | None) -> Iterator[str]:
    """The file's lines, with their ends."""
    return whole_lines(text_pieces(path, encoding), str(path))


def whole_text(path: Path, encoding: str | None) -> str:
    if any(size > MAX_JSON_CHARS for size in accumulate(map(len, text_pieces(path, encoding)))):
        raise AdaptError(
            f"{path} is longer than the limit of {MAX_JSON_CHARS:,} characters for one JSON or YAML document. "
            "Save it as JSON Lines (.jsonl), with one object a line."
        )
    return "".join(text_pieces(path, encoding))


def text_pieces(path: Path, encoding: str | None) -> Iterator[str]:
    with open_bytes(path) as stream:
        yield from decode(stream, str(path), encoding)


def whole_lines(pieces: Iterable[str], source: str) -> Iterator[str]:
    """Refuse a line past the limit at its first piece, before the rest of it is read."""
    for number, line in enumerate(pieces, 1):
        if len(line) > MAX_ROW_CHARS and len(line.rstrip("\r\n")) > MAX_ROW_CHARS:
            raise row_too_long(source, f"line {number}")
        yield line


def decode(stream: Any, source: str, encoding: str | None) -> Iterator[str]:
    """Lines, and pieces of those past the limit, in the encoding of the byte-order mark, the one given, or UTF-8."""
    start = stream.peek(4)
    name = next((name for mark, name in _MARKS.items() if start.startswith(mark)), encoding or "utf-8")
    try:
        # Escaping bad bytes, where strict decoding would fail a whole block, lets the message name their line.
        text = io.TextIOWrapper(stream, name, errors="surrogateescape", newline="")
    except LookupError as error:
        raise AdaptError(f"--encoding {name} is not a known encoding. Try utf-8, cp1252 or utf-16-le.") from error
    number = 1
    try:
        while piece := text.readline(MAX_ROW_CHARS + 2):
            if not piece.isascii() and _BAD_BYTE.search(piece):
                raise _not_text(f"{source}, line {number}", name)
            if "\0" in piece:
                raise AdaptError(
                    f"{source}, line {number} holds a NUL character. Remove it; or, if the file is UTF-16 text "
                    "without a byte-order mark, pass --encoding utf-16-le."
                )
            number += piece.endswith(("\n", "\r"))
            yield piece.removeprefix("\ufeff")
    except UnicodeError as error:
        raise _not_text(source, name) from error
    finally:
        if not text.closed:
            text.detach()


def _not_text(where: str, encoding: str) -> AdaptError:
    return AdaptError(
        f"{where}: this is not {encoding.removesuffix('-sig').upper()} text. Save the file as UTF-8, or name its "
        "encoding with --encoding, such as cp1252 for Western European Windows."
    )


def plain_records(lines: Iterable[str]) -> Iterator[Record]:
    """One record a line, so that answers line up with the input. Only blank lines at the end are left out."""
    last = 0
    for number, line in enumerate(lines, 1):
        if line.strip():
            for blank in range(last + 1, number):
                yield f"line {blank}", {"text": ""}
            yield f"line {number}", {"text": line.rstrip("\r\n")}
            last = number


def is_fasttext(head: list[str]) -> bool:
    return next((line for line in head if line.strip()), "").lstrip().startswith("__label__")


def fasttext_records(lines: Iterable[str]) -> Iterator[Record]:
    for number, line in enumerate(lines, 1):
        if line.strip():
            labels = _FASTTEXT_LABEL.findall(line)
            text = _FASTTEXT_LABEL.sub("", line).strip()
            yield f"line {number}", {"text": text, "label": labels if len(labels) > 1 else "".join(labels)}


def label_first_records(lines: Iterable[str]) -> Iterator[Record]:
    """Lines of `LABEL text`. TREC's `COARSE:fine` gives the columns `label` and `label_fine`."""
    for number, line in enumerate(lines, 1):
        if line.strip():
            label, *text = line.strip().split(maxsplit=1)
            row = {"text": "".join(text), "label": label}
            if levels := _TWO_LEVELS.fullmatch(label):
                row |= {"label": levels[1], "label_fine": label}
            yield f"line {number}", row
