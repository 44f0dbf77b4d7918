"""Predictions as Parquet."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..cells import whole_characters
from .jsonlines import to_json
from .rows import gathered, parts_of


def write_parquet(predictions: Iterable[dict[str, Any]], path: Path) -> None:
    """A column has the type that holds all its cells exactly. Any other is text, with JSON for what is not."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    # Each type, with the kinds of cell that it holds.
    types = [
        (pa.string(), {"str"}),
        (pa.bool_(), {"bool"}),
        (pa.int64(), {"int", "long"}),
        (pa.float64(), {"int", "float"}),
        (pa.list_(pa.string()), {"texts"}),
    ]
    with gathered(parts_of(predictions, join_labels=False), path.parent) as grid:
        kinds: list[set[str]] = [set() for _ in grid.header]
        for batch in grid.batches():
            for found, cells in zip(kinds, batch, strict=True):
                found.update(_kind(cell) for cell in cells if cell is not None)
        schema = pa.schema(
            (whole_characters(name), next((one for one, holds in types if found <= holds), pa.string()))
            for name, found in zip(grid.header, kinds, strict=True)
        )
        with path.open("xb") as file, pq.ParquetWriter(file, schema) as writer:
            for batch in grid.batches():
                columns = [
                    [_stored(cell, as_text) for cell in cells]
                    for as_text, cells in zip(map(pa.types.is_string, schema.types), batch, strict=True)
                ]
                writer.write_table(pa.table(columns, schema=schema))


def _kind(cell: Any) -> str:
    if type(cell) is int and abs(cell) > 2**53:  # more digits than a float has
        return "long" if abs(cell) < 2**63 else "str"
    if isinstance(cell, list) and all(isinstance(item, str) for item in cell):
        return "texts"
    return type(cell).__name__


def _stored(cell: Any, as_text: bool) -> Any:
    if isinstance(cell, str):
        return whole_characters(cell)
    if as_text and cell is not None:
        return to_json(cell)
    return list(map(whole_characters, cell)) if isinstance(cell, list) else cell
