"""Tables to examples for texts and sentence pairs."""

import shlex
from dataclasses import replace
from typing import Any, Literal

from ...console import notice
from ...errors import AdaptError, listed
from ...runtime.fields import join_texts, text_in
from ...runtime.words import whole
from .. import unlabelled
from ..cells import cell_text, counted, quoted, whole_characters
from ..columns import TITLE_NAMES, called, column_list
from ..examples import Examples
from ..labels import natural_key, read_groups, read_labels
from ..limits import MAX_ROW_CHARS, row_too_long
from ..speech.clips import audio_column
from ..table import DataOptions, Table
from ..unlabelled import NoLabelledRows
from . import numbered, targets
from .roles import Roles, find_roles, names_tags
from .targets import ADVICE, NONE, BlankRows

Problem = Literal["single", "multi", "regression"]

_SETTLED: dict[str | None, Problem] = {
    "text": "single",
    "pair": "single",
    "multilabel": "multi",
    "regression": "regression",
}


def text_problem(table: Table, options: DataOptions) -> Problem:
    """Whether each row has one class, any number of classes, or a number."""
    if options.task in _SETTLED:
        return _SETTLED[options.task]
    column, *others = find_roles(table, options, labelled=True).labels
    if others or options.blank_labels == NONE or any(isinstance(row[column], list | tuple) for row in table.rows):
        return "multi"
    texts = {cell_text(row[column]).strip() for row in table.rows} - {""}
    lists = [items for items in map(targets.as_list, texts) if items is not None]
    # A class may be called `[none]`.
    has_quotes = any(text.startswith(('["', "['")) for text in texts)
    if lists and (has_quotes or len(lists) == len(texts) or any(len(items) != 1 for items in lists)):
        return "multi"
    numbers = list(filter(targets.is_number, texts))
    commas = sorted(filter(targets.is_comma_number, texts))
    if commas and len(commas) + len(numbers) == len(texts):
        raise AdaptError(
            f"{table.source}: a label such as {quoted(commas[0])} in the column {quoted(column)} could be a number "
            "or a list of classes. Say which with --task regression or --task multilabel."
        )
    # A stray word among many amounts is a mistake to point at, not a reason to make each amount a class.
    if len(numbers) >= 0.8 * len(texts) and any("." in text and float(text) % 1 > 0 for text in numbers):
        return "regression"
    return "multi" if targets.joins_labels(texts, tags=names_tags(column)) else "single"


def read_texts(table: Table, options: DataOptions, problem: str | None, joinable: bool = True) -> Examples:
    """Checked rows. With `problem` None they have no labels and all are kept, in order.

    A text that character offsets point into is not `joinable` with others.
    """
    table = table if joinable else replace(table, joins_title=False)
    roles = find_roles(table, options, labelled=problem is not None)
    if options.text_column is None and roles.text == [audio_column(table)]:
        raise AdaptError(f"{table.source} holds sound clips, and this task reads text. Use a model trained on clips.")
    _report_roles(table, roles, joinable)
    names = {"text": roles.text} | ({"text_pair": roles.pair} if roles.pair else {})
    columns = {field: ",".join(own) for field, own in names.items()}
    inputs = {field: _read_columns(table, own) for field, own in names.items()}
    rows: list[dict[str, Any]] = [{"text": text} for text in inputs["text"]]
    for row, second in zip(rows, inputs.get("text_pair", ()), strict=False):
        row["text_pair"] = second
    no_text = {index for texts in inputs.values() for index, text in enumerate(texts) if not text.strip()}
    if problem is None:
        if no_text:
            places = listed(table.places[index] for index in sorted(no_text))
            notice(f"{table.source}: the text is empty on {places}. Such rows get no answer.")
        return Examples(table.source, rows, table.places, table.rows, columns=columns)

    if problem == "single" and options.label_column is None and len(roles.labels) == 1:
        roles = replace(roles, labels=[numbered.names_column(table, roles.labels[0])])
    blanks = BlankRows(table, options.blank_labels, no_text)
    labels, classes = _read_targets(numbered.without_hidden(table), roles.labels, problem, blanks)
    numbered.report_lone_negative(table.source, labels)
    if options.task is None and len(roles.labels) == 1:
        _report_problem(table, roles.labels[0], problem)
    elif options.task is None and not table.for_scoring and all(len(own) == 1 for own in labels if own is not None):
        notice(
            f"{table.source} is read as multi-label, but each row has one label. For one class a row, use --task text."
        )
    no_label = {index for index, label in enumerate(labels) if label is None} - no_text
    kept = [index for index in range(len(rows)) if index not in no_text and index not in no_label]
    if not kept or not (classes or problem != "multi" or table.for_scoring or options.task):
        raise NoLabelledRows(
            f"{table.source} has no row with both a text in {column_list(roles.text + roles.pair)} and a label in "
            f"{column_list(roles.labels)}. Fill them in, or choose others with --text-column and --label-column. "
            + unlabelled.ADVICE
        )
    for what, indices in (("text", no_text), ("label", no_label)):
        if indices and (what, problem) != ("label", "multi"):  # `BlankRows` has told of those
            places = listed(table.places[index] for index in sorted(indices))
            cure = f" {ADVICE[NONE]}" * (what == "label" and not table.for_scoring and names_tags(roles.labels[0]))
            cure += f" {unlabelled.LEARNING}" * (what == "label" and not table.for_scoring)
            notice(f"{table.source}: left out {counted(len(indices), 'row')} without a {what}: {places}.{cure}")

    groups = read_groups(table, options)
    for index, row in enumerate(rows):
        row["label"] = labels[index]
        if groups is not None:
            row["group"] = groups[index]
    columns["label"] = ",".join(roles.labels)
    if problem == "single" and roles.labels[0] not in table.class_names:
        present = {labels[index] for index in kept}
        classes = [name for name in classes if name in present]
    return Examples(table.source, rows, table.places, table.rows, classes, columns).select(kept)


