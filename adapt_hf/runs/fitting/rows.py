"""All that a run learns from: labelled rows, a list of labels, and unlabelled rows. Two of the three may be missing."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from ...console import notice
from ...data.cells import quoted
from ...data.label_list import holds_other_values, name_texts, read_label_list
from ...data.labels import natural_key
from ...data.pool import read_pool
from ...data.readers import MULTILABEL, TAGGING, TEXT
from ...data.renaming import Renames, old_labels
from ...data.sources import load_evaluation
from ...data.spelling import label_key
from ...data.splits import Splits, read_as_in_training, read_splits
from ...data.unlabelled import scored_parts
from ...errors import AdaptError, listed
from ...options import TINY
from ...recipes.encoders import are_documents
from ...recipes.names import named_rows
from ...recipes.request import Request
from ...recipes.tiny import TINY_POOL_ROWS
from ...scoring.own_rows import without_training_rows
from ...storage.loading import text_columns_of

# By default a pool is sampled to this many rows, or to that many for each labelled row if that is more.
POOL_ROWS, POOL_ROWS_A_LABEL = 2_000, 4


def gather(data: Any, request: Request, scoring: bool = True) -> Splits:
    """Without `scoring`, evaluation rows are read only to keep them out of the pool."""
    asked, options = request.pool, request.data
    as_listed = {} if asked.labels is None else read_label_list(asked.labels, options.encoding)
    names = Renames(options.rename_labels).described(as_listed)
    if data is None:
        splits = names_alone(names, request)
    else:
        splits = read_splits(
            data, options, request.run.eval, request.run.holdout is None, text_columns_of(request.run.model)
        )
        splits = with_listed(splits, names, options.label_column, bool(asked.teacher)) if names else splits
    if options.rename_labels:
        splits = replace(splits, train=replace(splits.train, labels_as_read=[*old_labels(splits.train), *as_listed]))
    if scoring:
        splits = without_training_rows(splits, request.run.allow_seen)
    if asked.unlabelled is None:
        return splits
    known = [splits.train, *filter(None, [splits.evaluation])]
    usual = TINY_POOL_ROWS if request.preset == TINY and not are_documents(splits.train) else POOL_ROWS
    most = asked.pool_rows or max(usual, POOL_ROWS_A_LABEL * len(splits.train))
    pool = read_pool(asked.unlabelled, options, splits.train, known, most, request.run.seed)
    if len(pool) == most and not asked.pool_rows:
        notice("--pool-rows N learns from more unlabelled rows, and takes longer.")
    train = replace(splits.train, columns=splits.train.columns | pool.columns) if data is None else splits.train
    return replace(splits, train=train, pool=pool)


def names_alone(names: dict[str, str | None], request: Request) -> Splits:
    """With no labelled rows, the classes' names are the training rows."""
    run, options = request.run, request.data
    if len(names) < 2:
        raise AdaptError("Give labelled DATA to train on, or two or more classes as in --labels a,b,c.")
    needing = {"holdout": run.holdout, "shots": run.shots, "group_column": options.group_column, **request.extras}
    if unusable := [name for name, value in needing.items() if value]:
        raise AdaptError(f"With no labelled rows there is no use for {listed(unusable)}. Leave it out, or give DATA.")
    if not request.pool.teacher and (request.method.head != "auto" or request.method.mixup_name):
        raise AdaptError("Names alone need the method auto. Leave --method out, or give DATA.")
    task = options.task or ("pair" if options.pair_column else "text")
    reader = next((one for one in (TEXT, MULTILABEL, TAGGING) if task in one.choices), None)
    if reader is None or ((task != "text" or options.pair_column) and not request.pool.teacher):
        raise AdaptError(
            "Names alone serve one class for each single text; with a --teacher, also pairs, several labels and "
            "entities. Other tasks need some labelled rows."
        )
    if not request.pool.teacher:
        check_described(names, names)
    texts = {name: name for name in sorted(names, key=natural_key)} | name_texts(names)
    rows = named_rows("--labels", texts, reader is MULTILABEL, {"text": "text", "label": "label"}, 1)
    if reader is TAGGING:
        tagged = [{"tokens": [name], "tags": [f"B-{name}"]} for name in texts]
        rows = replace(rows, rows=tagged, originals=tagged, columns={"text": "text"})
    elif task == "pair" or options.pair_column:
        pairs = [row | {"text_pair": row["text"]} for row in rows.rows]
        rows = replace(rows, rows=pairs, originals=pairs, columns=rows.columns | {"text_pair": "text_pair"})
    if run.eval is None:
        return Splits(reader, rows, listed=names, named=True)
    table = load_evaluation(run.eval, options)
    (scored,) = scored_parts([table], lambda one: read_as_in_training(reader, one, options, {}, rows.kind))
    return Splits(reader, rows, scored, "a separate evaluation set", listed=names, named=True)


def check_described(names: dict[str, str | None], rowless: Iterable[str]) -> None:
    """A class without rows needs a name or a description in words."""
    texts = name_texts(names)
    if undescribed := [quoted(name) for name in rowless if name not in texts]:
        raise AdaptError(
            f"With no rows, {listed(undescribed)} must be told apart by words. "
            "Give --labels a file with the columns label and description."
        )


def with_listed(splits: Splits, names: dict[str, str | None], label_column: str | None, taught: bool) -> Splits:
    """The listed classes join those of the rows, whose spelling is kept. A teacher also reads those of other tasks."""
    rows = splits.train
    if taught and rows.kind in ("pair", "tagging"):
        keys = set(map(label_key, rows.labels))
        if rowless := [quoted(name) for name in names if label_key(name) not in keys]:
            raise AdaptError(f"{rows.source} has no row for {listed(rowless)}. Label one, or take it out of --labels.")
        return replace(splits, listed=names)
    if rows.kind != "text" or splits.reader not in (TEXT, MULTILABEL):
        raise AdaptError("--labels describes the classes of single texts, which these rows are not. Leave it out.")
    if label_column is None and holds_other_values(rows.columns["label"], rows.column("label"), names):
        raise AdaptError(
            f"{rows.source}: the column {quoted(rows.columns['label'])} has {listed(map(quoted, rows.labels))}, "
            "not the classes of --labels. If it holds labels, name it with --label-column. If the rows have none, "
            "give them as --unlabelled."
        )
    spelled = {label_key(name): name for name in rows.labels}
    names = {spelled.get(label_key(name), name): text for name, text in names.items()}
    if unlisted := [quoted(name) for name in rows.labels if name not in names]:
        notice(f"{rows.source} also has {listed(unlisted)}, which --labels lacks. The model learns those too.")
    present = set().union(*splits.classes)
    if rowless := [name for name in names if name not in present]:
        check_described(dict.fromkeys(present) | names, rowless)
        notice(f"{rows.source} has no row for {listed(map(quoted, rowless))}. A few teach far more than a name.")
    labels = [*rows.labels, *(name for name in names if name not in rows.labels)]
    return replace(splits, train=replace(rows, labels=labels), listed=names)
