"""When `predict` may replace a file: it holds predictions, and nothing that a person typed into it would be lost."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ...console import without_notices
from ...errors import AdaptError
from ..cells import cell_text, parse_list, quoted
from ..columns import name_key
from ..formats.parts import open_parts
from ..predictions import Answers, find_answers, flattened, label_names, number_in
from ..provenance import CHECKED, LABEL_COLUMNS
from ..spelling import label_key
from ..table import DataOptions, Table
from .jsonlines import to_json

ROWS_AT_ONCE = 2_000
_LABEL_KEYS = frozenset(map(name_key, [*LABEL_COLUMNS, CHECKED]))

Row = dict[str, Any]


class OldPredictions:
    """The file at an output's path. One that is not ours, or whose answers were edited, is refused at once.

    Attributes:
        labels: The place of each label among the input's own columns. Only the new input can show that it is a copy.
        answers: Each row's lists of labels or entities, whose scores leave room for an edit, with those scores.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.labels: dict[tuple[int, str, str], str] = {}
        self.answers: dict[int, tuple[str, str]] = {}
        if not path.exists() or not path.stat().st_size:
            return
        tables = self._tables()
        while table := next(tables, None):
            if not (found := find_answers(table)):
                raise self._refusal("is not a file of predictions, and may hold labels")
            self._check(table, found[-1])

    def watch(self, predictions: Iterable[Row]) -> Iterator[Row]:
        """Pass the new predictions on, and refuse at their end if they lack a label that the old file has."""
        columns = {column for _, column, _ in self.labels}
        same_model = differs = False
        for prediction in predictions:
            if self.labels or self.answers:
                key = _row_key(row := prediction["input"])
                for column in columns:
                    self.labels.pop((key, column, _plain(row.get(column))), None)
                if old := self.answers.get(key):
                    scores, answer = _scored_answer(prediction, (prediction.get("scores") or {}).values())
                    same_model, differs = same_model or (bool(scores) and scores == old[0]), differs or answer != old[1]
            yield prediction
        for (_, column, _), place in self.labels.items():
            raise self._refusal(f"has labels in {quoted(column)} that the input lacks, as on {place}")
        if same_model and differs:
            raise self._refusal("has labels that a person has changed")

    def _tables(self) -> Iterator[Table]:
        try:
            with without_notices():
                parts = open_parts(self.path, DataOptions(), predicting=False)
                if parts.whole is not None and len(parts.named) < 2:
                    yield from map(flattened, parts.whole(ROWS_AT_ONCE))
                    return
        except AdaptError:
            pass
        raise self._refusal("is not a file of predictions alone, and may hold labels")

    def _check(self, table: Table, answers: Answers) -> None:
        for place, edited in zip(table.places, answers.edited, strict=True):
            if edited is not False:
                raise self._refusal(f"has a label that a person {'has' if edited else 'may have'} changed, on {place}")
        first = min(map(table.columns.index, answers.columns))
        for column in (name for name in table.columns if name not in answers.columns):
            cells = [(row, place) for row, place in zip(table.rows, table.places, strict=True) if _plain(row[column])]
            if cells and table.columns.index(column) > first:
                raise self._refusal(f"has a column that a person has added, {quoted(column)}")
            classes = (label_key(name) in answers.scores for row, _ in cells for name in label_names(row[column]))
            if name_key(column) in _LABEL_KEYS or all(classes):
                for row, place in cells:
                    self.labels[_row_key(row, table.columns[:first]), column, _plain(row[column])] = place
        if answers.field in ("labels", "entities"):
            for row in table.rows:
                scores = (row[name] for name in answers.scores.values())
                answer = {answers.field: label_names(row[answers.column])}
                self.answers[_row_key(row, table.columns[:first])] = _scored_answer(answer, scores)

    def _refusal(self, fault: str) -> AdaptError:
        return AdaptError(f"{self.path} {fault}. Choose another --output, or give --overwrite to replace it.")


def _plain(cell: Any) -> str:
    """What is left of a cell in every format."""
    if (number := number_in(cell)) is not None:
        return f"{number:.8g}"
    text = cell_text(cell) if parse_list(cell) is None and not isinstance(cell, dict) else to_json(cell)
    return re.sub(r"""[\s\\'"\[\]]""", "", text).lower()


def _row_key(row: Row, columns: Iterable[str] | None = None) -> int:
    """A row is known by its longest text."""
    texts = (row[name] for name in columns or row if name_key(name) not in _LABEL_KEYS)
    return hash(max(map(_plain, texts), key=lambda text: (len(text), text), default=""))


def _scored_answer(prediction: Row, scores: Iterable[Any]) -> tuple[str, str]:
    entities = prediction.get("entities") or []
    spans = [(one["label"], one["start"], one["end"]) for one in entities]
    numbers = (number_in(score) or 0 for score in (*scores, *(one["score"] for one in entities)))
    return " ".join(f"{number:.4f}" for number in numbers), str(spans or sorted(prediction.get("labels") or ()))
