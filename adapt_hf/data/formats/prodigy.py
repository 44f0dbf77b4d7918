"""Prodigy's `db-out`: every task that was shown, with the annotator's `answer`."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

from ...console import notice
from ..cells import cell_text, counted, parse_list, quoted
from ..columns import LABEL_NAMES, name_key
from ..entities.spans import TASK_NAMES
from ..table import DataOptions, Table
from .editing import class_cells, drop_rows, with_column, without_columns, yes_or_no

_REASONS = {
    "accept": None,
    "reject": "rejected in Prodigy",
    "ignore": "ignored in Prodigy",
    "": "not answered in Prodigy",
}


def wrote(table: Table, options: DataOptions) -> bool:
    if "answer" not in table.columns or name_key(str(options.label_column)) == "answer":
        return False
    answers = set(map(_answer, table.rows))
    own = {*LABEL_NAMES, "cats", "accept", "spans", "entities", "_task_hash", options.label_column}
    labels = own & set(table.columns)
    return bool(labels) and any(answers) and answers <= _REASONS.keys()


def labelled(table: Table, options: DataOptions) -> Table:
    spans = [span for row in table.rows for span in parse_list(row.get("spans")) or ()]
    if spans and not any(map(_is_entity, spans)):
        table = without_columns(table, ["spans"])  # what patterns highlighted, to help with a class
    has_entities = any(map(_is_entity, spans)) and options.task in (None, *TASK_NAMES)
    has_choices = any(parse_list(row.get("accept")) for row in table.rows)
    asked = [row.get("label") for row in table.rows]
    is_binary = not has_entities and not has_choices and all(isinstance(name, str) and name for name in asked)
    if is_binary and options.label_column in (None, "label") and "reject" in map(_answer, table.rows):
        judged = drop_rows(table, [None if own == "reject" else _REASONS[own] for own in map(_answer, table.rows)])
        return _from_judgements(judged, options)
    table = drop_rows(table, [_REASONS[_answer(row)] for row in table.rows])
    if has_entities:
        table = _with_accepted_spans(table)
    if has_choices:
        chosen = [_chosen(row) for row in table.rows]
        several = any(_setting(row, "choice_style") == "multiple" for row in table.rows)
        table = with_column(table, "label", chosen if several else class_cells(table, chosen, options))
    return table


def _answer(row: dict[str, Any]) -> str:
    return cell_text(row["answer"]).strip().lower()


def _setting(row: dict[str, Any], name: str) -> Any:
    return row["config"].get(name) if isinstance(row.get("config"), dict) else None


def _is_entity(span: Any) -> bool:
    return not isinstance(span, dict) or "pattern" not in span or "label" in span


def _chosen(row: dict[str, Any]) -> list[Any]:
    """The ids of the chosen options, or their texts where the ids are only numbers."""
    options = [option for option in parse_list(row.get("options")) or () if isinstance(option, dict)]
    texts = {option["id"]: option.get("text") for option in options if isinstance(option.get("id"), int)}
    return [(isinstance(one, int) and texts.get(one)) or one for one in parse_list(row["accept"]) or ()]


def _with_accepted_spans(table: Table) -> Table:
    if partial := sum(row.get("_view_id") == "ner" for row in table.rows):
        notice(
            f"{table.source}: in {counted(partial, 'row')}, Prodigy asked only about the spans that it showed. "
            "Any other entity there counts as no entity; ner.correct gives whole annotations."
        )
    cells, refused = [], 0
    for row in table.rows:
        spans = parse_list(row["spans"]) or []
        kept = [span for span in spans if not isinstance(span, dict) or span.get("answer", "accept") == "accept"]
        refused += len(spans) - len(kept)
        cells.append(kept if spans else row["spans"])
    if refused:
        notice(f"{table.source}: left out {counted(refused, 'span')} rejected or ignored in Prodigy.")
    return with_column(table, "spans", cells)


def _from_judgements(table: Table, options: DataOptions) -> Table:
    """Rows that each say whether one label fits. A text that was asked about several labels becomes one row."""
    names = {row["label"] for row in table.rows}
    if len(names) == 1:
        (name,) = names
        rejected = counted(sum(_answer(row) == "reject" for row in table.rows), "rejected row")
        notice(f"{table.source}: reading Prodigy's {rejected} as the class {quoted(yes_or_no(name, False))}.")
        return with_column(table, "label", [yes_or_no(name, _answer(row) == "accept") for row in table.rows])

    first: dict[str, int] = {}
    fits: dict[str, dict[str, bool]] = defaultdict(dict)
    for index, row in enumerate(table.rows):
        key = cell_text(row.get("_input_hash")) + cell_text(row.get(options.text_column or "text")) or str(index)
        first.setdefault(key, index)
        fits[key][row["label"]] = _answer(row) == "accept"
    if len(first) < len(table.rows):
        notice(f"{table.source}: Prodigy's {len(table.rows):,} answers are about {counted(len(first), 'text')}.")
    rows, places = [table.rows[i] for i in first.values()], [table.places[i] for i in first.values()]
    table = replace(table, rows=rows, places=places)
    chosen = [[name for name, fit in own.items() if fit] for own in fits.values()]
    # A rejected label says nothing about those that were not asked.
    known = [bool(labels) or own.keys() == names for labels, own in zip(chosen, fits.values(), strict=True)]
    table = with_column(table, "label", class_cells(table, chosen, options))
    return drop_rows(table, [None if sure else "with no label but a rejected one" for sure in known])
