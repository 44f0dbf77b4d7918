"""Label Studio's exports: JSON tasks with `data` and `annotations`, and flat ones with a row for each annotation."""

import re
from collections import Counter
from dataclasses import replace
from typing import Any

from ...console import notice
from ...errors import AdaptError, listed
from ..cells import cell_text, parse_list
from ..columns import LABEL_NAMES, column_list, name_key
from ..table import DataOptions, Table
from .editing import class_cells, drop_rows, with_column, with_rows, without_columns

# The spans of all controls share a column, which has the name of the field that they come from.
_SPANS = "annotations"
_FIELDS = (_SPANS, "completions")
_LABEL_KEYS = frozenset(map(name_key, LABEL_NAMES))
_BOOKKEEPING = set(map(name_key, ["annotation_id", "annotator", "lead_time", "created_at", "updated_at", "agreement"]))
_WRAPPED = re.compile(r"""\s*\[?\{\s*["'](choices|taxonomy|rating|number)["']\s*:""")


def wrote(table: Table, options: DataOptions) -> bool:
    own_text = options.text_column in table.columns or "text" in table.columns
    has_data = all(isinstance(row.get("data"), dict) for row in table.rows)
    return (has_data and not own_text) or any(_has_results(row.get(_SPANS)) for row in table.rows)


def inputs(table: Table, options: DataOptions) -> Table:
    return with_rows(table, [row["data"] | row if isinstance(row.get("data"), dict) else row for row in table.rows])


def labelled(table: Table, options: DataOptions) -> Table:
    """The fields of `data`, and a column for each control."""
    field = next((name for name in _FIELDS if name in table.columns), None)
    if field is None:
        return inputs(table, options)
    unread: Counter[str] = Counter()
    outcomes = [
        _outcome(row[field] or [], f"{table.source}, {place}", unread)
        for row, place in zip(table.rows, table.places, strict=True)
    ]
    if unread:
        kinds = listed(f"{kind} ({count:,})" for kind, count in unread.items())
        notice(f"{table.source}: Label Studio's results of these kinds are not read: {kinds}.")
    table = with_rows(table, [_fields(row, options) for row in table.rows])
    answers = [outcome for outcome in outcomes if isinstance(outcome, dict)]
    if not answers or not (any(answers) or table.for_scoring):
        notice(f"{table.source}: no task has a finished annotation with choices, a number or spans.")
        return with_column(table, "label", [None] * len(table.rows))
    table = drop_rows(table, [outcome if isinstance(outcome, str) else None for outcome in outcomes])

    controls = list(dict.fromkeys(name for answer in answers for name in answer if name != _SPANS))
    if not controls or any(_SPANS in answer for answer in answers):
        spans = [in_code_points(own.get(_SPANS, []), row) for own, row in zip(answers, table.rows, strict=True)]
        table = with_column(table, _SPANS if any(spans) else "spans", spans)
    for name in controls:
        cells = [answer.get(name) for answer in answers]
        if any(isinstance(cell, list) for cell in cells):
            cells = class_cells(table, [cell or [] for cell in cells], options)
        named = len(controls) > 1 or name_key(name) == name_key(str(options.label_column))
        column = name if named else "label"
        table = replace(with_column(table, column, cells), class_columns=(*table.class_columns, column))
    if len(controls) > 1 and options.label_column is None:
        notice(f"{table.source} answers the questions {column_list(controls)}. --label-column chooses one.")
    return table


def answer_of(value: dict[str, Any]) -> Any:
    """A control's answer about the whole text: a list of classes or a number. None for any other result."""
    if "start" in value:
        return None
    if "taxonomy" in value:
        return [" / ".join(path) for path in value["taxonomy"]]
    return next((value[kind] for kind in ("choices", "rating", "number") if kind in value), None)


def in_code_points(spans: list[Any], row: dict[str, Any]) -> list[Any]:
    """Some versions count as JavaScript does, with two units for an emoji. A span's own copy of its text tells."""
    texts = [cell for cell in row.values() if isinstance(cell, str) and max(cell, default="") > "\uffff"]

    def moved(span: dict[str, Any]) -> dict[str, Any]:
        start, end, shown = span["start"], span["end"], cell_text(span.get("text"))
        for text in texts if shown else ():
            if text[start:end] != shown:
                before = text.encode("utf-16-le", "surrogatepass")[: 2 * start].decode("utf-16-le", "surrogatepass")
                if text.startswith(shown, len(before)):
                    return span | {"start": len(before), "end": len(before) + len(shown)}
        return span

    return [moved(span) if is_text_span(span) else span for span in spans]


def is_text_span(value: Any) -> bool:
    return isinstance(value, dict) and "labels" in value and all(type(value.get(k)) is int for k in ("start", "end"))


def _has_results(cell: Any) -> bool:
    return isinstance(cell, list) and any(isinstance(one, dict) and "result" in one for one in cell)


