"""The further header rows of survey exports: the questions' wording, their ids, or the choices below each."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from ...console import notice
from ...errors import listed
from ..cells import Record, cell_text
from ..columns import is_unnamed, name_key, unique_names

_HEAD_ROWS = 200
_ONE_ANSWER = ("Response", "Open-Ended Response")
_DATES = ("startdate", "enddate", "recordeddate")
_BOOKKEEPING = {*_DATES, "responseid", "responsetype", "ipaddress", "progress"}
_QUESTION_ID = re.compile(r"Q(ID)?\d.*")
_WRITTEN_IN = re.compile(r"(?i)other\b.*|.*\bspecify\b.*")


def without_survey_headers(records: Iterator[Record], source: str) -> Iterator[Record]:
    """The records that are answers. A column without a heading is named by the question that it belongs to."""
    head = list(islice(records, 2))
    rows = [row for _, row in head]
    names: dict[str, str] = {}
    if rows and lists_choices(rows[0]):
        head += islice(records, _HEAD_ROWS)
        names, count = _names(rows[0], [row for _, row in head[1:]]), 1
    else:
        with_ids = [n for n, row in enumerate(rows, 1) if any("ImportId" in cell[:14] for cell in _texts(row))]
        count = max(with_ids, default=int(bool(rows) and _words_questions(rows[0])))
    if count:
        notice(f"{source}: skipped the rest of the survey's header, on {listed(place for place, _ in head[:count])}.")
    answers = chain(head[count:], records)
    if not names:
        return answers
    return ((place, {names.get(name, name): cell for name, cell in row.items()}) for place, row in answers)


def lists_choices(row: dict[str, Any]) -> bool:
    """Whether it is SurveyMonkey's second row, which is blank below the respondent's id and dates."""
    cells = _texts(row)
    has_blank_id = any(name_key(name) == "respondentid" and not cell for name, cell in zip(row, cells, strict=True))
    return has_blank_id or _ONE_ANSWER[1] in cells or ("" in cells and cells.count(_ONE_ANSWER[0]) > 1)


def _words_questions(row: dict[str, Any]) -> bool:
    """Whether it is Qualtrics' second row: words below `StartDate` and the like, or a question below each `Q1`."""
    cells = dict(zip(row, _texts(row), strict=True))
    asked = [cell for name, cell in cells.items() if _QUESTION_ID.fullmatch(name)]
    # An answer has one of these too: its `Status` is `IP Address`.
    own = len({name_key(cell) for cell in cells.values() if len(cell) < 20} & _BOOKKEEPING)
    dates = [cell for name, cell in cells.items() if name_key(name) in _DATES and not re.search(r"\d|^-?$", cell)]
    repeats = any(name_key(cell) == name_key(name) for name, cell in cells.items() if name_key(name) in _BOOKKEEPING)
    if own > 1 or (asked and (dates or repeats)):
        return True
    return len(asked) == len(cells) > 1 and all(cell.endswith(("?", ".", ":")) for cell in asked) and "?" in str(asked)


def _names(choices: dict[str, Any], answers: list[dict[str, Any]]) -> dict[str, str]:
    """Check boxes, whose cells repeat the choice, all get their question's heading, as a repeated `Labels` has."""
    headings, question, has_boxes = [], "", False
    for name, choice in zip(choices, _texts(choices), strict=True):
        given = {cell_text(row.get(name)).strip() for row in answers} - {""}
        is_box = bool(choice) and given <= {choice} and not _WRITTEN_IN.fullmatch(choice)
        if not is_unnamed(name):
            question, has_boxes = name, is_box and choice not in _ONE_ANSWER
            headings.append(name)
        else:
            headings.append(question if has_boxes and is_box else f"{question} - {choice}" if choice else name)
    return dict(zip(choices, unique_names(headings), strict=True))


def _texts(row: dict[str, Any]) -> list[str]:
    return [cell.strip() if isinstance(cell, str) else "" if cell is None else "-" for cell in row.values()]
