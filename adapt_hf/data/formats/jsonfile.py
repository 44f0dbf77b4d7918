"""JSON Lines, and JSON documents that hold a list of rows."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...errors import AdaptError
from ..cells import Record, plain, quoted
from ..columns import TEXT_NAMES, name_key
from . import rasa
from .textfile import file_lines, format_suffix, text_pieces, whole_text

_ROW_FIELDS = frozenset(map(name_key, [*TEXT_NAMES, "tokens"]))


def json_records(path: Path, encoding: str | None) -> Iterator[Record]:
    """Records of either kind of file, since each is often given the other's suffix."""
    start = next((piece.strip() for piece in text_pieces(path, encoding) if piece.strip()), "")
    if not start:
        return
    if format_suffix(path) == ".json" or start == "{" or start.startswith("["):
        try:
            document = json.loads(whole_text(path, encoding), strict=False)
        except (ValueError, RecursionError) as error:
            if isinstance(error, AdaptError):
                raise
            if getattr(error, "msg", "") != "Extra data":
                raise _invalid(path, getattr(error, "lineno", 1), error) from error
        else:
            for number, item in enumerate(_items(document), 1):
                yield as_record(item, str(path), f"item {number}")
            return
    for number, line in enumerate(file_lines(path, encoding), 1):
        if line.strip():
            try:
                item = json.loads(line, strict=False)
            except (ValueError, RecursionError) as error:
                raise _invalid(path, number, error) from error
            yield as_record(item, str(path), f"line {number}")


def as_record(item: Any, source: str, place: str) -> Record:
    """A row from an object, a bare text, a clip's path, a pair of texts, or spaCy's text and annotations."""
    if isinstance(item, dict):
        return place, {str(name): plain(value) for name, value in item.items()}
    if isinstance(item, str):
        return place, {"text": item}
    if isinstance(item, Path):
        return place, {"audio": str(item)}
    if isinstance(item, tuple | list) and len(item) == 2 and all(isinstance(text, str) for text in item):
        return place, {"text": item[0], "text_pair": item[1]}
    if _is_annotated(item):
        return as_record(item[1] | {"text": item[0]}, source, place)
    raise AdaptError(
        f'{source}, {place}: {quoted(repr(item))} is not a row. Write each row as {{"text": "...", "label": "..."}}.'
    )


def _is_annotated(item: Any) -> bool:
    return isinstance(item, tuple | list) and [type(part) for part in item] == [str, dict]


def _items(document: Any) -> list[Any]:
    """The rows of an array, of an object around one array, or of an object of columns as pandas writes it."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    match document:
        case {"rasa_nlu_data": {"common_examples": list(examples)}}:
            return list(map(rasa.json_row, examples))
        case {"classes": list(), "annotations": list(pairs)} if any(map(_is_annotated, pairs)):
            return [pair or "" for pair in pairs]  # NER Annotator writes null for a text that was skipped
    values = list(document.values())
    if values and all(isinstance(value, dict) and value.keys() == values[0].keys() for value in values):
        if all(key.isdigit() for key in document):
            return values
        return [{name: column[key] for name, column in document.items()} for key in values[0]]
    if not any(name_key(name) in _ROW_FIELDS for name in document):
        arrays = [value for value in values if isinstance(value, list) and value and isinstance(value[0], dict)]
        if len(arrays) == 1:
            return arrays[0]
    elif "tokens" not in document and all(isinstance(value, list) and len(value) == len(values[0]) for value in values):
        return [dict(zip(document, cells, strict=True)) for cells in zip(*values, strict=True)]
    return [document]


def _invalid(path: Path, line: int, error: Exception) -> AdaptError:
    return AdaptError(
        f"{path}, line {line}: this is not valid JSON ({getattr(error, 'msg', 'too deep or too large')}). "
        "The file must hold one object a line, or one array of objects."
    )
