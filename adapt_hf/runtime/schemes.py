"""Tagging schemes. IO, IOB1, IOB2, BIOES and BILOU are read; IOB2 is what the rest of the package sees."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

OUTSIDE = "O"
TAG_FORMS = "Write O, or a prefix and a type as in B-PER (IOB1, IOB2, BIOES or BILOU)."

_TAG = re.compile(r"O|[BIESLU]-\S.*", re.IGNORECASE)
# Not a number, and not a prefix in some other spelling, such as B_PER, PER-B or a lone B.
_TYPE = re.compile(r"(?![BIESLU](?:[-_:.]|$)|.*[-_][BI]$|O$)[^\W\d_].*", re.IGNORECASE)


class Entity(NamedTuple):
    """A typed stretch of words or characters. The end is not part of it."""

    start: int
    end: int
    label: str


def is_tag(text: str) -> bool:
    return _TAG.fullmatch(text) is not None


def is_type(text: str) -> bool:
    return _TYPE.fullmatch(text) is not None


def lacks_prefixes(tags: Iterable[str]) -> bool:
    """Whether a whole file's tags are O and bare types such as PER. One such among B-PER is a mistake."""
    found = set(tags)
    return OUTSIDE in found and not any(len(tag) > 1 and is_tag(tag) for tag in found)


def entities_of(tags: Sequence[str]) -> list[Entity]:
    """The entities of a sentence in any of the schemes.

    The schemes never disagree about what a sequence means, so none has to be guessed: a word continues an entity
    when its prefix is I, E or L and the word before it left an entity of that type open.
    """
    entities: list[Entity] = []
    unfinished = None
    for index, tag in enumerate(tags):
        prefix, label = tag[0].upper(), tag[2:]
        if prefix in "IEL" and label == unfinished:
            entities[-1] = entities[-1]._replace(end=index + 1)
        elif prefix != OUTSIDE:
            entities.append(Entity(index, index + 1, label))
        unfinished = label if prefix in "BI" else None
    return entities


def tags_of(entities: Iterable[Entity], length: int) -> list[str]:
    """IOB2 tags for a sentence of that many words."""
    tags = [OUTSIDE] * length
    for start, end, label in entities:
        tags[start:end] = [f"B-{label}"] + [f"I-{label}"] * (end - start - 1)
    return tags


def tag_names(labels: Iterable[str]) -> list[str]:
    """A model's tags for these entity types: O, then B and I of each type."""
    return [OUTSIDE, *(f"{prefix}-{label}" for label in labels for prefix in "BI")]
