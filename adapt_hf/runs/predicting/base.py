"""Data in, predictions or scores out: what a model in torch and an exported one share. It imports no torch."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...console import notice
from ...data.cells import quoted
from ...data.examples import Examples
from ...data.formats.parts import exists
from ...data.matching import match_labels
from ...data.renaming import ModelRenames
from ...data.sources import load_evaluation, load_splits, stream_evaluation, stream_inputs, without_split
from ...data.splits import for_other_table, read_as_in_training
from ...data.table import DataOptions, Table
from ...data.text.synonyms import SHARE, swap_synonyms
from ...data.unlabelled import scored_parts
from ...errors import AdaptError, listed
from ...runtime.abstaining import KEYWORDS, NEVER, ONLY_CLASSES, Abstention
from ...runtime.answers import Prediction, finished
from ...scoring.judging import ACCURACY
from ...storage.record import Record
from ...tasks.scoring import Scoring

if TYPE_CHECKING:
    from ...scoring.evaluation import EvaluationFolder

SEEN_CURE = (
    "Leave those out with --without TRAINING_DATA, or let adapt-hf review estimate the scores from the training rows. "
    "--allow-seen scores them all the same."
)


class BasePredictor(ABC):
    """`predict` and `evaluate` take data in any form that `fit` does, and its options for columns and encoding."""

    task: Scoring
    #: The tokenizer or feature extractor.
    processor: Any

    @property
    @abstractmethod
    def record(self) -> Record | None: ...

    @property
    @abstractmethod
    def outputs(self) -> list[str]:
        """The names of the model's outputs."""

    @abstractmethod
    def answer(self, examples: Examples) -> list[Prediction]:
        """One prediction a row, in order and without `input`."""

    @abstractmethod
    def cut_rows(self, examples: Examples) -> list[str]:
        """The places of the rows whose end is not read."""

    def predict(self, data: Any, **options: Any) -> list[Prediction]:
        """One prediction a row, in order, with the row's own fields under `input`. `data` may be a list of texts.

        With `abstain=True`, `min_familiarity` or `min_score`, the `label` of a row under the limit is `None`.
        An empty text has `None` for every field of its answer.
        """
        abstention = self.abstention(options)
        return list(self.stream(data, DataOptions(**options), abstention))

    def abstention(self, options: dict[str, Any]) -> Abstention:
        """Takes its keywords out of `options`."""
        abstention = Abstention.asked(**{name: options.pop(name) for name in KEYWORDS if name in options})
        if abstention and self.task.headline != ACCURACY:
            raise AdaptError(ONLY_CLASSES)
        return abstention

    def renames(self, given: Any) -> ModelRenames:
        return ModelRenames(given, self.task.labels(self.outputs), self.record.renamed if self.record else {})

    def with_renames(self, given: Any) -> "BasePredictor":
        """The model with its classes as `--rename-labels` has them."""
        from .renamed import RenamedPredictor

        return RenamedPredictor(self, change) if given and (change := self.renames(given)).changes_classes else self

    def stream(self, data: Any, options: DataOptions, abstention: Abstention = NEVER) -> Iterator[Prediction]:
        """The same, read and yielded a part at a time."""
        if isinstance(data, list) and not data:
            return
        if isinstance(data, str) and " " in data and not exists(without_split(data)[0]):
            raise AdaptError(
                f"{quoted(data)}: no such file or folder. Give a text with --text, or in Python in a list."
            )
        change, model = self.renames(options.rename_labels), self.with_renames(options.rename_labels)
        change.given.refuse_unmatched(change.known)
        for examples in self._noting_cuts(self.read(table, options, False) for table in stream_inputs(data, options)):
            yield from finished(examples.rows, model.answer(examples), examples.originals, abstention)

    def evaluate(
        self,
        data: Any,
        perturb: str | None = None,
        perturb_share: float | None = None,
        *,
        output: str | Path | None = None,
        overwrite: bool = False,
        without: Any = None,
        allow_seen: bool = False,
        **options: Any,
    ) -> dict[str, Any]:
        """Scores on labelled rows; of data with splits, on the test split if it has labels, or else validation.

        `perturb="synonyms"` first swaps `perturb_share` of the words (0.1) for WordNet synonyms. With `predict`'s
        options for abstaining, no answer is the right one for a label that the model lacks, and wrong for any other.
        `output` is a folder for `evaluation.json` and `report.html`.

        Data that holds the model's training rows is refused, unless `allow_seen`. `without` is labelled data whose rows
        are left out first, such as the training data; a tuple holds several.
        """
        if perturb != "synonyms" and (perturb is not None or perturb_share is not None):
            raise AdaptError("The one perturbation is --perturb synonyms, and --perturb-share goes with it.")
        abstention = self.abstention(options)
        settings = DataOptions(**options)
        read = partial(self.read, options=settings, labelled=True)
        # Imported here, as `predict` need not wait a second for scipy.
        from ...scoring.evaluation import EvaluationFolder
        from ...scoring.own_rows import OwnRows, without_rows

        folder = None if output is None else EvaluationFolder(output, overwrite)
        own = OwnRows("the model", self.record.traces if self.record else [], allow_seen)
        sources = () if without is None else without if isinstance(without, tuple) else (without,)
        known = (next(iter(load_splits(source, settings).values())) for source in sources)
        trained = [self.read(table, for_other_table(settings, table), True) for table in known]
        tables = stream_evaluation(data, settings) if perturb is None else [load_evaluation(data, settings)]
        parts: Iterable[Examples] = self.renames(settings.rename_labels).checked(scored_parts(tables, read))
        parts = own.checked(without_rows(parts, trained), SEEN_CURE)
        scores: dict[str, Any] = {}
        if perturb is not None:
            (examples,) = parts
            examples, swapped = swap_synonyms(examples, SHARE if perturb_share is None else perturb_share)
            parts, scores = [examples], {"words_swapped": swapped}
        scores |= self.with_renames(settings.rename_labels).score(parts, abstention, folder)
        if folder:
            folder.write(scores, self.record, own.warning)
        return scores

    def score(
        self, parts: Iterable[Examples], abstention: Abstention = NEVER, folder: "EvaluationFolder | None" = None
    ) -> dict[str, Any]:
        """The scores of all the parts together. Only counts are kept from one part to the next."""
        from ...scoring.scorecard import Scorecard

        card = Scorecard(self.outputs, bool(abstention))
        for part in self._noting_cuts(parts):
            examples = match_labels(part, self.outputs, True) if abstention else self.task.conform(part, self.outputs)
            inputs = replace(part, rows=[{key: row[key] for key in row if key != "label"} for row in part.rows])
            card.add(examples.rows, answers := list(map(abstention, self.answer(inputs if abstention else examples))))
            if folder:
                folder.add(examples, answers)
        return card.scores()

    def read(self, table: Table, options: DataOptions, labelled: bool) -> Examples:
        reader = self.task.reader
        if options.task is not None and options.task not in reader.choices:
            raise AdaptError(f"This model's task is {reader.name}, not {options.task}. Leave --task out.")
        if (record := self.record) is None:
            return reader.read(table, options, labelled)
        if record.task in reader.choices:
            options = replace(options, task=record.task)
        examples = read_as_in_training(reader, table, options, record.columns, record.task, labelled)
        return self.renames(options.rename_labels).applied_to(examples) if record.renamed else examples

    def _noting_cuts(self, parts: Iterable[Examples]) -> Iterator[Examples]:
        """One notice for all the parts, after the last."""
        source, places, rows = "", [], 0
        for part in parts:
            source, rows = part.source, rows + len(part)
            places += self.cut_rows(part)
            yield part
        notice_cuts(source, places, rows, self.processor)


def notice_cuts(source: str, places: list[str], rows: int, tokenizer: Any) -> None:
    if places:
        notice(
            f"{source}: {len(places)} of {rows} rows were cut to the limit of {tokenizer.model_max_length} tokens "
            f"({listed(places, 3)}). --max-length sets the limit in training."
        )
