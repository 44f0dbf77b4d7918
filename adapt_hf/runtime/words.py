"""Where the words of a raw text are."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterator

from .characters import KINDS

_HALF_CHARACTER = re.compile("[\ud800-\udfff]")


def whole(text: str) -> str:
    """A text of the same length that tokenizers can take."""
    return _HALF_CHARACTER.sub("\ufffd", text)


# Over the characters' `KINDS`: a run of letters, a flag, or one character as a reader sees it, with its marks.
_WORD = re.compile(r"a[amizk]*+|rr|e(?:[mi]*+ze)*+[mizk]*+|u(?:[miz]*+k[mizk]*+u)*+[mizk]*+|p*+[^ iz][mizk]*+|p++")
_EMPTY_LINE = re.compile(r"(?:\r\n|\r(?!\n)|\n)[ \t]*[\r\n]|\u2029")
_JOINERS = "\u200c\u200d"
_VIRAMA = 9

# What Korean writes straight after a noun: particles, titles, the plural and the copula.
_PARTICLES = (
    "이|가|은|는|을|를|의|에|에서|에게|에게서|서|께|께서|한테|더러|로|으로|로써|으로써|와|과|랑|하고|도|만|만큼|뿐|밖에|"
    "까지|부터|조차|마저|마다|처럼|같이|보다|대로|나|나마|든|든지|야|아|여|요|쯤|끼리|커녕|말고|말로|씨|님|들|"
    "다|라|라고|라며|라면|란|며|인|인데|인지|일까|일까요|임|죠|지요|예요|입니다|입니까|"
    "(?:이|이었|였)(?:고|기|네|냐|니|니까|는데|던|면|습니다|어|어야|으나|으며|자|지)|이었|였"
)
_ENDING = re.compile(rf"(?:{_PARTICLES}|{unicodedata.normalize('NFD', _PARTICLES)}){{1,4}}$")
_LONGEST_ENDING = 24
_SYLLABLE = re.compile(".[\u1160-\u11ff]*")
_NEEDS_CUTS = re.compile(f"[\u1100-\u11ff\uac00-\ud7a3{_JOINERS}]")


def word_offsets(text: str) -> list[tuple[int, int]]:
    """The start and end of each run of letters and digits, and of each other visible character.

    In scripts that put no spaces between words, an entity may end anywhere, so each character is a word.
    """
    words = [found.span() for found in _WORD.finditer(text.translate(KINDS))]
    return [part for word in words for part in _cut(text, *word)] if _NEEDS_CUTS.search(text) else words


def _cut(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """The word without a last joiner that joins nothing, and with each syllable of its Korean particles apart.

    A name may itself end as a particle does. That does no harm, since an entity can have several words.
    """
    bare = start + len(text[start:end].rstrip(_JOINERS))
    if unicodedata.combining(text[bare - 1]) != _VIRAMA:  # after one, a joiner is part of the letter
        end = bare
    ending = _ENDING.search(text, max(start, end - _LONGEST_ENDING), end)
    stem = ending.start() if ending else end
    if stem > start:
        yield start, stem
    yield from (found.span() for found in _SYLLABLE.finditer(text, stem, end))


def paragraph_starts(text: str, offsets: list[tuple[int, int]]) -> list[int]:
    """The index of each word that follows an empty line. A single line break may be the wrapping of a sentence."""
    return sorted({bisect_left(offsets, (gap.start(), 0)) for gap in _EMPTY_LINE.finditer(text)})


def offsets_in(text: str, words: list[str]) -> list[tuple[int, int]]:
    """Where words that were taken from the text are in it."""
    offsets, end = [], 0
    for word in words:
        start = text.find(word, end)
        start, end = (end, end) if start < 0 else (start, start + len(word))
        offsets.append((start, end))
    return offsets
