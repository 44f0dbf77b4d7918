"""Trace a model, check the graph, quantise it if asked, and check again."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ..console import notice, without_notices
from ..data.examples import Examples
from ..data.sources import load_evaluation, load_inputs
from ..data.table import DataOptions
from ..data.unlabelled import scored_parts
from ..errors import AdaptError
from ..runs.predicting.onnx_predictor import ExportedPredictor
from ..runs.predicting.predictor import Predictor, load
from ..storage.cards import stored_card
from ..storage.exports import FLOAT_GRAPH, INT8_GRAPH
from .checking import Check, answers_of, compare, made_up_inputs, require_close, require_same
from .folder import drafting, save_export_card, write_graph, write_script_and_tokenizer
from .quantising import Quantiser
from .speech_graphs import speech_graph, speech_settings
from .text_graphs import text_graph, text_settings

MAX_CHECKED_ROWS = 2000


@dataclass
class Export:
    """`size` is the graph's, and `source_size` that of the model's weights in float, both in bytes."""

    folder: Path
    graph: str
    size: int
    source_size: int
    checked_on: str
    check: Check


def write_export(
    model: str | Path, output: str | Path, int8: bool, check: Any, overwrite: bool, options: dict[str, Any]
) -> Export:
    if options and check is None:
        raise AdaptError(
            f"{', '.join(options)}: these options are for the rows of --check. Give it, or leave them out."
        )
    folder = Path(output).expanduser()
    with drafting(folder, overwrite) as draft:
        source = load(model)
        source.model.cpu().float()
        is_speech = source.task.reader.name == "speech"
        settings = speech_settings(source) if is_speech else text_settings(source)
        made_up = made_up_inputs(source, 0)
        rows = made_up_inputs(source, 1, long=False) if check is None else rows_to_check(source, check, options)
        expected_made_up, expected = answers_of(source, made_up), answers_of(source, rows)
        source_size = sum(weights.nbytes for weights in source.model.parameters())
        write_script_and_tokenizer(draft, source)

        graph = speech_graph(source) if is_speech else text_graph(source)
        quantiser = Quantiser(graph) if int8 else None
        size = write_graph(draft, FLOAT_GRAPH, graph, source, settings)
        exported = ExportedPredictor(draft)
        if quantiser:  # checking the float graph also calibrates
            exported.model.run = partial(lambda run, inputs: quantiser.observe(run(inputs)), exported.model.run)
        require_same(compare(source, made_up, expected_made_up, answers_of(exported, made_up)), made_up.source)
        if quantiser:
            del exported.model.run, exported  # frees the float session, which the wrapper holds in a cycle
            quantiser.quantise()
            size = write_graph(draft, INT8_GRAPH, graph, source, settings)
            exported = ExportedPredictor(draft)
        result = compare(source, rows, expected, answers_of(exported, rows))
        (require_close if int8 else require_same)(result, rows.source)

        made = Export(folder, INT8_GRAPH if int8 else FLOAT_GRAPH, size, source_size, rows.source, result)
        save_export_card(source, made, check is not None, stored_card(Path(model).expanduser()), draft)
    return made


def rows_to_check(source: Predictor, data: Any, data_options: dict[str, Any]) -> Examples:
    """With their labels, if they have any that the model knows."""
    options = DataOptions(**data_options)
    try:
        parts = scored_parts([load_evaluation(data, options)], partial(source.read, options=options, labelled=True))
        (rows,) = source.renames(options.rename_labels).checked(parts)
        rows = source.task.conform(rows, source.outputs)
    except AdaptError as error:
        with without_notices():
            rows = source.read(load_inputs(data, options), options, labelled=False)
        notice(f"Comparing the answers only, without scores. {error}")
    if len(rows) > MAX_CHECKED_ROWS:
        notice(f"Checking on {MAX_CHECKED_ROWS:,} of the {len(rows):,} rows of {rows.source}.")
        rows = rows.select(index * len(rows) // MAX_CHECKED_ROWS for index in range(MAX_CHECKED_ROWS))
    return rows
