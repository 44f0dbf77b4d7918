"""JSON Lines, and JSON documents that hold a list of rows."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ...console import notice
from ...errors import AdaptError, listed
from ..cells import Record, is_too_deep, plain, quoted
from ..columns import LABEL_NAMES, PAIR_NAMES, TEXT_NAMES, TITLE_NAMES, called, name_key
from ..limits import MAX_DEPTH
from . import rasa
from .textfile import file_lines, format_suffix, text_pieces, whole_text

_ROW_FIELDS = frozenset(map(name_key, [*TEXT_NAMES, "tokens"]))
_VALUE, _FILLED_LINE = re.compile(r"[^\s\ufeff]"), re.compile(r"\S.*")


def json_records(path: Path, encoding: str | None, predicting: bool) -> Iterator[Record]:
    """Records of either kind of file, since each is often given the other's suffix."""
    start = next((piece.strip() for piece in text_pieces(path, encoding) if piece.strip()), "")
    if not start:
        return
    if format_suffix(path) == ".json" or start == "{" or start.startswith("["):
        text = whole_text(path, encoding)
        try:
            documents = list(_documents(text))
        except (ValueError, RecursionError) as error:
            raise _invalid(path, getattr(error, "lineno", 1), error) from error
        if len(documents) == 1 or len(documents) != len(_FILLED_LINE.findall(text)) or _are_pages(documents):
            yield from object_records(documents if documents[1:] else documents[0], str(path), predicting)
            return
    for number, line in enumerate(file_lines(path, encoding), 1):
        if line.strip():
            try:
                item = json.loads(line, strict=False)
            except (ValueError, RecursionError) as error:
                raise _invalid(path, number, error) from error
            yield as_record(item, str(path), f"line {number}")


def _documents(text: str) -> Iterator[Any]:
    """`jq` writes one value after another, and so does a client that saves an API's pages."""
    decoder, end = json.JSONDecoder(strict=False), 0
    while start := _VALUE.search(text, end):
        document, end = decoder.raw_decode(text, start.start())
        yield document


def _are_pages(items: list[Any]) -> bool:
    return all(isinstance(page, list) and all(isinstance(row, dict) for row in page) for page in items)


def object_records(document: Any, source: str, predicting: bool) -> Iterator[Record]:
    if isinstance(document, dict) and {"groups", "rows", "new_only"} <= document.keys():
        raise AdaptError(
            f"{source} has groups from adapt-hf discover, which are proposals and not labels. "
            "Give its labels.csv to adapt-hf suggest as --labels, and label the rows that it picks."
        )
    if isinstance(document, dict) and len(document) == 1 and isinstance(inner := next(iter(document.values())), dict):
        document = inner if lists_texts(inner) else document
    if isinstance(document, dict) and _lists_classes(document, predicting):
        classes = list(document.items())
    elif not (classes := _listed_classes(items := _items(document))):
        yield from (as_record(item, source, f"item {n}") for n, item in enumerate(items, 1))
    if empty := [quoted(name) for name, texts in classes if not texts]:
        notice(f"{source}: left out {listed(empty)}, with no example.")
    for name, texts in classes:
        yield from ((f"{name} item {n}", {"text": text, "label": name}) for n, text in enumerate(texts, 1))


def _listed_classes(items: list[Any]) -> list[tuple[Any, list[str]]]:
    """Each name with its texts, if the items are like `{"intent": "billing", "examples": [...]}`."""
    keys = list(items[0]) if items and isinstance(items[0], dict) and not called(list(items[0]), ("text",)) else []
    names, texts = called(keys, (*LABEL_NAMES, "tag", "name")), called(keys, ("examples", "patterns", "utterances"))
    if not (names and texts and all(isinstance(item, dict) for item in items)):
        return []
    classes = [(item.get(names[0]), item.get(texts[0])) for item in items]
    return classes if lists_texts(dict(enumerate(own for _, own in classes))) else []


def lists_texts(document: Mapping[Any, Any]) -> bool:
    lists = all(isinstance(own, list | tuple) and all(isinstance(one, str) for one in own) for own in document.values())
    return lists and any(document.values())


def _lists_classes(document: dict[str, Any], predicting: bool) -> bool:
    """Whether each key is a class with its examples, and not a column. A class may be called `question`."""
    names = list(map(str, document))
    if not lists_texts(document) or called(names, ("text", "texts", "tokens", "label", "labels")):
        return False
    if len({len(own) for own in document.values()}) > 1:
        return True
    repeats = any(len(set(own)) <= 0.6 * len(own) for own in document.values())
    is_pair = any(len(called(names, pair)) == 2 for pair in PAIR_NAMES)
    is_column = bool(called(names, TEXT_NAMES)) and (predicting or bool(called(names, LABEL_NAMES)))
    return not (repeats or is_pair or is_column)


def as_record(item: Any, source: str, place: str) -> Record:
    """A row from an object, a bare text, a clip's path, a pair of texts, or spaCy's text and annotations."""
    if is_too_deep(item):
        raise AdaptError(f"{source}, {place}: the row is nested past the limit of {MAX_DEPTH} levels. Flatten it.")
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
    """The rows of an array or its pages, of an object around one array, or of columns as pandas writes them."""
    if isinstance(document, list):
        return [row for page in document for row in page] if _are_pages(document) else document
    if not isinstance(document, dict):
        return [document]
    match document:
        case {"rasa_nlu_data": {"common_examples": list(examples)}}:
            return list(map(rasa.json_row, examples))
        case {"classes": list(), "annotations": list(pairs)} if any(map(_is_annotated, pairs)):
            return [pair or "" for pair in pairs]  # NER Annotator writes null for a text that was skipped
    values = list(document.values())
    if values and all(isinstance(value, dict) and value.keys() == values[0].keys() for value in values):
        if all(str(key).isdigit() for key in document):
            return values
        if called(list(map(str, values[0])), TEXT_NAMES) and not called(list(document), TEXT_NAMES):
            return values
        if len(values) > 1 or not any(isinstance(one, dict | list) for one in values[0].values()):
            return [{name: column[key] for name, column in document.items()} for key in values[0]]
    if not any(name_key(name) in _ROW_FIELDS for name in document):
        arrays = list(_arrays(document, MAX_DEPTH))
        # An API may send the users or groups along with the tickets.
        for names in ((), TITLE_NAMES, TEXT_NAMES):
            if len(found := [rows for rows in arrays if not names or called(list(rows[0]), names)]) == 1:
                return found[0]
        if arrays:
            return [document]
    if "tokens" not in document and all(isinstance(value, list) and len(value) == len(values[0]) for value in values):
        return [dict(zip(document, cells, strict=True)) for cells in zip(*values, strict=True)]
    return [document]


def _arrays(document: dict[str, Any], depth: int) -> Iterator[list[Any]]:
    """The least nested arrays of objects, outside of anything that has a text and so is a row itself."""
    own = [value for value in document.values() if isinstance(value, list) and value and isinstance(value[0], dict)]
    yield from own
    for value in document.values() if depth and not own else ():
        if isinstance(value, dict) and not called(list(value), (*TEXT_NAMES, *TITLE_NAMES)):
            yield from _arrays(value, depth - 1)


def _invalid(path: Path, line: int, error: Exception) -> AdaptError:
    deep = f"it is nested past the limit of {MAX_DEPTH} levels" if isinstance(error, RecursionError) else "too large"
    return AdaptError(
        f"{path}, line {line}: this is not valid JSON ({getattr(error, 'msg', deep)}). "
        "The file must hold one object a line, or one array of objects."
    )
