"""Words to the encoder's input, in overlapping windows where a row is too long for one."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain
from typing import Any, NamedTuple

import numpy as np

from .words import is_unspaced, word_offsets

# The ways to write a word that `case_of` tells apart, and that a model has shapes for.
CASES = 5
# Rows are predicted this many at a time, which bounds the logits held in memory.
ROWS_AT_ONCE = 2000


class Part(NamedTuple):
    """A word as raw text is split. A given token such as `U.S.` has several, so both kinds of input read alike."""

    ids: list[int]
    case: int


@dataclass(frozen=True)
class Window:
    """One input of the encoder, and the parts that it answers for. The rest of it is their context.

    Attributes:
        parts: The index in the row of each such part.
        first: The position of each one's first piece.
        last: The position of each one's last piece.
    """

    input_ids: list[int]
    word_shapes: list[int]
    parts: range
    first: list[int]
    last: list[int]


def case_of(word: str) -> int:
    """From 1 to `CASES`: lower, Title, UPPER, mIxed, or without letters that have a case."""
    if word.islower():
        return 1
    if word[:1].isupper():
        return 3 if len(word) > 1 and word.isupper() else 2
    return 4 if word != word.lower() else 5


def stretches(lengths: Sequence[int], room: int) -> Iterator[tuple[range, range]]:
    """The parts in each window, and those that it answers for: every part once, with context on both sides."""
    ends = [0, *accumulate(lengths)]
    if ends[-1] <= room:
        yield from [(range(len(lengths)), range(len(lengths)))] if lengths else []
        return
    start = 0
    while start < len(lengths):
        left = bisect_left(ends, max(min(ends[start] - room // 4, ends[-1] - room), ends[start + 1] - room))
        right = bisect_right(ends, ends[left] + room) - 1
        stop = right if right == len(lengths) else max(start + 1, bisect_right(ends, ends[right] - room // 4) - 1)
        yield range(left, right), range(start, stop)
        start = stop


class Windows:
    """Cuts rows of the given words into windows of at most `length` tokens."""

    def __init__(self, tokenizer: Any, length: int, words: Iterable[str]) -> None:
        framed = tokenizer("a", return_special_tokens_mask=True)
        ids, special = framed["input_ids"], framed["special_tokens_mask"]
        self.opening, self.closing = ids[: special.index(0)], ids[len(ids) - special[::-1].index(0) :]
        self.room = length - len(self.opening) - len(self.closing)
        split = {word: [word[start:end] for start, end in word_offsets(word)] or [word] for word in set(words)}
        parts = self.tokenize(tokenizer, list({text for texts in split.values() for text in texts}))
        self.parts_of = {word: [parts[text] for text in texts] for word, texts in split.items()}

    def tokenize(self, tokenizer: Any, texts: list[str]) -> dict[str, Part]:
        # Byte-level tokenizers need the space to know that a word starts. Others make it a piece of its own, which
        # would double the length of a text in a script without spaces.
        spaced = [text if is_unspaced(text) else f" {text}" for text in texts]
        pieces = tokenizer(spaced or [""], add_special_tokens=False, verbose=False)["input_ids"]
        space = tokenizer.convert_tokens_to_ids("▁")
        parts = {}
        for text, ids in zip(texts, pieces, strict=False):
            if is_unspaced(text) and len(ids) > 1 and ids[0] == space != tokenizer.unk_token_id:
                ids = ids[1:]
            # A word that the tokenizer erases still needs a position to be tagged at.
            parts[text] = Part(ids[: self.room] or [tokenizer.unk_token_id], case_of(text))
        return parts

    def starts(self, words: Sequence[str]) -> list[int]:
        """The index of each word's first part."""
        return [0, *accumulate(len(self.parts_of[word]) for word in words)][:-1]

    def of(self, words: Sequence[str]) -> Iterator[Window]:
        parts = [part for word in words for part in self.parts_of[word]]
        for shown, own in stretches([len(part.ids) for part in parts], self.room):
            ids, shapes, first, last = list(self.opening), [0] * len(self.opening), [], []
            for index in shown:
                part = parts[index]
                if index in own:
                    first.append(len(ids))
                    last.append(len(ids) + len(part.ids) - 1)
                ids += part.ids
                shapes += [part.case] + [CASES + part.case] * (len(part.ids) - 1)
            yield Window(ids + self.closing, shapes + [0] * len(self.closing), own, first, last)


def inputs_of(window: Window, shapes: bool) -> dict[str, list[int]]:
    inputs = {"input_ids": window.input_ids, "attention_mask": [1] * len(window.input_ids)}
    return inputs | {"word_shapes": window.word_shapes} if shapes else inputs


def scored_words(
    run: Callable[[list[dict[str, list[int]]]], Iterable[tuple[int, np.ndarray]]],
    tokenizer: Any,
    rows: list[list[str]],
    length: int,
    shapes: bool,
    outputs: int,
) -> Iterator[np.ndarray]:
    """Each row's (words, outputs). `run` gives each of its inputs' index and (tokens, outputs), in any order."""
    for offset in range(0, len(rows), ROWS_AT_ONCE):
        some = rows[offset : offset + ROWS_AT_ONCE]
        windows = Windows(tokenizer, length, chain.from_iterable(some))
        cut = [(row, window) for row, words in enumerate(some) for window in windows.of(words)]
        sizes = [sum(len(windows.parts_of[word]) for word in words) for words in some]
        logits = [np.empty((size, outputs), np.float32) for size in sizes]
        for index, scores in run([inputs_of(window, shapes) for _, window in cut]):
            row, window = cut[index]
            logits[row][window.parts] = scores[window.first]
        yield from (scores[windows.starts(words)] for words, scores in zip(some, logits, strict=True))
