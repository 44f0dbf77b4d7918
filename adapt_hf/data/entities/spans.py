"""Entities given as character spans, as annotation tools export them, to words and tags."""

from bisect import bisect_left, bisect_right
from itertools import pairwise
from typing import Any

from ...errors import AdaptError
from ...runtime.schemes import Entity, tags_of
from ...runtime.words import word_offsets
from ..cells import cell_text, quoted

# The values of `--task` that ask for entities.
TASK_NAMES = ("tagging", "ner")
_START_KEYS = ("start", "start_offset", "startOffset", "start_char", "begin")
_END_KEYS = ("end", "end_offset", "endOffset", "end_char")
_LABEL_KEYS = ("label", "labels", "type", "entity", "entity_group", "entity_type", "tag")
_OFFSETS = "Offsets count characters (Unicode code points) from 0, and the end is not part of the span."


def is_span(value: Any) -> bool:
    if isinstance(value, dict):
        return any(key in value for key in _START_KEYS)
    return isinstance(value, list | tuple) and len(value) >= 2 and isinstance(value[0], int)


def read_spans(values: list[Any], text: str, where: str) -> list[Entity]:
    """One row's spans, checked and in order. `where` names the file and the line."""
    spans = sorted({_read_span(value, text, where) for value in values})
    for before, after in pairwise(spans):
        if after.start < before.end:
            raise AdaptError(
                f"{where}: the spans {described(before, text)} and {described(after, text)} overlap. "
                "A word can belong to one entity only, so keep one of them."
            )
    return spans


def described(span: Entity, text: str) -> str:
    return f"{quoted(text[span.start : span.end], 30)} ({span.label}, {span.start} to {span.end})"


def tag_words(text: str, spans: list[Entity], where: str) -> tuple[list[str], list[str], list[Entity]]:
    """The words, their IOB2 tags, and the spans that did not fall on word boundaries.

    Such a span takes the whole of each word that it touches. Only a word that two spans share is cut.
    """
    offsets = word_offsets(text)
    whole_starts, whole_ends = {start for start, _ in offsets}, {end for _, end in offsets}
    inexact = [span for span in spans if span.start not in whole_starts or span.end not in whole_ends]
    starts, ends = sorted(whole_starts), sorted(whole_ends)
    for before, after in pairwise(spans):
        word = bisect_left(starts, before.end) - 1
        if word >= 0 and after.start < ends[word]:
            starts.insert(word + 1, after.start)
            ends.insert(word, after.start)
    entities = [Entity(bisect_right(ends, start), bisect_left(starts, end), label) for start, end, label in spans]
    for span, entity in zip(spans, entities, strict=True):
        if entity.start >= entity.end:
            raise AdaptError(f"{where}: the span {described(span, text)} holds no word. {_OFFSETS}")
    words = [text[start:end] for start, end in zip(starts, ends, strict=True)]
    return words, tags_of(entities, len(words)), inexact


def _read_span(value: Any, text: str, where: str) -> Entity:
    start = end = label = shown = None
    if isinstance(value, dict):
        start, end, label = (
            next((value[key] for key in keys if value.get(key) is not None), None)
            for keys in (_START_KEYS, _END_KEYS, _LABEL_KEYS)
        )
        shown = value.get("text")
    elif isinstance(value, list | tuple) and len(value) == 3:
        start, end, label = value
    if isinstance(label, list) and len(label) == 1:
        (label,) = label
    start, end, name = cell_text(start), cell_text(end), cell_text(label).strip()
    if not (start.isdecimal() and end.isdecimal() and name and isinstance(label, str | int)):
        raise AdaptError(
            f"{where}: {quoted(str(value), 70)} is not a span. Write [start, end, label], or an object with those "
            "three keys."
        )
    span = Entity(int(start), int(end), name)
    if not span.start < span.end <= len(text):
        raise AdaptError(
            f"{where}: the span from {start} to {end} is empty or leaves the text's {len(text)} characters. {_OFFSETS}"
        )
    if isinstance(shown, str) and shown.split() != text[span.start : span.end].split():
        raise AdaptError(f"{where}: the span of {quoted(shown)} points at {described(span, text)}. {_OFFSETS}")
    return span
