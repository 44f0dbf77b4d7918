"""Typed tables: Parquet files, datasets and data frames."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...errors import AdaptError
from ..cells import Record, plain
from ..columns import unique_names
from .textfile import open_bytes

_BATCH_ROWS = 1000


def dataset_records(dataset: Any) -> Iterator[Record]:
    """Rows as plain Python values. Sound stays encoded, which spares the decoder that `datasets` would need."""
    from datasets import Audio

    for name, feature in (dataset.features or {}).items():
        if isinstance(feature, Audio):
            dataset = dataset.cast_column(name, Audio(decode=False))
    for number, row in enumerate(dataset.with_format(None)):
        yield f"row {number}", row


def class_names(features: Any) -> dict[str, list[str]]:
    """The names behind each `ClassLabel` column, and each column of lists of them."""
    inner = {name: getattr(feature, "feature", feature) for name, feature in (features or {}).items()}
    return {name: list(feature.names) for name, feature in inner.items() if hasattr(feature, "names")}


def frame_records(frame: Any) -> Iterator[Record]:
    names = unique_names([str(name) for name in frame.columns])
    cells = frame.astype(object).where(frame.notna(), None)
    for index, *values in cells.itertuples(name=None):
        yield f"row {index}", dict(zip(names, map(plain, values), strict=True))


def parquet_records(path: Path) -> tuple[Iterator[Record], dict[str, list[str]]]:
    """The rows, and the class names that `datasets` stored beside them."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    damaged = f"{path} is damaged, or is not a Parquet file. Export it again."

    def records() -> Iterator[Record]:
        with open_bytes(path) as stream:
            try:
                rows = (row for batch in pq.ParquetFile(stream).iter_batches(_BATCH_ROWS) for row in batch.to_pylist())
                for number, row in enumerate(rows):
                    yield f"row {number}", row
            except pa.ArrowException as error:
                raise AdaptError(damaged) from error

    with open_bytes(path) as stream:
        try:
            metadata = pq.read_schema(stream).metadata or {}
        except pa.ArrowException as error:
            raise AdaptError(damaged) from error
    features = json.loads(metadata.get(b"huggingface", "{}")).get("info", {}).get("features", {})
    inner = {name: feature.get("feature", feature) for name, feature in features.items() if isinstance(feature, dict)}
    names = {name: feature["names"] for name, feature in inner.items() if "ClassLabel" in str(feature.get("_type"))}
    return records(), names
