"""A trained model with its processor: data in, predictions or scores out."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from accelerate import PartialState
from transformers import PreTrainedModel

from ..console import notice
from ..data.cells import quoted
from ..data.examples import Examples
from ..data.formats.parts import exists
from ..data.scored import scored_parts
from ..data.sources import load_evaluation, stream_evaluation, stream_inputs, without_split
from ..data.splits import read_as_in_training
from ..data.table import DataOptions, Table
from ..data.text.synonyms import SHARE, swap_synonyms
from ..errors import AdaptError, listed
from ..models.configuration_adapt import AdaptVIBConfig
from ..storage.loading import encoder_config, locate, read_config, read_weights, reading
from ..storage.record import Record
from ..tasks import task_of_model
from ..tasks.base import Prediction, Task
from ..tasks.rowwise import names_of
from .machine import gains_from_bf16


@dataclass
class Predictor:
    """Both methods take data in any form that `fit` does, and its options for columns and encoding."""

    task: Task
    model: PreTrainedModel
    processor: Any
    bf16: bool = field(default=False, kw_only=True)

    @property
    def record(self) -> Record | None:
        return Record.of(self.model.config)

    def predict(self, data: Any, **options: Any) -> list[Prediction]:
        """One prediction a row, in order, with the row's own fields under `input`. `data` may be a list of texts."""
        return list(self.stream(data, DataOptions(**options)))

    def stream(self, data: Any, options: DataOptions) -> Iterator[Prediction]:
        """The same, read and yielded a part at a time."""
        if isinstance(data, list) and not data:
            return
        if isinstance(data, str) and " " in data and not exists(without_split(data)[0]):
            raise AdaptError(
                f"{quoted(data)}: no such file or folder. Give a text with --text, or in Python in a list."
            )
        for examples in self._noting_cuts(self.read(table, options, False) for table in stream_inputs(data, options)):
            for prediction, original in zip(self.answer(examples), examples.originals, strict=True):
                yield {**prediction, "input": original}

    def answer(self, examples: Examples) -> list[Prediction]:
        with self._precision():
            parts = (self.task.predict(self.model, self.processor, part) for part in examples.in_parts())
            return [prediction for part in parts for prediction in part]

    def evaluate(
        self, data: Any, perturb: str | None = None, perturb_share: float | None = None, **options: Any
    ) -> dict[str, Any]:
        """Scores on labelled rows; of data with splits, on the test split if it has labels, or else validation.

        `perturb="synonyms"` first swaps `perturb_share` of the words (0.1) for WordNet synonyms.
        """
        if perturb != "synonyms" and (perturb is not None or perturb_share is not None):
            raise AdaptError("The one perturbation is --perturb synonyms, and --perturb-share goes with it.")
        settings = DataOptions(**options)
        read = partial(self.read, options=settings, labelled=True)
        if perturb is None:
            return self.score(scored_parts(stream_evaluation(data, settings), read))
        (examples,) = scored_parts([load_evaluation(data, settings)], read)
        examples, swapped = swap_synonyms(examples, SHARE if perturb_share is None else perturb_share)
        return {"words_swapped": swapped, **self.score([examples])}

    def score(self, parts: Iterable[Examples]) -> dict[str, Any]:
        """The scores of all the parts together. Only counts are kept from one part to the next."""
        metric, rows = self.task.metric(), 0
        for part in self._noting_cuts(parts):
            examples = self.task.conform(part, names_of(self.model.config))
            with self._precision():
                for some in examples.in_parts():
                    scores = self.task.evaluate(self.model, self.processor, some, metric)
            rows += len(examples)
        return {"rows": rows, **scores}

    def read(self, table: Table, options: DataOptions, labelled: bool) -> Examples:
        reader = self.task.reader
        if options.task is not None and options.task not in reader.choices:
            raise AdaptError(f"This model's task is {reader.name}, not {options.task}. Leave --task out.")
        if (record := self.record) is None:
            return reader.read(table, options, labelled)
        if record.task in reader.choices:
            options = replace(options, task=record.task)
        return read_as_in_training(reader, table, options, record.columns, record.task, labelled)

    def _noting_cuts(self, parts: Iterable[Examples]) -> Iterator[Examples]:
        """One notice for all the parts, after the last."""
        source, places, rows = "", [], 0
        for part in parts:
            source, rows = part.source, rows + len(part)
            places += self.task.cut_rows(part, self.processor)
            yield part
        notice_cuts(source, places, rows, self.processor)

    def _precision(self) -> AbstractContextManager[Any]:
        return torch.autocast(self.model.device.type, torch.bfloat16) if self.bf16 else nullcontext()


def notice_cuts(source: str, places: list[str], rows: int, tokenizer: Any) -> None:
    if places:
        notice(
            f"{source}: {len(places)} of {rows} rows were cut to the limit of {tokenizer.model_max_length} tokens "
            f"({listed(places, 3)}). --max-length sets the limit in training."
        )


def summary(scores: dict[str, Any]) -> dict[str, Any]:
    """The scores without those by class."""
    return {name: value for name, value in scores.items() if isinstance(value, int | float)}


def load(model: str | Path, bf16: bool = False) -> Predictor:
    """Open a trained model by folder or Hub id, on the best device. Code in the checkpoint is never run.

    With `bf16` it answers faster on a device that has that precision, and its probabilities differ slightly.
    """
    source = locate(model, refresh=True)
    config = read_config(source)
    task = task_of_model(config)
    if task is None:
        raise AdaptError(
            f"{model} is not a trained classifier. Train one on it first: adapt-hf train DATA --model {model}"
        )
    model_class = task.model_class if isinstance(config, AdaptVIBConfig) else task.stock_class
    with reading(source, "tokenizer or feature extractor"):
        processor = task.load_processor(source, config)
    loaded = read_weights(model_class, source, config, new_head=False)
    device = PartialState().device
    if bf16 and not gains_from_bf16(device.type, encoder_config(config).hidden_size):
        notice("bf16 is unlikely to be faster for this model on this device, and may be slower.")
    return Predictor(task, loaded.to(device), processor, bf16=bf16)
