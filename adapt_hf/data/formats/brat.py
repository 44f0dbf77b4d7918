"""brat's standoff format: each `.txt` document has an `.ann` file beside it."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...console import notice
from ...errors import AdaptError, listed
from ..cells import Record, counted, quoted
from .documents import document_text
from .textfile import file_lines
from .tree import files_under

SUFFIX = ".ann"
_TEXT_BOUND = re.compile(r"T\S*\t(\S+) (\d{1,9} \d{1,9}(?:;\d{1,9} \d{1,9})*)(?:\t(.*))?")
_KINDS = {"R": "relations", "*": "relations", "E": "events", "A": "attributes", "M": "attributes"}
_KINDS |= {"N": "normalisations", "#": "notes"}


def brat_records(path: Path, encoding: str | None, predicting: bool) -> Iterator[Record]:
    """A row for each document of a folder, or for the one that an `.ann` file annotates."""
    root, found = (path, files_under(path)) if path.is_dir() else (path.parent, [path])
    unread: Counter[str] = Counter()
    unopened = []
    broken: list[str] = []
    for file in sorted({file.with_suffix(".txt") for file in found if file.suffix in (".txt", SUFFIX)}):
        name = file.relative_to(root).as_posix()
        row = {"file": name, "text": document_text(file, encoding)}
        if predicting:
            yield name, row
        elif file.with_suffix(SUFFIX).exists():
            yield name, row | {"spans": list(_spans(file.with_suffix(SUFFIX), row["text"], encoding, unread, broken))}
        else:
            unopened.append(name)
    if unopened:
        notice(f"{path}: left out {counted(len(unopened), 'document')} without an .ann file: {listed(unopened)}.")
    if unread:
        notice(f"{path}: only entities are read, and not {listed(f'{kind} ({n:,})' for kind, n in unread.items())}.")
    if broken:
        entities = counted(len(broken), "discontinuous entity", "discontinuous entities")
        notice(f"{path}: each part of {entities} is read as an entity of its own: {listed(broken)}.")


def _spans(
    file: Path, text: str, encoding: str | None, unread: Counter[str], broken: list[str]
) -> Iterator[dict[str, Any]]:
    for number, line in enumerate(file_lines(file, encoding), 1):
        if line[:1] in _KINDS:
            unread[_KINDS[line[0]]] += 1
        elif found := _TEXT_BOUND.fullmatch(line.strip()):
            parts = [(int(start), int(end)) for start, end in map(str.split, found[2].split(";"))]
            pointed = " ".join(text[start:end] for start, end in parts)
            if found[3] and found[3].split() != pointed.split():
                raise AdaptError(
                    f"{file}, line {number}: the span of {quoted(found[3])} points at {quoted(pointed)}. Restore the "
                    ".txt file as it was annotated, with the same line ends."
                )
            spans = _joined(sorted(parts), text)
            broken += [f"{file.name} line {number}"] * (len(spans) > 1)
            yield from ({"start": start, "end": end, "label": found[1]} for start, end in spans)
        elif line.strip():
            raise AdaptError(
                f"{file}, line {number}: {quoted(line.strip())} is not an annotation. "
                "brat writes an id, a tab, `TYPE START END`, a tab and the text."
            )


def _joined(parts: list[tuple[int, int]], text: str) -> list[tuple[int, int]]:
    """brat also cuts an entity at a line break."""
    spans = parts[:1]
    for start, end in parts[1:]:
        spans.append((start if text[spans[-1][1] : start].strip() else spans.pop()[0], end))
    return spans
