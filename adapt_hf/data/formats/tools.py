"""The labelling tools whose exports arrive as tables, and need their own reading."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from ...errors import AdaptError
from ..cells import quoted
from ..columns import NOT_READ, name_key
from ..predictions import flattened
from ..provenance import without_predictions
from ..table import DataOptions, Table
from . import argilla, audiofolder, chat, doccano, gliner, label_studio, prodigy, rasa, sheets, spacy
from .nested import with_flat_columns


class Tool(NamedTuple):
    """`labelled` gives a plain table of the finished rows. `inputs` readies rows to predict, and keeps them all."""

    wrote: Callable[[Table, DataOptions], bool]
    labelled: Callable[[Table, DataOptions], Table]
    inputs: Callable[[Table, DataOptions], Table] | None = None


# A table goes to the first that recognises it. doccano's leave the fewest traces.
TOOLS = (
    Tool(sheets.wrote, sheets.labelled, sheets.inputs),
    Tool(argilla.wrote, argilla.labelled),
    Tool(label_studio.wrote, label_studio.labelled, label_studio.inputs),
    Tool(prodigy.wrote, prodigy.labelled),
    Tool(label_studio.wrote_flat, label_studio.labelled_flat),
    Tool(rasa.wrote, rasa.labelled),
    Tool(spacy.wrote_corpus, spacy.labelled_corpus),
    Tool(spacy.wrote, spacy.labelled),
    Tool(gliner.wrote, gliner.labelled),
    Tool(chat.wrote, chat.labelled, chat.inputs),
    Tool(audiofolder.is_common_voice, audiofolder.with_clips, audiofolder.with_clips),
    Tool(doccano.wrote, doccano.labelled),
)


def tool_of(table: Table, options: DataOptions) -> Tool | None:
    return next((tool for tool in TOOLS if table.rows and tool.wrote(table, options)), None)


def as_labelled(table: Table, options: DataOptions) -> Table:
    ours = [name for name in table.columns if name.endswith(NOT_READ)]
    if named := [name for name in ours if name_key(name) == name_key(str(options.label_column))]:
        raise AdaptError(
            f"{table.source}: {quoted(named[0])} is from adapt-hf, and is never read as the labels. "
            "Copy the ones that are right into the labels' column, and leave --label-column out."
        )
    table = without_predictions(table, options)
    table = tool.labelled(table, options) if (tool := tool_of(table, options)) else table
    table = with_flat_columns(table, options, labelled=True)
    return replace(table, columns=[name for name in table.columns if not name.endswith(NOT_READ)])


def as_inputs(table: Table, options: DataOptions) -> Table:
    table = flattened(table)
    # Some tools are known only by a look at every cell, which predict is spared unless the table may need changing.
    if table.rows and any(tool.inputs and tool.wrote(table, options) for tool in TOOLS):
        table = tool.inputs(table, options) if (tool := tool_of(table, options)) and tool.inputs else table
    return with_flat_columns(table, options, labelled=False)
