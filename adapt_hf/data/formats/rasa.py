"""Rasa's NLU data, in YAML, Markdown or JSON: examples under their intent, with entities marked in the text."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...console import notice
from ...errors import AdaptError, listed
from ..cells import Record, counted, quoted
from ..entities.spans import TASK_NAMES
from ..table import DataOptions, Table
from .editing import with_column, without_columns
from .textfile import format_suffix, whole_text

SUFFIXES = (".yml", ".yaml")
# [Oslo](city), [Oslo](city:OSL), [Oslo]{"entity": "city"} and [Oslo][{"entity": "city"}, ...]
_MARKED = re.compile(r"\[([^\[\]]++)\](?:\(([^():]++)(?::[^()]*+)?\)|(\{[^{}]*+\}|\[\{[^\[\]]*+\]))")
_HEADING = re.compile(r"^## *(intent|synonym|regex|lookup):(.*)", re.MULTILINE)
_COMMENT = re.compile(r"<!--(?:(?!<!--).)*?-->", re.DOTALL)
# Under a usual name, the entities would be read in place of the intents.
_ENTITIES = "marked_entities"


def wrote(table: Table, options: DataOptions) -> bool:
    return _ENTITIES in table.columns


def labelled(table: Table, options: DataOptions) -> Table:
    """The intents, unless entities were asked for. Rows to score have both, for either kind of model."""
    entities, plain = [row[_ENTITIES] for row in table.rows], without_columns(table, [_ENTITIES])
    if table.for_scoring or options.task in TASK_NAMES or options.label_column == "entities":
        return with_column(plain, "entities", entities)
    if options.task is None and (marked := sum(len(own or ()) for own in entities)):
        found = counted(marked, "entity", "entities")
        notice(f"{table.source}: reading the intents. For its {found}, use --task tagging.")
    return plain


def is_markdown(head: list[str]) -> bool:
    return any(map(_HEADING.match, head))


def json_row(example: Any) -> Any:
    if not isinstance(example, dict):
        return example
    return {"text": example.get("text"), "intent": example.get("intent"), _ENTITIES: example.get("entities") or []}


def rasa_records(path: Path, encoding: str | None) -> Iterator[Record]:
    blocks = _markdown_blocks if format_suffix(path) == ".md" else _yaml_blocks
    numbers: Counter[str] = Counter()
    others: Counter[str] = Counter()
    for block in blocks(whole_text(path, encoding), path):
        if not isinstance(intent := block.get("intent"), str):
            others[next(iter(block), "empty")] += 1
            continue
        for example in _examples(block.get("examples", ""), f"{path}, intent {intent}"):
            numbers[intent] += 1
            place = f"example {numbers[intent]} of {intent}"
            text, entities = _unmarked(example, f"{path}, {place}")
            yield place, {"text": text, "intent": intent, _ENTITIES: entities}
    if others:
        notice(f"{path}: only intents are read, and not {listed(f'{kind} ({n:,})' for kind, n in others.items())}.")


def _markdown_blocks(text: str, path: Path) -> list[dict[str, Any]]:
    _, *parts = _HEADING.split(_COMMENT.sub("", text.replace("\r", "\n")))
    return [{parts[at]: parts[at + 1].strip(), "examples": parts[at + 2]} for at in range(0, len(parts), 3)]


def _yaml_blocks(text: str, path: Path) -> list[dict[str, Any]]:
    import yaml

    try:
        # This loader builds only strings, lists and dicts, so an intent called `no` keeps its name.
        document = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        line = f", line {mark.line + 1}" if (mark := getattr(error, "problem_mark", None)) else ""
        problem = getattr(error, "problem", "too deep, or with a control character")
        raise AdaptError(f"{path}{line}: this is not valid YAML ({problem}). Check its indents and quotes.") from error
    blocks = document.get("nlu") if isinstance(document, dict) else None
    if not isinstance(blocks, list) or not all(isinstance(block, dict) for block in blocks):
        raise AdaptError(f"{path} has no list under `nlu`. Of YAML files, only Rasa's NLU data is read.")
    return blocks


def _examples(examples: Any, where: str) -> Iterator[str]:
    """A block of lines that start with a dash, or a list whose items may have `text` and `metadata`."""
    is_list = isinstance(examples, list)
    for item in examples if is_list else filter(str.strip, str(examples).split("\n")):
        text = item.get("text") if isinstance(item, dict) else item
        if not isinstance(text, str) or not (is_list or text.lstrip().startswith(("-", "*", "+"))):
            shown = quoted(text) if isinstance(text, str) else "an item"
            raise AdaptError(f"{where}: {shown} is not an example. Write each as a line of a dash and its text.")
        yield text.strip() if is_list else text.lstrip()[1:].strip()


def _unmarked(example: str, where: str) -> tuple[str, list[Any]]:
    text, entities, done = "", [], 0
    for mark in _MARKED.finditer(example):
        try:
            given = json.loads(mark[3]) if mark[3] else {"entity": mark[2]}
            names = dict.fromkeys(one["entity"] for one in (given if isinstance(given, list) else [given]))
        except (ValueError, KeyError, TypeError) as error:
            raise AdaptError(f"{where}: {quoted(mark[0])} names no entity. Write it as [Oslo](city).") from error
        text += example[done : mark.start()]
        entities += [[len(text), len(text) + len(mark[1]), name] for name in names]
        text, done = text + mark[1], mark.end()
    return text + example[done:], entities
