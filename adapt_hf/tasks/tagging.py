"""Entities in sentences and in texts of any length."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, repeat
from typing import Any

import numpy as np
import torch
from datasets import Dataset
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModelForTokenClassification, EvalPrediction, PreTrainedConfig, PreTrainedModel

from ..data.entities.rows import breaks_of
from ..data.examples import Examples
from ..errors import AdaptError
from ..models import BertForAdaptVIBTokenClassification
from ..models.losses import IGNORED
from ..options import RunOptions
from ..runtime.answers import Prediction
from ..runtime.entities import Decoder, entity_answer, words_of
from ..runtime.schemes import OUTSIDE, entities_of, tag_names
from ..runtime.word_windows import Windows, inputs_of, scored_words
from ..scoring.scorecard import tag_scores
from ..training.features import like_length_batches
from .base import Base, Task, names_of
from .scoring import EntityScoring
from .text_inputs import default_length, longest_of, with_length
from .tokenizing import load_tokenizer, with_prompt

SHORTEST_WINDOW = 48
TOKENS_A_BATCH = 4096


class TaggingTask(EntityScoring, Task):
    model_class = BertForAdaptVIBTokenClassification
    stock_class = AutoModelForTokenClassification
    replays_features = False

    def supports_config(self, config: PreTrainedConfig) -> bool:
        stock = any(name.endswith("ForTokenClassification") for name in config.architectures or [])
        return stock or config.model_type == self.model_class.config_class.model_type

    def outputs(self, examples: Examples) -> list[str]:
        return tag_names(examples.labels)

    def check_trainable(self, examples: Examples) -> None:
        if not any(map(self.reader.classes_of, examples.rows)):
            raise AdaptError(
                f"{examples.source} has no entities, so its only class is O. Tag some, or name the right column "
                "with --label-column."
            )

    def load_processor(self, model: str, config: PreTrainedConfig) -> Any:
        return load_tokenizer(model, config)

    def configure(
        self, base: Base, examples: Examples, options: RunOptions, head: dict[str, Any] | None
    ) -> tuple[Base, dict[str, Any]]:
        base, fields = super().configure(base, examples, options, head)
        tokenizer = with_prompt(base.processor, "")
        length = tokenizer.model_max_length if head is None else default_length(base, tokenizer.model_max_length)
        return base._replace(processor=with_length(tokenizer, options.max_length or length, longest_of(base))), fields

    def with_pseudo_labels(
        self, examples: Examples, kept: Sequence[str], model: PreTrainedModel, processor: Any
    ) -> Examples:
        """Only among the words that the user left untagged."""
        rows, found = [], tagged(model, processor, examples.column("tokens"), breaks_of(examples))
        for row, (guesses, _) in zip(examples.rows, found, strict=True):
            tags = list(row["tags"])
            for entity in entities_of(guesses):
                words = slice(entity.start, entity.end)
                if entity.label in kept and set(tags[words]) == {OUTSIDE}:
                    tags[words] = guesses[words]
            rows.append(row | {"tags": tags})
        return replace(examples, rows=rows)

    def encode(self, examples: Examples, processor: Any, config: PreTrainedConfig) -> Dataset:
        """One label a word, on its first piece, where predictions are read."""
        length = window_length(processor, config)
        return Dataset.from_list(list(labelled_windows(examples, processor, config, length, training=False)))

    def encode_training(
        self, examples: Examples, processor: Any, model: PreTrainedModel, mixed: bool = False
    ) -> Dataset:
        config = model.config
        rows = list(labelled_windows(examples, processor, config, processor.model_max_length, training=True))
        # A model that has seen only sentences tags worse in longer windows, so prediction keeps to what it knows.
        lengths = [len(row["input_ids"]) for row in rows]
        config.window_length = max(
            SHORTEST_WINDOW, int(np.quantile(lengths, 0.95)), getattr(config, "window_length", 0)
        )
        return Dataset.from_list(rows)

    def collator(self, processor: Any) -> Callable[[list[Any]], Any]:
        return WindowCollator(processor)

    def embed(self, model: PreTrainedModel, processor: Any, examples: Examples) -> torch.Tensor:
        vectors = word_outputs(model, processor, list(map(words_of, examples.rows)), model.embed, model.feature_size())
        return torch.from_numpy(np.concatenate(list(vectors)))

    def predict(self, model: PreTrainedModel, processor: Any, examples: Examples) -> list[Prediction]:
        found = tagged(model, processor, list(map(words_of, examples.rows)), breaks_of(examples))
        calibration = getattr(model.config, "entity_calibration", None)
        return [entity_answer(row, *tags, calibration) for row, tags in zip(examples.rows, found, strict=True)]

    def export_settings(self, processor: Any, config: PreTrainedConfig) -> dict[str, Any]:
        return {
            "padding_side": "right",
            "framed": dict(processor("a", return_special_tokens_mask=True)),
            "unk_token_id": processor.unk_token_id,
            "window_length": window_length(processor, config),
            "entity_calibration": getattr(config, "entity_calibration", None),
        }

    def further_inputs(self, model: PreTrainedModel, processor: Any) -> list[str]:
        return ["word_shapes"] * takes_shapes(processor, model.config)

    def compute_metrics(self, prediction: EvalPrediction, config: PreTrainedConfig) -> dict[str, Any]:
        names = names_of(config)
        logits: list[np.ndarray] = []
        truth: list[list[str]] = []
        for scores, labels in zip(prediction.predictions, prediction.label_ids, strict=True):
            tags, words = [names[label] for label in labels[labels != IGNORED]], scores[labels != IGNORED]
            if truth and tags and tags[0].startswith("I-"):  # a window that begins within an entity
                tags, words = truth.pop() + tags, np.concatenate([logits.pop(), words])
            if tags:
                truth.append(tags)
                logits.append(words)
        decode = Decoder(names)
        return tag_scores(truth, [decode(words)[0] for words in logits])


def window_length(tokenizer: Any, config: PreTrainedConfig) -> int:
    return min(tokenizer.model_max_length, getattr(config, "window_length", tokenizer.model_max_length))


def takes_shapes(tokenizer: Any, config: PreTrainedConfig) -> bool:
    """A cased encoder already knows how a word was written."""
    return getattr(config, "word_shapes", False) and tokenizer.tokenize("A") == tokenizer.tokenize("a")


def labelled_windows(
    examples: Examples, tokenizer: Any, config: PreTrainedConfig, length: int, training: bool
) -> Iterator[dict[str, list[int]]]:
    """Every word is labelled in exactly one window.

    Training also labels the rest of a word, at the first and last piece of each part. Raw text has those parts as
    words, and `pipeline` reads every piece.
    """
    windows = Windows(tokenizer, length, chain.from_iterable(examples.column("tokens")))
    index, shapes = {name: i for i, name in enumerate(names_of(config))}, takes_shapes(tokenizer, config)
    for row in examples.rows:
        firsts, lasts = [], []
        for word, tag in zip(row["tokens"], row["tags"], strict=True):
            label = index.get(tag, index[OUTSIDE])
            rest = index.get(f"I{tag[1:]}", label) if training else IGNORED
            parts = len(windows.parts_of[word])
            firsts += [label] + [rest] * (parts - 1)
            lasts += [rest] * parts
        for window in windows.of(row["tokens"]):
            labels = [IGNORED] * len(window.input_ids)
            for part, first, last in zip(window.parts, window.first, window.last, strict=True):
                labels[last] = lasts[part]
                labels[first] = firsts[part]
            yield inputs_of(window, shapes) | {"labels": labels}


def tagged(
    model: PreTrainedModel, tokenizer: Any, rows: list[list[str]], breaks: Iterable[Sequence[int]] | None = None
) -> Iterator[tuple[list[str], np.ndarray]]:
    """Each row's tags, decoded over all its windows at once, and their probabilities. Entities end at its `breaks`."""
    return map(Decoder(names_of(model.config)), word_logits(model, tokenizer, rows), breaks or repeat(()))


