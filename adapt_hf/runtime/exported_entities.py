"""An export that finds entities."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from .answers import Prediction, Row
from .entities import Decoder, entity_answer, words_of
from .errors import AdaptError
from .exported_tokens import ExportedTokens
from .word_windows import scored_words
from .words import paragraph_starts, word_offsets


class WordTokenizer:
    """As much of a transformers tokenizer as `Windows` uses."""

    def __init__(self, tokenizer: Any, settings: dict[str, Any]) -> None:
        self.tokenizer, self.unk_token_id, self.framed = tokenizer, settings["unk_token_id"], settings["framed"]
        self.convert_tokens_to_ids = tokenizer.token_to_id

    def __call__(self, texts: str | list[str], **_: Any) -> dict[str, Any]:
        if isinstance(texts, str):
            return self.framed  # asked only to find the special tokens around a text
        return {"input_ids": [one.ids for one in self.tokenizer.encode_batch(texts, add_special_tokens=False)]}


class ExportedEntities(ExportedTokens):
    fields = ("text",)

    def open_processor(self) -> None:
        super().open_processor()
        self.decode = Decoder(self.labels)

    def checked(self, row: Row) -> Row:
        if "text" in row or "tokens" not in row:
            return {"text": self.checked_texts([row.get("text")], "text")[0]}
        if not isinstance(row["tokens"], list):
            raise AdaptError("tokens must be a list of words.")
        return {"tokens": self.checked_texts(row["tokens"], "each of its tokens")}

    def word_logits(self, rows: list[list[str]]) -> Iterator[np.ndarray]:
        def run(inputs: list[dict[str, list[int]]]) -> Iterator[tuple[int, np.ndarray]]:
            for indices, outputs in self.run_rows(inputs):
                yield from zip(indices, outputs["logits"], strict=True)

        tokenizer, shapes = (
            WordTokenizer(self.tokenizer, self.settings),
            "word_shapes" in self.input_names,
        )
        return scored_words(run, tokenizer, rows, self.settings["window_length"], shapes, len(self.labels))

    def answer(self, rows: list[Row], breaks: Iterable[Sequence[int]] | None = None) -> list[Prediction]:
        """Entities end at a row's `breaks`, which by default are the empty lines of its text."""
        if breaks is None:
            breaks = (paragraph_starts(text := row.get("text", ""), word_offsets(text)) for row in rows)
        found = map(self.decode, self.word_logits(list(map(words_of, rows))), breaks)
        calibration = self.settings.get("entity_calibration")
        return [entity_answer(row, *tags, calibration) for row, tags in zip(rows, found, strict=True)]
