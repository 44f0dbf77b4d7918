"""Each preset's encoder. benchmarks/ says how they were chosen."""

from statistics import fmean

from ..console import notice
from ..data.examples import Examples
from ..data.language import is_english
from ..options import PRESETS
from .by_task import FEW_CLASSES

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MPNET = "sentence-transformers/all-mpnet-base-v2"
MULTILINGUAL_MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MULTILINGUAL_MPNET = "sentence-transformers/paraphrase-multilingual-mpnet-base-v2"
# A run reads its rows whole several times. At this mean length, a preset affords that only with a smaller encoder.
DOCUMENT_CHARS = 1_000


def by_preset(*encoders: tuple[str, str]) -> dict[str, tuple[str, str]]:
    """The last one given serves the presets above it too."""
    return {preset: encoders[min(index, len(encoders) - 1)] for index, preset in enumerate(PRESETS)}


# Each is a pair: for English, and for other languages.
FAST = (MINILM, MULTILINGUAL_MINILM)
ENCODERS = {
    "text": by_preset(FAST, ("intfloat/e5-base-v2", MULTILINGUAL_MPNET), ("intfloat/e5-large-v2", MULTILINGUAL_MPNET)),
    "many classes": by_preset(FAST, (MPNET, MULTILINGUAL_MPNET)),
    "pair": by_preset(FAST, ("sentence-transformers/paraphrase-mpnet-base-v2", MULTILINGUAL_MPNET)),
    "tagging": by_preset(FAST, ("FacebookAI/roberta-base", "FacebookAI/xlm-roberta-base")),
    "speech": by_preset(("openai/whisper-base",) * 2, ("openai/whisper-small",) * 2),
}


def default_encoder(rows: Examples, preset: str, *others: Examples | None) -> str:
    """`others` are the rest of what the run reads, which has a say in the language alone."""
    kind = rows.kind
    if kind == "text":
        kind = "many classes" if len(rows.labels) > FEW_CLASSES else kind
        if fmean(map(len, rows.texts)) > DOCUMENT_CHARS:
            preset = PRESETS[max(0, PRESETS.index(preset) - 1)]
    language = 0 if is_english(rows, *others) else 1
    encoder = ENCODERS[kind][preset][language]
    # For entities, best trains the same encoder for longer.
    if preset == "best" and kind != "tagging" and encoder == ENCODERS[kind]["balanced"][language]:
        notice("--preset best has no larger encoder for these rows, so it trains the same model as the default.")
    return encoder
