"""Batches for a model without layers. A tokenizer would take ten times as long as that model, so words are cached."""

from array import array
from collections.abc import Callable, Iterator

import numpy as np

# The cache starts anew at about this many bytes. An entry takes the second beside its word and ids.
MOST_BYTES, ENTRY_BYTES = 2**25, 150
# A batch's vectors then stay in the processor's cache.
CACHED_BATCH_TOKENS = 2048
ID_BYTES = 8


class WordCache(dict[str, bytes]):
    """Each word's ids as int64, for a tokenizer whose tokens never depend on what lies beyond a space.

    Args:
        encode: Gives the ids of a text, with its special tokens.
        opening: How many of those come before the text's own.
    """

    def __init__(self, encode: Callable[[str], list[int]], opening: int) -> None:
        special = encode("")
        self.encode, self.own, self.size = encode, slice(opening, opening - len(special) or None), 0
        self.opening, self.closing = array("q", special[:opening]).tobytes(), array("q", special[opening:]).tobytes()

    def __missing__(self, word: str) -> bytes:
        if self.size > MOST_BYTES:
            self.size = 0
            self.clear()
        self[word] = ids = array("q", self.encode(word)[self.own]).tobytes()
        self.size += ENTRY_BYTES + len(word) + len(ids)
        return ids

    def packed(self, texts: list[str], max_length: int) -> list[bytes]:
        opening, closing, ids_of = self.opening, self.closing, self.__getitem__
        room = ID_BYTES * max_length - len(opening + closing)
        return [opening + b"".join(map(ids_of, text.split(" ")))[:room] + closing for text in texts]

    def batches(self, texts: list[str], max_length: int) -> Iterator[tuple[list[int], dict[str, np.ndarray]]]:
        """The indices of rows of like length, and their `input_ids` and `attention_mask`."""
        rows = self.packed(texts, max_length)
        lengths = np.fromiter(map(len, rows), int) // ID_BYTES
        left = np.argsort(-lengths)
        while len(left):
            width = max(1, int(lengths[left[0]]))
            count = max(1, CACHED_BATCH_TOKENS // width)
            own, left = left[:count], left[count:]
            indices, size = own.tolist(), ID_BYTES * width
            padded = bytearray().join([rows[index].ljust(size, b"\0") for index in indices])
            mask = (np.arange(width) < lengths[own, None]).astype(np.int64)
            yield indices, {"input_ids": np.frombuffer(padded, np.int64).reshape(-1, width), "attention_mask": mask}
