"""Tables to examples for entities: words with tags, or texts with character spans."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ...console import notice
from ...errors import AdaptError, listed
from ...runtime.schemes import OUTSIDE, TAG_FORMS, entities_of, is_tag, is_type, lacks_prefixes, tags_of
from ...runtime.words import offsets_in, paragraph_starts, word_offsets
from ..cells import cell_text, counted, parse_list, quoted
from ..columns import LABEL_NAMES, TEXT_NAMES, column_list, find_column, find_columns
from ..examples import Examples
from ..labels import check_class_count, natural_key, read_groups
from ..limits import MAX_ROW_CHARS, row_too_long
from ..spelling import label_key
from ..table import DataOptions, Table
from ..text.rows import read_texts
from ..unlabelled import ADVICE
from .spans import described, is_span, read_spans, tag_words

WORD_NAMES = ("tokens", "words", "token", "word", "tokenized_text")
TAG_NAMES = ("ner_tags", "tags", "ner", "ner_tag", "ner_labels", "tag", "word_labels", "labels", "label")
SPAN_NAMES = ("spans", "entities", "ents", "annotations", *TAG_NAMES)
SENTENCE_NAMES = ("sentence_id", "sentence #", "sent_id", "sentence_idx", "sentence")
_SNIFFED_ROWS = 200


def looks_tagged(table: Table, options: DataOptions) -> bool:
    if "," in str(options.label_column) and options.label_column not in table.columns:
        return False  # one column for each label of a text
    if (spans := _span_column(table, options)) is not None:
        # Tools that could also mark entities write an empty list beside each class.
        return any(parse_list(row[spans]) for row in table.rows) or find_column(table, None, LABEL_NAMES) is None
    words, tags = _word_column(table, options), find_column(table, options.label_column, TAG_NAMES, "--label-column")
    if words is not None and _holds_words(table, words):
        if tags is None:
            return find_column(table, None, (*TEXT_NAMES, *LABEL_NAMES)) is None
        return any(parse_list(row[tags]) is not None or is_tag(cell_text(row[tags])) for row in table.rows)
    if words is None or tags is None:
        return False
    # Tags in a text file: lists as pandas writes them, tags between spaces, or one word a row.
    found = [tag for row in table.rows[:_SNIFFED_ROWS] for tag in _items(row[tags])]
    valid = [tag for tag in found if isinstance(tag, str) and is_tag(tag)]
    if lacks_prefixes(map(str, found)):
        return _has_bare_tags(table, words, tags)
    return len(valid) > 0.9 * len(found) and OUTSIDE in valid and any(len(tag) > 1 for tag in valid)


def word_lists(table: Table, options: DataOptions) -> bool:
    """Whether the rows are lists of words, and have no text to read in their place."""
    words = _word_column(table, options)
    has_text = options.text_column is None and find_column(table, None, ("text",)) is not None
    return words is not None and not has_text and _holds_words(table, words)


def _has_bare_tags(table: Table, words: str, tags: str) -> bool:
    """Classes may be called O too, so it takes a tag for each word, and rows that are plainly of words."""
    lengths = [(len(_items(row[words])), len(_items(row[tags]))) for row in table.rows[:_SNIFFED_ROWS]]
    of_words = words.lower() in WORD_NAMES and _sentence_column(table, words) is not None
    return sum(a == b for a, b in lengths) > 0.9 * len(lengths) and (of_words or max(map(min, lengths)) > 1)


def read_tagged(table: Table, options: DataOptions, labelled: bool) -> Examples:
    """Rows with `tokens` and IOB2 `tags`. Unlabelled rows have `tokens`, or the `text` as it was given."""
    if options.pair_column is not None or len(find_columns(table, options.text_column, "--text-column")) > 1:
        raise AdaptError("Entities are found in one text a row. Name one --text-column, and leave --pair-column out.")
    words = _word_column(table, options)
    if not labelled:
        if words is None or not word_lists(table, options):
            return _texts(table, options)
        rows = [{"tokens": _words(table, index, words)} for index in range(len(table.rows))]
        return Examples(table.source, rows, table.places, table.rows, columns={"text": words})
    if (spans := _span_column(table, options)) is not None:
        return _finished(table, options, _from_spans(table, options, spans))
    tags = find_column(table, options.label_column, TAG_NAMES, "--label-column")
    if words is None or tags is None:
        raise AdaptError(
            f"{table.source} needs the columns tokens and tags, or text and spans, and has "
            f"{column_list(table.columns)}. Name the two with --text-column and --label-column. {ADVICE}"
        )
    if not any(parse_list(row[tags]) is not None or any(map(is_tag, _items(row[tags]))) for row in table.rows):
        raise AdaptError(
            f"{table.source}: the column {quoted(tags)} holds no tags, and entities need one for each word. {TAG_FORMS}"
        )
    found = {tag for index in range(len(table.rows)) for tag in _tags(table, index, tags)}
    if bare := lacks_prefixes(found) and any(map(is_type, found)):
        notice(f"{table.source}: the tags have no B- or I-, so neighbouring words of one type are one entity.")
    cells = (row[tags] for row in table.rows)
    if all(isinstance(tag, str) and (not tag or is_tag(tag) or (bare and is_type(tag))) for tag in cells) and all(
        len(_items(row[words])) <= 1 for row in table.rows
    ):
        table = _gathered(table, words, tags)
    rows = [_tagged_row(table, index, words, tags, bare) for index in range(len(table.rows))]
    columns = {"text": words, "label": tags}
    return _finished(table, options, Examples(table.source, rows, table.places, table.rows, columns=columns))


def with_types(examples: Examples, name_of: dict[str, str]) -> Examples:
    """The rows with their entity types spelled anew."""
    if merged := [f"{quoted(old)} as {quoted(new)}" for old, new in name_of.items() if old != new]:
        notice(f"{examples.source}: entity types that look alike are merged. Read {listed(merged)}.")
    rows = [
        row | {"tags": [tag if tag == OUTSIDE else tag[:2] + name_of.get(tag[2:], tag[2:]) for tag in row["tags"]]}
        for row in examples.rows
    ]
    return replace(examples, rows=rows)


def breaks_of(examples: Examples) -> Iterator[list[int]]:
    """For each row, the words that follow an empty line in its text, or in the text that they were taken from."""
    for row, original in zip(examples.rows, examples.originals, strict=True):
        if "text" in row:
            yield paragraph_starts(row["text"], word_offsets(row["text"]))
        elif isinstance(text := original.get(examples.columns.get("text", "")), str):
            yield paragraph_starts(text, offsets_in(text, row["tokens"]))
        else:
            yield []


def _items(cell: Any) -> list[Any]:
    items = parse_list(cell)
    return cell_text(cell).split() if items is None else items


def _holds_words(table: Table, column: str) -> bool:
    cells = (parse_list(row[column]) for row in table.rows[:_SNIFFED_ROWS])
    return any(cell and isinstance(cell[0], str) for cell in cells)


def _word_column(table: Table, options: DataOptions) -> str | None:
    if len(find_columns(table, options.text_column, "--text-column")) > 1:
        return None
    return find_column(table, options.text_column, (*WORD_NAMES, "text", "sentence"), "--text-column")


def _span_column(table: Table, options: DataOptions) -> str | None:
    """The column of character spans, unless there are words and tags too: some datasets carry both."""
    named = options.label_column
    found = [find_column(table, named, [name], "--label-column") for name in SPAN_NAMES]
    cells = {name: [parse_list(row[name]) for row in table.rows] for name in dict.fromkeys(found) if name is not None}
    filled = {name: next(filter(None, lists), None) for name, lists in cells.items()}
    words = _word_column(table, options)
    if words is not None and _holds_words(table, words) and any(c and not is_span(c[0]) for c in filled.values()):
        return None
    with_spans = [name for name, cell in filled.items() if cell and is_span(cell[0])]
    # Rows without any entity can still be scored, so an empty column counts where nothing else holds labels.
    empty = [name for name in cells if [] in cells[name] and not filled[name] and name.lower() in ("spans", "entities")]
    return next(iter(with_spans or (empty if len(empty) == len(cells) else [])), None)


def _texts(table: Table, options: DataOptions) -> Examples:
    return read_texts(table, replace(options, task="text", label_column=None), None, joinable=False)


def _check_other_spans(table: Table, options: DataOptions, column: str) -> None:
    """In two tools' exports joined into one file, the rows of one would pass for rows without entities."""
    for other in (name for name in table.columns if name != column and name.lower() in SPAN_NAMES):
        filled = [i for i, row in enumerate(table.rows) if (cell := parse_list(row[other])) and is_span(cell[0])]
        if lost := [table.places[i] for i in filled if parse_list(table.rows[i][column]) is None]:
            raise AdaptError(
                f"{table.source}, {lost[0]}: the spans are under {quoted(other)}, and in other rows under "
                f"{quoted(column)}. Use one name throughout."
            )
        if filled and options.label_column is None:
            notice(f"{table.source}: reading spans from {quoted(column)}. --label-column {other} takes the others.")


