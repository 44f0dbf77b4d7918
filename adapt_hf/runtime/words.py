"""Where the words of a raw text are.

A stored tagger was trained on these boundaries, which are Unicode's grapheme clusters and scripts. `re` knows neither,
and an export runs without the `regex` package, so the tables are here.
"""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterator

# Han, Hiragana, Katakana, Thai, Lao, Khmer, Myanmar and Tibetan.
_UNSPACED = (
    "\u0e01-\u0e3a\u0e40-\u0fd4\u0fd9-\u109f\u1780-\u17f9\u19e0-\u19ff\u2e80-\u2fd5\u3005\u3007\u3021-\u3029"
    "\u3038-\u303b\u3041-\u3096\u309d-\u309f\u30a1-\u30fa\u30fc-\u30ff\u31f0-\u31ff\u32d0-\u32fe\u3300-\u3357"
    "\u3400-\u4dbf\u4e00-\u9fff\ua9e0-\ua9fe\uaa60-\uaa7f\uf900-\ufad9\uff66-\uff6f\uff71-\uff9d"
    "\U000116d0-\U000116e3\U00016fe2-\U00016fe3\U00016ff0-\U00016ff6\U0001aff0-\U0001b168\U0001f200"
    "\U00020000-\U0002ee5d\U0002f800-\U0002fa1d\U00030000-\U00033479"
)
# Unicode's Default_Ignorable_Code_Point.
_INVISIBLE = (
    "\u00ad\u034f\u061c\u115f-\u1160\u17b4-\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f\u3164"
    "\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufff8\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff"
)
# Marks that start a cluster, other characters that extend the cluster before, and signs that prepend to the next.
_LONE_MARKS = (
    "\u102b-\u102c\u1038\u1062-\u1064\u1067-\u106d\u1083\u1087-\u108c\u108f\u109a-\u109c\u1a61\u1a63-\u1a64\uaa7b"
    "\uaa7d\U00011720-\U00011721"
)
_JOINING = "\u0e33\u0eb3\u200c\u200d\uff9e\uff9f\U0001f3fb-\U0001f3ff\U000e0020-\U000e007f"
_LEADING = "\u0600-\u0605\u06dd\u070f\u0890-\u0891\u08e2\U000110bd\U000110cd"
_SIGNS = {"z": "\u200d", "k": "\u1039\u17d2", "p": _LEADING, "r": "\U0001f1e6-\U0001f1ff"}
_EMOJI = "\u2190-\u2bff\U0001f000-\U0001faff"
_SURROGATE = re.compile("[\ud800-\udfff]")

# Matched on a text's `_CharacterClasses`: a run of letters, a flag, or any other grapheme cluster.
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


def _among(ranges: str, character: str) -> bool:
    return re.match(f"[{ranges}]", character) is not None


class _CharacterClasses(dict[int, str]):
    """A lazily filled table for `str.translate`, from a character to one letter for its class.

    Letters and digits are `a`, or `u` in a script without spaces. Marks are `m`, or `i` if invisible; `z` is the
    zero-width joiner, and `k` stacks two consonants. `p` leads a number, `r` is half a flag, and `e` an emoji.
    Blanks are spaces, and all else is `o`.
    """

    def __missing__(self, code: int) -> str:
        character = chr(code)
        category, invisible = unicodedata.category(character), _among(_INVISIBLE, character)
        if signs := [kind for kind, ranges in _SIGNS.items() if _among(ranges, character)]:
            kind = signs[0]
        elif _among(_JOINING, character) or (category[0] == "M" and not _among(_LONE_MARKS, character)):
            kind = "i" if invisible else "m"
        elif category[0] in "LN":
            kind = "u" if _among(_UNSPACED, character) else "a"
        elif invisible or category == "Cc" or character.isspace():
            kind = " "
        else:
            kind = "e" if _among(_EMOJI, character) else "o"
        return self.setdefault(code, kind)


_CLASSES = _CharacterClasses()


def is_unspaced(word: str) -> bool:
    return _among(_UNSPACED, word)


def whole(text: str) -> str:
    """The text with U+FFFD for each lone surrogate, which tokenizers refuse."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def word_offsets(text: str) -> list[tuple[int, int]]:
    """The start and end of each run of letters and digits, and of each other visible character.

    In scripts that put no spaces between words, an entity may end anywhere, so each character is a word.
    """
    words = [found.span() for found in _WORD.finditer(text.translate(_CLASSES))]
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
