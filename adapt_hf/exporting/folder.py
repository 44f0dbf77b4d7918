"""The files of an export, written as a draft and moved into place only once they are checked."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import onnx_ir as ir

from ..errors import AdaptError, listed
from ..models.losses import problem_of
from ..runs.predicting.exported import runner_of
from ..runs.predicting.predictor import Predictor
from ..runtime.exported import EXPORT_KEY, EXPORT_VERSION, crc_of
from ..storage.cards import CARD
from ..storage.exports import EXPORT_FILES, GRAPH_FILES, INT8_GRAPH, SCRIPT, is_export
from ..storage.files import forget_paths
from ..storage.loading import encoder_config
from ..storage.locking import locked
from ..storage.output import OutputFolder
from ..version import __version__
from .bundling import bundled

# Protocol buffers end at 2 GB.
MOST_GRAPH_BYTES = 2_000_000_000


@contextmanager
def drafting(folder: Path, overwrite: bool) -> Iterator[Path]:
    """Files in `folder` that are no part of an export are left alone."""
    with locked(folder), OutputFolder(folder).explaining_failed_writes("export again"):
        if OutputFolder(folder).holds_model() and not is_export(folder):
            raise AdaptError(f"{folder} holds a model, which an export would spoil. Give another --output.")
        if not overwrite and (there := [name for name in EXPORT_FILES if (folder / name).exists()]):
            raise AdaptError(f"{folder} already holds {listed(there, 3)}. Give another --output, or --overwrite.")
        draft = folder / ".export-draft"
        shutil.rmtree(draft, ignore_errors=True)
        try:
            (draft / "onnx").mkdir(parents=True)
            yield draft
            (folder / "onnx").mkdir(exist_ok=True)
            for name in reversed(EXPORT_FILES):
                (folder / name).unlink(missing_ok=True)
            for name in (name for name in (CARD, *EXPORT_FILES) if (draft / name).exists()):
                (draft / name).replace(folder / name)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def write_companions(draft: Path, source: Predictor) -> None:
    task = source.task.reader.name
    (draft / SCRIPT).write_text(bundled(runner_of(task)), encoding="utf-8")
    if task != "speech":
        tokenizer = source.processor
        tokenizer.save_pretrained(draft)
        forget_paths(draft)
        stored = json.loads((draft / "tokenizer.json").read_bytes())
        cut = {"direction": tokenizer.truncation_side.title(), "max_length": tokenizer.model_max_length}
        stored["truncation"] = None if task == "tagging" else {**cut, "strategy": "LongestFirst", "stride": 0}
        (draft / "tokenizer.json").write_text(json.dumps(stored | {"padding": None}), encoding="utf-8")


def write_graph(draft: Path, name: str, graph: ir.Model, source: Predictor, settings: dict[str, Any]) -> int:
    """With its config, in place of any earlier graph. Returns its size in bytes."""
    for earlier in GRAPH_FILES:
        (draft / earlier).unlink(missing_ok=True)
    weights: Any = graph.graph.initializers.values()
    apart = sum(value.const_value.nbytes for value in weights) > MOST_GRAPH_BYTES
    ir.save(graph, draft / name, external_data=f"{Path(name).name}_data" if apart else None)
    files, config = [one for one in GRAPH_FILES if (draft / one).exists()], source.model.config
    stored = {
        # Transformers.js picks its pipeline by the encoder's type, and then feeds whatever the graph asks for.
        "model_type": encoder_config(config).model_type,
        "problem_type": problem_of(config),
        "id2label": dict(enumerate(source.outputs)),
        "label2id": {label: index for index, label in enumerate(source.outputs)},
        "transformers.js_config": {"dtype": "q8" if name == INT8_GRAPH else "fp32", "use_external_data_format": apart},
        "adapt_hf": getattr(config, "adapt_hf", None),
        EXPORT_KEY: {
            "format_version": EXPORT_VERSION,
            "version": __version__,
            "task": source.task.reader.name,
            "graph": name,
            "crc32": {one: crc_of(draft / one) for one in files},
            **settings,
        },
    }
    (draft / "config.json").write_text(json.dumps(stored, indent=2) + "\n", encoding="utf-8")
    return sum((draft / one).stat().st_size for one in files)
