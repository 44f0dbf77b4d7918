"""The labelling tools whose exports arrive as tables, and need their own reading."""

from collections.abc import Callable
from typing import NamedTuple

from ..table import DataOptions, Table
from . import common_voice, doccano, gliner, label_studio, label_studio_flat, prodigy, rasa, spacy, spacy_corpus


class Tool(NamedTuple):
    """`labelled` gives a plain table of the finished rows. `inputs` readies rows to predict, and keeps them all."""

    wrote: Callable[[Table, DataOptions], bool]
    labelled: Callable[[Table, DataOptions], Table]
    inputs: Callable[[Table, DataOptions], Table] = lambda table, options: table


# A table goes to the first that recognises it. doccano's leave the fewest traces.
TOOLS = (
    Tool(label_studio.wrote, label_studio.labelled, label_studio.inputs),
    Tool(prodigy.wrote, prodigy.labelled),
    Tool(label_studio_flat.wrote, label_studio_flat.labelled),
    Tool(rasa.wrote, rasa.labelled),
    Tool(spacy_corpus.wrote, spacy_corpus.labelled),
    Tool(spacy.wrote, spacy.labelled),
    Tool(gliner.wrote, gliner.labelled),
    Tool(common_voice.wrote, common_voice.with_clips, common_voice.with_clips),
    Tool(doccano.wrote, doccano.labelled),
)


def tool_of(table: Table, options: DataOptions) -> Tool | None:
    return next((tool for tool in TOOLS if table.rows and tool.wrote(table, options)), None)


def as_labelled(table: Table, options: DataOptions) -> Table:
    return tool.labelled(table, options) if (tool := tool_of(table, options)) else table


def as_inputs(table: Table, options: DataOptions) -> Table:
    return tool.inputs(table, options) if (tool := tool_of(table, options)) else table
