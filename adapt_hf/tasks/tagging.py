"""Entities in sentences and in texts of any length."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, repeat
from typing import Any

import numpy as np
import torch
from datasets import Dataset
from transformers import AutoModelForTokenClassification, EvalPrediction, PreTrainedConfig, PreTrainedModel

from ..console import notice
from ..data import readers
from ..data.cells import quoted
from ..data.entities.rows import breaks_of, with_types
from ..data.entities.schemes import OUTSIDE, entities_of, tag_names
from ..data.entities.words import word_offsets
from ..data.examples import Examples
from ..data.spelling import label_key
from ..errors import AdaptError, listed
from ..models import BertForAdaptVIBTokenClassification
from ..models.losses import IGNORED
from ..training.features import like_length_batches
from .base import Prediction, Task
from .judging import Call, Headline, Judgement
from .rowwise import names_of
from .tagging_decoding import Decoder
from .tagging_windows import Window, WindowCollator, Windows
from .tokenizing import load_tokenizer

SHORTEST_WINDOW = 48
# Rows are predicted this many at a time, which bounds the logits held in memory.
ROWS_AT_ONCE = 2000
TOKENS_A_BATCH = 4096


class TaggingTask(Task):
    reader = readers.TAGGING
    model_class = BertForAdaptVIBTokenClassification
    stock_class = AutoModelForTokenClassification
    headline = Headline("f1", "entity F1")

    def made(self, config: PreTrainedConfig) -> bool:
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

    def conform(self, examples: Examples, outputs: list[str]) -> Examples:
        """A small training set often lacks a rare type, so an unknown one is scored and reported, not refused."""
        types = Decoder(outputs).types
        known = {label_key(name): name for name in types}
        counts = Counter(name for row in examples.rows for name in self.reader.classes_of(row))
        unknown = [f"{quoted(name)} ({count})" for name, count in counts.items() if label_key(name) not in known]
        if unknown and len(unknown) == len(counts):
            raise AdaptError(
                f"{examples.source} has only entity types unknown to the model: {listed(unknown)}. "
                f"The known types are {listed(types, 20)}. Rename them, or train with such entities."
            )
        if unknown:
            notice(
                f"{examples.source} has entity types unknown to the model, which count as missed: {listed(unknown)}."
            )
        return with_types(examples, {name: known.get(label_key(name), name) for name in counts if name not in types})

    def load_processor(self, model: str, config: PreTrainedConfig) -> Any:
        return load_tokenizer(model, config)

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

    def predict(self, model: PreTrainedModel, processor: Any, examples: Examples) -> list[Prediction]:
        found = tagged(model, processor, list(map(words_of, examples.rows)), breaks_of(examples))
        predictions = []
        for row, (tags, scores) in zip(examples.rows, found, strict=True):
            text, spans = text_and_offsets(row)
            entities = []
            for first, after, label in entities_of(tags):
                start, end, score = spans[first][0], spans[after - 1][1], float(scores[first:after].min())
                entities.append({"label": label, "text": text[start:end], "start": start, "end": end, "score": score})
            predictions.append({"entities": entities})
        return predictions

    def metric(self) -> Any:
        from .metrics import Entities

        return Entities()

    def evaluate(self, model: PreTrainedModel, processor: Any, examples: Examples, metric: Any) -> dict[str, Any]:
        found = [tags for tags, _ in tagged(model, processor, examples.column("tokens"), breaks_of(examples))]
        return metric.compute(predictions=found, references=examples.column("tags"))

    def judge(self, row: dict[str, Any], prediction: Prediction) -> Judgement:
        text, offsets = text_and_offsets(row)
        truth = {(offsets[first][0], offsets[after - 1][1]): label for first, after, label in entities_of(row["tags"])}
        calls = [
            Call(truth.pop((found["start"], found["end"]), None), found["label"], found["score"], found["text"])
            for found in prediction["entities"]
        ]
        return Judgement.by_f1(calls + [Call(label, None, None, text[a:b]) for (a, b), label in truth.items()])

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
        return self.metric().compute(predictions=[decode(words)[0] for words in logits], references=truth)


def words_of(row: dict[str, Any]) -> list[str]:
    text, offsets = text_and_offsets(row)
    return [text[start:end] for start, end in offsets]


def text_and_offsets(row: dict[str, Any]) -> tuple[str, list[tuple[int, int]]]:
    """Given words count as a text with one space between them."""
    if "text" in row:
        return row["text"], word_offsets(row["text"])
    offsets, start = [], 0
    for word in row["tokens"]:
        offsets.append((start, start + len(word)))
        start += len(word) + 1
    return " ".join(row["tokens"]), offsets


def window_length(tokenizer: Any, config: PreTrainedConfig) -> int:
    return min(tokenizer.model_max_length, getattr(config, "window_length", tokenizer.model_max_length))


def takes_shapes(tokenizer: Any, config: PreTrainedConfig) -> bool:
    """A cased encoder already knows how a word was written."""
    return getattr(config, "word_shapes", False) and tokenizer.tokenize("A") == tokenizer.tokenize("a")


def inputs_of(window: Window, shapes: bool) -> dict[str, list[int]]:
    inputs = {"input_ids": window.input_ids, "attention_mask": [1] * len(window.input_ids)}
    return inputs | {"word_shapes": window.word_shapes} if shapes else inputs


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


@torch.no_grad()
def word_logits(model: PreTrainedModel, tokenizer: Any, rows: list[list[str]]) -> Iterator[np.ndarray]:
    config = model.config
    length, shapes = window_length(tokenizer, config), takes_shapes(tokenizer, config)
    for offset in range(0, len(rows), ROWS_AT_ONCE):
        some = rows[offset : offset + ROWS_AT_ONCE]
        windows = Windows(tokenizer, length, chain.from_iterable(some))
        cut = [(row, window) for row, words in enumerate(some) for window in windows.of(words)]
        sizes = [sum(len(windows.parts_of[word]) for word in words) for words in some]
        logits = [np.empty((size, config.num_labels), np.float32) for size in sizes]
        inputs = [inputs_of(window, shapes) for _, window in cut]
        batch_size = min(32, max(1, TOKENS_A_BATCH // length))
        for indices, batch in like_length_batches(model, inputs, WindowCollator(tokenizer), batch_size, "Tagging"):
            for index, scores in zip(indices, model(**batch).logits.float().cpu().numpy(), strict=True):
                row, window = cut[index]
                logits[row][window.parts] = scores[window.first]
        yield from (scores[windows.starts(words)] for words, scores in zip(some, logits, strict=True))
