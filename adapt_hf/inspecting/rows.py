"""What the data holds, what may spoil it, and how tree-like an encoder finds it."""

from collections import Counter
from typing import Any

from accelerate import PartialState

from ..data.sampling import sample_rows
from ..data.splits import Splits, read_splits
from ..data.table import DataOptions
from ..errors import AdaptError
from ..geometry.summary import measure_geometry
from ..recipes.building import encoder_config, head_settings, new_model
from ..storage.loading import locate, read_config, reading
from ..training.features import labelled_features

# Ten draws of 200 points learn little more from more rows.
GEOMETRY_ROWS = 1000


def inspect_data(data: Any, options: DataOptions, model: str | None = None, geometry: bool = True) -> dict[str, Any]:
    """The report of `adapt-hf inspect --json`, on the training split."""
    if model is not None and not geometry:
        raise AdaptError("--no-geometry loads no model, so it cannot take --model.")
    splits = read_splits(data, options)
    counts = Counter(name for names in splits.classes for name in names)
    report = {
        "task": splits.task.kind(splits.train),
        "trains_as": splits.task.name,
        "rows": len(splits.train),
        "labels": {name: counts[name] for name in splits.train.labels},
        "warnings": splits.warnings(),
    }
    if geometry:
        report.update(_through_encoder(splits, model or splits.task.default_model(splits.train), report["warnings"]))
    return report


def _through_encoder(splits: Splits, name: str, warnings: Any) -> dict[str, Any]:
    """The geometry of the features that `adapt-vib` would start from."""
    task, source = splits.task, locate(name)
    rows = sample_rows(splits.train, GEOMETRY_ROWS, 0)
    config = read_config(source)
    with reading(source, "tokenizer or feature extractor"):
        processor = task.load_processor(source, encoder_config(config))
    recipe = task.recipe(rows, encoder_config(config), "prototype", auto=False)
    outputs = [*task.outputs(rows), "B-spare"]  # the head is not used, but it cannot be built for one class
    model = new_model(task, source, config, outputs, head_settings("adapt-vib", recipe.config, {}))
    processor = task.prepare(model, processor, rows)
    encoded = list(task.encode(rows, processor, model.config))
    features, _ = labelled_features(model.to(PartialState().device), encoded, task.collator(processor), 32)
    return {
        "warnings": warnings + task.warnings(rows, processor, name),
        "model": name,
        **measure_geometry(features)._asdict(),
    }
