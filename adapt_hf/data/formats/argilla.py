"""Argilla's records, nested or flat: each annotator's response to each question. Suggestions are a model's."""

import re
from collections import defaultdict
from dataclasses import replace
from typing import Any

from ...errors import AdaptError
from ..cells import parse_list, parse_object
from ..columns import GUESSED, LABEL_NAMES, called, column_list
from ..spelling import label_key
from ..table import DataOptions, Table
from .editing import drop_rows, with_column, without_columns

_FLAT = ".responses"
_OWN = re.compile(r"responses|suggestions|status|vectors|_server_id|.*[.-](responses|suggestion)([.-].*)?")

Responses = dict[str, list[tuple[Any, str | None]]]
"""For each question, the annotators' values with their statuses."""


def wrote(table: Table, options: DataOptions) -> bool:
    if any(name.endswith((f"{_FLAT}.status", f"{_FLAT}.users")) for name in table.columns):
        return True
    return {"fields", "responses"} <= set(table.columns) or any(map(_responses, table.rows[:100]))


def labelled(table: Table, options: DataOptions) -> Table:
    """The records whose submitted responses to one question agree."""
    responses = list(map(_responses, table.rows))
    questions = list(dict.fromkeys(question for own in responses for question in own))
    table = without_columns(table, [name for name in table.columns if _OWN.fullmatch(name) or name in questions])
    named = options.label_column
    if named is not None and GUESSED.search(named):
        raise AdaptError(f"{table.source}: suggestions are a model's guesses, not labels. Leave --label-column out.")
    if named is None:
        asked = questions if len(questions) < 2 else called(questions, LABEL_NAMES)
    elif not (asked := called(questions, [named, *named.split(".")])) and questions:
        return table
    if len(asked) != 1 and questions:
        raise AdaptError(f"{table.source} answers the questions {column_list(questions)}. --label-column chooses one.")
    if not questions:
        return with_column(table, named or "label", [None] * len(table.rows))
    answers = [
        [value for value, status in own[asked[0]] if label_key(status) in ("", "submitted")] for own in responses
    ]
    column = named or "label"
    table = replace(with_column(table, column, [own[0] if own else None for own in answers]), class_columns=(column,))
    return drop_rows(table, list(map(_why_unfinished, answers)))


def _why_unfinished(answers: list[Any]) -> str | None:
    different = {frozenset(map(str, one)) if isinstance(one, list) else str(one) for one in answers}
    return {0: "not annotated in Argilla, or not submitted", 1: None}.get(len(different), "whose annotators disagree")


def _responses(row: dict[str, Any]) -> Responses:
    found: Responses = defaultdict(list)
    for name, cell in row.items():
        if name.endswith(_FLAT) and (values := parse_list(cell)):
            statuses = parse_list(row.get(f"{name}.status")) or [None] * len(values)
            found[name.removesuffix(_FLAT)] += zip(values, statuses, strict=False)
    # By question under `responses`, or before version 2 in a column for each, or by annotator.
    nested = parse_object(row.get("responses"))
    for name, cell in (nested if isinstance(nested, dict) else row).items():
        items = parse_object(cell)
        for one in items if isinstance(items, list) else ():
            if isinstance(one, dict) and "user_id" in one and one.keys() <= {"user_id", "value", "values", "status"}:
                for question, answer in (one.get("values") or {name: one}).items():
                    if answer.get("value") is not None:
                        found[question.removeprefix("responses.")].append((answer["value"], one.get("status")))
    return found
