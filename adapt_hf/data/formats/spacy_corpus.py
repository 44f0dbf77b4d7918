"""spaCy 2's training JSON: documents of `paragraphs`, which hold `sentences` of tagged `tokens`, and `cats`."""

from dataclasses import replace
from typing import Any

from ...errors import AdaptError
from ..table import DataOptions, Table
from . import spacy
from .editing import left_out, with_rows

_UNKNOWN = {"-", ""}


def wrote(table: Table, options: DataOptions) -> bool:
    first = table.rows[0].get("paragraphs")
    return isinstance(first, list) and any(isinstance(one, dict) and "sentences" in one for one in first)


def labelled(table: Table, options: DataOptions) -> Table:
    """A row a sentence if there are entities, and otherwise a row a paragraph."""
    sentences: dict[str, dict[str, Any]] = {}
    paragraphs: dict[str, dict[str, Any]] = {}
    for row, place in zip(table.rows, table.places, strict=True):
        try:
            for number, paragraph in enumerate(row["paragraphs"], 1):
                where, own = f"{place} paragraph {number}", list(map(_sentence, paragraph["sentences"]))
                sentences |= {f"{where} sentence {n}": sentence for n, sentence in enumerate(own, 1)}
                text = paragraph.get("raw") or " ".join(word for sentence in own for word in sentence["tokens"])
                paragraphs[where] = {"text": text, "cats": {c["label"]: c["value"] for c in paragraph.get("cats", ())}}
        except (AttributeError, KeyError, TypeError) as error:
            raise AdaptError(f"{table.source}, {place}: the paragraphs are not as spaCy writes them.") from error
    has_entities = any(set(row["tags"]) - _UNKNOWN - {"O"} for row in sentences.values())
    has_classes = any(row["cats"] for row in paragraphs.values())
    if has_classes and (not has_entities or options.task in ("text", "multilabel")):
        return spacy.labelled(with_rows(replace(table, places=list(paragraphs)), list(paragraphs.values())), options)
    table = with_rows(replace(table, places=list(sentences)), list(sentences.values()))
    return left_out(table, ["with a word not annotated" if _UNKNOWN & set(row["tags"]) else None for row in table.rows])


def _sentence(sentence: dict[str, Any]) -> dict[str, list[Any]]:
    tokens = sentence["tokens"]
    return {
        "tokens": [str(token["orth"]) for token in tokens],
        "tags": [str(token.get("ner") or "") for token in tokens],
    }
