"""The user's data to a task, its training rows, and the rows that score it."""

from dataclasses import dataclass, field, replace
from typing import Any

from ..console import notice
from ..errors import AdaptError
from ..runtime.fields import field_names
from .audit import audit, unreadable_text
from .cells import quoted
from .columns import COLUMN_OPTIONS, PAIR_NAMES, present, recorded_options
from .examples import Examples
from .formats.nested import with_flat_columns
from .matching import reread_for
from .readers import Reader, reader_of
from .renaming import ModelRenames
from .sampling import held_indices, sample_shots
from .sources import load_evaluation, load_splits
from .speech.speakers import by_speaker, telling_speakers
from .table import DataOptions, Table
from .unlabelled import scored_parts


@dataclass(frozen=True)
class Splits:
    """`scored_on` says in words what the evaluation rows are. `held` are their indices, if they were held out.

    `drawn_from` are all the labelled rows, if a share was held out or shots were drawn.
    `listed` has the classes of `--labels` with their descriptions. If `named`, the training rows are only those.
    """

    reader: Reader
    train: Examples
    evaluation: Examples | None = None
    scored_on: str | None = None
    held: list[int] | None = None
    drawn_from: Examples | None = None
    pool: Examples | None = None
    listed: dict[str, str | None] = field(default_factory=dict)
    named: bool = False

    @property
    def classes(self) -> list[list[str]]:
        return [self.reader.classes_of(row) for row in self.train.rows]

    def drawn(self, holdout: float | None, shots: int | None, seed: int) -> "Splits":
        """With a share held out to score on, and then with `shots` training rows a class."""
        splits = self if holdout is None and shots is None else replace(self, drawn_from=self.train)
        if holdout is not None:
            held = held_indices(self.train, holdout, seed, self.classes)
            splits = replace(splits, train=self.train.without(held), evaluation=self.train.select(held), held=held)
            splits = replace(splits, scored_on="a held-out share of the data")
        if shots is not None:
            splits = replace(splits, train=sample_shots(splits.train, shots, seed, splits.classes))
        return splits

    def reread_for(self, known: list[str]) -> "Splits":
        evaluation = self.evaluation and reread_for(self.evaluation, known)
        return replace(self, train=reread_for(self.train, known), evaluation=evaluation)

    def renamed_for(self, model: ModelRenames) -> "Splits":
        evaluation = self.evaluation and model.applied_to(self.evaluation)
        listed = model.of_rows.described(self.listed)
        return replace(self, train=model.applied_to(self.train), evaluation=evaluation, listed=listed)

    def by_speaker(self, options: DataOptions) -> "Splits":
        """Clips are grouped by their speakers, unless the user has said what the groups are."""
        if self.train.kind != "speech" or options.group_column is not None:
            return self
        return replace(self, train=by_speaker(self.train), evaluation=self.evaluation and by_speaker(self.evaluation))

    def warnings(self, tokenizer: Any = None) -> list[str]:
        if self.named:
            return [
                "With no labelled rows, the probabilities are not calibrated. adapt-hf suggest picks rows to label."
            ]
        seconds = [row["text_pair"] for row in self.train.rows if "text_pair" in row]
        parts = (self.train.texts, seconds, self.pool.texts if self.pool else [])
        unreadable = tokenizer and next(filter(None, (unreadable_text(texts, tokenizer) for texts in parts)), None)
        telling = self.train.kind == "speech" and telling_speakers(self.train)
        return audit(self.train, self.evaluation, self.classes) + [one for one in (unreadable, telling) if one]


def read_splits(
    data: Any,
    options: DataOptions,
    evaluation: Any = None,
    validation: bool = True,
    columns: dict[str, str] | None = None,
) -> Splits:
    """Evaluation rows are `evaluation`, or else the data's validation split unless `validation` is off.

    `columns` are those of a trained model that training starts from.
    """
    tables = load_splits(data, options)
    if "train" not in tables:
        name, table = next(iter(tables.items()))
        raise AdaptError(f"The data has a {name} split but no train split. To train on it, give {table.source} itself.")
    table, own = (
        with_recorded_columns(tables["train"], options, columns, True) if columns else (tables["train"], options)
    )
    reader = reader_of(table, own)
    train = reader.read(table, own, True)
    if evaluation is not None:
        table, scored_on = load_evaluation(evaluation, options), "a separate evaluation set"
    elif validation and "validation" in tables:
        table, scored_on = replace(tables["validation"], for_scoring=True), "the validation split"
    else:
        if "validation" in tables:
            notice(f"The validation split ({tables['validation'].source}) is left alone, as rows are held out instead.")
        if validation and "test" in tables:
            notice(f"The test split ({tables['test'].source}) is left alone. Score it with --eval, or with evaluate.")
        return Splits(reader, train)
    options = for_other_table(options, table)
    (scored,) = scored_parts([table], lambda one: read_as_in_training(reader, one, options, train.columns, train.kind))
    return Splits(reader, reread_for(train, scored.labels), scored, scored_on)


def for_other_table(options: DataOptions, table: Table) -> DataOptions:
    """The options name the training data's columns. Other rows may go by the usual names, and need no groups."""
    absent: dict[str, Any] = {}
    for option in (*COLUMN_OPTIONS.values(), "group_column"):
        named = getattr(options, option)
        if named is not None and not present(table, named):
            absent[option] = None
            if option != "group_column":
                notice(f"{table.source} has no column {quoted(named)}, so the usual names are looked for in its place.")
    return replace(options, **absent)


def with_recorded_columns(
    table: Table, options: DataOptions, columns: dict[str, str], labelled: bool
) -> tuple[Table, DataOptions]:
    """The table and the options with which to read a model's `columns`, where it has them and the user named none."""
    # A model that was trained on a body alone is not given a title too.
    table = replace(table, joins_title="text" not in columns or len(field_names(columns["text"])) > 1)
    recorded: dict[str, Any] = {option: columns[name] for name, option in COLUMN_OPTIONS.items() if name in columns}
    table = with_flat_columns(table, DataOptions(**recorded | options.given()), labelled)
    return table, replace(options, **recorded_options(table, options, columns))


def read_as_in_training(
    reader: Reader, table: Table, options: DataOptions, columns: dict[str, str], kind: str, labelled: bool = True
) -> Examples:
    """Looks first for the `columns` that training used, and refuses rows of another `kind`."""
    table, found = with_recorded_columns(table, options, columns, labelled)
    examples = reader.read(table, found, labelled)
    if kind in ("text", "pair") and examples.kind != kind:
        raise AdaptError(
            f"The model is for the task {kind}, but {examples.source} has rows for the task {examples.kind}. "
            "Give the same kind of rows as in training; --text-column, --pair-column and --task say which they are."
        )
    seconds = [second for _, second in PAIR_NAMES if second in table.columns and second not in columns.values()]
    if seconds and kind == "text" and found.text_column != options.text_column:
        notice(f"The model takes one text a row, so the column {quoted(seconds[0])} of {table.source} is not read.")
    return examples
