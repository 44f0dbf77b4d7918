"""One class for each text or sentence pair."""

from collections.abc import Callable, Iterator
from typing import Any

from datasets import Dataset, concatenate_datasets
from transformers import AutoModelForSequenceClassification, DataCollatorWithPadding, PreTrainedConfig, PreTrainedModel

from ..data.examples import Examples
from ..models import BertForAdaptVIB
from ..models.losses import problem_of
from ..training.features import like_length_batches
from .rowwise import RowTask
from .text_windows import WINDOWS_A_ROW, drawn_windows
from .tokenizing import load_tokenizer


class TextTask(RowTask):
    model_class = BertForAdaptVIB
    stock_class = AutoModelForSequenceClassification

    def made(self, config: PreTrainedConfig) -> bool:
        stock = any(name.endswith("ForSequenceClassification") for name in config.architectures or [])
        ours = config.model_type == self.model_class.config_class.model_type
        return (ours or stock) and problem_of(config) == self.problem_type

    def load_processor(self, model: str, config: PreTrainedConfig) -> Any:
        return load_tokenizer(model, config)

    def cut_rows(self, examples: Examples, processor: Any) -> list[str]:
        limit, spare = processor.model_max_length, len(processor("a", "a")["input_ids"])
        # A token stands for a byte at least, so most rows need not be tokenized to know that they fit.
        return [
            place
            for place, texts in zip(examples.places, zip(*inputs_of(examples), strict=True), strict=True)
            if sum(len(text.encode(errors="replace")) for text in texts) + spare > limit
            and len(processor(*texts, verbose=False)["input_ids"]) > limit
        ]

    def encode(self, examples: Examples, processor: Any, config: PreTrainedConfig) -> Dataset:
        def encoded(part: Examples) -> Dataset:
            labels = {"labels": self.targets(part, config)} if "label" in part.rows[0] else {}
            return Dataset.from_dict({**processor(*inputs_of(part), truncation=True), **labels})

        return concatenate_datasets([encoded(part) for part in examples.in_parts()])

    def encode_training(
        self, examples: Examples, processor: Any, model: PreTrainedModel, mixed: bool = False
    ) -> Dataset:
        dataset = self.encode(examples, processor, model.config)
        if getattr(model, "windows", None) is None:
            return dataset
        return drawn_windows(model, dataset, 1 if mixed else WINDOWS_A_ROW)

    def collator(self, processor: Any) -> Callable[[list[Any]], Any]:
        return DataCollatorWithPadding(processor)

    def forward(self, model: PreTrainedModel, processor: Any, examples: Examples) -> Iterator[tuple[Any, Any]]:
        """Without a `Dataset`, which takes as long to build as one row takes to answer."""
        columns = processor(*inputs_of(examples), truncation=True)
        rows = [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
        batches = like_length_batches(model, rows, self.collator(processor), self.prediction_batch_size, "Predicting")
        return ((indices, model(**batch)) for indices, batch in batches)


def inputs_of(examples: Examples) -> list[list[str]]:
    return [examples.column(field) for field in ("text", "text_pair") if field in examples.columns]
