"""One class for each text or sentence pair."""

from collections.abc import Callable
from itertools import compress
from typing import Any

from datasets import Dataset
from transformers import AutoModelForSequenceClassification, DataCollatorWithPadding, PreTrainedConfig

from ..console import notice
from ..data import readers
from ..data.examples import Examples
from ..errors import listed
from ..models import BertForAdaptVIB
from ..models.losses import problem_of
from .rowwise import RowTask
from .tokenizing import load_tokenizer, were_cut


class TextTask(RowTask):
    reader = readers.TEXT
    model_class = BertForAdaptVIB
    stock_class = AutoModelForSequenceClassification

    def made(self, config: PreTrainedConfig) -> bool:
        stock = any(name.endswith("ForSequenceClassification") for name in config.architectures or [])
        ours = config.model_type == self.model_class.config_class.model_type
        return (ours or stock) and problem_of(config) == self.problem_type

    def load_processor(self, model: str, config: PreTrainedConfig, max_length: int | None = None) -> Any:
        return load_tokenizer(model, config, max_length)

    def encode(self, examples: Examples, processor: Any, config: PreTrainedConfig) -> Dataset:
        texts = [examples.column(field) for field in ("text", "text_pair") if field in examples.columns]
        encoded = processor(*texts, truncation=True)
        cut = list(compress(examples.places, were_cut(processor, texts, encoded)))
        if cut:
            notice(
                f"{examples.source}: {len(cut)} of {len(examples)} rows were cut to the limit of "
                f"{processor.model_max_length} tokens ({listed(cut, 3)}). --max-length sets the limit in training."
            )
        labels = {"labels": self.targets(examples, config)} if "label" in examples.rows[0] else {}
        return Dataset.from_dict({**encoded, **labels})

    def collator(self, processor: Any) -> Callable[[list[Any]], Any]:
        return DataCollatorWithPadding(processor)
