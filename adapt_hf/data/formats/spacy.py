"""spaCy's JSON: `cats`, which scores each class, groups of `spans`, and version 2's training data of `paragraphs`."""

from dataclasses import replace
from typing import Any

from ...console import notice
from ...errors import AdaptError
from ..cells import cell_text, counted, parse_list
from ..table import DataOptions, Table
from ..text.targets import is_number
from .editing import class_cells, drop_rows, with_column, with_rows, without_columns, yes_or_no

_UNKNOWN = {"-", ""}


def wrote(table: Table, options: DataOptions) -> bool:
    return any(_scores(row.get("cats")) or _groups(row.get("spans")) for row in table.rows)


def labelled(table: Table, options: DataOptions) -> Table:
    groups = [_groups(row.get("spans")) for row in table.rows]
    if names := list(dict.fromkeys(name for own in groups for name in own)):
        table = without_columns(table, ["spans"])
        # Beside entities or other groups, a group is read only if it is named.
        alone = len(names) == 1 and not any(row.get("ents") for row in table.rows) and options.label_column not in names
        for name in names:
            table = with_column(table, "spans" if alone else name, [own.get(name, []) for own in groups])
        if alone:
            table = without_columns(table, ["ents"])
        elif options.label_column is None:
            notice(f"{table.source} has groups of spans. To read one, name it, as in --label-column {names[0]}.")
    scores = [_scores(row.get("cats")) for row in table.rows]
    column = "cats" if options.label_column == "cats" else "label"
    if not any(scores) or (column == "label" and column in table.columns):
        return table
    if unsure := sum(any(0 < score < 1 for score in own.values()) for own in scores):
        notice(f"{table.source}: 'cats' has fractions in {counted(unsure, 'row')}. A class applies from 0.5 up.")
    return with_column(without_columns(table, ["cats"]), column, _classes(table, scores, options))


def _classes(table: Table, scores: list[dict[str, float]], options: DataOptions) -> list[Any]:
    names = {name for own in scores for name in own}
    fits = ([name for name, score in own.items() if score >= 0.5] for own in scores)
    # A class without a score is unknown.
    chosen = [fit if fit or own.keys() == names else None for fit, own in zip(fits, scores, strict=True)]
    if len(names) == 1 and options.task != "multilabel" and [] in chosen:
        return [None if fit is None else yes_or_no(min(names), bool(fit)) for fit in chosen]
    # A row of zeros says that no class applies, which only a multi-label model can learn.
    return chosen if [] in chosen else class_cells(table, chosen, options)


def _scores(cell: Any) -> dict[str, float]:
    if isinstance(cell, str) and cell.startswith("{"):
        cell = next(iter(parse_list(f"[{cell}]") or ()), None)
    given = cell if isinstance(cell, dict) else {}
    return {
        name: float(score) for name, score in given.items() if isinstance(score, bool) or is_number(cell_text(score))
    }


def _groups(cell: Any) -> dict[str, list[Any]]:
    groups = cell if isinstance(cell, dict) else {}
    lists = all(isinstance(spans, list) and all(isinstance(span, dict) for span in spans) for spans in groups.values())
    return groups if lists else {}


def wrote_corpus(table: Table, options: DataOptions) -> bool:
    first = table.rows[0].get("paragraphs")
    return isinstance(first, list) and any(isinstance(one, dict) and "sentences" in one for one in first)


def labelled_corpus(table: Table, options: DataOptions) -> Table:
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
        return labelled(with_rows(replace(table, places=list(paragraphs)), list(paragraphs.values())), options)
    table = with_rows(replace(table, places=list(sentences)), list(sentences.values()))
    return drop_rows(
        table, ["with a word not annotated" if _UNKNOWN & set(row["tags"]) else None for row in table.rows]
    )


def _sentence(sentence: dict[str, Any]) -> dict[str, list[Any]]:
    tokens = sentence["tokens"]
    return {
        "tokens": [str(token["orth"]) for token in tokens],
        "tags": [str(token.get("ner") or "") for token in tokens],
    }
