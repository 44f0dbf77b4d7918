"""Which spellings of a label are one class."""

import re
import unicodedata
from typing import Any

import regex

from .cells import cell_text

_WHOLE_FLOAT = re.compile(r"(-?\d+)\.0+")
_OUTER_SPACE = re.compile(r"^[\s\u200b\ufeff]+|(?<![\s\u200b\ufeff])[\s\u200b\ufeff]+$")
# Soft hyphens, zero-width spaces, marks of direction, and the selectors of an emoji's style.
_INVISIBLE = re.compile("[\xad\u061c\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufe0e\ufe0f\ufeff]")
# A joiner tells words apart in the scripts from Arabic to Mongolian, where it may also end one after a virama.
# It also makes one emoji of two.
_JOINER = regex.compile(
    r"(?P<spelling>(?<=[\u0600-\u18af])[\u200c\u200d](?=[\u0600-\u18af])|(?<=\p{ccc=Virama})\u200d"
    r"|(?<=[\p{ExtPict}\p{EMod}])\u200d(?=\p{ExtPict}))|[\u200c\u200d]"
)
# Ligatures, Arabic presentation forms, and full and half widths. All of NFKC would also join m² and m2.
_OTHER_FORMS = re.compile("[\ufb00-\ufdff\ufe70-\uffef]+")
# What is left of a list with one item, as in `billing;`. A face such as `:|` is no list.
_STRAY_SEPARATOR = re.compile(r"^[;|,]\s*(?=\w\w)|(?<=[\w)])\s?[;|,][\s;|,]*+$")


def without_stray_separator(text: str) -> str:
    return _STRAY_SEPARATOR.sub("", text)


def clean_label(value: Any) -> str:
    """The label without outer spaces or a whole number's `.0`. Empty if there is none."""
    text = unicodedata.normalize("NFC", _OUTER_SPACE.sub("", cell_text(value)))
    return whole[1] if (whole := _WHOLE_FLOAT.fullmatch(text)) else text


def lower_label(value: Any) -> str:
    # Not casefold, which would join German Maße and Masse. Turkish İ lowers to an i with a second dot.
    return clean_label(value).lower().replace("i\u0307", "i")


def label_key(value: Any) -> str:
    """Equal for the spellings of one class."""
    text = cell_text(value)
    if not text.isascii():
        text = _OTHER_FORMS.sub(lambda match: unicodedata.normalize("NFKC", match[0]), _INVISIBLE.sub("", text))
        text = _JOINER.sub(lambda match: match["spelling"] or "", text)
    return lower_label(without_stray_separator(" ".join(text.split())))


def looks_as_typed(name: str) -> bool:
    """Whether someone who sees the name would type the same characters."""
    return name.isprintable() and "  " not in name