def _from_spans(table: Table, options: DataOptions, column: str) -> Examples:
    _check_other_spans(table, options, column)
    texts = _texts(table, options)
    rows: list[dict[str, Any]] = []
    inexact = []
    for text, original, place in zip(texts.column("text"), table.rows, table.places, strict=True):
        where, values = f"{table.source}, {place}", parse_list(original[column])
        if values is None and cell_text(original[column]):
            raise AdaptError(f"{where}: {quoted(str(original[column]))} is not a list of spans. Write [] for none.")
        words, tags, misses = tag_words(text, read_spans(values or [], text, where), where)
        rows.append({"tokens": words, "tags": tags})
        inexact += [f"{described(span, text)} on {place}" for span in misses]
    classes = find_column(table, None, [name for name in LABEL_NAMES if name != column.lower()])
    if classes is not None and options.task is None and options.label_column is None:
        notice(
            f"{table.source}: reading spans from {quoted(column)}. To classify by {quoted(classes)}, use --task text."
        )
    if inexact:
        notice(
            f"{table.source}: {counted(len(inexact), 'span')} not on word boundaries, and taken as the words "
            f"touched: {listed(inexact, 3)}."
        )
    return replace(texts, rows=rows, columns={"text": texts.columns["text"], "label": column})


def _sentence_column(table: Table, words: str) -> str | None:
    return find_column(table, None, [name for name in SENTENCE_NAMES if name != words.lower()])


