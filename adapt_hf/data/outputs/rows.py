"""Predictions as a table: the input's columns, and then the answer's. It is handled by column, which is faster."""

import math
import pickle
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeVar

from ..predictions import answer_cells, answer_names
from .jsonlines import plain_json

T = TypeVar("T")
ROWS_AT_ONCE, CHARACTERS_AT_ONCE = 2_000, 2**20

Row = tuple[dict[str, Any], dict[str, Any]]
"""The input's cells and the answer's, by column."""
Column = Sequence[Any]


class Part(NamedTuple):
    """Some rows, with the columns that any of them has."""

    rows: int
    inputs: dict[str, Column]
    answers: dict[str, Column]


def flat_rows(predictions: Iterable[dict[str, Any]], join_labels: bool = True) -> Iterator[Row]:
    return ((prediction.get("input", {}), answer_cells(prediction, join_labels)) for prediction in predictions)


def parts_of_rows(rows: Iterable[Row]) -> Iterator[Part]:
    return (Part(len(batch), *map(_columns, zip(*batch, strict=True))) for batch in _batched(rows))


def parts_of(predictions: Iterable[dict[str, Any]], join_labels: bool = True) -> Iterator[Part]:
    for batch in _batched(predictions):
        fields = _columns(batch, plain=False)
        if None in chain(*(fields.get(name, [None]) for name in ("label", "scores", "input"))):
            yield from parts_of_rows(flat_rows(batch, join_labels))
            continue
        # Where every row has a class, its cells are its fields and scores as they are.
        inputs, scores = _columns(fields.pop("input")), _columns(fields.pop("scores"))
        names = answer_cells(dict.fromkeys(fields) | {"scores": scores})
        yield Part(len(batch), inputs, dict(zip(names, [*map(_plain, fields.values()), *scores.values()], strict=True)))


def _batched(items: Iterable[T]) -> Iterator[list[T]]:
    """A batch's first item stands for the size of the others."""
    for first in (left := iter(items)):
        yield [first, *islice(left, min(ROWS_AT_ONCE - 1, CHARACTERS_AT_ONCE // len(repr(first))))]


def _columns(rows: Sequence[dict[Any, Any]], plain: bool = True) -> dict[str, Column]:
    columns: dict[Any, Column]
    try:
        columns = {name: list(map(itemgetter(name), rows)) for name in max(rows, key=len)}
    except KeyError:  # the rows differ in their columns
        columns = {name: [row.get(name) for row in rows] for name in dict.fromkeys(chain.from_iterable(rows))}
    return {str(name): _plain(cells) if plain else cells for name, cells in columns.items()}


def _plain(cells: Column) -> Column:
    kinds = set(map(type, cells))
    return cells if kinds == {str} or (kinds == {float} and math.isfinite(sum(cells))) else plain_json(cells)


class Grid:
    """Parts on disk, under a header that names every column of any of them."""

    def __init__(self, parts: Iterable[Part], file: IO[bytes]) -> None:
        self._file, self._count = file, 0
        self.inputs: dict[str, None] = {}
        self.answers: dict[str, None] = {}
        for part in parts:
            self.inputs |= dict.fromkeys(part.inputs)
            self.answers |= dict.fromkeys(part.answers)
            pickle.dump(part, file)
            self._count += 1
        self.header = [*self.inputs, *answer_names(self.answers, self.inputs)]

    def batches(self) -> Iterator[list[Column]]:
        """Each part's columns, in the header's order."""
        self._file.seek(0)
        for _ in range(self._count):
            rows, inputs, answers = pickle.load(self._file)
            named = ((inputs, self.inputs), (answers, self.answers))
            yield [own.get(name) or [None] * rows for own, names in named for name in names]

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        return (cells for columns in self.batches() for cells in zip(*columns, strict=True))


@contextmanager
def gathered(parts: Iterable[Part], folder: Path) -> Iterator[Grid]:
    """A late row may bring a new column, so all wait in a file without a name until the header is known."""
    with tempfile.TemporaryFile(dir=folder) as file:
        yield Grid(parts, file)
