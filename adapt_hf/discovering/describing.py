"""What a person needs to judge a group: its keywords, its typical rows and a proposed name."""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise, zip_longest
from typing import Any

import numpy as np
import regex
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer

from ..data.spelling import label_key
from ..labelling.choosing import covering
from ..runtime.answers import Prediction

KEYWORDS, EXAMPLES, NAME_WORDS = 8, 5, 2
MOST_CHARACTERS, MOST_NAME_CHARACTERS = 300, 60
# A small model may repeat the keywords in place of a name.
MOST_WRITTEN_WORDS = 5
NAMING = (
    "These are the keywords and some typical texts of one group of texts. "
    "Answer with only a name for the group's topic, of one to four words, in the language of the texts."
)
_UNSPACED = r"\p{Han}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
# A run of katakana is a word by itself, and hiragana are mostly grammar.
_WORD = regex.compile(
    rf"(?P<unspaced>[{_UNSPACED}]+)|[\p{{Katakana}}ー]+|[\w--[{_UNSPACED}\p{{Hiragana}}\p{{Katakana}}]]+(?:['’]\p{{Latin}}+)?",
    regex.V1,
)
# Commas, semicolons and equals signs divide lists of labels and of renames.
_NAME_WORD = regex.compile(r"[\w\u200c\u200d]+(?:['’&/-]\w+)*")
_CONTRACTION = regex.compile(r"\w+n['’]t|(i|it|you|we|they|that|there|what|where)['’]\w+|just|did|does")


def describe(
    texts: list[str], vectors: np.ndarray, groups: np.ndarray, answers: list[Prediction]
) -> list[dict[str, Any]]:
    """Each group's `keywords` and `examples` and, given a model's `answers`, which classes it is `taken_for`."""
    described: list[dict[str, Any]] = []
    for group, keywords in enumerate(keywords_of(texts, groups)):
        own = np.flatnonzero(groups == group)
        described.append(
            {"keywords": keywords, "examples": [shortened(texts[own[n]]) for n in typical_rows(vectors[own])]}
        )
        if answers:
            given = Counter(max(answers[row]["scores"], key=answers[row]["scores"].get) for row in own)
            described[-1]["taken_for"] = {name: round(count / len(own), 2) for name, count in given.most_common(3)}
    return described


def terms_of(text: str) -> Iterator[str]:
    """Words and pairs of words or, in a script without spaces, runs of a few characters."""
    text = unicodedata.normalize("NFKC", text[:2000]).lower().replace("i\u0307", "i")
    words = list(_WORD.finditer(text))
    for word in words:
        if word["unspaced"]:
            letters = regex.findall(r"\X", word[0])
            lengths = range(2, 5) if regex.match(r"\p{Han}", word[0]) else range(3, 9)
            yield from ("".join(letters[at : at + n]) for n in lengths for at in range(len(letters) - n + 1))
        elif _says_something(word[0]):
            yield word[0]
    for one, other in pairwise(words):
        adjacent = text[one.end() : other.start()] == " " and not (one["unspaced"] or other["unspaced"])
        is_phrasal_verb = other[0] in ("up", "out", "off")
        if adjacent and (is_phrasal_verb or (_says_something(one[0]) and _says_something(other[0]))):
            yield f"{one[0]} {other[0]}"


def _says_something(word: str) -> bool:
    return len(word) > 1 and word not in ENGLISH_STOP_WORDS and not word.isdigit() and not _CONTRACTION.fullmatch(word)


def keywords_of(texts: Sequence[str], groups: np.ndarray) -> list[list[str]]:
    """For each group, the terms that many of its rows have and few of the others. Rows of group -1 are only others."""
    try:
        vectorizer = CountVectorizer(analyzer=terms_of, binary=True, min_df=1 + (len(texts) > 50), max_features=100_000)
        counts = vectorizer.fit_transform(texts)
    except ValueError:  # there are no words
        return [[] for _ in range(groups.max() + 1)]
    terms, everywhere = vectorizer.get_feature_names_out(), np.asarray(counts.sum(0))[0]
    lengths, keywords = np.array([len(term) for term in terms]), []
    for own in (groups == group for group in range(groups.max() + 1)):
        here = np.asarray(counts[own].sum(0))[0]
        here[here < min(2, own.sum() // 4)] = 0  # one row's words say nothing of a group
        inside, outside = here / own.sum(), (everywhere - here + 1) / ((~own).sum() + 1)
        # A term's part in the Kullback-Leibler divergence. Of two that are nearly equal, the longer says more.
        scores = inside * np.log((inside + 1e-9) / (outside if not own.all() else 1e-9)) * lengths**0.2
        chosen: list[str] = []
        for term in (terms[index] for index in np.argsort(-scores, kind="stable")[:200] if scores[index] > 0):
            if len(chosen) < KEYWORDS and not any(_overlap(term, other) for other in chosen):
                chosen.append(term)
        keywords.append(chosen)
    return keywords


def _overlap(one: str, other: str) -> bool:
    if regex.match(f"[{_UNSPACED}]", one):
        return any(one[at : at + 2] in other for at in range(len(one) - 1))
    stems = [{word[:5] for word in term.split()} for term in (one, other)]
    return not stems[0].isdisjoint(stems[1])


def typical_rows(vectors: np.ndarray) -> list[int]:
    """The rows that best cover the half of the group that is nearest to its centre."""
    inner = np.argsort(-vectors @ vectors.mean(0), kind="stable")[: max(EXAMPLES, min(len(vectors) // 2, 500))]
    return inner[covering(vectors[inner], vectors[:0], min(EXAMPLES, len(inner)))].tolist()


def shortened(text: str) -> str:
    return text if len(text) <= MOST_CHARACTERS else text[: MOST_CHARACTERS - 1] + "…"


def names_of(groups: list[dict[str, Any]], written: Sequence[str | None], taken: Sequence[str]) -> list[str]:
    """A name that a teacher has `written`, or else the first keywords. None is another's, or is `taken`."""
    names, keys = [], set(map(label_key, taken))
    for number, (group, own) in enumerate(zip_longest(groups, written), 1):
        is_name = own and len(own) <= MOST_NAME_CHARACTERS and len(own.split()) <= MOST_WRITTEN_WORDS
        words = " ".join(_NAME_WORD.findall(own or "")) if is_name else ""
        name = words or " ".join(group["keywords"][:NAME_WORDS])[:MOST_NAME_CHARACTERS] or f"group {number}"
        while label_key(name) in keys:
            name = f"{name} {number}"
        keys.add(label_key(name))
        names.append(name)
    return names
