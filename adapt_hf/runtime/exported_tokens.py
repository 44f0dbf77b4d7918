"""What the exports that read text share: the tokenizer, and batches of like length."""

from collections.abc import Callable, Iterator, Sequence
from itertools import repeat
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from .errors import AdaptError
from .exported import Exported, damaged
from .words import whole

# A batch's activations then stay in the processor's cache. Larger batches are slower.
BATCH_TOKENS = 512
# The most padding in a batch. It costs about as much as one more call of the graph.
PADDING_TOKENS = 8


def like_lengths(lengths: Sequence[int]) -> Iterator[list[int]]:
    """The indices in each batch, with its longest row first."""
    batch: list[int] = []
    padding = 0
    for index in sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True):
        if batch:
            padding += lengths[batch[0]] - lengths[index]
            if padding > PADDING_TOKENS or (len(batch) + 1) * lengths[batch[0]] > BATCH_TOKENS:
                yield batch
                batch, padding = [], 0
        batch.append(index)
    if batch:
        yield batch


class ExportedTokens(Exported):
    def open_processor(self) -> None:
        try:
            stored: Any = Tokenizer.from_file(str(self.folder / "tokenizer.json"))
        except Exception as error:  # tokenizers has no class of its own for these
            raise damaged(self.folder, f"tokenizer.json cannot be read ({error})") from None
        # Only what tokenizers 0.2x and 1.x share is used of it. The file holds its rule for truncation.
        self.tokenizer = stored.compile() if hasattr(stored, "compile") else stored
        self.model_max_length: int = self.settings["max_length"]

    def checked_texts(self, texts: list[Any], field: str, total: Callable[..., int] = sum) -> list[str]:
        """One row's texts or, with `max` as the `total` of their lengths, one of each row."""
        if not all(map(isinstance, texts, repeat(str))):
            raise AdaptError(f"Each input needs a string for {field}.")
        if total(map(len, texts)) > (limit := self.settings["max_characters"]):
            raise AdaptError(f"An input is longer than the limit of {limit:,} characters. Split it into several.")
        return list(map(whole, texts))

    def run_rows(self, rows: list[dict[str, list[int]]]) -> Iterator[tuple[list[int], dict[str, np.ndarray]]]:
        """The indices of each batch's rows, and the graph's outputs for them. An input that a row lacks is zeros."""
        lengths = [len(row["input_ids"]) for row in rows]
        for indices in like_lengths(lengths):
            shape = len(indices), max(1, lengths[indices[0]])
            batch = {name: np.zeros(shape, np.int64) for name in self.input_names}
            batch["input_ids"].fill(self.settings["pad_token_id"])
            for place, index in enumerate(indices):
                start = shape[1] - lengths[index] if self.settings["padding_side"] == "left" else 0
                for name in batch.keys() & rows[index].keys():
                    batch[name][place, start : start + lengths[index]] = rows[index][name]
            yield indices, self.run(batch)
