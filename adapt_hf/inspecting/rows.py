"""The report of `adapt-hf inspect --json`, on the training split or on a pool."""

import sys
from collections import Counter
from typing import Any

from ..console import each_notice_once, notice
from ..data.pool import read_pool
from ..data.readers import TEXT
from ..data.renaming import Renames, old_labels
from ..data.sources import stream_pool
from ..data.splits import Splits, read_splits
from ..data.table import DataOptions
from ..data.unlabelled import NoLabelledRows, UnclearLabels
from ..errors import AdaptError
from ..runtime.audio import clip_name

FIRST_ROWS, SHOWN_CHARS = 3, 300


def inspect_data(data: Any, options: DataOptions, model: str | None = None, geometry: bool = True) -> dict[str, Any]:
    if model is not None and not geometry:
        raise AdaptError("--no-geometry loads no model, so it cannot take --model.")
    with each_notice_once():
        splits, labelled = _read(data, options)
    rows = splits.train
    Renames(options.rename_labels).refuse_unmatched(old_labels(rows, splits.evaluation))
    counts = Counter(name for names in splits.classes for name in names) if labelled else Counter()
    report = {
        "task": rows.kind,
        "trains_as": splits.reader.name if labelled else None,
        "rows": len(rows),
        "labels": {name: counts[name] for name in rows.labels},
        "columns": {field: rows.columns_of(field) for field in rows.columns},
        "first_rows": [{field: _shown(cell) for field, cell in row.items()} for row in rows.rows[:FIRST_ROWS]],
        "warnings": splits.warnings() if labelled else [],
    }
    if geometry and labelled:
        from .encoder import through_encoder  # only this part needs torch

        report.update(through_encoder(splits, model))
    elif model is not None:
        notice("Geometry is measured on labelled rows, so --model is not loaded.")
    return report


def _read(data: Any, options: DataOptions) -> tuple[Splits, bool]:
    """The labelled rows, or else the data as a pool, and which of the two it is."""
    if options.label_column != "":
        try:
            return read_splits(data, options).by_speaker(options), True
        except (NoLabelledRows, UnclearLabels) as error:
            notice(str(error))
        except AdaptError:
            # A text a line is refused as a table, in one way or another.
            if options.label_column or len(next(stream_pool(data, options)).columns) > 1:
                raise
    return Splits(TEXT, read_pool(data, options, most=sys.maxsize)), False


def _shown(cell: Any) -> Any:
    if isinstance(cell, dict):
        return clip_name(cell)
    return cell[:SHOWN_CHARS] + "…" if isinstance(cell, str) and len(cell) > SHOWN_CHARS else cell
