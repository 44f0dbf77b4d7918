"""The card of an export."""

from pathlib import Path
from typing import Any

from huggingface_hub import ModelCardData

from ..runs.predicting.predictor import Predictor
from ..runtime.fields import field_names
from ..storage.cards import inheriting, is_edited, pipeline_of, record_of, save_card, sealed, template
from ..storage.exports import INT8_GRAPH
from ..storage.loading import encoder_config

# The encoders that the `text-classification` pipeline of Transformers.js 4.3 takes.
IN_TRANSFORMERS_JS = (
    *("albert", "bart", "bert", "camembert", "convbert", "deberta", "deberta-v2", "distilbert", "electra", "esm"),
    *("eurobert", "mbart", "mobilebert", "modernbert", "mpnet", "roberta", "roformer", "squeezebert", "xlm"),
    "xlm-roberta",
)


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
