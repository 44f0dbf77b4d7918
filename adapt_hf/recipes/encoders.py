"""Each preset's encoder. benchmarks/ says how they were chosen."""

from ..data.audit import looks_english
from ..data.examples import Examples

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MULTILINGUAL_MPNET = "sentence-transformers/paraphrase-multilingual-mpnet-base-v2"

# For English, and for other languages.
FAST = (MINILM, MULTILINGUAL_MINILM)
ENCODERS = {
    "text": {
        "fast": FAST,
        "balanced": ("intfloat/e5-base-v2", MULTILINGUAL_MPNET),
        "best": ("intfloat/e5-large-v2", MULTILINGUAL_MPNET),
    },
    "pair": dict.fromkeys(("fast", "balanced", "best"), FAST),
    "tagging": dict.fromkeys(("fast", "balanced", "best"), FAST),
    "speech": dict.fromkeys(("fast", "balanced", "best"), ("openai/whisper-small",) * 2),
}


def default_encoder(rows: Examples, preset: str) -> str:
    english, other = ENCODERS[rows.kind][preset]
    return english if looks_english(rows.texts) else other