def _fields(task: dict[str, Any], options: DataOptions) -> dict[str, Any]:
    """A label that came in with the task is not the annotator's, so it must not be found by its usual name."""
    own = {name: task[name] for name in ("id", options.group_column) if name in task}
    data = task["data"] if isinstance(task.get("data"), dict) else {k: v for k, v in task.items() if k not in _FIELDS}
    named = (options.label_column, options.group_column)
    paths = f"{options.text_column},{options.pair_column},{options.label_column}".split(",")
    return own | {
        f"data.{name}"
        if (name_key(name) in _LABEL_KEYS and name not in named) or f"data.{name}" in paths
        else name: cell
        for name, cell in data.items()
    }


def _outcome(annotations: Any, where: str, unread: Counter[str]) -> dict[str, Any] | str:
    """The task's answer for each control, or why it has none."""
    try:
        finished = [one for one in annotations if not one.get("was_cancelled") and not one.get("skipped")]
        trusted = [one for one in finished if one.get("ground_truth")] or finished
        answers = [_answers(one["result"], unread) for one in trusted]
        settled = [{name: _unordered(cell) for name, cell in answer.items()} for answer in answers]
    except (AttributeError, KeyError, TypeError) as error:
        raise AdaptError(f"{where}: the annotations are not as Label Studio writes them. Export as JSON.") from error
    if not answers:
        return "cancelled in Label Studio" if annotations else "not annotated in Label Studio"
    if any(other != settled[0] for other in settled):
        return "whose annotators disagree, with none marked as ground truth"
    return answers[0]


def _answers(results: list[Any], unread: Counter[str]) -> dict[str, Any]:
    answers: dict[str, Any] = {}
    for result in results:
        value = result.get("value") or {}
        if is_text_span(value):
            answers.setdefault(_SPANS, []).append(value)
        elif (answer := answer_of(value)) is not None:
            answers[result.get("from_name", "label")] = answer
        else:
            unread[f"{result.get('type', 'unnamed')}{' of a region' * ('start' in value)}"] += 1
    return answers


def _unordered(cell: Any) -> Any:
    if not isinstance(cell, list):
        return cell
    return {(item["start"], item["end"], *item["labels"]) if isinstance(item, dict) else item for item in cell}


def wrote_flat(table: Table, options: DataOptions) -> bool:
    cells = (cell for row in table.rows for cell in row.values())
    return _opened(table) is not None or any(_answer(cell) is not None or _has_spans(cell) for cell in cells)


def labelled_flat(table: Table, options: DataOptions) -> Table:
    if whole := _opened(table):
        opened = [cell_text(row[whole]).strip() for row in table.rows]
        table = drop_rows(table, [None if one else "cancelled or not annotated in Label Studio" for one in opened])
        named = {name_key(str(options.group_column)), name_key(str(options.label_column))}
        table = without_columns(table, [name for name in table.columns if name_key(name) in _BOOKKEEPING - named])
    for column in table.columns:
        cells = [row[column] for row in table.rows]
        answers = [_answer(cell) for cell in cells]
        if any(isinstance(answer, list) for answer in answers):
            # One choice is written bare. In a whole export, a blank is an annotation that chose nothing.
            bare = [[cell] if cell_text(cell).strip() else [] if whole else None for cell in cells]
            chosen = [own if answer is None else answer for answer, own in zip(answers, bare, strict=True)]
            table = with_column(table, column, class_cells(table, chosen, options))
        elif any(answer is not None for answer in answers):
            numbers = [cell if answer is None else answer for answer, cell in zip(answers, cells, strict=True)]
            table = with_column(table, column, numbers)
        elif any(map(_has_spans, cells)):
            spans = [in_code_points(parse_list(row[column]) or [], row) or row[column] for row in table.rows]
            table = with_column(table, column, spans)
    return table


def _opened(table: Table) -> str | None:
    """In a whole export, the column that is blank where nobody answered."""
    names = {name_key(name): name for name in table.columns}
    return names.get("annotationid") if {"annotator", "leadtime"} <= names.keys() else None


def _has_spans(cell: Any) -> bool:
    return any(map(is_text_span, (parse_list(cell) or [])[:1]))


def _answer(cell: Any) -> Any:
    """What a cell such as `{"choices": ["a", "b"]}` or `[{"rating": 4}]` says. None for any other cell."""
    if isinstance(cell, str) and _WRAPPED.match(cell):
        cell = parse_list(cell.strip() if cell.lstrip()[0] == "[" else f"[{cell.strip()}]")
    value = cell[0] if isinstance(cell, list) and len(cell) == 1 else cell
    if not isinstance(value, dict) or len(value) != 1:
        return None
    try:
        return answer_of(value)
    except TypeError:  # some other field called `taxonomy`
        return None
