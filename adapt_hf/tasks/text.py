"""One class, any number of labels, or a number, for each text or sentence pair."""

import copy
import inspect
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

import torch
from datasets import Dataset, concatenate_datasets
from torch import Tensor
from transformers import AutoModelForSequenceClassification, DataCollatorWithPadding, PreTrainedConfig, PreTrainedModel

from ..data.examples import Examples
from ..errors import AdaptError
from ..models import BertForAdaptVIB
from ..models.configuration_adapt import is_tiny
from ..models.losses import MULTI_LABEL, REGRESSION, problem_of
from ..options import RunOptions
from ..runtime.fields import may_overflow
from ..runtime.word_cache import WordCache
from ..storage.record import Record
from ..training.features import backbone, evaluating, like_length_batches, row_features
from .base import NEEDS_PAIRS, Base, RowTask, names_of
from .scoring import MultiLabelScoring, RegressionScoring
from .text_inputs import inputs_of_new, inputs_of_trained
from .text_windows import WINDOWS_A_ROW, drawn_windows
from .tokenizing import edges_of, load_tokenizer

# The field of a row that has a teacher's probability for each output, to train on in place of its label.
SOFT_LABEL = "soft_label"


class TextTask(RowTask):
    model_class = BertForAdaptVIB
    stock_class = AutoModelForSequenceClassification

    def supports_config(self, config: PreTrainedConfig) -> bool:
        stock = any(name.endswith("ForSequenceClassification") for name in config.architectures or [])
        ours = config.model_type == self.model_class.config_class.model_type
        return (ours or stock) and problem_of(config) == self.problem_type

    def load_processor(self, model: str, config: PreTrainedConfig) -> Any:
        return load_tokenizer(model, config)

    def configure(
        self, base: Base, examples: Examples, options: RunOptions, head: dict[str, Any] | None
    ) -> tuple[Base, dict[str, Any]]:
        if head is None:
            tokenizer, fields = inputs_of_trained(base, examples, options)
        else:
            tokenizer, fields = inputs_of_new(base, examples, options, head)
        if (vars(base.config) if head is None else fields).get("pooling") == "aligned":
            if examples.kind != "pair" or tokenizer.sep_token_id is None:
                raise AdaptError(NEEDS_PAIRS)
            fields["separator_id"] = tokenizer.sep_token_id
        return base._replace(processor=tokenizer), fields

    def cut_rows(self, examples: Examples, processor: Any) -> list[str]:
        limit, spare = processor.model_max_length, len(processor("a", "a")["input_ids"])
        columns = inputs_of(examples)
        return [
            examples.places[index]
            for index in may_overflow(examples.rows, limit - spare)
            if len(processor(*(texts[index] for texts in columns), verbose=False)["input_ids"]) > limit
        ]

    def encode(self, examples: Examples, processor: Any, config: PreTrainedConfig) -> Dataset:
        def encoded(part: Examples) -> Dataset:
            labels = {"labels": targets(part, config)} if "label" in part.rows[0] else {}
            return Dataset.from_dict({**processor(*inputs_of(part), truncation=True), **labels})

        targets = self.soft_targets if any(SOFT_LABEL in row for row in examples.rows) else self.targets
        return concatenate_datasets([encoded(part) for part in examples.in_parts()])

    def soft_targets(self, examples: Examples, config: PreTrainedConfig) -> list[Any]:
        names, classes_of = names_of(config), self.reader.classes_of
        return [row.get(SOFT_LABEL) or [float(name in classes_of(row)) for name in names] for row in examples.rows]

    def encode_training(
        self, examples: Examples, processor: Any, model: PreTrainedModel, mixed: bool = False
    ) -> Dataset:
        dataset = self.encode(examples, processor, model.config)
        if getattr(model, "windows", None) is None:
            return dataset
        return drawn_windows(model, dataset, 1 if mixed else WINDOWS_A_ROW)

    def collator(self, processor: Any) -> Callable[[list[Any]], Any]:
        return DataCollatorWithPadding(processor)

    def export_settings(self, processor: Any, config: PreTrainedConfig) -> dict[str, Any]:
        record = Record.of(config)
        return ({"opening_tokens": config.opening_tokens} if is_tiny(config) else {}) | {
            "padding_side": processor.padding_side,
            "added_tokens": len(processor("a", "a")["input_ids"]),
            "pairs": record.task == "pair" if record else False if getattr(config, "window_tokens", None) else None,
            "label_thresholds": getattr(config, "label_thresholds", None),
        }

    def further_inputs(self, model: PreTrainedModel, processor: Any) -> list[str]:
        typed = "token_type_ids" in inspect.signature(backbone(model).forward).parameters
        return ["token_type_ids"] * (typed and "token_type_ids" in processor("a"))

    def embed(self, model: PreTrainedModel, processor: Any, examples: Examples) -> Tensor:
        return row_features(model, tokenized(examples, processor), self.collator(processor), self.prediction_batch_size)

    def forward(self, model: PreTrainedModel, processor: Any, examples: Examples) -> Iterator[tuple[Any, Any]]:
        if is_tiny(model.config):
            batches = word_batches(model, processor, examples)
        else:
            rows, size = tokenized(examples, processor), self.prediction_batch_size
            batches = like_length_batches(model, rows, self.collator(processor), size, "Predicting")
        return ((indices, model(**batch)) for indices, batch in batches)


class MultiLabelTask(MultiLabelScoring, TextTask):
    problem_type = MULTI_LABEL

    def targets(self, examples: Examples, config: PreTrainedConfig) -> list[Any]:
        names = names_of(config)
        return [[float(name in labels) for name in names] for labels in examples.column("label")]

    def label_of(self, target: Any, names: list[str]) -> Any:
        return [name for name, value in zip(names, target, strict=True) if value]


class RegressionTask(RegressionScoring, TextTask):
    problem_type = REGRESSION

    def outputs(self, examples: Examples) -> list[str]:
        return ["value"]

    def check_trainable(self, examples: Examples) -> None:
        if len(set(examples.column("label"))) < 2:
            raise AdaptError(f"Every row of {examples.source} has the same value, so there is nothing to learn.")

    def targets(self, examples: Examples, config: PreTrainedConfig) -> list[Any]:
        return examples.column("label")

    def label_of(self, target: Any, names: list[str]) -> Any:
        return target.item()


def tokenized(examples: Examples, tokenizer: Any) -> list[dict[str, Any]]:
    """Without labels, and without a `Dataset`, which takes as long to build as one row takes to answer."""
    columns = tokenizer(*inputs_of(examples), truncation=True)
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]


@lru_cache(maxsize=1)
def word_cache_of(tokenizer: Any) -> WordCache:
    """With a copy of the fast tokenizer, since transformers sets its padding anew in each call."""
    own = copy.deepcopy(tokenizer.backend_tokenizer)
    own.no_padding()
    own.no_truncation()
    return WordCache(lambda word: own.encode(word).ids, edges_of(tokenizer)[0])


def word_batches(model: Any, tokenizer: Any, examples: Examples) -> Iterator[tuple[list[int], dict[str, Tensor]]]:
    """`like_length_batches` for a tiny model."""
    with evaluating(model):
        for indices, batch in word_cache_of(tokenizer).batches(examples.column("text"), tokenizer.model_max_length):
            yield indices, {name: torch.from_numpy(cells).to(model.device) for name, cells in batch.items()}


def inputs_of(examples: Examples) -> list[list[str]]:
    return [examples.column(field) for field in ("text", "text_pair") if field in examples.columns]
