"""The rows that are grouped, and which of them each row of the input is."""

from array import array
from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

from ..console import notice
from ..data.examples import Examples
from ..data.pool import input_hashes, pool_of
from ..data.sources import stream_pool
from ..data.splits import with_recorded_columns
from ..data.table import DataOptions, Table
from ..errors import AdaptError
from ..labelling.workflow import SAMPLE, halves

# `suggest` looks at half of its sample, and those are the rows that both commands encode.
MOST_ROWS = SAMPLE // 2


class Pile(NamedTuple):
    """
    Attributes:
        rows: Different rows with a text.
        indices: For each row of the input, its index in `rows`; `None` if it is empty, or is not in the sample.
        is_sample: Whether the input has more different rows.
    """

    rows: Examples
    indices: list[int | None]
    is_sample: bool


def read_pile(data: Any, options: DataOptions, columns: dict[str, str], seed: int) -> Pile:
    """The input is read once, and only eight bytes are kept of a row that is not in the sample.

    `columns` are those that a trained model read.
    """
    hashes, positions = array("Q"), dict[str, int]()

    def note_table(table: Table) -> None:
        positions.clear()
        positions.update((place, at) for at, place in enumerate(table.places, len(hashes)))
        hashes.extend([0] * len(table.rows))

    def note_rows(part: Examples) -> None:
        for place, own in zip(part.places, _short_hashes(part, seed), strict=True):
            hashes[positions[place]] = own

    first = next(tables := stream_pool(data, options, on_read=note_table))
    first, options = with_recorded_columns(first, options, columns, False)
    rows = pool_of(chain([first], tables), options, None, (), SAMPLE, seed, note_rows)
    if rows.kind == "speech":
        raise AdaptError(f"{rows.source} holds sound clips, and discover groups texts. adapt-hf suggest takes clips.")
    if is_sample := len(rows) > MOST_ROWS:
        notice(f"Grouping a fair sample of {MOST_ROWS:,} of the {len(hashes):,} rows. The others get no group.")
        for_scoring, for_rounds = halves(rows, seed)
        rows = rows.select(sorted((for_scoring + for_rounds)[-MOST_ROWS:]))
    index_of = {own: index for index, own in enumerate(_short_hashes(rows, seed))}
    return Pile(rows, list(map(index_of.get, hashes)), is_sample)


def _short_hashes(rows: Examples, seed: int) -> Iterator[int]:
    return (own % 2**64 for own in input_hashes(rows, seed))