def word_logits(model: PreTrainedModel, tokenizer: Any, rows: list[list[str]]) -> Iterator[np.ndarray]:
    return word_outputs(model, tokenizer, rows, lambda **batch: model(**batch).logits, model.config.num_labels)


def word_outputs(
    model: PreTrainedModel, tokenizer: Any, rows: list[list[str]], forward: Callable[..., torch.Tensor], width: int
) -> Iterator[np.ndarray]:
    """For each row, what `forward` gives at each word's first token, as (words, width)."""
    config = model.config
    length, shapes = window_length(tokenizer, config), takes_shapes(tokenizer, config)
    batch_size = min(32, max(1, TOKENS_A_BATCH // length))

    @torch.no_grad()
    def run(inputs: list[dict[str, list[int]]]) -> Iterator[tuple[int, np.ndarray]]:
        for indices, batch in like_length_batches(model, inputs, WindowCollator(tokenizer), batch_size, "Tagging"):
            yield from zip(indices, forward(**batch).float().cpu().numpy(), strict=True)

    return scored_words(run, tokenizer, rows, length, shapes, width)


@dataclass
class WindowCollator:
    """Pads on the right, where windows count their positions from. The stock collator cannot pad `word_shapes`."""

    tokenizer: Any

    def __call__(self, rows: list[Any]) -> dict[str, torch.Tensor]:
        padding = {"input_ids": self.tokenizer.pad_token_id, "labels": IGNORED}
        return {
            name: pad_sequence([torch.tensor(row[name]) for row in rows], True, padding.get(name, 0))
            for name in rows[0]
        }