def _gathered(table: Table, words: str, tags: str) -> Table:
    """A table of one word a row, as one of sentences. A sentence's id may stand on its first word alone."""
    column = _sentence_column(table, words)
    if column is None:
        raise AdaptError(
            f"{table.source} has one word a row, but nothing says where a sentence ends. Add a column sentence_id."
        )
    rows: list[dict[str, Any]] = []
    places = []
    for row, place in zip(table.rows, table.places, strict=True):
        if not rows or cell_text(row[column]) not in ("", cell_text(rows[-1][column])):
            rows.append(row | {words: [], tags: []})
            places.append(place)
        rows[-1][words].append(row[words])
        rows[-1][tags].append(row[tags])
    return replace(table, rows=rows, places=places)


def _words(table: Table, index: int, column: str) -> list[str]:
    words = _items(table.rows[index][column])
    if ... in words:
        raise AdaptError(
            f"{table.source}, {table.places[index]}: the list was cut short with ... when it was saved. "
            "Save the data as JSON Lines or Parquet."
        )
    if nested := [word for word in words if isinstance(word, dict | list | tuple)]:
        raise AdaptError(
            f"{table.source}, {table.places[index]}: {quoted(str(nested[0]))} is not a word. Give one sentence a row, "
            "as a list of strings."
        )
    # JSON can spell half of an emoji, which no tokenizer accepts.
    texts = [cell_text(word).encode("utf-16", "surrogatepass").decode("utf-16", "replace") for word in words]
    if sum(map(len, texts)) > MAX_ROW_CHARS:
        raise row_too_long(table.source, table.places[index])
    return texts


def _tags(table: Table, index: int, column: str) -> list[str]:
    names, cells = table.class_names.get(column, []), _items(table.rows[index][column])
    return [names[cell] if names and cell in range(len(names)) else cell_text(cell).strip() for cell in cells]


def _tagged_row(table: Table, index: int, word_column: str, tag_column: str, bare: bool) -> dict[str, Any]:
    where = f"{table.source}, {table.places[index]}"
    words, tags = _words(table, index, word_column), _tags(table, index, tag_column)
    if len(words) != len(tags):
        raise AdaptError(
            f"{where}: the row has {counted(len(words), 'token')} and {counted(len(tags), 'tag')}. "
            "Give every token one tag, with O for those outside an entity."
        )
    tags = [f"I-{tag}" if bare and is_type(tag) else tag for tag in tags]
    for word, tag in zip(words, tags, strict=True):
        if not is_tag(tag):
            numbers = " Tags can be numbers only in a Dataset whose ClassLabel names them." * tag.isdecimal()
            raise AdaptError(f"{where}: {quoted(tag)}, on {quoted(word)}, is not a tag. {TAG_FORMS}{numbers}")
    return {"tokens": words, "tags": tags_of(entities_of(tags), len(tags))}


def _finished(table: Table, options: DataOptions, examples: Examples) -> Examples:
    """With groups and entity types, and without the rows that hold nothing."""
    if (groups := read_groups(table, options)) is not None:
        examples = replace(examples, rows=[r | {"group": g} for r, g in zip(examples.rows, groups, strict=True)])
    if empty := [place for row, place in zip(examples.rows, examples.places, strict=True) if not row["tokens"]]:
        if len(empty) == len(examples):
            raise AdaptError(f"{table.source} has no annotated row with words. Check --text-column.")
        notice(f"{table.source}: left out {counted(len(empty), 'row')} without a word: {listed(empty)}.")
    examples = examples.select(index for index, row in enumerate(examples.rows) if row["tokens"])

    typed = Counter(tag[2:] for tags in examples.column("tags") for tag in tags if tag.startswith("B-"))
    commonest = {label_key(name): name for name, _ in reversed(typed.most_common())}
    labels = sorted(commonest.values(), key=natural_key)
    check_class_count(table, examples.columns["label"], labels)
    return replace(with_types(examples, {name: commonest[label_key(name)] for name in typed}), labels=labels)
