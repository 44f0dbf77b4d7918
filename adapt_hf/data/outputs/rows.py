"""Predictions as the rows of a table: the input's columns, and then the answer's."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from ..predictions import answer_cells, answer_names
from .jsonlines import spooled

Row = tuple[dict[str, Any], dict[str, Any]]
"""The input's cells and the answer's, by column."""


def flat_rows(predictions: Iterable[dict[str, Any]], join_labels: bool = True) -> Iterator[Row]:
    return ((prediction.get("input", {}), answer_cells(prediction, join_labels)) for prediction in predictions)


class Grid:
    """Rows on disk, under a header that names every column of any of them."""

    def __init__(self, lines: IO[bytes], inputs: Iterable[str], answers: Iterable[str]) -> None:
        self._lines, self._inputs, self._answers = lines, list(inputs), list(answers)
        self.header = [*self._inputs, *answer_names(self._answers, self._inputs)]

    def batches(self) -> Iterator[list[list[Any]]]:
        """The rows' cells, about two megabytes at a time."""
        self._lines.seek(0)
        while lines := self._lines.readlines(2**21):
            rows = map(json.loads, lines)
            yield [[*map(own.get, self._inputs), *map(answer.get, self._answers)] for own, answer in rows]

    def __iter__(self) -> Iterator[list[Any]]:
        return (cells for batch in self.batches() for cells in batch)


@contextmanager
def gathered(rows: Iterable[Row], folder: Path) -> Iterator[Grid]:
    """A late row may bring a new column, so the rows wait on disk until the header is known."""
    inputs: dict[str, None] = {}
    answers: dict[str, None] = {}

    def noted() -> Iterator[Row]:
        for own, answer in rows:
            inputs.update(dict.fromkeys(map(str, own)))
            answers.update(dict.fromkeys(answer))
            yield own, answer

    with spooled(noted(), folder) as lines:
        yield Grid(lines, inputs, answers)
