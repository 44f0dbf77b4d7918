"""An export that gives a text, or a pair of texts, one answer."""

import logging
from bisect import bisect
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

import numpy as np

from .answers import Prediction, Row
from .errors import AdaptError, listed
from .exported_tokens import ExportedTokens
from .fields import field_names, joined_texts, may_overflow, row_text
from .word_cache import WordCache

# Tokens take about a hundred bytes for each character, so only this many are worked on at once.
CHARACTERS_AT_ONCE = 1_000_000


class ExportedTexts(ExportedTokens):
    def open_processor(self) -> None:
        super().open_processor()
        # `pairs` is None where the model does not say what it was trained on.
        self.fields = ("text",) if self.settings["pairs"] is False else ("text", "text_pair")
        self.columns = (self.config.get("adapt_hf") or {}).get("columns") or {}
        opening = self.settings.get("opening_tokens")  # only of a tiny model
        self.words = None if opening is None else WordCache(self.token_ids, opening)

    def token_ids(self, text: str) -> list[int]:
        return self.tokenizer.encode_batch([text])[0].ids

    def as_in_training(self, row: Row) -> Row:
        """The texts in the fields that the model was trained on, such as a subject and a body, if the row has those."""
        recorded = {name: self.columns[name] for name in self.fields if name in self.columns}
        if all(name == column for name, column in recorded.items()):
            return row
        spellings = {name.lower(): name for column in recorded.values() for name in field_names(column)}
        named = {spellings.get(str(key).strip().lower(), key): value for key, value in row.items()} | row
        texts = {name: row_text(named, column) for name, column in recorded.items()}
        return row if None in texts.values() else texts

    def checked(self, row: Row) -> Row:
        row = self.as_in_training(row)
        if "text_pair" in row and "text_pair" not in self.fields:
            raise AdaptError("This model reads one text a row, not a pair.")
        names = self.fields if self.settings["pairs"] or "text_pair" in row else ["text"]
        return dict(zip(names, self.checked_texts([row.get(name) for name in names], " and ".join(names)), strict=True))

    def read(self, inputs: list[Any]) -> tuple[list[Row], list[Row]]:
        if set(map(type, inputs)) == {str} and not self.settings["pairs"]:
            given, texts = [{"text": text} for text in inputs], self.checked_texts(inputs, "text", max)
            rows = given if texts == inputs else [{"text": text} for text in texts]
        else:
            given, rows = super().read(inputs)
        if cut := self.cut_rows(rows):
            numbers, limit = listed([index + 1 for index in cut], 3), self.model_max_length
            logging.getLogger("adapt_hf").warning(f"Cut to the limit of {limit} tokens: input {numbers}.")
        return given, rows

    def cut_rows(self, rows: list[Row]) -> list[int]:
        """The indices of those whose end is not read."""
        long = may_overflow(rows, self.model_max_length - self.settings["added_tokens"])
        return [index for index in long if self.overflows(self.texts_of(rows[index]))]

    def overflows(self, texts: Any) -> bool:
        given = [texts if len(texts) > 1 else texts[0]]
        if hasattr(encoded := self.tokenizer.encode_batch(given)[0], "overflowing"):
            return bool(encoded.overflowing)
        return len(self.tokenizer.encode_batch(given, truncation=None)[0]) > len(encoded)  # tokenizers 1.x

    def texts_of(self, row: Row) -> Any:
        return (row["text"], row["text_pair"]) if "text_pair" in row else (row["text"],)

    def answer(self, rows: list[Row]) -> list[Prediction]:
        ends, start, answers = list(accumulate(map(len, joined_texts(rows)))), 0, []
        while start < len(rows):
            stop = bisect(ends, ends[start] + CHARACTERS_AT_ONCE)
            indices, outputs = zip(*self.outputs_of(rows[start:stop]), strict=True)
            order = np.concatenate(indices).argsort()
            answers += self.answers_of(
                {name: np.concatenate([one[name] for one in outputs])[order] for name in outputs[0]}
            )
            start = stop
        return answers

    def outputs_of(self, rows: list[Row]) -> Iterator[tuple[list[int], dict[str, np.ndarray]]]:
        """The indices of each batch's rows, and the graph's outputs for them."""
        if self.words is not None:
            batches = self.words.batches([row["text"] for row in rows], self.model_max_length)
            return ((indices, self.run(batch)) for indices, batch in batches)
        encoded = self.tokenizer.encode_batch([own if len(own) > 1 else own[0] for own in map(self.texts_of, rows)])
        return self.run_rows(
            [
                {"input_ids": one.ids, "attention_mask": one.attention_mask, "token_type_ids": one.type_ids}
                for one in encoded
            ]
        )
