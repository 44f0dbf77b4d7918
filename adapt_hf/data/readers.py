"""What each task's rows look like: how they are recognised and read, and which classes a row has."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..errors import AdaptError
from ..runtime.schemes import entities_of
from .entities.rows import looks_tagged, read_tagged
from .entities.spans import TASK_NAMES
from .examples import Examples
from .renaming import Renames, renamed
from .speech.clips import looks_like_clips, read_clips
from .table import DataOptions, Table
from .text.rows import read_texts, text_problem
from .text.targets import NONE, SKIP


@dataclass(frozen=True)
class Reader:
    """
    Attributes:
        choices: The values of `--task` that select it. The first is its name.
        recognises: Whether labelled rows are this task's, when the user has not said.
        read_rows: Checked rows, labelled or not. Unlabelled ones are for prediction: all are kept, in order.
        classes_of: A row's classes, once for each time they occur in it. Counts and samples follow these.
        blank_labels: The values of `--blank-labels` that it takes.
    """

    choices: tuple[str, ...]
    recognises: Callable[[Table, DataOptions], bool]
    read_rows: Callable[[Table, DataOptions, bool], Examples]
    classes_of: Callable[[dict[str, Any]], list[str]]
    blank_labels: tuple[str, ...] = (SKIP,)

    @property
    def name(self) -> str:
        return self.choices[0]

    def read(self, table: Table, options: DataOptions, labelled: bool) -> Examples:
        if options.blank_labels not in (None, *self.blank_labels):
            raise AdaptError(f"--blank-labels is for multi-label rows, and the task is {self.name}. Leave it out.")
        return renamed(self.read_rows(table, options, labelled), Renames(options.rename_labels))


def _of_texts(form: str, classes_of: Callable[[dict[str, Any]], list[str]], *choices: str) -> Reader:
    return Reader(
        choices,
        lambda table, options: text_problem(table, options) == form,
        lambda table, options, labelled: read_texts(table, options, form if labelled else None),
        classes_of,
        (SKIP, NONE) if form == "multi" else (SKIP,),
    )


SPEECH = Reader(("speech",), looks_like_clips, read_clips, lambda row: [row["label"]])
TAGGING = Reader(
    TASK_NAMES, looks_tagged, read_tagged, lambda row: [entity.label for entity in entities_of(row["tags"])], ()
)
MULTILABEL = _of_texts("multi", lambda row: row["label"], "multilabel")
REGRESSION = _of_texts("regression", lambda row: [], "regression")
TEXT = _of_texts("single", lambda row: [row["label"]], "text", "pair")
# Data goes to the first that recognises it, so the most particular come first.
READERS = [SPEECH, TAGGING, MULTILABEL, REGRESSION, TEXT]


def reader_of(table: Table, options: DataOptions) -> Reader:
    if options.task is None:
        return next(reader for reader in READERS if reader.recognises(table, options))
    by_choice = {choice: reader for reader in READERS for choice in reader.choices}
    if options.task not in by_choice:
        raise AdaptError(f"There is no task {options.task!r}. Choose one of: {', '.join(sorted(by_choice))}.")
    return by_choice[options.task]
