"""The report of `adapt-hf inspect --json`, on the training split."""

from collections import Counter
from typing import Any

from ..data.splits import read_splits
from ..data.table import DataOptions
from ..errors import AdaptError


def inspect_data(data: Any, options: DataOptions, model: str | None = None, geometry: bool = True) -> dict[str, Any]:
    if model is not None and not geometry:
        raise AdaptError("--no-geometry loads no model, so it cannot take --model.")
    splits = read_splits(data, options).by_speaker(options)
    counts = Counter(name for names in splits.classes for name in names)
    report = {
        "task": splits.train.kind,
        "trains_as": splits.reader.name,
        "rows": len(splits.train),
        "labels": {name: counts[name] for name in splits.train.labels},
        "warnings": splits.warnings(),
    }
    if geometry:
        from .encoder import through_encoder  # only this part needs torch

        report.update(through_encoder(splits, model))
    return report
