"""Where the words of a raw text are."""

from bisect import bisect_left

import regex

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}ー]"
_BLANK = r"[\s\p{Cc}\u200b\u200e\u200f\ufeff]"
# \X is one character as a reader sees it: a letter with its marks, or an emoji with its modifiers.
# Flags are matched apart, because \X takes quadratic time on a row of them.
_WORD = regex.compile(rf"(?:(?=[\p{{L}}\p{{N}}])(?!{_UNSPACED})\X)++|\p{{Regional_Indicator}}{{2}}|(?!{_BLANK})\X")
_EMPTY_LINE = regex.compile(r"(?>\r\n|[\r\n])[ \t]*+[\r\n]|\u2029")
_STARTS_UNSPACED = regex.compile(_UNSPACED)


def word_offsets(text: str) -> list[tuple[int, int]]:
    """The start and end of each run of letters and digits, and of each other visible character.

    In scripts that put no spaces between words, an entity may end anywhere, so each character is a word.
    """
    return [match.span() for match in _WORD.finditer(text)]


def paragraph_starts(text: str, offsets: list[tuple[int, int]]) -> list[int]:
    """The index of each word that follows an empty line. A single line break may be the wrapping of a sentence."""
    return sorted({bisect_left(offsets, (gap.start(), 0)) for gap in _EMPTY_LINE.finditer(text)})


def is_unspaced(word: str) -> bool:
    return _STARTS_UNSPACED.match(word) is not None
