"""What a character is, for finding words. `re` knows no scripts or clusters, and an export has no `regex`."""

import re
import unicodedata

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
# Marks that stand alone, other characters that join the one before, and signs that join the one after.
_LONE_MARKS = (
    "\u102b-\u102c\u1038\u1062-\u1064\u1067-\u106d\u1083\u1087-\u108c\u108f\u109a-\u109c\u1a61\u1a63-\u1a64\uaa7b"
    "\uaa7d\U00011720-\U00011721"
)
_JOINING = "\u0e33\u0eb3\u200c\u200d\uff9e\uff9f\U0001f3fb-\U0001f3ff\U000e0020-\U000e007f"
_LEADING = "\u0600-\u0605\u06dd\u070f\u0890-\u0891\u08e2\U000110bd\U000110cd"
_SIGNS = {"z": "\u200d", "k": "\u1039\u17d2", "p": _LEADING, "r": "\U0001f1e6-\U0001f1ff"}
_EMOJI = "\u2190-\u2bff\U0001f000-\U0001faff"


def _among(ranges: str, character: str) -> bool:
    return re.match(f"[{ranges}]", character) is not None


class _Kinds(dict[int, str]):
    """A table for `str.translate`, filled as it is used.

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


KINDS = _Kinds()


def is_unspaced(word: str) -> bool:
    return _among(_UNSPACED, word)
