"""The files of an export: the graph, its config, the tokenizer, `predict.py` and the card."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import onnx_ir as ir
from huggingface_hub import ModelCardData

from .. import runtime
from ..errors import AdaptError, listed
from ..models.losses import problem_of
from ..runs.predicting.onnx_predictor import runner_of
from ..runs.predicting.predictor import Predictor
from ..runtime.exported import EXPORT_KEY, EXPORT_VERSION, crc_of
from ..runtime.fields import field_names
from ..storage.cards import inheriting, is_edited, pipeline_of, record_of, save_card, sealed, template
from ..storage.exports import EXPORT_FILES, GRAPH_FILES, INT8_GRAPH, SCRIPT, is_export
from ..storage.files import forget_paths
from ..storage.loading import encoder_config
from ..storage.output import OutputFolder, locked
from ..version import __version__

# A larger graph keeps its weights in a second file. Protocol buffers end at 2 GB, and are copied whole in memory.
MAX_GRAPH_BYTES = 1_000_000_000
RELATIVE_IMPORT = re.compile(r"^from \.(\w+) import (?:\([^)]*\)|.*)\n", re.MULTILINE)
HEADER = f'''"""Runs the exported model in this folder, without torch. Written by adapt-hf {__version__} (Apache-2.0).

As a script: python predict.py --help
As a module: from predict import Model; Model().predict([...])
"""
'''
# The encoders that the `text-classification` pipeline of Transformers.js 4.3 takes.
IN_TRANSFORMERS_JS = (
    *("albert", "bart", "bert", "camembert", "convbert", "deberta", "deberta-v2", "distilbert", "electra", "esm"),
    *("eurobert", "mbart", "mobilebert", "modernbert", "mpnet", "roberta", "roformer", "squeezebert", "xlm"),
    "xlm-roberta",
)


@contextmanager
def drafting(folder: Path, overwrite: bool) -> Iterator[Path]:
    """A folder to write the export into. Files in `folder` that are no part of an export are left alone."""
    output = OutputFolder(folder)
    with locked(folder), output.explaining_failed_writes("export again"):
        output.finish_replacing()
        if output.holds_model() and not is_export(folder):
            raise AdaptError(f"{folder} holds a model, which an export would spoil. Give another --output.")
        if not overwrite and (there := [name for name in EXPORT_FILES if (folder / name).exists()]):
            raise AdaptError(f"{folder} already holds {listed(there, 3)}. Give another --output, or --overwrite.")
        with output.replacing_model() as draft:
            (draft / "onnx").mkdir()
            yield draft


def write_script_and_tokenizer(draft: Path, source: Predictor) -> None:
    task = source.task.reader.name
    (draft / SCRIPT).write_text(predict_script(runner_of(task)), encoding="utf-8")
    if task != "speech":
        tokenizer = source.processor
        tokenizer.save_pretrained(draft)
        for file in [one for one in draft.iterdir() if one.is_file() and one.name not in EXPORT_FILES]:
            file.unlink()
        forget_paths(draft)
        stored = json.loads((draft / "tokenizer.json").read_bytes())
        cut = {"direction": tokenizer.truncation_side.title(), "max_length": tokenizer.model_max_length}
        stored["truncation"] = None if task == "tagging" else {**cut, "strategy": "LongestFirst", "stride": 0}
        (draft / "tokenizer.json").write_text(json.dumps(stored | {"padding": None}), encoding="utf-8")


def write_graph(draft: Path, name: str, graph: ir.Model, source: Predictor, settings: dict[str, Any]) -> int:
    """Write the graph and its config, in place of any earlier graph. Returns the graph's size in bytes."""
    for earlier in GRAPH_FILES:
        (draft / earlier).unlink(missing_ok=True)
    weights: Any = graph.graph.initializers.values()
    external = sum(value.const_value.nbytes for value in weights) > MAX_GRAPH_BYTES
    ir.save(graph, draft / name, external_data=f"{Path(name).name}_data" if external else None)
    files, config = [one for one in GRAPH_FILES if (draft / one).exists()], source.model.config
    stored = {
        # Transformers.js picks its pipeline by the encoder's type, and then feeds whatever the graph asks for.
        "model_type": encoder_config(config).model_type,
        "problem_type": problem_of(config),
        "id2label": dict(enumerate(source.outputs)),
        "label2id": {label: index for index, label in enumerate(source.outputs)},
        "transformers.js_config": {
            "dtype": "q8" if name == INT8_GRAPH else "fp32",
            "use_external_data_format": external,
        },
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


def predict_script(runner: type) -> str:
    """The modules of `runtime/` that the runner needs, joined into one file in the order of their imports."""
    sources: dict[str, str] = {}

    def add(module: str) -> None:
        source = (Path(runtime.__file__).parent / f"{module}.py").read_text(encoding="utf-8")
        for imported in RELATIVE_IMPORT.findall(source):
            add(imported)
        sources[module] = f"# ---- {module} ----\n{RELATIVE_IMPORT.sub('', source)}"

    add(runner.__module__.rpartition(".")[2])
    add("script")
    main = f'Model = {runner.__name__}\n\nif __name__ == "__main__":\n    run_script(Model)\n'
    return "\n\n".join([HEADER, *sources.values(), main])


def save_export_card(source: Predictor, made: Any, real_rows: bool, source_card: bytes | None, draft: Path) -> None:
    """It takes over the licence and the tags of the source's card, and names no file of the user's."""
    record, pipeline = record_of(source.model), pipeline_of(source.model)
    in_js = pipeline == "text-classification" and record.task != "pair" and made.check.agreement is not None
    in_js = in_js and encoder_config(source.model.config).model_type in IN_TRANSFORMERS_JS
    metadata = ModelCardData(
        base_model=record.base_model,
        language=record.language or None,
        library_name="onnx",
        pipeline_tag=pipeline,
        tags=["adapt-hf", "onnx", *["transformers.js"] * in_js],
    )
    text = template("export").render(
        record=record,
        made=made,
        int8=made.graph == INT8_GRAPH,
        task=source.task.reader.name,
        labels=source.outputs,
        real_rows=real_rows,
        in_js=in_js,
        columns={name: field_names(record.columns.get(name, name)) for name in ("text", "text_pair")},
    )
    earlier = None if source_card is None or is_edited(source_card) else source_card
    save_card(inheriting(sealed(metadata, text).encode(), earlier).decode(), made.folder, draft)
