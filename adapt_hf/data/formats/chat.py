"""Conversations for fine-tuning a chat model: what the user says is the text, and the last reply is the label."""

from typing import Any

from ...errors import AdaptError
from ...runtime.fields import join_texts, text_in
from ..cells import parse_object, quoted
from ..columns import LABEL_NAMES, TEXT_NAMES, called
from ..table import DataOptions, Table
from .editing import with_column

_USERS, _ASSISTANTS = ("user", "human"), ("assistant", "gpt", "model")
_CONTENT = ("content", "value", "parts")


def wrote(table: Table, options: DataOptions) -> bool:
    columns = _columns(table)
    own_text = set(called(table.columns, TEXT_NAMES)).difference(columns)
    return bool(columns) and (options.text_column in columns or (options.text_column is None and not own_text))


def inputs(table: Table, options: DataOptions) -> Table:
    return with_column(table, options.text_column or "text", [text for text, _ in _exchanges(table)])


def labelled(table: Table, options: DataOptions) -> Table:
    replies = [reply for _, reply in _exchanges(table)]
    if options.label_column or called(table.columns, LABEL_NAMES) or not any(replies):
        return inputs(table, options)
    if long := next((reply for reply in replies if len(reply) > 200), None):
        raise AdaptError(
            f"{table.source}: a reply such as {quoted(long)} is free text, not a class. If a column holds the labels, "
            "name it with --label-column; or else `adapt-hf suggest` picks the rows worth labelling."
        )
    return with_column(inputs(table, options), "label", list(map(_label_in, replies)))


def _columns(table: Table) -> list[str]:
    """One such as `messages`, or a `prompt` and its `completion`."""
    speakers = {name: {role for row in table.rows[:20] for role, _ in _turns(row[name])} for name in table.columns}
    asking = [name for name in table.columns if speakers[name].intersection(_USERS)][:1]
    return asking and asking + [name for name in table.columns if name == "completion" and speakers[name]]


def _exchanges(table: Table) -> list[tuple[str, str]]:
    columns, exchanges = _columns(table), []
    for row in table.rows:
        turns = [turn for name in columns for turn in _turns(row[name])]
        reply = turns[-1][1] if turns and turns[-1][0] in _ASSISTANTS else ""
        exchanges.append((join_texts(text for role, text in turns if role in _USERS), reply.strip()))
    return exchanges


def _turns(cell: Any) -> list[tuple[str, str]]:
    """Each speaker and text, as OpenAI, ShareGPT and Gemini spell them."""
    items = parse_object(cell)
    return [
        (str(turn.get("role") or turn.get("from")).lower(), text_in([turn.get(key) for key in _CONTENT]))
        for turn in (items if isinstance(items, list) else ())
        if isinstance(turn, dict) and ("role" in turn or "from" in turn)
    ]


def _label_in(reply: str) -> Any:
    """The reply, or of one such as `{"intent": "billing"}` its label."""
    value = parse_object(reply)
    keys = (list(value) if len(value) == 1 else called(list(value), LABEL_NAMES)) if isinstance(value, dict) else []
    return value[keys[0]] if keys else reply
