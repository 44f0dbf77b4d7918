"""Which encoders can read the rows. benchmarks/encoders has the error rates."""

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
# The languages that the paraphrase-multilingual encoders were trained on, by their cards, in py3langid's codes.
PARAPHRASE_LANGUAGES = (
    "ar bg bs ca cs da de el en es et fa fi fr gl gu he hi hr hu hy id it ja ka ko ku lt lv mk mn mr ms my nl no pl pt "
    "ro ru sk sl sq sr sv th tr uk ur vi zh"
)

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
    return _main_language(samples) == "en" and not any(map(_partly_foreign, samples))


def uncovered_language(*parts: Examples | None) -> str | None:
    """The code of the rows' main language, if the paraphrase-multilingual encoders were not trained on it."""
    language = _main_language([_sentences(part.texts) for part in parts if part])
    return None if language in (*PARAPHRASE_LANGUAGES.split(), "zxx") else language


def _main_language(samples: list[list[str]]) -> str | None:
    """`None` if unsure."""
    if not (whole := " ".join(sentence for sample in samples for sentence in sample)):
        return None
    language, probability = _identifier().classify(whole)
    return language if probability > 0.5 else None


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
