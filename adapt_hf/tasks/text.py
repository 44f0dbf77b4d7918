"""One class for each text or sentence pair."""

from collections.abc import Callable
from typing import Any

from datasets import Dataset
from transformers import AutoModelForSequenceClassification, DataCollatorWithPadding, PreTrainedConfig, PreTrainedModel

from ..console import notice
from ..data.audit import looks_english, unreadable_text
from ..data.examples import Examples
from ..data.table import DataOptions, Table
from ..data.text.rows import read_texts, text_problem
from ..errors import AdaptError, listed
from ..models import BertForAdaptVIB
from ..models.losses import SINGLE_LABEL, problem_of
from .base import AUTO_HEAD, Recipe
from .rowwise import RowTask
from .text_auto import aligns_well, depth_share, for_pairs, for_texts, rows_of_names
from .tokenizing import load_tokenizer

ENGLISH_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
PRINTED_BOTTLENECK = 384


class TextTask(RowTask):
    name = "text"
    choices: tuple[str, ...] = ("text", "pair")
    model_class = BertForAdaptVIB
    stock_class = AutoModelForSequenceClassification
    #: The form of the labels, as `data.texts` names it.
    label_form = "single"

    def recognises(self, table: Table, options: DataOptions) -> bool:
        return text_problem(table, options) == self.label_form

    def made(self, config: PreTrainedConfig) -> bool:
        stock = any(name.endswith("ForSequenceClassification") for name in config.architectures or [])
        ours = config.model_type == self.model_class.config_class.model_type
        return (ours or stock) and problem_of(config) == self.problem_type

    def read(self, table: Table, options: DataOptions, labelled: bool = True) -> Examples:
        return read_texts(table, options, self.label_form if labelled else None)

    def kind(self, examples: Examples) -> str:
        return "pair" if "text_pair" in examples.columns else "text"

    def default_model(self, examples: Examples) -> str:
        return ENGLISH_ENCODER if looks_english(examples.column("text")) else MULTILINGUAL_ENCODER

    def load_processor(self, model: str, config: PreTrainedConfig, max_length: int | None = None) -> Any:
        return load_tokenizer(model, config, max_length)

    def warnings(self, examples: Examples, processor: Any, model: str) -> list[str]:
        return [warning] if (warning := unreadable_text(examples.column("text"), processor)) else []

    def prepare(self, model: PreTrainedModel, processor: Any, examples: Examples) -> Any:
        if getattr(model.config, "pooling", None) == "aligned":
            if self.kind(examples) != "pair" or processor.sep_token_id is None:
                raise AdaptError("Aligned pooling needs sentence pairs, and a tokenizer that separates them.")
            model.config.separator_id = processor.sep_token_id
        return processor

    def auto_head(self, examples: Examples, encoder: PreTrainedConfig) -> str:
        aligns = self.problem_type == SINGLE_LABEL and self.kind(examples) == "pair" and aligns_well(examples, encoder)
        return "probe" if aligns else AUTO_HEAD

    def name_rows(self, examples: Examples) -> Examples | None:
        return rows_of_names(examples)

    def recipe(self, examples: Examples, encoder: PreTrainedConfig, head: str, auto: bool) -> Recipe:
        recipe = super().recipe(examples, encoder, head, auto)
        if head in ("stock", "printed"):
            # A head that starts at random gains as much from higher rates as from twice the steps.
            share = min(depth_share(encoder), 384 / encoder.hidden_size)
            recipe.training.update(learning_rate=2e-4 * share**2, head_learning_rate=3e-3)
            # Among many classes it needs the steps too.
            recipe.training["max_steps"] = max(recipe.training["max_steps"], 5 * len(examples.labels))
        if head == "printed":
            recipe.config = {"pooling": "cls", "bottleneck_size": PRINTED_BOTTLENECK}
        elif head == "prototype":
            # A few hundred rows touch few words, yet Adam would update the whole table in every step.
            recipe.freeze = "embeddings"
        if self.problem_type == SINGLE_LABEL and head in ("prototype", "linear"):
            pairs = self.kind(examples) == "pair"
            recipe.extras = {"calibrate": auto} | ({} if pairs else {"name_rows": auto})
            if auto and (head == "linear") == pairs:
                (for_pairs if pairs else for_texts)(recipe, examples, encoder)
        return recipe

    def encode(self, examples: Examples, processor: Any, config: PreTrainedConfig) -> Dataset:
        texts = [examples.column(field) for field in ("text", "text_pair") if field in examples.columns]
        encoded = processor(*texts, truncation=True)
        cut = [place for place, row in zip(examples.places, encoded.encodings, strict=True) if row.overflowing]
        if cut:
            notice(
                f"{examples.source}: {len(cut)} of {len(examples)} rows were cut to the limit of "
                f"{processor.model_max_length} tokens ({listed(cut, 3)}). --max-length sets the limit in training."
            )
        labels = {"labels": self.targets(examples, config)} if "label" in examples.rows[0] else {}
        return Dataset.from_dict({**encoded, **labels})

    def collator(self, processor: Any) -> Callable[[list[Any]], Any]:
        return DataCollatorWithPadding(processor)