def _read_targets(table: Table, columns: list[str], problem: str, blanks: BlankRows) -> tuple[list[Any], list[str]]:
    if len(columns) > 1:
        return _read_spread(table, columns, problem, blanks)
    if problem == "multi":
        return targets.read_label_lists(table, columns[0], blanks)
    if problem == "regression":
        return targets.read_numbers(table, columns[0]), []
    return read_labels(table, columns[0])


def _read_spread(table: Table, columns: list[str], problem: str, blanks: BlankRows) -> tuple[list[Any], list[str]]:
    """Labels in several columns: a tick under each that applies, or a name in each, as in `tag_1` and `tag_2`."""
    if problem == "regression":
        raise AdaptError(
            f"{table.source} has several label columns: {column_list(columns)}. Name one with --label-column."
        )
    cells: list[Any] = [[row[name] for name in columns if cell_text(row[name]).strip()] or None for row in table.rows]
    if not any(cells) or any(targets.is_flag_column(table, name, 0.5) for name in columns):
        classes = sorted(columns, key=natural_key)
        cells = targets.read_flags(table, classes, blanks if problem == "multi" else None)
        if problem == "multi":
            return cells, classes
    joined = replace(table, rows=[{",".join(columns): cell} for cell in cells])
    return _read_targets(joined, [",".join(columns)], problem, blanks)


def _read_columns(table: Table, columns: list[str]) -> list[str]:
    first, *others = (_read_column(table, column) for column in columns)
    texts = list(map(join_texts, zip(first, *others, strict=True))) if others else first
    for text, place in zip(texts, table.places, strict=True):
        if len(text) > MAX_ROW_CHARS:
            raise row_too_long(table.source, place)
    return texts


def _read_column(table: Table, column: str) -> list[str]:
    cells = [row[column] for row in table.rows]
    if set(map(type, cells)) == {str} and whole(joined := "".join(cells)) == joined:
        return cells
    texts, broken = [], []
    for row, place in zip(table.rows, table.places, strict=True):
        rich = isinstance(row[column], dict) and not {"text", "content"}.isdisjoint(row[column])
        if isinstance(row[column], list | tuple | dict | bytes) and not rich:
            raise AdaptError(
                f"{table.source}, {place}: the column {quoted(column)} holds a {type(row[column]).__name__}, "
                "not a text. Name the texts' column with --text-column."
            )
        text = text_in(row[column])
        texts.append(whole_characters(text))
        if texts[-1] != text:
            broken.append(place)
    if broken:
        notice(f"{table.source}: a broken character was replaced by \ufffd on {listed(broken)}.")
    return texts


def _report_problem(table: Table, column: str, problem: str) -> None:
    """Say so when cells that could also be class names are read as something else."""
    if problem == "regression":
        reading = "numbers to predict"
    elif problem == "multi" and all(targets.as_list(row[column]) is None for row in table.rows):
        reading = "lists of labels"
    else:
        return
    notice(f"{table.source}: {quoted(column)} is read as {reading}. To take its values as classes, use --task text.")


def _report_roles(table: Table, roles: Roles, joinable: bool) -> None:
    if roles.inferred:
        texts = " and ".join(" with ".join(map(quoted, own)) for own in (roles.text, roles.pair) if own)
        labels = f" and the labels from {column_list(roles.labels)}" if roles.labels else ""
        notice(f"{table.source}: reading the text from {texts}{labels}.")
    if roles.unused_flags:
        notice(
            f"{table.source}: the yes and no in {column_list(roles.unused_flags)} are not read. If each column is a "
            f"label, give --label-column {','.join([*roles.labels, *roles.unused_flags])}."
        )
    if roles.unused_texts:
        other = roles.unused_texts[0]
        is_title = called([other], TITLE_NAMES, nested=True)
        both = shlex.quote(",".join([other, *roles.text] if is_title else [*roles.text, other]))
        notice(
            f"{table.source}: reading {column_list(roles.text + roles.pair)}, and not the text in "
            f"{listed(map(quoted, roles.unused_texts))}." + f" --text-column {both} joins them." * joinable
        )
