"""An export that gives a text, or a pair of texts, one answer."""

import logging
from itertools import accumulate, groupby
from typing import Any

from .answers import Prediction
from .errors import AdaptError, listed
from .exported import Row
from .exported_tokens import ExportedTokens
from .fields import field_names, row_text

# Tokens take about a hundred bytes for each character, so only this many are worked on at once.
CHARACTERS_AT_ONCE = 1_000_000


class ExportedTexts(ExportedTokens):
    def open_processor(self) -> None:
        super().open_processor()
        # `pairs` is None where the model does not say what it was trained on.
        self.fields = ("text",) if self.settings["pairs"] is False else ("text", "text_pair")
        self.columns = (self.config.get("adapt_hf") or {}).get("columns") or {}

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

    def predict(self, *args: Any, **options: Any) -> list[Prediction]:
        predictions = super().predict(*args, **options)
        if cut := self.cut_rows([self.checked(one["input"]) for one in predictions]):
            numbers, limit = listed([index + 1 for index in cut], 3), self.model_max_length
            logging.getLogger("adapt_hf").warning(f"Cut to the limit of {limit} tokens: input {numbers}.")
        return predictions

    def cut_rows(self, rows: list[Row]) -> list[int]:
        """The indices of those whose end is not read. In ASCII, a token stands for a character at least."""
        room = self.model_max_length - self.settings["added_tokens"]
        return [
            index
            for index, texts in enumerate(map(self.texts_of, rows))
            if (sum(map(len, texts)) > room or not all(map(str.isascii, texts))) and self.overflows(texts)
        ]

    def overflows(self, texts: Any) -> bool:
        given = [texts if len(texts) > 1 else texts[0]]
        if hasattr(encoded := self.tokenizer.encode_batch(given)[0], "overflowing"):
            return bool(encoded.overflowing)
        return len(self.tokenizer.encode_batch(given, truncation=None)[0]) > len(encoded)  # tokenizers 1.x

    def texts_of(self, row: Row) -> Any:
        return (row["text"], row["text_pair"]) if "text_pair" in row else (row["text"],)

    def answer(self, rows: list[Row]) -> list[Prediction]:
        texts = list(map(self.texts_of, rows))
        ends = list(accumulate(sum(map(len, own)) for own in texts))
        answers: dict[int, Prediction] = {}
        for _, group in groupby(range(len(rows)), lambda index: ends[index] // CHARACTERS_AT_ONCE):
            part = list(group)
            encoded = self.tokenizer.encode_batch([texts[i] if len(texts[i]) > 1 else texts[i][0] for i in part])
            inputs = [
                {"input_ids": one.ids, "attention_mask": one.attention_mask, "token_type_ids": one.type_ids}
                for one in encoded
            ]
            for indices, outputs in self.run_rows(inputs):
                answers.update(zip([part[index] for index in indices], self.answers_of(outputs), strict=True))
        return [answers[index] for index in range(len(rows))]
