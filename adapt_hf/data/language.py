"""Whether an English encoder can read the rows. benchmarks/encoders has the error rates."""

import random
from collections.abc import Iterable
from functools import cache
from tempfile import gettempdir

import regex
from py3langid.langid import MODEL_FILE, LanguageIdentifier

from ..errors import AdaptError
from .examples import Examples

SAMPLE_SIZE, SENTENCE_CHARS = 500, 500
# Names and slang are often taken for another language, but seldom at these odds against English.
FOREIGN_ODDS = 10
# Counted in bytes, by which a Chinese character weighs as much as three Latin letters.
MOST_FOREIGN_SHARE = 0.05
# One stray row is much of a small sample, so this many times the square root of its bytes are allowed on top.
SAMPLING_MARGIN = 3

_SENTENCE_END = regex.compile(r"[.!?:;]\s|[\n。！？]")
# Links, addresses, handles, hashtags and codes. ASCII only, since Chinese has no spaces to end them.
_NOT_A_WORD = regex.compile(r"(?<![!-~])[!-~]*[@#/_\d][!-~]*")
_WORD = regex.compile(r"\p{L}[\p{L}\p{M}'’]*")


def is_english(*parts: Examples | None) -> bool:
    """Each part, and each side of a pair, is judged alone, so that a large one cannot hide a small one."""
    present = [part for part in parts if part]
    seconds = [part.column("text_pair") for part in present if part.kind == "pair"]
    return looks_english(*(part.texts for part in present), *seconds)


def looks_english(*columns: list[str]) -> bool:
    """Whether the texts are English as a whole, and no column has much of another language. False if unsure."""
    samples = [_sentences(texts) for texts in columns]
    if not (whole := " ".join(sentence for sample in samples for sentence in sample)):
        return False
    language, probability = _identifier().classify(whole)
    return language == "en" and probability > 0.5 and not any(map(_partly_foreign, samples))


def _sentences(texts: list[str]) -> list[str]:
    """The words of a sample of the sentences. One that is repeated, as a footer is, counts once."""
    sentences = _sample(sentence[:SENTENCE_CHARS] for text in _sample(texts) for sentence in _SENTENCE_END.split(text))
    return _sample(" ".join(_WORD.findall(_NOT_A_WORD.sub(" ", sentence))).lower() for sentence in sentences)


def _sample(texts: Iterable[str]) -> list[str]:
    distinct = sorted(set(filter(None, texts)))
    return random.Random(0).sample(distinct, min(len(distinct), SAMPLE_SIZE))


def _partly_foreign(sentences: list[str]) -> bool:
    foreign, whole = (len("".join(some).encode()) for some in (filter(_is_foreign, sentences), sentences))
    return foreign > MOST_FOREIGN_SHARE * whole + SAMPLING_MARGIN * whole**0.5


def _is_foreign(sentence: str) -> bool:
    probabilities = dict(_identifier().rank(sentence))
    del probabilities["zxx"]  # not a language
    return max(probabilities.values()) > FOREIGN_ODDS * probabilities["en"]


@cache
def _identifier() -> LanguageIdentifier:
    try:
        return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    except OSError as error:
        raise AdaptError(
            f"Cannot unpack the language identifier (70 MB) in {gettempdir()}: {error}. Make room, or set TMPDIR."
        ) from error
